"""Blocks in a lattice's own gates, for many samples at once.

Between two of its CZ gates a qubit makes one turn, however many gates spell it, and any turn is
Rz(after) Ry(tilt) Rz(before). A Z rotation commutes with CZ and changes no measurement. So each
turn is played only up to one, which is carried into the qubit's next turn, and dropped at the end.
"""

import functools
import itertools
import math
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from qjobs.arrays import Array, Bools, Floats
from qjobs.circuits.feature_map import FeatureMap
from qjobs.circuits.fusion import act, unitary
from qjobs.circuits.gates import KINDS, Gate

# What a circuit may hold before it is made native.
SOURCE_GATES = ("cx", "cz", *(name for name, kind in KINDS.items() if kind.qubits == 1))
# A tilt this near to none, a quarter turn or a half turn differs from it by rounding alone.
_ROUNDING = 1e-9
_QUARTER = math.pi / 2


@dataclass(frozen=True)
class Pulses:
    """One way to play a turn, for the samples that it suits.

    Attributes:
        text: OpenQASM with a `%f` blank for each of `angles`, and `@` for the qubit.
        angles: Each has shape (samples,), like `suits` and `carried`.
        carried: The angle of the Z rotation that would complete the turn.
    """

    text: str
    suits: Bools
    angles: tuple[Floats, ...]
    carried: Floats


# From a turn's `before`, `tilt` and `after` to ways of playing it. The first that suits is used.
Speller: TypeAlias = Callable[[Floats, Floats, Floats], list[Pulses]]


@dataclass(frozen=True)
class GateSet:
    """The native gates of a kind of lattice, and how a turn is spelt in at most `turn_gates`.

    Attributes:
        turn_pulses: How many of those are pulses, which can err. The rest only shift a phase.
    """

    names: frozenset[str]
    turn_gates: int
    turn_pulses: int
    spell: Speller

    def most_gates(self, gates: Sequence[Gate], qubits: int) -> int:
        """A bound on the native gates of a block that holds these."""
        pairs = sum(len(gate.qubits) == 2 for gate in gates)
        return pairs + (2 * pairs + qubits) * self.turn_gates


def _with_prx(before: Floats, tilt: Floats, after: Floats) -> list[Pulses]:
    """IQM's prx(θ, φ) is Rz(φ) Rx(θ) Rz(−φ), and Ry is that with φ = π/2."""
    return [Pulses("prx(%f, %f) @;\n", tilt >= 0, (tilt, _QUARTER - before), before + after)]


def _with_rx_and_rz(before: Floats, tilt: Floats, after: Floats) -> list[Pulses]:
    """Rigetti's rx takes only ±π/2 and ±π, to the last digit, and its rz is free."""
    # Ry(θ) is Rz(π/2) Rx(θ) Rz(−π/2), and also Rx(−π/2) Rz(θ) Rx(π/2).
    single = [
        Pulses(
            f"rz(%f) @;\nrx({angle!r}) @;\n",
            abs(tilt - angle) < _ROUNDING,
            (before - _QUARTER,),
            after + _QUARTER,
        )
        for angle in (_QUARTER, math.pi)
    ]
    double = f"rz(%f) @;\nrx({_QUARTER!r}) @;\nrz(%f) @;\nrx({-_QUARTER!r}) @;\n"
    return [*single, Pulses(double, tilt >= 0, (before, tilt), after)]


_GATE_SETS = (
    GateSet(frozenset({"prx", "cz"}), 1, 1, _with_prx),
    GateSet(frozenset({"rx", "rz", "cz"}), 4, 2, _with_rx_and_rz),
)


def gate_set(native_gates: Collection[str]) -> GateSet | None:
    """How to write for a device with these native gates; None if that is not known."""
    return next((each for each in _GATE_SETS if each.names.issubset(native_gates)), None)


