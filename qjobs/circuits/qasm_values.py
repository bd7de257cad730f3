"""What the expressions of an OpenQASM file stand for: angles, whole numbers and qubits.

Each function raises ValueError with a reason, to which the reader adds the line.
"""

import math
import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import openqasm3
from openqasm3 import ast

from qjobs.circuits.expressions import FUNCTIONS, formula
from qjobs.text import counted

_CONSTANTS = {"pi": math.pi, "tau": math.tau, "euler": math.e}
_CONSTANTS |= {"π": math.pi, "τ": math.tau, "ℇ": math.e}
_LARGEST_EXACT = 2**53
_CALL_OR_POWER = re.compile(r"\w\(|\*\*")
_OTHER_NAMES = {"asin": "arcsin", "acos": "arccos", "atan": "arctan", "ln": "log"}


def value_of(node: Any, names: Mapping[str, Any]) -> Any:
    """A number, or a Qiskit expression of the parameters in `names`. 1/2 is a half."""
    # Qiskit spells x/2 and x/2.0 differently, and a run's fingerprint covers that spelling.
    is_arithmetic = not _CALL_OR_POWER.search(openqasm3.dumps(node))
    return _value(node, names, int if is_arithmetic else np.float64)


def _value(node: Any, names: Mapping[str, Any], whole: Callable[[int], Any]) -> Any:
    match node:
        case ast.IntegerLiteral(value=integer):
            return whole(integer) if integer <= _LARGEST_EXACT else np.float64(integer)
        case ast.FloatLiteral(value=number):
            return np.float64(number)
        case ast.Identifier(name=name) if name in names:
            return names[name]
        case ast.Identifier(name=name) if name in _CONSTANTS:
            return np.float64(_CONSTANTS[name])
        case ast.Identifier(name=name):
            raise ValueError(f"{name!r} is not an input. It needs `input float {name};`")
        case ast.UnaryExpression(op=sign, expression=operand) if sign.name == "-":
            return -_value(operand, names, whole)
        case ast.BinaryExpression(op=sign) if sign.name in ("+", "-", "*", "/", "**"):
            operands = [_value(each, names, whole) for each in (node.lhs, node.rhs)]
            return formula(f"x0 {sign.name} x1")(operands)
        case ast.FunctionCall(name=called, arguments=[operand]):
            if (function := _OTHER_NAMES.get(called.name, called.name)) in FUNCTIONS:
                return formula(f"{function}(x0)")([_value(operand, names, whole)])
    raise ValueError(
        f"`{openqasm3.dumps(node)[:80]}` cannot be read. Use real numbers, pi, the inputs, "
        f"+ - * / ** and {', '.join(FUNCTIONS)}"
    )


def whole_number(node: Any) -> int:
    number = value_of(node, {})
    if number != int(number):
        raise ValueError(f"`{openqasm3.dumps(node)}` must be a whole number")
    return int(number)


def qubits_of(node: Any, registers: Mapping[str, list[int]]) -> list[int]:
    """The qubits that a register, a part of one or a concatenation names."""
    match node:
        case ast.Identifier(name=name) if name in registers:
            return registers[name]
        case ast.Identifier(name=name) if name.startswith("$"):
            raise ValueError("it uses physical qubits, which qjobs chooses. Declare `qubit[n] q;`")
        case ast.Identifier(name=name):
            raise ValueError(f"{name!r} is not a qubit. It needs `qubit[n] {name};`")
        case ast.Concatenation(lhs=first, rhs=second):
            return qubits_of(first, registers) + qubits_of(second, registers)
        case ast.IndexExpression(collection=register, index=index):
            return _picked(qubits_of(register, registers), index)
        case ast.IndexedIdentifier(name=register, indices=indices):
            qubits = qubits_of(register, registers)
            for index in indices:
                qubits = _picked(qubits, index)
            return qubits
    raise ValueError(f"`{openqasm3.dumps(node)[:80]}` does not name qubits")


def _picked(qubits: list[int], index: Any) -> list[int]:
    match index:
        case [ast.RangeDefinition() as span]:
            start, end, step = (
                whole_number(each) if each else None for each in (span.start, span.end, span.step)
            )
            if end is None:
                return qubits[start::step]
            stop = _place(end, qubits) + (-1 if step and step < 0 else 1)  # The end is included.
            return qubits[start : None if stop < 0 else stop : step]
        case ast.DiscreteSet(values=nodes) | ([_] as nodes):
            return [qubits[_place(whole_number(each), qubits)] for each in nodes]
    raise ValueError("a register takes one index")


def _place(index: int, qubits: list[int]) -> int:
    if not -len(qubits) <= index < len(qubits):
        raise ValueError(f"there is no [{index}] in {counted(len(qubits), 'qubit')}")
    return index % len(qubits)
