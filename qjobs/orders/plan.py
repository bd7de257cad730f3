"""What a run measures. A plan is chosen once and stored, so that a resume never changes it."""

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
