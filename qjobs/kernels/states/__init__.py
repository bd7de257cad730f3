"""Kernels from each sample's own state, measured in a few local Pauli bases.

The outcomes of one sample are modelled as a pure state that is replaced, with some probability,
by the fully mixed one, and then misread at the calibrated rate. State and probability are fitted
by maximum likelihood, and the kernel is the squared overlap of the pure parts. It is positive
semidefinite with a unit diagonal, and depolarising noise drops out of it.

This assumes that the circuit prepares a nearly pure state and, for a matrix product state, one
within the given bond dimensions. `States.warning` says when the counts disagree. A coherent error
that leaves the state pure cannot be seen this way, and is fitted as part of the state.

The fit sees counts alone: no circuit, no angles and no other sample.
"""

from qjobs.kernels.states.fit import fit_states
from qjobs.kernels.states.fitted import States

__all__ = ["States", "fit_states"]