class NativeBlocks:
    """Writes one block for each of many samples, stage by stage, as lines of OpenQASM.

    A task holds thousands of blocks and is due every 50 ms, so a line is written for all samples
    at once, as a row of bytes for each. Zero bytes pad the rows, and are dropped at the end.

    Args:
        labels: The physical qubits of each sample's block, shape (samples, qubits).
    """

    def __init__(self, gates: GateSet, labels: Array) -> None:
        self._gate_set = gates
        names = np.array([[f"${label}" for label in range(labels.max() + 1)]], bytes)
        self._names = names.T.view(np.uint8)[labels.T]  # Shape (qubits, samples, bytes).
        identity = np.eye(2, dtype=complex)[:, :, None]
        self._turns = [np.repeat(identity, len(labels), axis=2) for _ in self._names]
        self._lines: list[Array] = []
        self._joined: set[int] = set()

    def add(self, circuit: FeatureMap, angles: Floats) -> None:
        """Append a circuit of `SOURCE_GATES`, with a row of its inputs for each sample."""
        inputs = circuit.checked_angles(angles).T
        for gate in _with_cz(circuit.gates):
            if gate.name == "cz":
                for qubit in gate.qubits:
                    self._play(qubit)
                self._add_line("cz", gate.qubits)
                self._joined.update(gate.qubits)
            else:
                self.turn(gate.qubits[0], unitary(gate, inputs))

    def turn(self, qubit: int, matrix: Array) -> None:
        """Append a one-qubit gate, of shape (2, 2, samples) or (2, 2, 1)."""
        self._turns[qubit] = act(matrix, self._turns[qubit][None])[0]

    def add_barrier(self) -> None:
        """Keep later CZ gates from meeting earlier ones."""
        self._add_line("barrier", range(len(self._names)))

    def finish(self) -> list[str]:
        """Each sample's block, up to a global phase and a last Z rotation of each qubit."""
        for qubit in range(len(self._names)):
            # A qubit with no CZ plays even an empty turn, so that no verbatim box is empty.
            self._play(qubit, always=qubit not in self._joined)
        return [row.tobytes().translate(None, b"\0").decode() for row in np.hstack(self._lines)]

    def _add_line(self, name: str, qubits: Sequence[int]) -> None:
        text = f"{name} {', '.join('@' * len(qubits))};\n"
        self._lines.append(_filled(text, iter(()), iter(self._names[list(qubits)])))

    def _play(self, qubit: int, *, always: bool = False) -> None:
        before, tilt, after = _euler_angles(self._turns[qubit])
        carried, unplayed = before + after, (tilt > _ROUNDING) | always
        for pulses in self._gate_set.spell(before, tilt, after) if unplayed.any() else ():
            rows = np.flatnonzero(unplayed & pulses.suits)
            if len(rows):
                unplayed[rows], carried[rows] = False, pulses.carried[rows]
                angles = _decimals(_wrapped(np.array(pulses.angles)[:, rows]))
                names = itertools.repeat(self._names[qubit, rows])
                played = _filled(pulses.text, iter(angles), names)
                self._lines.append(np.zeros((len(tilt), played.shape[1]), np.uint8))
                self._lines[-1][rows] = played
        self._turns[qubit] = KINDS["rz"].matrix(carried)


def _filled(text: str, angles: Iterator[Array], names: Iterator[Array]) -> Array:
    """`text` for each sample, with the next angle in each `%f` and the next name in each `@`."""
    pieces = re.split("(%f|@)", text)
    values = [next(names if blank == "@" else angles) for blank in pieces[1::2]]
    pieces[1::2] = ["\0" * value.shape[1] for value in values]
    rows = np.tile(np.frombuffer("".join(pieces).encode(), np.uint8), (len(values[0]), 1))
    ends = list(itertools.accumulate(map(len, pieces)))
    for value, end in zip(values, ends[1::2], strict=True):
        rows[:, end - value.shape[1] : end] = value
    return rows


def _decimals(angles: Floats) -> Array:
    """The bytes of angles between −10 and 10, along a new last axis.

    They have ten places, which are far finer than a pulse.
    """
    digits, scaled = _four_digits(), np.rint(abs(angles) * 1e10).astype(np.int64)
    # Each group of four digits moves as one number. The first of all twelve is always 0.
    groups = np.stack([scaled // 10**8, scaled // 10**4 % 10**4, scaled % 10**4], axis=-1)
    text = digits[groups].view(np.uint8)
    text[..., 0], text[..., 1] = text[..., 1], ord(".")
    signs = np.signbit(angles)[..., None] * np.uint8(ord("-"))
    return np.concatenate([signs, text], axis=-1)


@functools.cache
def _four_digits() -> Array:
    return np.array([b"%04d" % number for number in range(10**4)]).view(np.uint32)


def _with_cz(gates: Sequence[Gate]) -> Iterator[Gate]:
    for gate in gates:
        if gate.name == "cx":
            hadamard = Gate("h", gate.qubits[1:])
            yield from (hadamard, Gate("cz", gate.qubits), hadamard)
        else:
            yield gate


def _euler_angles(turn: Array) -> tuple[Floats, Floats, Floats]:
    """`before`, `tilt` (0 to π) and `after` of unitaries of shape (2, 2, samples)."""
    # With determinant 1, the bottom row is sin(tilt/2) e^(i(after − before)/2), then
    # cos(tilt/2) e^(i(after + before)/2).
    sine, cosine = turn[1] / np.sqrt(turn[0, 0] * turn[1, 1] - turn[0, 1] * turn[1, 0])
    tilt = 2 * np.arctan2(abs(sine), abs(cosine))
    return np.angle(cosine) - np.angle(sine), tilt, np.angle(cosine) + np.angle(sine)


def _wrapped(angles: Floats) -> Floats:
    """The same rotations, by at most π either way."""
    wrapped: Floats = angles - 2 * np.pi * np.round(angles / (2 * np.pi))
    return wrapped
