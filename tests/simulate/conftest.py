"""Random circuits, noise of every kind, and Qiskit's own answers for them."""

from functools import reduce

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.quantum_info import DensityMatrix, Statevector, random_quantum_channel
from qiskit_aer import AerSimulator
from qiskit_aer import noise as aer

from qjobs.circuits import FeatureMap, Gate
from qjobs.circuits.gates import KINDS
from qjobs.simulate import Noise

# Aer's density-matrix method runs these, and their inverses, as they are.
ONE = ["h", "s", "sdg", "sx", "sxdg", "t", "tdg", "x", "y", "p", "rx", "ry", "rz", "r", "u"]
TWO = ["cx", "cy", "cz", "cp", "swap", "ecr", "rxx", "ryy", "rzz", "rzx"]


def _random_map(seed, qubits, gates=24, names=(*ONE, *TWO, *TWO)):
    rng = np.random.default_rng(seed)
    forms = ["x{}", "0.7", "2*x{} - x{}", "x{}*x{} + 1"]
    chosen = [Gate("ry", (qubit,), (f"x{qubit % 3} + 1",)) for qubit in range(qubits)]
    for name in map(str, rng.choice([n for n in names if KINDS[n].qubits <= qubits], gates)):
        on = tuple(rng.choice(qubits, KINDS[name].qubits, replace=False).tolist())
        params = [rng.choice(forms).format(*rng.integers(3, size=2)) for _ in range(4)]
        chosen.append(Gate(name, on, tuple(params[: KINDS[name].params])))
    return FeatureMap(qubits, 3, tuple(chosen))


@pytest.fixture
def random_map():
    return _random_map


def _rates_model(one, two, relaxation=None):
    model = aer.NoiseModel()
    first, second = aer.depolarizing_error(one, 1), aer.depolarizing_error(two, 2)
    if relaxation:
        short, long = (aer.thermal_relaxation_error(*relaxation, time) for time in (0.01, 0.05))
        first, second = first.compose(short), second.compose(long.expand(long))
    model.add_all_qubit_quantum_error(first, ONE)
    model.add_all_qubit_quantum_error(second, TWO)
    return model


def _uneven_model():
    def channel(qubits, seed):
        error = aer.QuantumError(random_quantum_channel(2**qubits, rank=2, seed=seed))
        return aer.QuantumError([(error.circuits[0], 0.1), (QuantumCircuit(qubits), 0.9)])

    model = aer.NoiseModel()
    model.add_all_qubit_quantum_error(channel(1, 0), ["h", "rx", "ry", "sdg"])
    model.add_all_qubit_quantum_error(channel(2, 1), ["cx", "rzz", "swap"])
    model.add_quantum_error(aer.amplitude_damping_error(0.2), "ry", [1], warnings=False)
    model.add_quantum_error(channel(2, 2), TWO, [1, 0], warnings=False)
    return model


class Reference:
    """A noise setting, and what Qiskit or Aer computes for it."""

    def __init__(self, kind):
        even = [[0.97, 0.03], [0.03, 0.97]]
        times = {"one_qubit_seconds": 0.01, "two_qubit_seconds": 0.05}
        self.model, self.confusions, self.measure_error = None, {}, None
        if kind == "none":
            self.noise = Noise()
        elif kind == "depolarising":
            self.noise, self.model = Noise(0.01, 0.05), _rates_model(0.01, 0.05)
        elif kind == "readout":
            self.noise, self.confusions = Noise(readout=0.03), dict.fromkeys(range(9), even)
        elif kind == "dephasing":
            self.noise = Noise(0.01, 0.05, 0.03, t1=2, t2=1, **times)
            self.model = _rates_model(0.01, 0.05, (2, 1))
            self.confusions = dict.fromkeys(range(9), even)
        elif kind == "relaxation":
            self.noise, self.model = Noise(t1=1, **times), _rates_model(0, 0, (1, 2))
        else:
            self.model, whole = _uneven_model(), _uneven_model()
            self.confusions = dict.fromkeys(range(9), even) | {1: [[0.9, 0.1], [0.3, 0.7]]}
            self.measure_error = aer.amplitude_damping_error(0.1)
            whole.add_all_qubit_readout_error(even)
            whole.add_readout_error(self.confusions[1], [1], warnings=False)
            whole.add_all_qubit_quantum_error(self.measure_error, "measure")
            self.noise = Noise.from_aer(whole)

    def pair(self, feature_map, first, second):
        circuit = feature_map.to_qiskit()
        there, back = (self._bind(circuit, x) for x in (first, second))
        return self._outcomes(there.compose(back.inverse()))[0]

    def distribution(self, feature_map, x, basis):
        circuit = self._bind(feature_map.to_qiskit(), x)
        for qubit, axis in enumerate(basis):
            if axis == "X":
                circuit.h(qubit)
            elif axis == "Y":
                circuit.rx(np.pi / 2, qubit)
        return self._outcomes(circuit)

    def _bind(self, circuit, x):
        return circuit.assign_parameters({p: x[p.index] for p in circuit.parameters})

    def _outcomes(self, circuit):
        qubits = range(circuit.num_qubits)
        if self.model is None:
            state = Statevector(circuit)
        else:
            circuit.save_density_matrix()
            backend = AerSimulator(method="density_matrix", noise_model=self.model)
            state = DensityMatrix(backend.run(circuit, shots=1).result().data()["density_matrix"])
        for qubit in qubits if self.measure_error else ():
            state = state.evolve(self.measure_error.to_quantumchannel(), [qubit])
        confusion = reduce(np.kron, [self.confusions.get(q, np.eye(2)) for q in qubits])
        return state.probabilities(qubits[::-1]) @ confusion


@pytest.fixture(
    scope="session", params=["none", "depolarising", "readout", "dephasing", "relaxation", "model"]
)
def reference(request):
    return Reference(request.param)
