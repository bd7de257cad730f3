"""Reading a user's OpenQASM 3 file, through Qiskit's importer."""

import contextlib
import io
import re
from pathlib import Path
from typing import Any

import openqasm3
import qiskit_qasm3_import
from openqasm3 import ast
from openqasm3.parser import QASM3ParsingError
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit.exceptions import QiskitError

from qjobs import limits
from qjobs.circuits.expressions import formula
from qjobs.circuits.feature_map import require_size
from qjobs.errors import InputError

QASM_BYTES = 2**23  # About 80 bytes for each of the most gates allowed.

_BEYOND_QISKIT = re.compile(r"\w\(|\*\*")
_STATEMENTS = (
    ast.Include,
    ast.IODeclaration,
    ast.QubitDeclaration,
    ast.AliasStatement,
    ast.QuantumGateDefinition,
    ast.QuantumGate,
    ast.QuantumPhase,
    ast.QuantumBarrier,
)


def read_qasm(path: Path) -> tuple[QuantumCircuit, list[Parameter]]:
    """The file's circuit, and its inputs in the order of their declarations."""
    try:
        advice = "Use a smaller circuit."
        limits.require_at_most(path.stat().st_size, QASM_BYTES, "bytes of OpenQASM", advice)
        # The parser also prints what it raises.
        with contextlib.redirect_stderr(io.StringIO()):
            program = openqasm3.parse(path.read_text(encoding="utf-8-sig"))
        return _convert(program)
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"Cannot read the feature map {path}: {error.strerror}.") from None
    except (
        QASM3ParsingError,
        qiskit_qasm3_import.ConversionError,
        QiskitError,
        ArithmeticError,
        AttributeError,
        IndexError,
        RecursionError,
        TypeError,
        ValueError,
    ) as error:
        raise InputError(
            f"{path} is not an OpenQASM 3 feature map: {_reason(error)}. It needs "
            "`input float x0;` declarations, qubits and gates."
        ) from None


def _reason(error: Exception) -> str:
    cause = error.__cause__
    token = getattr(cause.args[0], "offendingToken", None) if cause and cause.args else None
    if token is not None:
        return f"unexpected {token.text!r} on line {token.line}"
    return str(error).rstrip(".") or "syntax error"


def _convert(program: ast.Program) -> tuple[QuantumCircuit, list[Parameter]]:
    # Bits can only hold measurements, which are refused with a better message.
    program.statements = [each for each in program.statements if not _is_empty_bits(each)]
    _check_statements(program.statements)
    names = [s.identifier.name for s in program.statements if isinstance(s, ast.IODeclaration)]
    set_aside = _set_aside_functions(program)
    circuit = qiskit_qasm3_import.convert(program)
    inputs = [circuit.get_parameter(name, Parameter(name)) for name in names]
    index = {name: f"x{column}" for column, name in enumerate(names)} | {"π": "pi", "pi": "pi"}

    def renamed(word: re.Match[str]) -> str:
        if word[0] not in index:
            raise ValueError(f"{word[0]!r} is not an input")
        return index[word[0]]

    values = {
        circuit.get_parameter(name): formula(re.sub(r"\b[^\W\d]\w*\b(?!\()", renamed, text))(inputs)
        for text, name in set_aside.items()
        if circuit.has_parameter(name)
    }
    return circuit.assign_parameters(values), inputs


def _is_empty_bits(statement: Any) -> bool:
    return (
        isinstance(statement, ast.ClassicalDeclaration)
        and isinstance(statement.type, ast.BitType)
        and statement.init_expression is None
    )


def _check_statements(statements: list[Any]) -> None:
    """Refuse, before Qiskit builds them, registers and gates past the limits."""
    qubits = gates = 0
    for statement in statements:
        if not isinstance(statement, _STATEMENTS):
            text = openqasm3.dumps(statement).splitlines()[0]
            raise InputError(
                f"Line {statement.span.start_line} of the feature map is `{text}`. A map must be "
                "made of inputs and gates alone, without measurements, resets, variables or "
                "control flow: qjobs adds the measurements."
            )
        if isinstance(statement, ast.QubitDeclaration):
            size = statement.size
            qubits += 1 if size is None else int(formula(openqasm3.dumps(size))([]))
        elif isinstance(statement, ast.QuantumGate):
            operands = [openqasm3.dumps(operand) for operand in statement.qubits]
            if any(operand.startswith("$") for operand in operands):
                raise InputError("The feature map uses physical qubits. Declare `qubit[n] q;`.")
            gates += 1
        require_size(qubits, gates)


def _set_aside_functions(program: ast.Program) -> dict[str, str]:
    """Swap each gate argument with a function or a power, which Qiskit cannot read, for an input.

    Returns the new inputs' names, by the text that each stands for.
    """
    names: dict[str, str] = {}
    for gate in program.statements:
        if isinstance(gate, ast.QuantumGate):
            for position, argument in enumerate(gate.arguments):
                if _BEYOND_QISKIT.search(text := openqasm3.dumps(argument)):
                    name = names.setdefault(text, f"qjobs_argument_{len(names)}")
                    gate.arguments[position] = ast.Identifier(name)
    program.statements[:0] = [
        ast.IODeclaration(ast.IOKeyword["input"], ast.FloatType(), ast.Identifier(name))
        for name in names.values()
    ]
    return names
