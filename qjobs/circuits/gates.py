"""Qiskit's standard one- and two-qubit gates: matrices, inverses and OpenQASM definitions.

A matrix has shape (rows, columns, samples), with one sample when it is constant, and a gate's
first qubit is the most significant. The table is here so that simulating never imports Qiskit.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from qjobs.arrays import Array
from qjobs.circuits.expressions import negated
from qjobs.errors import InputError


@dataclass(frozen=True)
class Gate:
    """One gate, with Qiskit's name and parameters that are expressions over x0, x1, ..."""

    name: str
    qubits: tuple[int, ...]
    params: tuple[str, ...] = ()

    def inverse(self) -> "Gate":
        """The single gate that undoes this one."""
        name, params = self.name, tuple(negated(param) for param in self.params)
        if name in ("u", "u3", "cu", "cu3"):
            params = (params[0], params[2], params[1], *params[3:])
        elif name == "u2":
            params = (f"{params[1]} - pi", f"{params[0]} + pi")
        elif name in ("r", "xx_plus_yy", "xx_minus_yy"):
            params = (params[0], self.params[1])
        elif name == "iswap":
            name, params = "xx_plus_yy", ("pi", "0")
        elif name == "csx":
            name, params = "cu", ("-pi/2", "-pi/2", "pi/2", "-pi/4")
        elif name == "dcx":
            return Gate(name, self.qubits[::-1])
        return Gate(_ADJOINTS.get(name, name), self.qubits, params)


@dataclass(frozen=True)
class GateKind:
    """A gate's shape, its matrix, and its OpenQASM body when `stdgates.inc` lacks it."""

    qubits: int
    params: int
    matrix: Callable[..., Array]
    definition: str = ""


def basis_gates(basis: str) -> tuple[Gate, ...]:
    """The gates that turn a measurement of Z into one of `basis`, a letter for each qubit."""
    if not set(basis) <= set("XYZ"):
        raise InputError(f"The basis {basis!r} must be made of X, Y and Z.")
    return tuple(
        Gate("h", (qubit,)) if axis == "X" else Gate("rx", (qubit,), ("pi/2",))
        for qubit, axis in enumerate(basis)
        if axis != "Z"
    )


def _matrix(rows: Sequence[Sequence[Any]]) -> Array:
    samples = max(getattr(entry, "size", 1) for row in rows for entry in row)
    matrix = np.empty((len(rows), len(rows), samples), complex)
    for i, row in enumerate(rows):
        for j, entry in enumerate(row):
            matrix[i, j] = entry
    return matrix


