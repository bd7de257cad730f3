"""Kernels from each sample's own state, measured in a few local Pauli bases.

The outcomes of one sample are modelled as a pure state that is replaced, with some probability,
by the fully mixed one, and then misread at the calibrated rate. State and probability are fitted
by maximum likelihood, and the kernel is the squared overlap of the pure parts. It is positive
semidefinite with a unit diagonal, and depolarising noise drops out of it.

This assumes that the circuit prepares a nearly pure state and, for a matrix product state, one
within the given bond dimensions. A coherent error is fitted as part of the state, and shows only
against the intended one.

The fit sees counts alone: no circuit, no angles and no other sample.
"""

from qjobs.kernels.states.fit import fit_states
from qjobs.kernels.states.fitted import States

__all__ = ["States", "fit_states"]
