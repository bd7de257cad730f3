"""The default repair: keep what predicts held-out entries, and as much of the rest as is signal."""

from dataclasses import dataclass, replace

import numpy as np

from qjobs.arrays import Floats
from qjobs.learn.eigen import row_blocks
from qjobs.learn.evidence import PairCounts
from qjobs.learn.repair_lowrank import LowRank
from qjobs.learn.repair_rows import RowModel
from qjobs.learn.repair_spectral import kernel_from_factors, nearby_kernel
from qjobs.learn.repair_survival import peak_bounds, survival_of, undepolarise

DENSE_SAMPLES = 1_000


@dataclass(frozen=True)
class Hints:
    qubits: int
    readout: float
    survival: float | None
    peak: float | None

    @classmethod
    def gather(
        cls, train: PairCounts, qubits: int, readout: float, survival: float | None, trust: bool
    ) -> "Hints":
        measured = train.shots.diagonal() > 0
        usable = trust and measured.any()
        peak = float(train.values.diagonal()[measured].mean()) if usable else None
        return cls(qubits, readout, survival, peak)


def estimate_survival(pairs: PairCounts, fit: LowRank, hints: Hints) -> float:
    if hints.peak is not None:
        return survival_of(hints.peak, hints.qubits)
    low, high = (survival_of(peak, hints.qubits) for peak in peak_bounds(pairs, fit))
    return high if hints.survival is None else float(np.clip(hints.survival, low, high))


def row_model(pairs: PairCounts, fit: LowRank, detail: float | None = None) -> RowModel:
    """Split the fit's error on held-out entries into shot noise and detail."""
    size = len(pairs.values)
    sampled = slice(None, None, size // 500 + 1)
    measured = pairs.shots[sampled] > 0
    values, shots = pairs.values[sampled][measured], pairs.shots[sampled][measured]
    one_shot = noise = 0.0
    if values.size:
        one_shot = float(np.mean(values * (1 - values) / np.maximum(1 - 1 / shots, 0.5)))
        noise = one_shot * float(np.mean(1 / shots))
    excess = max(fit.miss - noise, 0.0)
    detail = excess if detail is None else min(detail, excess)
    return RowModel(fit.vectors * fit.values / np.sqrt(size), detail, excess - detail, one_shot)


def denoise(
    pairs: PairCounts, fit: LowRank, survival: float, qubits: int, *, keep_detail: bool
) -> tuple[Floats, RowModel]:
    size = len(pairs.values)
    rows = row_model(pairs, fit, None if keep_detail else 0.0)
    if size > DENSE_SAMPLES and rows.detail < fit.miss / 3:
        return kernel_from_factors(fit.vectors * np.sqrt(fit.values / survival)), replace(rows)
    kernel = fit.rows()
    for block in row_blocks(size, size):
        rest = np.nan_to_num(pairs.values[block] - kernel[block], copy=False)
        kernel[block] += rows.kept(pairs.shots[block].astype(float)) * rest
    kernel = np.clip(undepolarise((kernel + kernel.T) / 2, survival, qubits), 0, 1)
    np.fill_diagonal(kernel, 1)
    return nearby_kernel(kernel), rows
