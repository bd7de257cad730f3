"""Reading a user's OpenQASM file, as people, Qiskit and the Braket SDK write it.

Qiskit's importer refuses products and functions of a gate's arguments, and binds those arguments
in alphabetical order, so that `x10` takes the value of `x2`. So only the parser is a library's.
"""

import contextlib
import io
import re
from ast import literal_eval
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import openqasm3
from openqasm3 import ast
from openqasm3.parser import QASM3ParsingError
from qiskit import QuantumCircuit
from qiskit.circuit import Clbit, Gate, Parameter, Qubit
from qiskit.circuit.library import UGate
from qiskit.exceptions import QiskitError

from qjobs import limits
from qjobs.circuits.feature_map import require_size
from qjobs.circuits.qasm_gates import DEFINITIONS, STANDARD
from qjobs.circuits.qasm_values import qubits_of, value_of, whole_number
from qjobs.errors import InputError
from qjobs.text import counted

QASM_BYTES = 2**23  # About 80 bytes for each of the most gates allowed.

_QPY_START = b"QISKIT"
_VERSION_2 = re.compile(r"^[ \t]*OPENQASM[ \t]+2", re.MULTILINE)
_LIBRARIES = ("stdgates.inc", "qelib1.inc")
_UNITARY_PRAGMA = re.compile(r"braket\s+unitary\s*\((.*)\)(.*)")


def read_qasm(path: Path) -> tuple[QuantumCircuit, list[Parameter]]:
    """The file's circuit, and its inputs in the order in which they take columns."""
    reader = _Reader()
    reader.read(_parsed(path).statements)
    if not reader.inputs:
        raise InputError(
            f"{path} has no parameters, so every sample would give the same state. It needs "
            "`input float x0;` for each feature, and gates that use them, as in `ry(x0) q[0];`. "
            "In Qiskit, write the circuit with qasm3.dump before binding its parameters."
        )
    # The Braket SDK declares inputs in an order that changes from one process to the next.
    names = sorted(reader.inputs, key=_natural) if reader.is_from_braket else list(reader.inputs)
    return reader.circuit, [reader.inputs[name] for name in names]


def _natural(name: str) -> list[Any]:
    """A key by which x2 comes before x10."""
    return [int(part) if at % 2 else part for at, part in enumerate(re.split(r"(\d+)", name))]


def _parsed(path: Path) -> ast.Program:
    try:
        advice = "Use a smaller circuit."
        limits.require_at_most(path.stat().st_size, QASM_BYTES, "bytes of OpenQASM", advice)
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read the feature map {path}: {error.strerror}.") from None
    if content.startswith(_QPY_START):
        raise InputError(
            f"{path} is a QPY file, a format that qjobs does not read. Load it with "
            "qiskit.qpy.load, and then write it as OpenQASM with qiskit.qasm3.dump, or pass the "
            "circuit itself as feature_map= in Python."
        )
    try:
        text = content.decode("utf-8-sig")
        if _VERSION_2.search(text):  # Version 3 includes it, but for its sign for a power.
            text = _VERSION_2.sub("OPENQASM 3", text).replace("^", "**")
        # The parser also prints what it raises.
        with contextlib.redirect_stderr(io.StringIO()):
            return openqasm3.parse(text)
    except UnicodeDecodeError:
        reason = "it is not UTF-8 text"
    except AttributeError:  # How the parser fails without a statement.
        reason = "it is empty"
    except RecursionError:
        reason = "it is nested too deeply"
    except (QASM3ParsingError, ValueError) as error:
        reason = _syntax_error(error)
    raise InputError(f"{path} is not an OpenQASM feature map: {reason}.")


def _syntax_error(error: Exception) -> str:
    cause = error.__cause__
    token = getattr(cause.args[0], "offendingToken", None) if cause and cause.args else None
    if token is not None:
        return f"unexpected {token.text!r} on line {token.line}"
    return str(error).rstrip(".") or "syntax error"


@contextlib.contextmanager
def _blaming(statement: Any) -> Iterator[None]:
    """Give any failure the line of `statement`."""
    try:
        with np.errstate(all="ignore"):
            yield
    except InputError:
        raise
    except (
        QiskitError,
        QASM3ParsingError,
        ArithmeticError,
        IndexError,
        RuntimeError,
        SyntaxError,
        TypeError,
        ValueError,
    ) as error:
        reason = str(getattr(error, "message", error)).rstrip(".")
        line = statement.span.start_line
        raise InputError(f"Line {line} of the feature map cannot be used: {reason}.") from None


