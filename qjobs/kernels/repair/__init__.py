"""From measured counts to a kernel matrix that a model can use. See `docs/models.md`."""

from contextlib import nullcontext

from qjobs.arrays import Floats
from qjobs.errors import InputError
from qjobs.kernels.evidence import PairCounts
from qjobs.kernels.repair.method import Repair, TrainingCounts, repair_method
from qjobs.kernels.repair.survival import KnownNoise, diagonal_peak
from qjobs.registry import REPAIRS
from qjobs.threads import one_blas_thread

__all__ = ["Repair", "fit_repair", "repair_method"]

# Chosen by trial. Below it a second BLAS thread saves little, and costs much on a busy machine.
ONE_THREAD_SAMPLES = 3_000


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
) -> tuple[Floats, Repair]:
    """Repair the kernel between training samples.

    Args:
        train: Counts between distinct samples, shape (n, n): either triangle or both, gaps allowed.
        method: A name in `REPAIRS`.
        qubits: The circuit's width.
        rank: Fixes the rank, for a method that has one.
        readout: The calibrated chance that reading a qubit flips it.
        survival: What control circuits suggest, readout included. Exactly 1 says that there is no
            gate or readout noise.
        trust_diagonal: The diagonal suffered the same noise as other entries. True in
            simulation; on hardware a compiler may cancel U†U.
        noiseless: The kernel without noise, for a method that chooses its rank by it.
        inputs: How many angles the feature map takes, if not one for each qubit.

    Returns:
        The repaired matrix, and the repair to apply to new rows.
    """
    size = len(train.values)
    _check(method, rank, size, noiseless)
    peak = diagonal_peak(train) if trust_diagonal else None
    noise = KnownNoise(qubits, inputs or qubits, readout, survival, peak, steady=trust_diagonal)
    with one_blas_thread() if size <= ONE_THREAD_SAMPLES else nullcontext():
        return repair_method(method).fit(TrainingCounts(train, noise, rank, noiseless))


def _check(name: str, rank: int | None, size: int, noiseless: Floats | None) -> None:
    method = repair_method(name)
    if not size:
        raise InputError("There are no training samples to make a kernel from.")
    if rank is None:
        if method.needs_noiseless and noiseless is None:
            raise InputError(
                f"The {name} repair chooses its rank against the noiseless kernel, which this run "
                "does not have. Give --rank, or use --repair auto."
            )
    elif not method.takes_rank:
        ranked = ", ".join(other for other in REPAIRS if repair_method(other).takes_rank)
        raise InputError(f"--rank applies to {ranked}; the {name} repair has none.")
    elif not 1 <= rank <= size:
        raise InputError(
            f"--rank must be a whole number from 1 to {size}, the number of distinct training "
            f"samples, not {rank!r}."
        )
