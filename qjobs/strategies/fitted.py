"""From counts to a kernel, for each strategy.

Each estimator is fitted on the training samples and then scores any other sample against them,
one at a time. So a test row gets the same values in `fit` and in a later `predict`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from qjobs.arrays import Bools, Floats, Ints, State
from qjobs.errors import InputError
from qjobs.kernels.evidence import Histograms, PairCounts
from qjobs.kernels.nystrom import Nystrom, fit_landmarks
from qjobs.kernels.projected import squared_distances
from qjobs.kernels.repair import REPAIRS, Repair, fit_repair
from qjobs.kernels.states import States, fit_states


class Evidence(Protocol):
    """A run's counts, asked for by distinct sample ids."""

    def pairs(self, rows: Ints, columns: Ints) -> PairCounts: ...

    def readout_errors(self, samples: Ints) -> Floats: ...

    def histograms(self, samples: Ints) -> Histograms: ...

    def bloch_vectors(self, samples: Ints) -> Floats: ...


@dataclass(frozen=True)
class Conditions:
    """What is known about how the counts were taken.

    Attributes:
        strategy, landmarks, bonds: As in the run's plan.
        survival: What the controls measured, if there were any.
        noiseless: Gives the noiseless kernel of two sets of samples, for Suzuki's choice of rank.
    """

    strategy: str
    qubits: int
    inputs: int | None = None
    landmarks: tuple[int, ...] = ()
    bonds: tuple[int, ...] = ()
    trust_diagonal: bool = False
    survival: float | None = None
    noiseless: Callable[[Ints, Ints], Floats] | None = None


@dataclass(frozen=True)
class KernelOptions:
    """The user's choice of kernel and repair. `kernel` None is the one that the run measured."""

    kernel: str | None = None
    repair: str = "auto"
    rank: int | None = None

    def __post_init__(self) -> None:
        if self.kernel not in (None, "fidelity", "projected"):
            raise InputError(f"kernel must be fidelity or projected, not {self.kernel!r}.")
        if self.repair not in REPAIRS:
            raise InputError(f"repair must be one of {', '.join(REPAIRS)}, not {self.repair!r}.")
        if self.rank is not None and self.rank < 1:
            raise InputError(f"rank must be 1 or more, not {self.rank}.")


@dataclass(frozen=True)
class FittedKernel:
    """A kernel estimator that has seen the training samples.

    Attributes:
        method: The strategy whose estimate this is. `projected` gives squared distances.
        train: The distinct training samples.
        fitted: What was learnt from them; for `projected`, their Bloch vectors.
    """

    method: str
    recipe: KernelOptions
    train: Ints
    fitted: "Repair | Nystrom | States | Floats"

    @property
    def description(self) -> str:
        if isinstance(self.fitted, Repair | Nystrom):
            return self.fitted.description
        if isinstance(self.fitted, States):
            return "overlaps of fitted pure states"
        return "distances between measured one-qubit states"

    def repeats(self, samples: Ints) -> Bools:
        """Which of `samples` are training samples that keep their training row.

        Denoising one again would bring back the very noise that the repair removed, along which a
        model's weights are unconstrained. Suzuki's recipe makes no such exception.
        """
        return np.isin(samples, self.train) & (self.recipe.repair != "suzuki")

    def needs(self, columns: Ints) -> Ints:
        """The training samples that new rows must meet, to give the kernel against `columns`."""
        # Suzuki's recipe cuts the SVD of the whole test matrix.
        return self.train if self.recipe.repair == "suzuki" else np.unique(columns)

    def against(
        self, evidence: Evidence, conditions: Conditions, samples: Ints, columns: Ints
    ) -> Floats:
        """Distinct `samples` against the training samples at positions `columns`."""
        if not len(samples) or not len(columns):
            return np.empty((len(samples), len(columns)))
        if isinstance(self.fitted, Repair):
            wanted = self.train[columns]
            counts = evidence.pairs(samples, wanted)
            itself = (samples[:, None] == wanted) & (counts.shots == 0)
            noiseless = _noiseless(conditions, self.recipe, samples, wanted)
            if self.recipe.repair == "none":
                return np.where(itself, 1.0, counts.values)
            return np.where(itself, 1.0, self.fitted.apply(counts, columns, noiseless))
        if isinstance(self.fitted, Nystrom):
            counts = evidence.pairs(samples, np.array(conditions.landmarks))
            return self.fitted.apply(counts)[:, columns]
        if isinstance(self.fitted, States):
            return _states(evidence, conditions, samples).overlaps(self.fitted.take(columns))
        return squared_distances(evidence.bloch_vectors(samples), self.fitted[columns])

    def state(self) -> State:
        fitted = self.fitted if isinstance(self.fitted, np.ndarray) else self.fitted.state()
        return vars(self) | {"recipe": vars(self.recipe), "fitted": fitted}

    @classmethod
    def from_state(cls, state: State) -> "FittedKernel":
        kind = _FITTED.get(state["method"])
        fitted = kind.from_state(state["fitted"]) if kind else state["fitted"]
        return cls(state["method"], KernelOptions(**state["recipe"]), state["train"], fitted)


