"""What the user asks of a plan. Whatever is left open, the planner chooses."""

from dataclasses import dataclass
from numbers import Integral
from typing import Literal

from qjobs import limits
from qjobs.errors import InputError
from qjobs.orders.plan import Strategy

STRATEGIES = ("auto", "pairs", "landmarks", "states")
KERNELS = ("fidelity", "projected")
MOST_BASES = 243
MOST_CHECK_PAIRS = 100_000


@dataclass(frozen=True)
class PlanOptions:
    """The planning options.

    Attributes:
        strategy: One of `STRATEGIES`.
        kernel: One of `KERNELS`.
        shots: Shots for each pair, or for each sample in each basis; "exact"; or None to choose.
        landmarks: How many landmarks. Giving it selects the `landmarks` strategy.
        bases: How many Pauli bases. Giving it selects the `states` strategy.
        error: The largest kernel RMSE to accept. None asks for 0.03, or for a quarter of the
            entries' standard deviation if that is less.
        diagonal: Whether `pairs` and `landmarks` also measure each sample against itself.
        check_pairs: Entries that `states` also measures directly.
    """

    strategy: str = "auto"
    kernel: str = "fidelity"
    shots: int | Literal["exact"] | None = None
    landmarks: int | None = None
    bases: int | None = None
    error: float | None = None
    diagonal: bool = False
    check_pairs: int = 0

    def __post_init__(self) -> None:
        _require_choice("strategy", self.strategy, STRATEGIES)
        _require_choice("kernel", self.kernel, KERNELS)
        if self.shots not in (None, "exact"):
            self._keep_count("shots", 1, limits.SHOTS, ", or 'exact'")
        if self.landmarks is not None:
            self._keep_count("landmarks", 1, limits.SAMPLES)
        if self.bases is not None:
            self._keep_count("bases", 3, MOST_BASES)
        self._keep_count("check_pairs", 0, MOST_CHECK_PAIRS)
        if self.error is not None and not (isinstance(self.error, float) and 0 < self.error < 1):
            raise InputError(f"error must be a number between 0 and 1, not {self.error!r}.")
        if not isinstance(self.diagonal, bool):
            raise InputError(f"diagonal must be true or false, not {self.diagonal!r}.")
        if not self.strategies:
            given = {
                "strategy": self.strategy != "auto",
                "kernel": self.kernel == "projected",
                "landmarks": self.landmarks is not None,
                "bases": self.bases is not None,
            }
            options = " and ".join(
                f"{name}={getattr(self, name)}" for name, is_given in given.items() if is_given
            )
            raise InputError(
                f"No strategy takes {options}. A count of landmarks belongs to 'landmarks'; "
                "bases and the projected kernel belong to 'states'. Leave one of them out."
            )

    @property
    def strategies(self) -> tuple[Strategy, ...]:
        """The strategies that these options leave open, the plainest first."""
        is_projected = self.kernel == "projected"
        takes: dict[Strategy, bool] = {
            "pairs": not (is_projected or self.landmarks or self.bases),
            "landmarks": not (is_projected or self.bases),
            "projected": is_projected and not (self.landmarks or self.bases),
            "states": not self.landmarks,
        }
        return tuple(name for name in takes if takes[name] and self.strategy in ("auto", name))

    def _keep_count(self, name: str, least: int, most: int, otherwise: str = "") -> None:
        value = getattr(self, name)
        is_whole = isinstance(value, Integral) and not isinstance(value, bool)
        if not (is_whole and least <= value <= most):
            raise InputError(
                f"{name} must be a whole number from {least} to {most:,}{otherwise}, not {value!r}."
            )
        object.__setattr__(self, name, int(value))  # A NumPy integer is not a JSON value.


def _require_choice(name: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}, not {value!r}.")
