"""Gate parameters: arithmetic over the inputs x0, x1, ..., read without `eval`."""

import ast
import math
import operator
import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np

from qjobs.errors import InputError

# Takes the inputs by index: rows of numbers, or Qiskit parameters.
Formula: TypeAlias = Callable[[Any], Any]

_INPUT = re.compile(r"\bx(\d+)\b")
FUNCTIONS = ("sin", "cos", "tan", "arcsin", "arccos", "arctan", "exp", "log", "sqrt")
_WITH_LIMITS = re.compile(r"arcsin|arccos|log|sqrt|\*\*")
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
}


@lru_cache(maxsize=2**16)
def formula(expression: str) -> Formula:
    """The function of the inputs that `expression` spells.

    >>> float(formula("2*x1 + 1")([0.0, 3.0]))
    7.0
    """
    try:
        return _compile(ast.parse(expression, mode="eval").body)
    except (SyntaxError, ValueError, OverflowError, RecursionError, MemoryError):
        raise InputError(
            f"Cannot read the gate parameter {expression[:80]!r}. Use real numbers, pi, the "
            f"inputs, + - * / ** and {', '.join(FUNCTIONS)}."
        ) from None


def inputs_of(expression: str) -> list[int]:
    """The indices of the inputs that `expression` reads."""
    return [int(index) for index in _INPUT.findall(expression)]


def has_limits(expression: str) -> bool:
    """Whether it has a function or a power that some real numbers are outside the domain of."""
    return _WITH_LIMITS.search(expression) is not None


def substituted(expression: str, inputs: Sequence[str]) -> str:
    """The expression with `inputs[i]` in the place of each input i."""
    return _INPUT.sub(lambda found: inputs[int(found[1])], expression)


def negated(expression: str) -> str:
    """The expression with the opposite sign."""
    if re.fullmatch(r"-?[\w.]+", expression):
        return expression[1:] if expression.startswith("-") else f"-{expression}"
    return f"-({expression})"


def _compile(node: ast.expr) -> Formula:
    match node:
        case ast.Constant(value=int() | float() as value):
            # A numpy number gives infinity where Python's would raise.
            number = np.float64(value)
            return lambda _: number
        case ast.Name(id="pi"):
            return _compile(ast.Constant(math.pi))
        case ast.Name(id=name) if _INPUT.fullmatch(name):
            return operator.itemgetter(int(name[1:]))
        case ast.UnaryOp(op=op, operand=operand) if type(op) in _OPERATORS:
            return _applied(_OPERATORS[type(op)], operand)
        case ast.BinOp(left=left, op=op, right=right) if type(op) in _OPERATORS:
            return _applied(_OPERATORS[type(op)], left, right)
        case ast.Call(func=ast.Name(id="sqrt"), args=[operand], keywords=[]):
            return _applied(operator.pow, operand, ast.Constant(0.5))
        case ast.Call(func=ast.Name(id=name), args=[operand], keywords=[]) if name in FUNCTIONS:
            return _applied(getattr(np, name), operand)
    raise ValueError(node)


def _applied(function: Callable[..., Any], *operands: ast.expr) -> Formula:
    parts = [_compile(operand) for operand in operands]
    return lambda inputs: function(*[part(inputs) for part in parts])
