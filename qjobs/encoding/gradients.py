"""A feature map's states, and exact gradients through them, for all samples at once.

This is reverse-mode differentiation: the loss's slope walks back through the circuit, and meets
the states that were kept on the way forward. So a gradient costs about two simulations however
many inputs there are. Whole states are touched once for each run of gates on the same qubits, and
the run's own gates are differentiated on matrices of those qubits alone.

The slope of a real loss L at a complex array z is ∂L/∂Re z + i ∂L/∂Im z.
"""

from collections.abc import Callable
from functools import cache, lru_cache, reduce
from typing import TypeAlias

import numpy as np

from qjobs.arrays import Array, Floats
from qjobs.circuits import FeatureMap, Gate
from qjobs.circuits.expressions import formula, inputs_of
from qjobs.circuits.fusion import unitary
from qjobs.circuits.gates import KINDS

# Every gate's entries hold only the frequencies 0, 1/2 and 1 of each parameter. For those,
# f'(t) is exactly the sum of weight * (f(t + shift) - f(t - shift)) over these two pairs.
_SHIFT_RULE = ((np.pi / 2, 0.5), (np.pi, (1 - np.sqrt(2)) / 4))
# Im f(x + ih) / h is f'(x) to the last digit: nothing is subtracted, so h can be this small.
_COMPLEX_STEP = 1e-30


_Gates: TypeAlias = tuple[Gate, ...]


def differentiable_states(
    feature_map: FeatureMap, inputs: Floats
) -> tuple[Array, Callable[[Array], Floats]]:
    """U(x)|0…0⟩ for inputs of shape (samples, features).

    Returns:
        The states, shape (samples, 2**qubits) with qubit 0 the most significant, and the way from
        a real loss's slope at them to its gradient in `inputs`.
    """
    columns = np.ascontiguousarray(inputs.T)
    opening, later = ([_Run(gates, columns) for gates in part] for part in _runs(feature_map))
    unentangled = np.ones((1, len(inputs)), complex)
    for run in opening:
        unentangled = (unentangled[:, None] * run.matrix[:, 0]).reshape(-1, len(inputs))
    vectors, kept = unentangled, []
    for run in later:
        vectors = _apply(run.matrix, run.qubits, vectors)
        kept.append(vectors if run.varies else None)

    def pullback(slope: Array) -> Floats:
        gradient, bras = np.zeros(columns.shape), np.conj(slope.T, order="C")
        for run, kets in zip(later[::-1], kept[::-1], strict=True):
            if kets is not None:
                run.add_gradient(gradient, bras, kets)
            bras = _apply(run.matrix.swapaxes(0, 1), run.qubits, bras)
        for run in opening:
            if run.varies:
                run.add_gradient(gradient, bras, unentangled)
        return gradient.T

    return vectors.T, pullback


@lru_cache(maxsize=8)
def _runs(feature_map: FeatureMap) -> tuple[list[_Gates], list[_Gates]]:
    """Each qubit's gates before it meets another, and then the rest, in runs on the same qubits."""
    opening = [[Gate("id", (qubit,))] for qubit in range(feature_map.qubits)]
    later: list[list[Gate]] = []
    latest = dict(enumerate(opening))
    for gate in feature_map.gates:
        run = latest[gate.qubits[0]]
        if run[0].qubits != gate.qubits or run is not latest[gate.qubits[-1]]:
            later.append(run := [])
            latest |= dict.fromkeys(gate.qubits, run)
        run.append(gate)
    return [tuple(run[1:] or run) for run in opening], list(map(tuple, later))