def _fixed(rows: Any, definition: str = "") -> GateKind:
    matrix = np.array(rows, complex)[:, :, None]
    return GateKind(len(matrix) // 2, 0, lambda: matrix, definition)


def _rotation(generator: Array, definition: str = "") -> GateKind:
    identity, turn = np.eye(len(generator))[:, :, None], -1j * generator[:, :, None]

    def matrix(angle: Array) -> Array:
        result: Array = turn * np.sin(angle / 2)
        result.real += identity * np.cos(angle / 2)
        return result

    return GateKind(len(generator) // 2, 1, matrix, definition)


def _within(levels: tuple[int, int], kind: GateKind, definition: str = "") -> GateKind:
    """The two-qubit gate that acts as the one-qubit `kind` on two of its four levels."""

    def matrix(*angles: Array) -> Array:
        inner = kind.matrix(*angles)
        whole = np.repeat(np.eye(4, dtype=complex)[:, :, None], inner.shape[2], axis=2)
        whole[np.ix_(levels, levels)] = inner
        return whole

    return GateKind(2, kind.params, matrix, definition)


def _u(theta: Any, phi: Any, lam: Any, gamma: Any = 0.0) -> Array:
    cos, sin = np.exp(1j * gamma) * np.cos(theta / 2), np.exp(1j * gamma) * np.sin(theta / 2)
    left, right = np.exp(1j * phi), np.exp(1j * lam)
    return _matrix([[cos, -right * sin], [left * sin, left * right * cos]])


_X, _Y, _Z = np.array([[0, 1], [1, 0]]), np.array([[0, -1j], [1j, 0]]), np.diag([1, -1])
PAULIS = np.array([np.eye(2), _X, _Y, _Z])
_SX = np.array([[1 + 1j, 1 - 1j], [1 - 1j, 1 + 1j]]) / 2
_PHASE = GateKind(1, 1, lambda lam: _matrix([[1, 0], [0, np.exp(1j * lam)]]))
_R = GateKind(
    1,
    2,
    lambda theta, phi: _u(theta, phi - np.pi / 2, np.pi / 2 - phi),
    "U(p0, p1 - pi/2, pi/2 - p1) a;",
)
_ZZ = "cx a, b; rz(p0) b; cx a, b;"

KINDS: dict[str, GateKind] = {
    "id": _fixed(np.eye(2)),
    "x": _fixed(_X),
    "y": _fixed(_Y),
    "z": _fixed(_Z),
    "h": _fixed((_X + _Z) * np.sqrt(0.5)),
    "s": _fixed(np.diag([1, 1j])),
    "sdg": _fixed(np.diag([1, -1j])),
    "t": _fixed(np.diag([1, np.sqrt(1j)])),
    "tdg": _fixed(np.diag([1, np.sqrt(-1j)])),
    "sx": _fixed(_SX),
    "sxdg": _fixed(_SX.conj(), "h a; sdg a; h a;"),
    "rx": _rotation(_X),
    "ry": _rotation(_Y),
    "rz": _rotation(_Z),
    "p": _PHASE,
    "r": _R,
    "u": GateKind(1, 3, _u, "U(p0, p1, p2) a;"),
    "u1": _PHASE,
    "u2": GateKind(1, 2, lambda phi, lam: _u(np.pi / 2, phi, lam)),
    "u3": GateKind(1, 3, _u),
    "swap": _fixed(np.eye(4)[[0, 2, 1, 3]]),
    "dcx": _fixed(np.eye(4)[[0, 2, 3, 1]], "cx a, b; cx b, a;"),
    "iswap": _within((1, 2), _fixed(1j * _X), "s a; s b; cz a, b; swap a, b;"),
    "ecr": _fixed(
        (np.kron(_X, np.eye(2)) - np.kron(_Y, _X)) * np.sqrt(0.5), "s a; sx b; cx a, b; x a;"
    ),
    "rxx": _rotation(np.kron(_X, _X), f"h a; h b; {_ZZ} h a; h b;"),
    "ryy": _rotation(np.kron(_Y, _Y), f"sx a; sx b; {_ZZ} rx(-pi/2) a; rx(-pi/2) b;"),
    "rzz": _rotation(np.kron(_Z, _Z), _ZZ),
    "rzx": _rotation(np.kron(_Z, _X), f"h b; {_ZZ} h b;"),
    "xx_plus_yy": _within((2, 1), _R, "cx b, a; cu(p0, p1 - pi/2, pi/2 - p1, 0) a, b; cx b, a;"),
    "xx_minus_yy": _within(
        (0, 3), _R, "cx b, a; x a; cu(p0, p1 - pi/2, pi/2 - p1, 0) a, b; x a; cx b, a;"
    ),
    "cu": _within((2, 3), GateKind(1, 4, _u)),
}
_CONTROLLED = dict.fromkeys(("x", "y", "z", "h", "p", "rx", "ry", "rz"), "") | {
    "s": "cp(pi/2) a, b;",
    "sdg": "cp(-pi/2) a, b;",
    "sx": "h b; cp(pi/2) a, b; h b;",
    "u1": "cp(p0) a, b;",
    "u3": "cu(p0, p1, p2, 0) a, b;",
}
KINDS |= {f"c{name}": _within((2, 3), KINDS[name], body) for name, body in _CONTROLLED.items()}

_ADJOINTS = {name: f"{name}dg" for name in ("s", "t", "sx", "cs")}
_ADJOINTS |= {adjoint: name for name, adjoint in _ADJOINTS.items()}