@dataclass(frozen=True)
class _Known:
    """A gate that a file can call: how many parameters it takes, and what makes it from them."""

    params: int
    make: Callable[..., Gate]


@dataclass(frozen=True)
class _Definition:
    """A file's `gate`, with each statement of its body and the gate that this calls."""

    node: ast.QuantumGateDefinition
    calls: Sequence[tuple[Any, _Known]]
    inputs: Mapping[str, Parameter]


class _DefinedGate(Gate):
    """Its body is built only when it is opened, since nested ones can grow exponentially."""

    def __init__(self, source: _Definition, *params: Any) -> None:
        super().__init__(source.node.name.name, len(source.node.qubits), list(params))
        self._source = source

    def _define(self) -> None:
        node, body = self._source.node, QuantumCircuit(self.num_qubits)
        # No input can have such a name.
        arguments = {each.name: Parameter(f"@{each.name}") for each in node.arguments}
        names = {**self._source.inputs, **arguments}
        registers = {qubit.name: [at] for at, qubit in enumerate(node.qubits)}
        for statement, known in self._source.calls:
            with _blaming(statement):
                _apply(body, statement, known, names, registers)
        with _blaming(node):
            values = dict(zip(arguments.values(), self.params, strict=True))
            self.definition = body.assign_parameters(values, strict=False)


class _Reader:
    """Builds a circuit, statement by statement."""

    def __init__(self) -> None:
        self.circuit = QuantumCircuit([Clbit()])
        self.inputs: dict[str, Parameter] = {}
        self._registers: dict[str, list[int]] = {}
        self._defined: dict[str, _Known] = {}
        self._has_include = False
        self._has_braket_habits = False

    @property
    def is_from_braket(self) -> bool:
        """Whether it includes nothing, yet has named gates, measurements or pragmas."""
        return self._has_braket_habits and not self._has_include

    def read(self, statements: Sequence[Any]) -> None:
        for statement in statements:
            with _blaming(statement):
                self._read(statement)
            require_size(self.circuit.num_qubits, len(self.circuit.data))

    def _read(self, statement: Any) -> None:
        match statement:
            case ast.Include(filename=name):
                if name not in _LIBRARIES:
                    raise ValueError(f"{name!r} is not read. Copy its gates into this file")
                self._has_include = True
            case ast.IODeclaration(type=ast.FloatType() | ast.AngleType()) if (
                statement.io_identifier.name == "input"
            ):
                name = self._unused(statement.identifier)
                self.inputs[name] = Parameter(name)
            case ast.QubitDeclaration(qubit=name, size=size):
                first, count = self.circuit.num_qubits, whole_number(size) if size else 1
                if count < 1:
                    raise ValueError("a register needs a qubit")
                require_size(first + count, 0)
                self.circuit.add_bits([Qubit() for _ in range(count)])
                self._registers[self._unused(name)] = list(range(first, first + count))
            case ast.AliasStatement(target=name, value=value):
                self._registers[self._unused(name)] = qubits_of(value, self._registers)
                require_size(len(self._registers[name.name]), 0)
            case ast.QuantumGateDefinition(name=name):
                self._defined[name.name] = self.define(statement)
            case ast.QuantumGate() | ast.QuantumPhase():
                _apply(self.circuit, statement, self._gate(statement), self.inputs, self._registers)
            case ast.QuantumBarrier():
                pass
            case ast.ClassicalDeclaration(type=ast.BitType(), init_expression=None):
                pass
            case (
                ast.QuantumMeasurementStatement(measure=ast.QuantumMeasurement(qubit=operand))
                | ast.ClassicalDeclaration(init_expression=ast.QuantumMeasurement(qubit=operand))
            ):
                self._has_braket_habits = True
                for qubit in qubits_of(operand, self._registers):
                    self.circuit.measure(qubit, 0)
            case ast.Pragma(command=command):
                self._has_braket_habits = True
                self._pragma(command.strip())
            case ast.Box(body=body, duration=None):
                self.read(body)
            case _:
                raise ValueError(
                    f"it is `{openqasm3.dumps(statement).splitlines()[0][:80]}`. A map is made of "
                    "float inputs and gates, without resets, delays, variables or control flow"
                )

    def define(self, node: ast.QuantumGateDefinition) -> _Known:
        names = [each.name for each in (*node.arguments, *node.qubits)]
        if len(set(names)) < len(names):
            raise ValueError("a gate's arguments must have different names")
        body = [each for each in node.body if not isinstance(each, ast.QuantumBarrier)]
        source = _Definition(node, [(each, self._gate(each)) for each in body], self.inputs)
        return _Known(len(node.arguments), partial(_DefinedGate, source))

    def _unused(self, identifier: ast.Identifier) -> str:
        if identifier.name in self.inputs or identifier.name in self._registers:
            raise ValueError(f"{identifier.name!r} is declared twice")
        return identifier.name

    def _gate(self, call: Any) -> _Known:
        if isinstance(call, ast.QuantumPhase):
            return _undefined_gate("global_phase")
        if not isinstance(call, ast.QuantumGate):
            raise ValueError("a gate's definition must be made of gates alone")
        name = call.name.name
        if name in self._defined:
            return self._defined[name]
        self._has_braket_habits |= name != "U"  # The language's own gate.
        return _undefined_gate(name)

    def _pragma(self, command: str) -> None:
        if unitary := _UNITARY_PRAGMA.fullmatch(command):
            call: Any = openqasm3.parse(f"unitary {unitary[2]};").statements[0]
            qubits = [qubit for each in call.qubits for qubit in qubits_of(each, self._registers)]
            # Braket's first qubit is the most significant, and Qiskit's the least.
            self.circuit.unitary(literal_eval(unitary[1].replace("im", "j")), qubits[::-1])
        elif re.match(r"braket\s+noise\b", command):
            raise ValueError("a map has no noise of its own. Remove it, and give --noise")
        elif not re.match(r"braket\s+(result|verbatim)\b", command):
            raise ValueError(f"the pragma {command[:80]!r} is not read")


