"""The fidelity kernel, |⟨ψ(x)|ψ(x′)⟩|². Its values are its entries."""

import numpy as np

from qjobs.arrays import Array, Floats
from qjobs.citations import HAVLICEK
from qjobs.kernels.kind import ExactStates, KernelKind, Pullback


class Fidelity(KernelKind):
    citation = HAVLICEK

    def exact(self, states: ExactStates, rows: Floats, columns: Floats | None = None) -> Floats:
        return states.overlaps(rows, columns)

    def of_states(self, states: Array) -> tuple[Floats, Pullback]:
        overlaps = states @ states.conj().T
        matrix = np.abs(overlaps)
        matrix *= matrix
        return matrix, lambda slope: (slope * overlaps) @ (4 * states)
