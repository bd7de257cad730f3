"""A feature map's states, and exact gradients through them, for all samples at once.

This is the adjoint method (Jones and Gacon, arXiv:2009.02823). The state and the loss's slope
walk back through the circuit together, so a gradient costs about three simulations however many
inputs there are, and memory does not grow with depth.

The slope of a real loss L at a complex array z is ∂L/∂Re z + i ∂L/∂Im z.
"""

from functools import cache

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


def states(feature_map: FeatureMap, inputs: Floats) -> Array:
    """U(x)|0…0⟩ for inputs (samples, features): (samples, 2**qubits), qubit 0 most significant."""
    columns = np.ascontiguousarray(inputs.T)
    vectors = np.zeros((2**feature_map.qubits, len(inputs)), complex)
    vectors[0] = 1
    for gate in feature_map.gates:
        vectors = _apply(unitary(gate, columns), gate, vectors)
    return vectors.T


def input_gradient(feature_map: FeatureMap, inputs: Floats, final: Array, slope: Array) -> Floats:
    """The gradient of a real loss with respect to every sample's inputs.

    Args:
        inputs: Shape (samples, features).
        final: What `states` returned for them.
        slope: The loss's slope at `final`, of the same shape.

    Returns:
        Shape (samples, features).
    """
    columns = np.ascontiguousarray(inputs.T)
    gradient = np.zeros(columns.shape)
    vectors, slopes = np.ascontiguousarray(final.T), np.ascontiguousarray(slope.T)
    for gate in reversed(feature_map.gates):
        for position, expression in enumerate(gate.params):
            if reads := set(inputs_of(expression)):
                moved = _apply(_generator(gate, position, columns), gate, vectors)
                by_parameter = np.sum(slopes.conj() * moved, axis=0).real
                for index in reads:
                    gradient[index] += by_parameter * _partial(expression, index, columns)
        inverse = _adjoint(unitary(gate, columns))
        vectors = _apply(inverse, gate, vectors)
        slopes = _apply(inverse, gate, slopes)
    return gradient.T


def _apply(matrix: Array, gate: Gate, vectors: Array) -> Array:
    """Apply (rows, columns, samples or 1) to (amplitudes, samples): `gate`, or its generator."""
    order, back = _gate_qubits_first(len(vectors), gate.qubits)
    size, _, matrices = matrix.shape
    if _is_diagonal(gate.name):
        level = back // (len(vectors) // size)
        return np.asarray(vectors * matrix[level, level])
    parts = vectors.take(order, axis=0)
    if matrices == 1:
        product = matrix[:, :, 0] @ parts.reshape(size, -1)
    else:
        parts = parts.reshape(size, -1, matrices)
        product = matrix[:, 0, None] * parts[0]
        for column in range(1, size):
            product += matrix[:, column, None] * parts[column]
    return np.asarray(product.reshape(vectors.shape).take(back, axis=0))


@cache
def _gate_qubits_first(amplitudes: int, qubits: tuple[int, ...]) -> tuple[Array, Array]:
    """The order of amplitudes that makes `qubits` the most significant, and its inverse."""
    by_qubit = np.arange(amplitudes).reshape((2,) * (amplitudes.bit_length() - 1))
    order = np.moveaxis(by_qubit, qubits, range(len(qubits))).ravel()
    return order, np.argsort(order)


@cache
def _is_diagonal(name: str) -> bool:
    kind = KINDS[name]
    matrix = kind.matrix(*np.ones((kind.params, 1)))[:, :, 0]  # No sine or cosine is zero at 1.
    return np.array_equal(matrix, np.diag(matrix.diagonal()))


def _adjoint(matrix: Array) -> Array:
    return matrix.conj().transpose(1, 0, 2)


def _generator(gate: Gate, position: int, columns: Floats) -> Array:
    """(∂U/∂parameter) U†, which turns the state after the gate into its derivative."""
    if len(gate.params) == 1:
        return _constant_generator(gate.name)
    values = [formula(expression)(columns) for expression in gate.params]
    derivative = _matrix_derivative(gate.name, values, position)
    return np.asarray(np.einsum("ij...,jk...->ik...", derivative, _adjoint(unitary(gate, columns))))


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
