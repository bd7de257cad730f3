"""Amplitude encoding: a row, scaled to length 1, as the amplitudes of a state, in RY and CX.

Each qubit, from the highest down, shares a block of the row between the block's two halves. That
is an RY whose angle depends on the qubits above, built as by Möttönen et al. (quant-ph/0407010).
Column i is the amplitude of |i⟩, with qubit 0 the lowest bit, as in Qiskit.
"""

from collections.abc import Iterator

from qjobs.circuits.gates import Gate
from qjobs.errors import InputError

# Every angle reads every column, so the circuit's text grows fourfold with each qubit.
MOST_QUBITS = 8
# Added to a divisor, so that 0 / 0 is 0. It is far below any real value, yet can be squared.
_TINY = "1e-100"


def amplitude_qubits(features: int) -> int:
    """The fewest qubits that have an amplitude for each feature."""
    if features < 2:
        raise InputError("The amplitude map keeps only a row's direction, so it needs two columns.")
    return (features - 1).bit_length()


def amplitude_gates(x: list[str], qubits: int) -> Iterator[Gate]:
    """The gates for the inputs `x`, padded with zeros. A row of zeros gives |0…0⟩."""
    if qubits > MOST_QUBITS:
        raise InputError(
            f"The amplitude map takes at most {2**MOST_QUBITS} columns, on {MOST_QUBITS} qubits."
        )
    for target in reversed(range(qubits)):
        size = 2 << target
        angles = [_angle(x[at : at + size], size // 2) for at in range(0, 2**qubits, size)]
        yield from _controlled_rotations(angles, target)


def _angle(block: list[str], half: int) -> str:
    """The RY angle that shares `block` between its first `half` entries and the rest."""
    if half > 1:
        low, high = block[:half], block[half:]
        return f"2*arctan({_length(high)}/({_length(low)} + {_TINY}))" if high else "0"
    if not block:
        return "0"
    # The lowest qubit sets the signs: a negative first entry adds a whole turn.
    first = f"({block[0]} + {_TINY})"
    turn = f"pi*(1 - {first}/{_length([first])})"
    return f"(2*arctan({block[1]}/{first}) + {turn})" if block[1:] else turn


def _length(block: list[str]) -> str:
    return f"sqrt({' + '.join(f'{value}*{value}' for value in block)})"


def _controlled_rotations(angles: list[str], target: int) -> Iterator[Gate]:
    """Turn `target` from |0⟩ by `angles[j]`, where the qubits above it spell j."""
    count = len(angles)
    # The usual last CX is left out. It would swap |0⟩ and |1⟩ where the highest qubit is set,
    # and so does the angle π − θ.
    angles = [f"(pi - {each})" if 2 * j >= count else each for j, each in enumerate(angles)]
    codes = [step ^ (step >> 1) for step in range(count)]  # The Gray code.
    for step, code in enumerate(codes):
        if step:
            yield Gate("cx", (target + (code ^ codes[step - 1]).bit_length(), target))
        signed = [f" {'+-'[(j & code).bit_count() % 2]} {each}" for j, each in enumerate(angles)]
        total = "".join(signed).removeprefix(" + ")
        yield Gate("ry", (target,), (f"({total})/{count}" if count > 1 else total,))
