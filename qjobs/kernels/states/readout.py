"""What counts that were measured elsewhere reveal about how their bits were read."""

import numpy as np

from qjobs.arrays import Floats
from qjobs.kernels.evidence import Histograms, Marginals
from qjobs.kernels.states.fit import fit_states
from qjobs.kernels.states.paulis import WINDOW, axes_of

# About that of a poor device. More noise is likelier to come from a deep circuit, which spreads it
# over all qubits, as the fit already assumes.
_MOST_READOUT = 0.03
_CLEARLY_MORE = 2  # Times the scatter; a rule of thumb.
_CHANCE_SCATTER = 5  # What one mean gives at 4.5 standard deviations, so that few cannot mislead.


def estimate_readout(histograms: Histograms) -> float:
    """The chance of a flipped bit that would explain how far the correlations fall short.

    A device's errors mostly hit one qubit at a time, like misread bits, and this stands for both.
    A flip with chance e shrinks a correlation among w qubits by (1 - 2e)**w.
    """
    survival = 1 - fit_states(histograms).depolarising.mean()
    width = min(WINDOW, histograms.bits.shape[1])
    mean_qubits = width * 2 ** (width - 1) / (2**width - 1)  # Of a window's non-empty subsets.
    return min(float(1 - survival ** (1 / mean_qubits)) / 2, _MOST_READOUT)


def looks_reversed(counts: Marginals) -> bool:
    """Whether the bits seem to run the other way from the bases.

    A qubit's mean along an axis cannot depend on the axes of the other qubits. With the bits in the
    wrong order, it does.
    """
    on_axis = axes_of(counts.bases)[..., None] == np.arange(3)
    shots = counts.shots[..., None]
    pooled_shots = np.einsum("sb,bqa->sqa", counts.shots, on_axis)

    def scatter(ones: Floats) -> float:
        pooled = np.einsum("sbq,bqa->sqa", ones, on_axis) / pooled_shots.clip(1)
        expected = shots * np.einsum("sqa,bqa->sbq", pooled, on_axis)
        return float(((ones - expected) ** 2 / shots.clip(1)).sum())

    return scatter(counts.ones) > _CLEARLY_MORE * scatter(counts.ones[..., ::-1]) + _CHANCE_SCATTER
