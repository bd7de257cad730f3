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
from qjobs.devices import BRAKET_NAMES
from qjobs.errors import InputError
from qjobs.text import counted

# Qiskit's name for each of Braket's gates, and any parameter that comes before the gate's angle.
GATES: dict[str, tuple[str, ...]] = {
    **{theirs: (ours,) for ours, theirs in BRAKET_NAMES.items()},
    "i": ("id",),
    "iswap": ("iswap",),
    "prx": ("r",),
    "gpi": ("r", "pi"),
    "gpi2": ("r", "pi/2"),
}

_COMMENT = re.compile(r"//[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_VERBATIM = re.compile(r"#pragma +braket +verbatim\s+box\s*\{")
_ANGLE = re.compile(r"\(([^;]{1,256})\)")
_NAME = re.compile(r"(?<![\w.])[^\W\d]\w*")
_VERSION = re.compile(r"OPENQASM\s+3(\.\d)?")
_REGISTER = re.compile(r"(qubit|bit)\s*\[([0-9]{1,4})\]\s*(\w+)")
_INPUT = re.compile(r"input\s+float(?:\[\d+\])?\s+(\w+)")
_MEASURE = re.compile(r"(?:(\w+)(?:\[([0-9]{1,4})\])?\s*=\s*)?measure\s+(\S+)")
_BARRIER = re.compile(r"barrier\b(.*)", re.DOTALL)
_GATE = re.compile(r"(\w+)\b\s*(\(\))?(.*)", re.DOTALL)
_QUBIT = re.compile(r"\$([0-9]{1,4})|(\w+)\[([0-9]{1,4})\]")


class Step(NamedTuple):
    """A gate by Braket's name, and how many of the circuit's angles it takes."""

    name: str
    qubits: tuple[int, ...]
    angles: int = 0


class _Register(NamedTuple):
    name: str
    size: int


_UNDECLARED = _Register("", 0)


@dataclass(frozen=True, eq=False)
class Circuit:
    """A program without its angles.

    Attributes:
        links: The pairs of qubits that share a gate.
        measured: Qubits in the order of the measure statements.
        used: Every qubit that a gate, a barrier or a measurement names.
        barriers: How many steps come before each barrier.
        angle_counts: How many angles each gate takes, for those that take any.
    """

    steps: tuple[Step, ...]
    gate_names: frozenset[str]
    links: frozenset[tuple[int, ...]]
    measured: tuple[int, ...]
    used: frozenset[int]
    barriers: frozenset[int]
    angle_counts: tuple[int, ...]
    width: int
    inputs: frozenset[str]
    is_verbatim: bool
    declares_qubits: bool
    assigns_measurements: bool


def links_of(steps: Iterable[Step]) -> frozenset[tuple[int, ...]]:
    return frozenset(step.qubits for step in steps if len(step.qubits) == 2)


def read_source(source: str) -> tuple[Circuit, list[str]]:
    """The circuit, and the text of each of its angles."""
    if "//" in source or "/*" in source:
        source = _COMMENT.sub(" ", source)
    if "#" in source:
        head, *rest = _VERBATIM.split(source, maxsplit=1)
        box, closing, tail = "".join(rest).partition("}")
        if closing and "{" not in box:
            source = f"{head}{{;{box};}};{tail}"
        if "#" in source:
            raise InputError("The emulator takes no pragma but one verbatim box.")
    parts = _ANGLE.split(source)
    circuit, lists = _circuit("()".join(parts[::2])), parts[1::2]
    expressions = ",".join(lists).split(",") if lists else []
    has_one_each = len(expressions) == len(lists) == sum(circuit.angle_counts)
    if not has_one_each and tuple(text.count(",") + 1 for text in lists) != circuit.angle_counts:
        raise InputError("A gate has the wrong number of angles: prx takes two, and others one.")
    return circuit, expressions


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
    steps: list[Step] = []
    measured: dict[int, int] = {}  # The bit that each qubit is read into.
    registers: dict[str, _Register] = {}  # By kind: "qubit" or "bit".
    inputs, box_edges = set(), list[int]()
    barriers, fenced = set(), set[int]()
    register, assigns_measurements = _UNDECLARED, True
    for statement in filter(None, map(str.strip, statements)):
        if step := _gate(statement, register):
            if measured and not measured.keys().isdisjoint(step.qubits):
                raise InputError(f"The gate {step.name} acts on a qubit already measured.")
            steps.append(step)
        elif match := _MEASURE.fullmatch(statement):
            if len(box_edges) == 1:
                raise InputError("Measurements must come after the verbatim box.")
            _measure(match, registers, measured)
            assigns_measurements &= bool(match[1])
        elif match := _BARRIER.fullmatch(statement):
            barriers.add(len(steps))
            if match[1].strip() not in ("", register.name):
                fenced.update(_qubits(match[1], register))
        elif match := _REGISTER.fullmatch(statement):
            if match[1] in registers:
                raise InputError(f"Only one {match[1]} register is supported.")
            registers[match[1]] = _Register(match[3], int(match[2]))
            register = registers.get("qubit", _UNDECLARED)
        elif match := _INPUT.fullmatch(statement):
            inputs.add(match[1])
        elif statement in ("{", "}"):
            box_edges.append(len(steps))
        elif not _VERSION.fullmatch(statement):
            raise InputError(f"{statement[:60]!r} is not a supported gate or statement.")
    if box_edges not in ([], [0, len(steps)]):
        raise InputError("A verbatim box must enclose every gate.")
    if not steps:
        raise InputError("The program has no gates.")
    distinct = set(steps)
    driven = {qubit for step in distinct for qubit in step.qubits}
    used = frozenset(driven.union(measured, fenced))
    return Circuit(
        steps=tuple(steps),
        gate_names=frozenset(step.name for step in distinct),
        links=links_of(distinct),
        measured=tuple(measured or sorted(driven)),
        used=used,
        barriers=frozenset(barriers),
        angle_counts=tuple(step.angles for step in steps if step.angles),
        width=max(register.size, max(used) + 1),
        inputs=frozenset(inputs),
        is_verbatim=bool(box_edges),
        declares_qubits=bool(register.name),
        assigns_measurements=assigns_measurements,
    )


def _measure(match: re.Match[str], registers: dict[str, _Register], read: dict[int, int]) -> None:
    """Add one statement's qubits to `read`, each with its bit."""
    target, index, operand = match.groups()
    register, bits = registers.get("qubit", _UNDECLARED), registers.get("bit", _UNDECLARED)
    qubits = range(register.size) if operand == register.name else [_qubit(operand, register)]
    first = int(index) if index else len(read)
    if target and (target != bits.name or first + len(qubits) > bits.size):
        raise InputError(f"The bit register {target} is undeclared or too small.")
    for bit, qubit in enumerate(qubits, first):
        if qubit in read or bit in read.values():
            raise InputError(f"The qubit {qubit} or the bit {bit} is measured twice.")
        read[qubit] = bit


@lru_cache(maxsize=2**14)
def _gate(statement: str, register: _Register) -> Step | None:
    """The gate that a statement applies; None if it is another kind of statement."""
    match = _GATE.fullmatch(statement)
    if match is None or match[1] not in GATES or "=" in statement:
        return None
    name, has_angle = match[1], bool(match[2])
    qubits = _qubits(match[3], register)
    standard, *fixed = GATES[name]
    kind = KINDS[standard]
    angles = kind.params - len(fixed)
    if has_angle != bool(angles) or not len(qubits) == len(set(qubits)) == kind.qubits:
        raise InputError(
            f"The gate {name} takes {counted(angles, 'angle')} and "
            f"{counted(kind.qubits, 'distinct qubit')}."
        )
    return Step(name, qubits, angles)


def _qubits(operands: str, register: _Register) -> tuple[int, ...]:
    return tuple(_qubit(operand.strip(), register) for operand in operands.split(","))


def _qubit(operand: str, register: _Register) -> int:
    match = _QUBIT.fullmatch(operand)
    if match and match[1] and not register.name:
        return int(match[1])
    if match and match[2] == register.name and int(match[3]) < register.size:
        return int(match[3])
    raise InputError(f"{operand[:60]!r} is not one qubit of the declared register.")
