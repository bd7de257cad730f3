"""The built-in feature maps."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from numbers import Integral
from typing import TypeAlias

from qjobs.circuits.feature_map import FeatureMap, require_size
from qjobs.circuits.gates import Gate
from qjobs.errors import InputError

_Pairs: TypeAlias = Sequence[tuple[int, int]]

ENTANGLEMENTS = ("linear", "reverse_linear", "circular", "full", "pairwise")


def _each(name: str, params: Sequence[str]) -> Iterator[Gate]:
    return (Gate(name, (qubit,), (param,)) for qubit, param in enumerate(params))


def _cx(pairs: _Pairs) -> Iterator[Gate]:
    return (Gate("cx", pair) for pair in pairs)


def _suzuki(x: list[str], pairs: _Pairs) -> Iterator[Gate]:
    for qubit, angle in enumerate(x):
        yield Gate("h", (qubit,))
        yield Gate("rz", (qubit,), (angle,))
        yield Gate("ry", (qubit,), (angle,))
    yield from _cx(pairs)
    yield from _each("rz", x)


def _untied(x: list[str], pairs: _Pairs) -> Iterator[Gate]:
    """`suzuki` with an angle for each rotation: the first RZs, the RYs, then the last RZs."""
    qubits = -(-len(x) // 3)
    first, middle, last = (x[at * qubits : (at + 1) * qubits] for at in range(3))
    for qubit in range(qubits):
        yield Gate("h", (qubit,))
        yield Gate("rz", (qubit,), (first[qubit],))
        if qubit < len(middle):
            yield Gate("ry", (qubit,), (middle[qubit],))
    yield from _cx(pairs)
    yield from _each("rz", last)


def _pauli(x: list[str], pairs: _Pairs) -> Iterator[Gate]:
    yield from (Gate("h", (qubit,)) for qubit in range(len(x)))
    yield from _each("p", [f"2*{angle}" for angle in x])
    for a, b in pairs:
        yield Gate("cx", (a, b))
        yield Gate("p", (b,), (f"2*(pi - {x[a]})*(pi - {x[b]})",))
        yield Gate("cx", (a, b))


def _ring(x: list[str], pairs: _Pairs) -> Iterator[Gate]:
    yield from _each("ry", x)
    yield from _cx(pairs)
    yield from _each("rx", x[::-1])


def _product(x: list[str], pairs: _Pairs) -> Iterator[Gate]:
    return _ring([f"pi*{angle}" for angle in x], pairs)


def _dense(x: list[str], pairs: _Pairs) -> Iterator[Gate]:
    yield from _each("ry", x[::2])
    yield from _each("rx", x[1::2])
    yield from _cx(pairs)


@dataclass(frozen=True)
class _BuiltInMap:
    layer: Callable[[list[str], _Pairs], Iterator[Gate]]
    entanglement: str | None
    reps: int = 1
    inputs_per_qubit: int = 1


_MAPS = {
    "suzuki": _BuiltInMap(_suzuki, "linear"),
    "untied": _BuiltInMap(_untied, "linear", inputs_per_qubit=3),
    "z": _BuiltInMap(_pauli, None),
    "zz": _BuiltInMap(_pauli, "full"),
    "product": _BuiltInMap(_product, None),
    "ring": _BuiltInMap(_ring, "circular"),
    "reupload": _BuiltInMap(_ring, "circular", reps=2),
    "dense": _BuiltInMap(_dense, "circular", inputs_per_qubit=2),
}
MAP_NAMES = tuple(_MAPS)


def inputs_per_qubit(name: str) -> int:
    """How many angles each qubit of a built-in map takes."""
    return _built_in(name).inputs_per_qubit


def named_map(
    name: str, features: int, *, reps: int | None = None, entanglement: str | None = None
) -> FeatureMap:
    """The built-in map `name`, one of `MAP_NAMES`, for samples of `features` angles.

    Its layer is applied `reps` times: by default once, and twice for `reupload`. `entanglement`
    is one of `ENTANGLEMENTS`, in place of the map's own pattern.

    >>> named_map("suzuki", 4)
    <FeatureMap 'suzuki': 4 qubits, 4 inputs, 19 gates>
    """
    built_in = _built_in(name)
    reps = built_in.reps if reps is None else reps
    for what, count in (("features", features), ("repetitions", reps)):
        if not isinstance(count, Integral) or count < 1:
            raise InputError(f"The number of {what} must be a whole number from 1, not {count!r}.")
    if entanglement is not None and built_in.entanglement is None:
        raise InputError(f"The {name!r} map has no two-qubit gates. Leave out the entanglement.")
    qubits = (int(features) - 1) // built_in.inputs_per_qubit + 1  # Rounded up.
    require_size(qubits, 0)
    pattern = built_in.entanglement if entanglement is None else entanglement
    pairs = [] if pattern is None else _pairs(pattern, qubits)
    layer = tuple(built_in.layer([f"x{index}" for index in range(features)], pairs))
    require_size(qubits, len(layer) * int(reps))
    return FeatureMap(qubits, int(features), layer * reps, name)


def _built_in(name: str) -> _BuiltInMap:
    if name not in _MAPS:
        raise InputError(
            f"Unknown feature map {name!r}. Choose one of {', '.join(MAP_NAMES)}, or give a "
            ".qasm file."
        )
    return _MAPS[name]


def _pairs(pattern: str, qubits: int) -> _Pairs:
    """Control and target of each entangling gate, in Qiskit's order."""
    line = [(qubit, qubit + 1) for qubit in range(qubits - 1)]
    match pattern:
        case "linear":
            return line
        case "reverse_linear":
            return line[::-1]
        case "circular":
            return [(qubits - 1, 0), *line] if qubits > 2 else line
        case "pairwise":
            return line[::2] + line[1::2]
        case "full":
            require_size(qubits, qubits * (qubits - 1) // 2)
            return list(combinations(range(qubits), 2))
    raise InputError(f"Unknown entanglement {pattern!r}. Choose one of {', '.join(ENTANGLEMENTS)}.")
