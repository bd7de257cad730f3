"""The fidelity kernel, |⟨ψ(x)|ψ(x′)⟩|². Its values are its entries."""

from qjobs.arrays import Floats
from qjobs.kernels.kind import ExactStates, KernelKind


class Fidelity(KernelKind):
    def exact(self, states: ExactStates, rows: Floats, columns: Floats | None = None) -> Floats:
        return states.overlaps(rows, columns)