@cache
def _undefined_gate(name: str) -> _Known:
    """The gate that a file means by a name that it does not define."""
    if name == "id":  # As Qiskit reads it, and as the fingerprints of stored runs have it.
        return _Known(0, partial(UGate, 0, 0, 0))
    if name in STANDARD:
        return _Known(len(STANDARD[name].params), STANDARD[name].base_class)
    if name in DEFINITIONS:
        node: Any = openqasm3.parse(f"gate {name}{DEFINITIONS[name]}").statements[0]
        return _Reader().define(node)
    raise ValueError(f"the gate {name!r} is not defined")


def _apply(
    circuit: QuantumCircuit,
    call: Any,
    known: _Known,
    names: Mapping[str, Any],
    registers: Mapping[str, list[int]],
) -> None:
    """Add a gate to `circuit`, once for each qubit of the registers that it is given."""
    arguments = [call.argument] if isinstance(call, ast.QuantumPhase) else call.arguments
    if len(arguments) != known.params:
        raise ValueError(f"the gate takes {counted(known.params, 'angle')}, not {len(arguments)}")
    gate = known.make(*(value_of(argument, names) for argument in arguments))
    for modifier in reversed(call.modifiers):
        gate = _modified(gate, modifier)
    if gate.num_qubits == 0:
        circuit.global_phase += gate.definition.global_phase
        return
    operands = [qubits_of(operand, registers) for operand in call.qubits]
    if len(operands) != gate.num_qubits:
        raise ValueError(f"the gate takes {counted(gate.num_qubits, 'qubit')}, not {len(operands)}")
    if len({len(operand) for operand in operands} - {1}) > 1:
        raise ValueError("its registers differ in size")
    for qubits in np.transpose(np.broadcast_arrays(*operands)).tolist():
        circuit.append(gate, qubits)


def _modified(gate: Gate, modifier: ast.QuantumGateModifier) -> Gate:
    kind = modifier.modifier.name
    if kind == "inv":
        return gate.inverse()
    if kind == "pow":
        return gate.power(float(value_of(modifier.argument, {})))
    count = whole_number(modifier.argument) if modifier.argument else 1
    require_size(count, 0)
    return gate.control(count, ctrl_state=2**count - 1 if kind == "ctrl" else 0, annotated=False)