_FITTED: dict[str, type[Repair | Nystrom | States]] = {
    "pairs": Repair,
    "landmarks": Nystrom,
    "states": States,
}


def method_for(strategy: str, recipe: KernelOptions) -> str:
    """Which estimator gives the recipe's kernel from this strategy's counts."""
    method = "projected" if recipe.kernel == "projected" else strategy
    if method == "projected" and strategy not in ("states", "projected"):
        raise InputError(
            "The projected kernel is measured sample by sample, and this run measured pairs. "
            "Submit a run with --kernel projected or --strategy states."
        )
    if recipe.kernel == "fidelity" and strategy == "projected":
        raise InputError("This run measured only what the projected kernel needs.")
    if method != "pairs" and (recipe.repair not in ("auto", "none") or recipe.rank):
        raise InputError(
            f"The {method} estimate is positive semi-definite as it stands, so it takes "
            "--repair auto or none, and no --rank. The other repairs are for pairs."
        )
    return method


def fit_kernel(
    evidence: Evidence, conditions: Conditions, recipe: KernelOptions, train: Ints
) -> tuple[Floats, FittedKernel]:
    """Estimate the kernel of the distinct, ascending `train` samples."""
    method = method_for(conditions.strategy, recipe)
    fitted: Repair | Nystrom | States | Floats
    if method == "pairs":
        matrix, fitted = fit_repair(
            evidence.pairs(train, train),
            recipe.repair,
            qubits=conditions.qubits,
            inputs=conditions.inputs,
            rank=recipe.rank,
            readout=float(evidence.readout_errors(train).mean()),
            survival=conditions.survival,
            trust_diagonal=conditions.trust_diagonal,
            noiseless=_noiseless(conditions, recipe, train, train),
        )
    elif method == "landmarks":
        landmarks = np.array(conditions.landmarks)
        matrix, fitted = fit_landmarks(
            evidence.pairs(train, landmarks),
            np.searchsorted(train, landmarks),
            qubits=conditions.qubits,
            inputs=conditions.inputs,
            repair=recipe.repair == "auto",
            survival=conditions.survival,
            trust_diagonal=conditions.trust_diagonal,
        )
    elif method == "states":
        fitted = _states(evidence, conditions, train)
        matrix = fitted.overlaps()
    else:
        fitted = evidence.bloch_vectors(train)
        matrix = squared_distances(fitted, fitted)
    return matrix, FittedKernel(method, recipe, train, fitted)


def _states(evidence: Evidence, conditions: Conditions, samples: Ints) -> States:
    histograms, readout = evidence.histograms(samples), evidence.readout_errors(samples)
    return fit_states(histograms, bonds=conditions.bonds, readout=readout)


def _noiseless(
    conditions: Conditions, recipe: KernelOptions, rows: Ints, columns: Ints
) -> Floats | None:
    needed = recipe.repair == "suzuki" and recipe.rank is None
    return conditions.noiseless(rows, columns) if needed and conditions.noiseless else None
