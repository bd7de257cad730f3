"""The built-in feature maps."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, cycle, islice
from numbers import Integral
from typing import TypeAlias

from qjobs.circuits.amplitude import amplitude_gates, amplitude_qubits
from qjobs.circuits.feature_map import FeatureMap, require_size
from qjobs.circuits.gates import Gate
from qjobs.citations import MOTTONEN, STUEHLER, SUZUKI, Citation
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
    """A map whose qubits each take a few angles."""

    layer: Callable[[list[str], _Pairs], Iterator[Gate]]
    entanglement: str | None
    reps: int = 1
    inputs_per_qubit: int = 1
    citation: Citation | None = None

    def inputs(self, qubits: int) -> int:
        return qubits * self.inputs_per_qubit

    def least_qubits(self, features: int) -> int:
        return (features - 1) // self.inputs_per_qubit + 1  # Rounded up.

    def gates(self, x: list[str], qubits: int, pairs: _Pairs) -> Iterator[Gate]:
        if qubits > self.least_qubits(len(x)):
            x = list(islice(cycle(x), self.inputs(qubits)))
        return self.layer(x, pairs)


class _AmplitudeMap:
    """The map that takes a value for each amplitude."""

    entanglement, reps, citation = None, 1, MOTTONEN

    def inputs(self, qubits: int) -> int:
        return 1 << qubits

    def least_qubits(self, features: int) -> int:
        return amplitude_qubits(features)

    def gates(self, x: list[str], qubits: int, pairs: _Pairs) -> Iterator[Gate]:
        return amplitude_gates(x, qubits)


_MAPS: dict[str, _BuiltInMap | _AmplitudeMap] = {
    "suzuki": _BuiltInMap(_suzuki, "linear", citation=SUZUKI),
    "untied": _BuiltInMap(_untied, "linear", inputs_per_qubit=3, citation=SUZUKI),
    "z": _BuiltInMap(_pauli, None),
    "zz": _BuiltInMap(_pauli, "full"),
    "product": _BuiltInMap(_product, None, citation=STUEHLER),
    "ring": _BuiltInMap(_ring, "circular", citation=STUEHLER),
    "reupload": _BuiltInMap(_ring, "circular", reps=2, citation=STUEHLER),
    "dense": _BuiltInMap(_dense, "circular", inputs_per_qubit=2, citation=STUEHLER),
    "amplitude": _AmplitudeMap(),
}
MAP_NAMES = tuple(_MAPS)


def most_inputs(name: str, qubits: int) -> int:
    """How many angles a built-in map can take on so many qubits."""
    return _built_in(name).inputs(qubits)


def map_citation(name: str) -> Citation | None:
    """The work that the map of this name is after, if it is built in and has one."""
    return _MAPS[name].citation if name in _MAPS else None


def named_map(
    name: str,
    features: int,
    *,
    qubits: int | None = None,
    reps: int | None = None,
    entanglement: str | None = None,
) -> FeatureMap:
    """The built-in map `name`, one of `MAP_NAMES`, for samples of `features` angles.

    Its layer is applied `reps` times: by default once, and twice for `reupload`. `entanglement`
    is one of `ENTANGLEMENTS`, in place of the map's own pattern. With more `qubits` than the
    features need, they are repeated in turn; `amplitude` pads them with zeros.

    >>> named_map("suzuki", 4)
    <FeatureMap 'suzuki': 4 qubits, 4 inputs, 19 gates>
    """
    built_in = _built_in(name)
    reps = built_in.reps if reps is None else reps
    for what, count in (("features", features), ("repetitions", reps)):
        if not isinstance(count, Integral) or count < 1:
            raise InputError(f"The number of {what} must be a whole number from 1, not {count!r}.")
    if entanglement is not None and built_in.entanglement is None:
        raise InputError(
            f"The {name!r} map has no two-qubit gates to arrange. Leave out the entanglement."
        )
    least = built_in.least_qubits(int(features))
    qubits = least if qubits is None else qubits
    if qubits < least:
        raise InputError(
            f"qubits is {qubits}, but {features} angles need {least} in the {name!r} map."
        )
    require_size(qubits, 0)
    pattern = built_in.entanglement if entanglement is None else entanglement
    pairs = [] if pattern is None else _pairs(pattern, qubits)
    layer = tuple(built_in.gates([f"x{index}" for index in range(features)], qubits, pairs))
    require_size(qubits, len(layer) * int(reps))
    return FeatureMap(qubits, int(features), layer * reps, name)


def _built_in(name: str) -> _BuiltInMap | _AmplitudeMap:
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
