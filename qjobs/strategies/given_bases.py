"""Which kernels can be had from bases that someone else chose."""

import numpy as np

from qjobs.arrays import Bools
from qjobs.errors import InputError
from qjobs.kernels.projected import AXES
from qjobs.kernels.states.paulis import axes_of
from qjobs.orders.plan import Plan
from qjobs.strategies.bases import DENSE_QUBITS

# Bases beyond one a qubit. By trial on random states of 1 to 10 qubits, every fit then found its
# state, while three bases failed up to a fifth of the time on 4 qubits, and mostly on 6.
_SPARE_BASES = 2


def plan_for_bases(
    bases: tuple[str, ...], is_measured: Bools, shots: int
) -> tuple[Plan, str, list[str]]:
    """The plan that describes such counts, its default kind of kernel, and notes for the user.

    Args:
        is_measured: Whether each sample has counts in each basis, shape (samples, bases).
    """
    qubits = len(bases[0])
    for axis, name in enumerate(AXES):
        is_missing = is_measured.astype(np.float32) @ (axes_of(bases) == axis) == 0
        if is_missing.any():
            sample, qubit = np.argwhere(is_missing)[0]
            raise InputError(
                f"Sample {sample} has no basis with {name} on qubit {qubit}. Every kernel needs "
                "each qubit of each sample measured along X, Y and Z."
            )
    own_bases, needed = is_measured.sum(axis=1), qubits + _SPARE_BASES
    if qubits > DENSE_QUBITS:
        reason = f"states are fitted on up to {DENSE_QUBITS} qubits, and these have {qubits}"
    elif own_bases.min() < needed:
        reason = (
            f"it takes {needed} bases to determine a {qubits}-qubit state, and sample "
            f"{own_bases.argmin()} has {own_bases.min()}"
        )
    else:
        return Plan("states", shots, bases=bases), "fidelity", []
    note = f"These counts give only the projected kernel: {reason}."
    return Plan("projected", shots, bases=bases), "projected", [note]
