"""The real circuits on Qiskit Aer, with the noise model on the gates exactly as listed.

Nothing is transpiled, so U(x′)† never cancels against U(x). A narrow circuit is evolved once, in
one batched call for all samples, and its shots are drawn from the probabilities that Aer reports.
A wide one is measured by Aer, one noisy trajectory for each shot.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from qiskit.circuit import Gate as NamedGate
from qiskit.circuit import ParameterVector, QuantumCircuit
from qiskit.circuit.library import UnitaryGate
from qiskit_aer import AerSimulator

from qjobs import limits
from qjobs.arrays import Array, Floats
from qjobs.circuits import FeatureMap, Gate, basis_gates, translate
from qjobs.errors import InputError, QjobsError
from qjobs.simulate.engine import DISTRIBUTION_QUBITS, draw, memory, require_listable
from qjobs.simulate.noise import Noise

DENSITY_QUBITS = 13  # A density matrix of 1 GiB.
STATEVECTOR_QUBITS = 28  # A state vector of 4 GiB.
CHAIN_BOND = 256  # 2 MiB a qubit; a gate's time grows with the cube of the bond.

# Past this width, some hundreds of trajectories are cheaper than a density matrix (by trial).
_DENSITY_PAYS = 10
_BATCH_ENTRIES = 2**22  # 32 MiB of parameters and results in one call.

# Aer sets its options on the shared backend for the length of a run, and uses every core itself.
_one_run = threading.Lock()


class AerRunner:
    """Runs a feature map's circuits under `noise`. Threads may share one.

    Angles have shape (circuits, features). Equal arguments and seeds give equal results.

    Raises:
        InputError: If none of Aer's methods can hold the circuit.
    """

    def __init__(self, feature_map: FeatureMap, noise: Noise) -> None:
        self.feature_map, self.noise = feature_map, noise
        self._inverse, self._model = feature_map.inverse(), noise.to_aer()
        qubits = feature_map.qubits
        readouts = noise.correlated_readouts.items()
        self._correlated = {on: confusion for on, confusion in readouts if max(on) < qubits}
        widest = DISTRIBUTION_QUBITS if noise.noiseless else _DENSITY_PAYS
        self._narrow = qubits <= widest or bool(self._correlated)
        self._method = self.exact_method() if self._narrow else _wide_method(feature_map)
        self._templates: dict[tuple[str, str | None], _Template] = {}

    def pair_zeros(
        self, first_angles: Floats, second_angles: Floats, shots: int | None, seed: int
    ) -> Array:
        """(circuits,): how often U(first), then U(second)†, reads all zeros.

        With `shots=None`, the exact probability of that.
        """
        angles = [first_angles, second_angles]
        rng = np.random.default_rng(seed)
        if shots is not None and not self._narrow:
            measured = self._measured(None, angles, shots, rng)
            return np.array([(~bits.any(axis=1)).sum() for bits in measured], np.int64)
        parts = [part[:, 0] for part in self._exact(None, angles)]
        zeros = np.concatenate([np.empty(0), *parts])
        return zeros if shots is None else np.asarray(rng.binomial(shots, zeros))

    def sample(self, angles: Floats, basis: str, shots: int, seed: int) -> Array:
        """uint8 (circuits, shots, qubits): outcomes of measuring U(x) in `basis`."""
        self.feature_map.require_basis(basis)
        rng = np.random.default_rng(seed)
        if self._narrow:
            parts = [draw(part, shots, rng) for part in self._exact(basis, [angles])]
        else:
            parts = [bits[None] for bits in self._measured(basis, [angles], shots, rng)]
        return np.concatenate([np.empty((0, shots, len(basis)), np.uint8), *parts])

    def distribution(self, angles: Floats, basis: str) -> Floats:
        """(circuits, 2**qubits): each outcome's probability, qubit 0 the most significant bit."""
        self.feature_map.require_basis(basis)
        require_listable(len(basis))
        return np.concatenate([np.empty((0, 2 ** len(basis))), *self._exact(basis, [angles])])

    def exact_method(self) -> str:
        """Aer's method for exact probabilities. Raises `InputError` if none can hold them."""
        if self.noise.noiseless:
            return _wide_method(self.feature_map)
        limits.require_at_most(
            self.feature_map.qubits,
            DENSITY_QUBITS,
            "qubits in Aer's density matrix",
            "Use fewer qubits, or a number of shots and no correlated readout error.",
        )
        return "density_matrix"

    def _exact(self, basis: str | None, angles: list[Floats]) -> Iterator[Floats]:
        """Batches of distributions; for a noiseless pair, of their first column alone."""
        qubits = self.feature_map.qubits
        zeros_only = basis is None and self.noise.noiseless
        template = self._template(self.exact_method(), basis)
        circuit = template.circuit.copy()
        if zeros_only:
            circuit.save_amplitudes_squared([0], label="result")
        else:
            if any(name == "measure" for name, _ in self.noise.model_errors):
                for qubit in range(qubits):
                    circuit.append(_noise_of("measure", 1), [qubit])
            circuit.save_probabilities(circuit.qubits[::-1], label="result")
        values = template.values(angles)
        # Binding inside Aer's own loop is much faster, but one method lacks it.
        inside = template.method != "matrix_product_state"
        size = max(1, _BATCH_ENTRIES // (values.shape[1] + (1 if zeros_only else 2**qubits)))
        for first in range(0, len(values), size):
            batch = values[first : first + size]
            results = template.run(circuit, batch, shots=1, runtime_parameter_bind_enable=inside)
            exact = np.array([result.data.result for result in results])
            exact = np.broadcast_to(exact, (len(batch), exact.shape[1]))
            yield (exact if self.noise.noiseless else self._misread(exact)).clip(0, 1)

    def _measured(
        self, basis: str | None, angles: list[Floats], shots: int, rng: np.random.Generator
    ) -> Iterator[Array]:
        """(shots, qubits) for each circuit."""
        template = self._template(self._method, basis)
        circuit = template.circuit.measure_all(inplace=False)
        # A call for each circuit: in a batch, Aer's seeds for neighbouring circuits' shots overlap.
        for values in template.values(angles):
            seed = int(rng.integers(2**62))
            [result] = template.run(circuit, values[None], shots=shots, seed_simulator=seed)
            counts, width = result.data.counts, -(-circuit.num_qubits // 8)
            packed = b"".join(int(key, 16).to_bytes(width, "little") for key in counts)
            rows = np.frombuffer(packed, np.uint8).reshape(-1, width)
            bits = np.unpackbits(rows, axis=1, count=circuit.num_qubits, bitorder="little")
            yield rng.permutation(bits.repeat(list(counts.values()), axis=0))

    def _misread(self, exact: Floats) -> Floats:
        """Apply readout errors, which Aer leaves out of the probabilities that it saves."""
        qubits = self.feature_map.qubits
        errors = {(qubit,): self.noise.confusion(qubit) for qubit in range(qubits)}
        table = exact.reshape(-1, *[2] * qubits)
        for on, confusion in (errors | self._correlated).items():
            axes, front = [1 + qubit for qubit in on], range(len(on))
            moved = np.moveaxis(table, axes, front)
            misread = confusion @ moved.reshape(len(confusion), -1)
            table = np.moveaxis(misread.reshape(moved.shape), front, axes)
        return table.reshape(exact.shape)

    def _template(self, method: str, basis: str | None) -> "_Template":
        if (method, basis) not in self._templates:
            parts = [self.feature_map, self._inverse]
            if basis is not None:
                parts = [replace(parts[0], gates=parts[0].gates + basis_gates(basis))]
            self._templates[method, basis] = _Template(parts, method, self._model)
        return self._templates[method, basis]


class _Template:
    """Maps in sequence as one circuit, with a Qiskit parameter for every gate parameter."""

    def __init__(self, parts: Sequence[FeatureMap], method: str, model: Any) -> None:
        self.method, self._model = method, model
        self.circuit = QuantumCircuit(parts[0].qubits)
        self._parameters = ParameterVector("p", 0)
        self._readers: list[Callable[[Floats], Floats]] = []
        for part in parts:
            gates = tuple(piece for gate in part.gates for piece in self._append(gate, part))
            self._readers.append(replace(part, gates=gates).parameter_values)

    def values(self, angles: list[Floats]) -> Floats:
        """(circuits, parameters), from each map's angles."""
        return np.hstack([read(x) for read, x in zip(self._readers, angles, strict=True)])

    def run(self, circuit: QuantumCircuit, values: Floats, **options: Any) -> list[Any]:
        binds = [dict(zip(self._parameters, values.T.tolist(), strict=True))]
        with _one_run:
            job = _backend(self.method).run(
                circuit, parameter_binds=binds, noise_model=self._model, **options
            )
            result = job.result()
        if not result.success:
            raise QjobsError(f"Aer could not run the circuits: {result.status}")
        return list(result.results)

    def _append(self, gate: Gate, part: FeatureMap) -> tuple[Gate, ...]:
        """Add `gate`. One that Aer lacks becomes noiseless pieces, and then the gate's noise."""
        supported = _supported(self.method)
        whole = gate.name in supported
        pieces = (gate,) if whole else translate(replace(part, gates=(gate,)), supported).gates
        for piece in pieces:
            first = len(self._parameters)
            self._parameters.resize(first + len(piece.params))
            # A bare name, since Aer 0.18 silently leaves Qiskit's controlled gates unbound.
            label = None if whole else "noiseless"
            operation = NamedGate(piece.name, len(piece.qubits), self._parameters[first:], label)
            self.circuit.append(operation, piece.qubits, copy=False)
        if not whole:
            self.circuit.append(_noise_of(gate.name, len(gate.qubits)), gate.qubits)
        return pieces


def _noise_of(name: str, qubits: int) -> UnitaryGate:
    """An identity that draws the noise of the operation `name`: Aer goes by labels first."""
    return UnitaryGate(np.eye(2**qubits), label=name)


@cache
def _backend(method: str) -> AerSimulator:
    return AerSimulator(method=method, max_parallel_experiments=0, enable_truncation=False)


@cache
def _supported(method: str) -> frozenset[str]:
    return frozenset(_backend(method).configuration().basis_gates)


def _wide_method(feature_map: FeatureMap) -> str:
    """The cheaper of Aer's two methods for pure states."""
    qubits = feature_map.qubits
    if qubits <= DISTRIBUTION_QUBITS:
        return "statevector"
    bond = max(feature_map.bonds())
    # A rough crossover between the two methods' times, chosen by trial.
    if qubits <= STATEVECTOR_QUBITS and 2**qubits <= (16 * bond**2) ** 3:
        return "statevector"
    if bond > CHAIN_BOND:
        raise InputError(
            f"This {qubits}-qubit map needs {memory(16 * 2**qubits)} as a state vector and is too "
            "entangled for a chain. Use fewer qubits or repetitions, or linear entanglement."
        )
    return "matrix_product_state"
