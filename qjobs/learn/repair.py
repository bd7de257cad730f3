"""From measured counts to a kernel matrix that a model can use.

`fit_repair` repairs the training matrix and returns a `Repair`, which treats new rows the same
way. `docs/repair.md` describes each method.
"""

from dataclasses import dataclass, replace
from numbers import Integral

import numpy as np

from qjobs.arrays import Floats, Ints, State
from qjobs.errors import InputError
from qjobs.learn.eigen import row_blocks
from qjobs.learn.evidence import PairCounts
from qjobs.learn.repair_auto import denoise, low_rank_kernel
from qjobs.learn.repair_lowrank import fit_low_rank, rough_low_rank
from qjobs.learn.repair_rows import RowModel
from qjobs.learn.repair_spectral import (
    fix_eigenvalues,
    truncate_rows,
    truncate_training,
)
from qjobs.learn.repair_survival import Hints, estimate_survival, undepolarise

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


@dataclass(frozen=True)
class Repair:
    """How a training matrix was repaired, and so how new rows are.

    Attributes:
        method: One of `REPAIRS`.
        description: One line for people.
        qubits: The circuit's width.
        rank: Of the low-rank part, if the method has one.
        survival: The depolarising factor that is undone; 1 for none.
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
        return np.clip(values, 0, 1, out=values) if self.denoises else values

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
        survival: The depolarising factor, readout included, that control circuits suggest.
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
    pairs = _pool_triangles(train)
    if method == "symmetrise":
        description = "symmetrise: both triangles pooled"
        return _with_diagonal(pairs.values, diagonal), Repair(method, description, qubits)
    _require_every_sample(pairs)
    size = len(diagonal)
    if method == "auto" and not rank and np.isinf(pairs.shots).sum() == size * (size - 1):
        rows = RowModel.around(rough_low_rank(pairs))
        repair = Repair(method, "auto: exact, left alone", qubits, rows=rows)
        return _with_diagonal(pairs.values, diagonal), repair

    fit = fit_low_rank(pairs, None if method == "suzuki" else rank, seed)
    factor = 1.0
    trusted = diagonal[train.shots.diagonal() > 0] if trust_diagonal else diagonal[:0]
    peak = float(trusted.mean()) if trusted.size else None
    hints = Hints(qubits, inputs or qubits, readout, survival, peak)
    if method in ("auto", "depolarising"):
        factor = estimate_survival(pairs, fit, hints)
    elif method == "readout":
        factor = hints.readout_survival()

    rows = RowModel.around(fit)
    if method in ("auto", "low-rank"):
        if method == "auto" and not rank:
            kernel, rows = denoise(pairs, fit, factor, qubits, drifts=not trust_diagonal)
        else:
            kernel, rows = low_rank_kernel(fit, factor, qubits)
        description = f"low-rank: rank {fit.rank}"
        if method == "auto":
            how = "cut to" if rank else "denoised around"
            description = f"auto: {how} rank {fit.rank}, {_shrinkage(factor)}"
        return kernel, Repair(method, description, qubits, fit.rank, factor, rows, denoises=True)

    repair = Repair(method, method, qubits, fit.rank, factor, rows)
    kernel = pairs.values
    for block in row_blocks(size, size):
        np.copyto(kernel[block], fit.rows(block), where=pairs.shots[block] == 0)
    return _textbook(_with_diagonal(kernel, diagonal), repair, rank, noiseless)


def _textbook(
    kernel: Floats, repair: Repair, rank: int | None, noiseless: Floats | None
) -> tuple[Floats, Repair]:
    """Apply a single-step method to a symmetric matrix without gaps."""
    method, shown = repair.method, None
    if method == "complete":
        what, shown = f"gaps filled at rank {repair.rank}", repair.rank
    elif method == "suzuki":
        kernel, shown = truncate_training(kernel, rank, noiseless)
        what = f"rank {shown}" + ("" if rank else ", chosen against the noiseless kernel")
    elif method in ("depolarising", "readout"):
        np.fill_diagonal(undepolarise(kernel, repair.survival, repair.qubits), 1)
        what = _shrinkage(repair.survival)
    else:
        kernel, lowest = fix_eigenvalues(kernel, method)
        what = f"the lowest eigenvalue was {lowest:.3g}"
    return kernel, replace(repair, description=f"{method}: {what}", rank=shown)


def _shrinkage(factor: float) -> str:
    return f"shrinkage to {factor:.3f} undone" if factor < 1 else "no shrinkage found"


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


def _pool_triangles(train: PairCounts) -> PairCounts:
    """Each pair's two entries averaged by their shots, with the diagonal marked unmeasured."""
    values = np.empty(train.values.shape)
    shots = np.empty(train.values.shape, dtype=np.float32)
    for block in row_blocks(*values.shape):
        mine, theirs = train.values[block], np.ascontiguousarray(train.values[:, block].T)
        my_shots, their_shots = train.shots[block], np.ascontiguousarray(train.shots[:, block].T)
        shots[block] = my_shots + their_shots
        values[block] = np.fmax(mine, theirs)
        differ = np.abs(mine - theirs) > 0
        first, second = (np.minimum(s[differ], 1e30, dtype=float) for s in (my_shots, their_shots))
        values[block][differ] = (first * mine[differ] + second * theirs[differ]) / (first + second)
    np.fill_diagonal(values, np.nan)
    np.fill_diagonal(shots, 0)
    return PairCounts(values, shots)


def _require_every_sample(pairs: PairCounts) -> None:
    unmeasured = np.flatnonzero(~pairs.shots.any(axis=1))
    if len(pairs.values) > 1 and unmeasured.size:
        raise InputError(
            f"Training sample {unmeasured[0]} was never measured against another "
            f"({unmeasured.size} of {len(pairs.values)} were not), so its entries cannot be filled "
            "in. Measure at least one pair for each sample, or leave those samples out."
        )


def _with_diagonal(matrix: Floats, diagonal: Floats) -> Floats:
    np.fill_diagonal(matrix, diagonal)
    return matrix
