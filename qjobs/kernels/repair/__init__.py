"""From measured counts to a kernel matrix that a model can use.

`fit_repair` repairs the training matrix and returns a `Repair`, which treats new rows the same
way. `docs/repair.md` describes each method.
"""

from contextlib import nullcontext
from dataclasses import dataclass
from numbers import Integral

import numpy as np

from qjobs.arrays import Floats, Ints, State
from qjobs.errors import InputError
from qjobs.kernels.eigen import row_blocks
from qjobs.kernels.evidence import PairCounts
from qjobs.kernels.repair.auto import denoise, rescale, worth_undoing
from qjobs.kernels.repair.eigenvalues import fix_eigenvalues
from qjobs.kernels.repair.lowrank import FEWEST_SAMPLES, LowRank, fit_low_rank, rough_low_rank
from qjobs.kernels.repair.rows import RowModel
from qjobs.kernels.repair.survival import KnownNoise, diagonal_peak, estimate_survival, undepolarise
from qjobs.kernels.repair.suzuki import truncate_rows, truncate_training
from qjobs.kernels.repair.training import pool_triangles, require_every_sample
from qjobs.kernels.repair.truncated import low_rank_kernel
from qjobs.threads import one_blas_thread

REPAIRS = (
    "auto",
    "none",
    "symmetrise",
    "clip",
    "shift",
    "flip",
    "depolarising",
    "readout",
    "complete",
    "low-rank",
    "suzuki",
)
RANKED = ("auto", "complete", "low-rank", "suzuki")
# Below this a second BLAS thread saves little, and on a busy machine it costs many times over.
ONE_THREAD_SAMPLES = 3_000


@dataclass(frozen=True)
class Repair:
    """How a training matrix was repaired, and so how new rows are.

    Attributes:
        method: One of `REPAIRS`.
        description: One line for people.
        qubits: The circuit's width.
        rank: Of the low-rank part, if the method has one.
        survival: The depolarising survival that is undone; 1 for none.
        rows: The model that fills gaps in new rows.
        denoises: Whether it replaces measured entries too.
    """

    method: str
    description: str
    qubits: int
    rank: int | None = None
    survival: float = 1.0
    rows: RowModel | None = None
    denoises: bool = False

    def apply(self, rows: PairCounts, columns: Ints, noiseless: Floats | None = None) -> Floats:
        """Repair new samples' rows, each independently of the others except under "suzuki".

        Args:
            rows: Counts against some training samples, shape (m, len(columns)). Gaps are filled,
                except by "none" and "symmetrise"; a row with nothing measured stays NaN.
            columns: Which training samples those are.
            noiseless: The same entries without noise, by which "suzuki" chooses their rank.
        """
        values = np.array(rows.values, dtype=np.float64)
        if self.rows is None or not values.size:
            return values
        if self.denoises:
            values = self.rows.smooth(rows, columns)
        elif not rows.shots.all():
            np.copyto(values, self.rows.smooth(rows, columns), where=rows.shots == 0)
        if self.denoises and self.method == "auto":
            self.rows.blend(rows, values)
        if self.method == "suzuki":
            return truncate_rows(values, self.rank, noiseless)
        undepolarise(values, self.survival, self.qubits)
        estimated = self.denoises or (self.method == "auto" and self.survival < 1)
        return np.clip(values, 0, 1, out=values) if estimated else values

    def state(self) -> State:
        return {**vars(self), "rows": dict(vars(self.rows)) if self.rows else None}

    @classmethod
    def from_state(cls, state: State) -> "Repair":
        return cls(**{**state, "rows": RowModel(**state["rows"]) if state["rows"] else None})


def fit_repair(
    train: PairCounts,
    method: str = "auto",
    *,
    qubits: int,
    rank: int | None = None,
    readout: float = 0.0,
    survival: float | None = None,
    trust_diagonal: bool = False,
    noiseless: Floats | None = None,
    inputs: int | None = None,
    seed: int = 0,
) -> tuple[Floats, Repair]:
    """Repair the kernel between training samples.

    Args:
        train: Counts between distinct samples, shape (n, n): either triangle or both, gaps allowed.
        method: One of `REPAIRS`.
        qubits: The circuit's width.
        rank: Fixes the rank of the methods in `RANKED`.
        readout: The calibrated chance that reading a qubit flips it.
        survival: The depolarising survival, readout included, that control circuits suggest.
            Exactly 1 says that there is no gate or readout noise.
        trust_diagonal: The diagonal suffered the same noise as other entries. True in
            simulation; on hardware a compiler may cancel U†U.
        noiseless: The kernel without noise, by which "suzuki" chooses its rank.
        inputs: How many angles the feature map takes, if not one for each qubit.
        seed: Chooses the entries that are held out.

    Returns:
        The repaired matrix, and the repair to apply to new rows.
    """
    _check(method, rank, len(train.values), noiseless)
    diagonal = np.where(train.shots.diagonal() > 0, train.values.diagonal(), 1.0)
    if method == "none":
        as_measured = np.where(train.shots > 0, train.values, train.values.T)
        return _with_diagonal(as_measured, diagonal), Repair(method, "none: as measured", qubits)
    pairs = pool_triangles(train)
    if method == "symmetrise":
        description = "symmetrise: both triangles pooled"
        return _with_diagonal(pairs.values, diagonal), Repair(method, description, qubits)
    require_every_sample(pairs)
    peak = diagonal_peak(train) if trust_diagonal else None
    noise = KnownNoise(qubits, inputs or qubits, readout, survival, peak, steady=trust_diagonal)
    with one_blas_thread() if len(diagonal) <= ONE_THREAD_SAMPLES else nullcontext():
        if method in ("auto", "low-rank"):
            return _denoised(pairs, diagonal, method, rank, noise, seed)
        fit = fit_low_rank(pairs, None if method == "suzuki" else rank, seed)
        return _single_step(pairs, diagonal, fit, method, rank, noise, noiseless)


