"""Reads the OpenQASM 3 that Braket's gate QPUs take: one register, gates, final measurements.

A full parser needs seconds for a program set. Programs mostly differ only in their angles, so
one regular expression lifts the angles out, and the text that is left is read once and cached.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from qjobs import limits
from qjobs.arrays import Floats
from qjobs.circuits.expressions import formula
from qjobs.circuits.gates import KINDS
from qjobs.errors import InputError

# Qiskit's name for each of Braket's gates, and any parameter that comes before the gate's angle.
GATES: dict[str, tuple[str, ...]] = {
    **{name: (name,) for name in ("x", "y", "z", "h", "s", "t", "rx", "ry", "rz")},
    **{name: (name,) for name in ("cy", "cz", "swap", "iswap")},
    **{name: (f"r{name}",) for name in ("xx", "yy", "zz")},
    "i": ("id",),
    "si": ("sdg",),
    "ti": ("tdg",),
    "v": ("sx",),
    "vi": ("sxdg",),
    "cnot": ("cx",),
    "phaseshift": ("p",),
    "cphaseshift": ("cp",),
    "gpi": ("r", "pi"),
    "gpi2": ("r", "pi/2"),
}

_COMMENT = re.compile(r"//[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_VERBATIM = re.compile(r"#pragma +braket +verbatim\s+box\s*\{([^{}]*)\}")
_ANGLE = re.compile(r"\(([^;]{1,256})\)")
_NAME = re.compile(r"(?<![\w.])[^\W\d]\w*")
_VERSION = re.compile(r"OPENQASM\s+3(\.\d)?")
_REGISTER = re.compile(r"(qubit|bit)\s*\[([0-9]{1,4})\]\s*(\w+)")
_INPUT = re.compile(r"input\s+float(?:\[\d+\])?\s+(\w+)")
_MEASURE = re.compile(r"(?:(\w+)(?:\[([0-9]{1,4})\])?\s*=\s*)?measure\s+(\S+)")
_GATE = re.compile(r"(\w+)\b\s*(\(\))?(.*)", re.DOTALL)
_QUBIT = re.compile(r"\$([0-9]{1,4})|(\w+)\[([0-9]{1,4})\]")


class Step(NamedTuple):
    """A gate by Braket's name, and whether it takes the next of the circuit's angles."""

    name: str
    qubits: tuple[int, ...]
    has_angle: bool = False


class _Measurement(NamedTuple):
    bits: str | None
    first_bit: int | None
    qubits: Sequence[int]


@dataclass(frozen=True, eq=False)
class Circuit:
    """A program without its angles.

    Attributes:
        links: The pairs of qubits that share a gate.
        measured: Qubits in the order of the result's bits.
    """

    steps: tuple[Step, ...]
    gate_names: frozenset[str]
    links: frozenset[tuple[int, ...]]
    measured: tuple[int, ...]
    width: int
    inputs: frozenset[str]
    is_verbatim: bool


def links_of(steps: Iterable[Step]) -> frozenset[tuple[int, ...]]:
    return frozenset(step.qubits for step in steps if len(step.qubits) == 2)


def read_source(source: str) -> tuple[Circuit, list[str]]:
    """The circuit, and the text of each of its angles."""
    if "//" in source or "/*" in source:
        source = _COMMENT.sub(" ", source)
    if "#" in source:
        source = _VERBATIM.sub(r"{;\1;};", source, count=1)
        if "#" in source:
            raise InputError("The emulator takes no pragma but one verbatim box.")
    parts = _ANGLE.split(source)
    return _circuit("()".join(parts[::2])), parts[1::2]


def angle_values(expressions: list[str], inputs: Mapping[str, Sequence[float]]) -> Floats:
    """The angles of each binding of the inputs, (bindings, angles), in radians."""
    bindings = max(map(len, inputs.values()), default=1)
    angles = np.empty((bindings, len(expressions)))
    try:
        angles[:] = list(map(float, expressions))
    except ValueError:
        names = {"π": "pi"} | {name: f"x{index}" for index, name in enumerate(inputs)}
        values = np.array(list(inputs.values()), float)
        with np.errstate(all="ignore"):
            for column, expression in enumerate(expressions):
                angles[:, column] = formula(_renamed(expression.strip(), names))(values)
    if not np.isfinite(angles).all():
        raise InputError("An angle is not a finite number.")
    return angles


def _renamed(expression: str, names: dict[str, str]) -> str:
    def rename(match: re.Match[str]) -> str:
        if match[0] not in names and re.fullmatch(r"x\d+", match[0]):
            raise InputError(f"{match[0]} is not declared as an input.")
        return names.get(match[0], match[0])

    return _NAME.sub(rename, expression)


@lru_cache(maxsize=512)
def _circuit(text: str) -> Circuit:
    *statements, rest = text.split(";")
    if rest.strip():
        raise InputError(f"A semicolon is missing after {rest.strip()[:60]!r}.")
    if len(statements) > limits.GATES:
        raise InputError(f"The program has more than {limits.GATES} statements.")
    reader = _Reader()
    for statement in statements:
        reader.read(statement)
    return reader.circuit()


class _Reader:
    """Collects a circuit, statement by statement."""

    def __init__(self) -> None:
        self.steps: list[Step] = []
        self.register, self.size = "", 0
        self.measured: dict[int, int] = {}  # The bit that each qubit is read into.
        self._bits: dict[str, int] = {}
        self._inputs: set[str] = set()
        self._box_edges: list[int] = []

    def read(self, statement: str) -> None:
        operation = _operation(statement, self.register, self.size)
        if isinstance(operation, Step):
            if self.measured and not self.measured.keys().isdisjoint(operation.qubits):
                raise InputError(f"The gate {operation.name} acts on a qubit already measured.")
            self.steps.append(operation)
        elif operation:
            self._measure(*operation)
        else:
            self._read_declaration(statement.strip())

    def _read_declaration(self, statement: str) -> None:
        if match := _REGISTER.fullmatch(statement):
            self._declare(match[1], match[3], int(match[2]))
        elif match := _INPUT.fullmatch(statement):
            self._inputs.add(match[1])
        elif statement in ("{", "}"):
            self._box_edges.append(len(self.steps))
        elif statement and not _VERSION.fullmatch(statement):
            raise InputError(f"{statement[:60]!r} is not a supported gate or statement.")

    def circuit(self) -> Circuit:
        if self._box_edges not in ([], [0, len(self.steps)]):
            raise InputError("A verbatim box must enclose every gate.")
        if not self.steps:
            raise InputError("The program has no gates.")
        distinct = set(self.steps)
        used = sorted({qubit for step in distinct for qubit in step.qubits})
        measured = sorted(self.measured, key=self.measured.__getitem__) or used
        return Circuit(
            steps=tuple(self.steps),
            gate_names=frozenset(step.name for step in distinct),
            links=links_of(distinct),
            measured=tuple(measured),
            width=max(self.size, used[-1] + 1, max(measured) + 1),
            inputs=frozenset(self._inputs),
            is_verbatim=bool(self._box_edges),
        )

    def _declare(self, kind: str, name: str, size: int) -> None:
        already_declared = self.register if kind == "qubit" else self._bits
        if already_declared:
            raise InputError(f"Only one {kind} register is supported.")
        if kind == "qubit":
            self.register, self.size = name, size
        else:
            self._bits[name] = size

    def _measure(self, bits: str | None, first_bit: int | None, qubits: Sequence[int]) -> None:
        first = len(self.measured) if first_bit is None else first_bit
        if bits and first + len(qubits) > self._bits.get(bits, 0):
            raise InputError(f"The bit register {bits} is undeclared or too small.")
        for bit, qubit in enumerate(qubits, first):
            if qubit in self.measured or bit in self.measured.values():
                raise InputError(f"The qubit {qubit} or the bit {bit} is measured twice.")
            self.measured[qubit] = bit


@lru_cache(maxsize=2**14)
def _operation(statement: str, register: str, size: int) -> Step | _Measurement | None:
    """What a statement does to qubits; None if it is another kind of statement."""
    statement = statement.strip()
    if match := _MEASURE.fullmatch(statement):
        bits, index, operand = match.groups()
        read = range(size) if operand == register else [_qubit(operand, register, size)]
        return _Measurement(bits, int(index) if index else None, read)
    match = _GATE.fullmatch(statement)
    if match is None or match[1] not in GATES or "=" in statement:
        return None
    name, has_angle = match[1], bool(match[2])
    qubits = tuple(_qubit(operand.strip(), register, size) for operand in match[3].split(","))
    standard, *fixed = GATES[name]
    kind = KINDS[standard]
    angles = kind.params - len(fixed)
    if has_angle != angles or not len(qubits) == len(set(qubits)) == kind.qubits:
        raise InputError(
            f"The gate {name} takes {angles} angles and {kind.qubits} distinct qubits."
        )
    return Step(name, qubits, has_angle)


def _qubit(operand: str, register: str, size: int) -> int:
    match = _QUBIT.fullmatch(operand)
    if match and match[1] and not register:
        return int(match[1])
    if match and match[2] == register and int(match[3]) < size:
        return int(match[3])
    raise InputError(f"{operand[:60]!r} is not one qubit of the declared register.")
