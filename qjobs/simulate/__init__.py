"""Exact probabilities for many samples at once. Numba and Qiskit load only when they are used."""

from qjobs.simulate.kernel import kernel_matrix
from qjobs.simulate.noise import Noise
from qjobs.simulate.simulator import Simulator

__all__ = ["Noise", "Simulator", "kernel_matrix"]