def _denoised(
    pairs: PairCounts, diagonal: Floats, method: str, rank: int | None, noise: KnownNoise, seed: int
) -> tuple[Floats, Repair]:
    """The methods that replace measured entries with estimates."""
    size, qubits, auto = len(diagonal), noise.qubits, method == "auto"
    if auto and not rank and np.isinf(pairs.shots).sum() == size * (size - 1):
        rows = RowModel.around(rough_low_rank(pairs))
        repair = Repair(method, "auto: nothing to repair", qubits, rows=rows)
        return _with_diagonal(pairs.values, diagonal), repair
    fit = fit_low_rank(pairs, rank, seed)
    survival = worth_undoing(pairs, fit, estimate_survival(pairs, fit, noise)) if auto else 1.0
    if auto and not rank and size < FEWEST_SAMPLES:
        kernel = rescale(pairs, fit, survival, qubits)
        description = f"auto: too few samples to denoise, {_describe_survival(survival)}"
        return kernel, Repair(method, description, qubits, None, survival, RowModel.around(fit))
    if auto and not rank:
        kernel, rows = denoise(pairs, fit, survival, qubits, drifts=not noise.steady)
        description = f"auto: denoised around rank {fit.rank}"
    else:
        kernel, rows = low_rank_kernel(fit, survival, qubits)
        description = f"{method}: cut to rank {fit.rank}"
    if auto:
        description += f", {_describe_survival(survival)}"
    return kernel, Repair(method, description, qubits, fit.rank, survival, rows, denoises=True)


def _single_step(
    pairs: PairCounts,
    diagonal: Floats,
    fit: LowRank,
    method: str,
    rank: int | None,
    noise: KnownNoise,
    noiseless: Floats | None,
) -> tuple[Floats, Repair]:
    """The methods that fill any gaps and then do one thing."""
    kernel, survival = _with_diagonal(pairs.values, diagonal), 1.0
    for block in row_blocks(*kernel.shape):
        np.copyto(kernel[block], fit.rows(block), where=np.isnan(kernel[block]))
    if method == "complete":
        what, rank = f"gaps filled at rank {fit.rank}", fit.rank
    elif method == "suzuki":
        how = "" if rank else ", chosen against the noiseless kernel"
        kernel, rank = truncate_training(kernel, rank, noiseless)
        what = f"rank {rank}{how}"
    elif method in ("depolarising", "readout"):
        readout = method == "readout"
        survival = noise.readout_survival() if readout else estimate_survival(pairs, fit, noise)
        np.fill_diagonal(undepolarise(kernel, survival, noise.qubits), 1)
        what = _describe_survival(survival)
    else:
        kernel, lowest = fix_eigenvalues(kernel, method)
        what = f"the lowest eigenvalue was {lowest:.3g}"
    rows = RowModel.around(fit)
    return kernel, Repair(method, f"{method}: {what}", noise.qubits, rank, survival, rows)


def _describe_survival(survival: float) -> str:
    return f"shrinkage to {survival:.3f} undone" if survival < 1 else "no shrinkage found"


def _check(method: str, rank: int | None, size: int, noiseless: Floats | None) -> None:
    if method not in REPAIRS:
        raise InputError(f"Unknown repair {method!r}. Choose from {', '.join(REPAIRS)}.")
    if not size:
        raise InputError("There are no training samples to make a kernel from.")
    if rank is None:
        if method == "suzuki" and noiseless is None:
            raise InputError(
                "The suzuki repair chooses its rank against the noiseless kernel, which this run "
                "does not have. Give --rank, or use --repair auto."
            )
    elif method not in RANKED:
        raise InputError(f"--rank applies to {', '.join(RANKED)}; the {method} repair has none.")
    elif not isinstance(rank, Integral) or not 1 <= rank <= size:
        raise InputError(
            f"--rank must be a whole number from 1 to {size}, the number of distinct training "
            f"samples, not {rank!r}."
        )


def _with_diagonal(matrix: Floats, diagonal: Floats) -> Floats:
    np.fill_diagonal(matrix, diagonal)
    return matrix