class _Run:
    """Gates on the same qubits, with their product: (rows, columns, samples or 1)."""

    def __init__(self, gates: _Gates, columns: Floats) -> None:
        self.qubits, self._columns = gates[0].qubits, columns
        factors = [unitary(gate, columns) for gate in gates]
        self.matrix = reduce(lambda earlier, later: _times(later, earlier), factors)
        first = next((at for at, gate in enumerate(gates) if gate.params), len(gates))
        self._varying = list(zip(gates, factors, strict=True))[first:]
        self.varies = bool(self._varying)

    def add_gradient(self, gradient: Floats, bras: Array, kets: Array) -> None:
        """Add this run's part, given the conjugate slopes and the states just after it."""
        is_diagonal = all(_is_diagonal(gate.name) for gate, _ in self._varying)
        bra_parts, ket_parts = _by_level(bras, self.qubits), _by_level(kets, self.qubits)
        # Summed over the other qubits. A change G of the state changes the loss by Re Σ G × cross.
        cross = np.zeros((len(bra_parts), len(ket_parts), bras.shape[1]), complex)
        for i, bra in enumerate(bra_parts):
            for j in [i] if is_diagonal else range(len(ket_parts)):
                np.einsum("abcs,abcs->s", bra, ket_parts[j], out=cross[i, j])
        for at, (gate, factor) in reversed(list(enumerate(self._varying))):
            for position, expression in enumerate(gate.params):
                generator = _generator(gate, position, self._columns)
                by_parameter = (generator * cross).sum(axis=(0, 1)).real
                for index in set(inputs_of(expression)):
                    gradient[index] += by_parameter * _partial(expression, index, self._columns)
            if at and not is_diagonal:
                cross = _times(_times(factor.swapaxes(0, 1), cross), factor.conj())


def _apply(matrix: Array, qubits: tuple[int, ...], vectors: Array) -> Array:
    """Apply a run's matrix to (amplitudes, samples), skipping its zeros."""
    result = np.empty_like(vectors)
    parts, is_used = _by_level(vectors, qubits), np.asarray(matrix.any(axis=2)).tolist()
    for row, uses, total in zip(matrix, is_used, _by_level(result, qubits), strict=True):
        first, *others = (column for column, used in enumerate(uses) if used)
        np.multiply(parts[first], row[first], out=total)
        for column in others:
            total += parts[column] * row[column]
    return result


def _by_level(vectors: Array, qubits: tuple[int, ...]) -> list[Array]:
    """Views of the amplitudes at each value of `qubits`, of shape (any, any, any, samples)."""
    low, high, samples = min(qubits), max(qubits), vectors.shape[1]
    if low == high:
        split = vectors.reshape(2**low, 2, 1, -1, samples)
        return [split[:, 0], split[:, 1]]
    split = vectors.reshape(2**low, 2, 2 ** (high - low - 1), 2, -1, samples)
    split = split if qubits[0] == low else split.swapaxes(1, 3)
    return [split[:, first, :, second] for first in (0, 1) for second in (0, 1)]


def _times(left: Array, right: Array) -> Array:
    product: Array = left[:, 0, None] * right[0]
    for inner in range(1, len(right)):
        product += left[:, inner, None] * right[inner]
    return product


@cache
def _is_diagonal(name: str) -> bool:
    kind = KINDS[name]
    matrix = kind.matrix(*np.ones((kind.params, 1)))[:, :, 0]  # No sine or cosine is zero at 1.
    return np.array_equal(matrix, np.diag(matrix.diagonal()))


def _generator(gate: Gate, position: int, columns: Floats) -> Array:
    """(∂U/∂parameter) U†, which turns the state after the gate into its derivative."""
    if len(gate.params) == 1:
        return _constant_generator(gate.name)
    values = [formula(expression)(columns) for expression in gate.params]
    derivative = _matrix_derivative(gate.name, values, position)
    return _times(derivative, unitary(gate, columns).conj().swapaxes(0, 1))


@cache
def _constant_generator(name: str) -> Array:
    """A gate with one parameter t is exp(tG), so G is its derivative at zero."""
    return _matrix_derivative(name, [np.zeros(1)], 0)


def _matrix_derivative(name: str, values: list[Array], position: int) -> Array:
    def shifted(shift: float) -> Array:
        moved = values.copy()
        moved[position] = values[position] + shift
        return KINDS[name].matrix(*moved)

    terms = [weight * (shifted(shift) - shifted(-shift)) for shift, weight in _SHIFT_RULE]
    return np.asarray(terms[0] + terms[1])


def _partial(expression: str, index: int, columns: Floats) -> Floats | float:
    """The derivative of a gate parameter with respect to input `index`, for each sample."""
    if expression == f"x{index}":
        return 1.0
    stepped: list[Array] = list(columns)
    stepped[index] = columns[index] + 1j * _COMPLEX_STEP
    return np.asarray(formula(expression)(stepped).imag / _COMPLEX_STEP)
