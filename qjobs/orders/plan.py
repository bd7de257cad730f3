"""What a run measures. A plan is chosen once and stored, so that a resume never changes it."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Plan:
    """A way to estimate the kernel.

    Attributes:
        strategy: Its name in the registry.
        shots: Shots for each pair, or for each sample in each basis. None is exact.
        pack: Blocks side by side in one circuit.
        landmarks: The samples that `landmarks` measures every other against.
        bases: The Pauli bases that each sample is measured in. Character q is the axis of qubit q.
        bonds: Bond dimensions of the matrix product states that `states` fits; empty for dense.
        diagonal: Whether each sample is also measured against itself.
        check_pairs: Entries that `states` also measures directly.
        controls: Whether a canary of known answer goes first.
        expected_error: The kernel's predicted RMSE against the noiseless one, where known.
    """

    strategy: str
    shots: int | None
    pack: int = 1
    landmarks: tuple[int, ...] = ()
    bases: tuple[str, ...] = ()
    bonds: tuple[int, ...] = ()
    diagonal: bool = False
    check_pairs: int = 0
    controls: bool = False
    expected_error: float | None = None


@dataclass(frozen=True)
class Sharding:
    """The shape of a run's batches, fixed when the run is made.

    Attributes:
        pack: Cells side by side in one circuit.
        max_shots: The most shots for one circuit; more are taken in rounds.
        max_circuits: The most circuits in a batch. None makes each tile a batch.
        batch_shots: The most shots in a batch of several circuits.
    """

    pack: int
    max_shots: int
    max_circuits: int | None = None
    batch_shots: int | None = None

    def rounds(self, shots: int) -> list[int]:
        """Split `shots` into nearly equal rounds that the backend accepts."""
        count = math.ceil(shots / self.max_shots)
        return [shots // count + (index < shots % count) for index in range(count)]

    def circuits_per_batch(self, shots: int) -> int | None:
        if self.max_circuits is None or self.batch_shots is None:
            return self.max_circuits
        return max(1, min(self.max_circuits, self.batch_shots // shots))
