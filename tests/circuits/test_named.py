import pickle
import subprocess
import sys

import numpy as np
import pytest
from qiskit import qasm3
from qiskit.circuit.library import z_feature_map, zz_feature_map
from qiskit.quantum_info import Statevector, partial_trace

from qjobs.circuits import ENTANGLEMENTS, MAP_NAMES, FeatureMap, Gate, most_inputs, named_map
from qjobs.errors import InputError

X = np.random.default_rng(0).uniform(-1, 1, 6)
ANGLE_MAPS = [name for name in MAP_NAMES if name != "amplitude"]


def listing(circuit):
    """The gates on each qubit, in order."""
    bound = circuit.assign_parameters(X[: circuit.num_parameters])
    steps = [
        (step.name, [bound.find_bit(q).index for q in step.qubits], list(np.round(step.params, 10)))
        for step in bound.data
    ]
    return [[step for step in steps if qubit in step[1]] for qubit in range(bound.num_qubits)]


def state(feature_map, x):
    return Statevector(feature_map.to_qiskit().assign_parameters(x))


@pytest.mark.parametrize("reps", [1, 2])
@pytest.mark.parametrize("qubits", [2, 5])
@pytest.mark.parametrize("entanglement", ENTANGLEMENTS)
def test_zz_is_qiskits_gate_for_gate(entanglement, qubits, reps):
    ours = named_map("zz", qubits, reps=reps, entanglement=entanglement).to_qiskit()
    assert listing(ours) == listing(zz_feature_map(qubits, reps=reps, entanglement=entanglement))


def test_z_and_zz_default_to_one_repetition():
    assert listing(named_map("z", 3).to_qiskit()) == listing(z_feature_map(3, reps=1))
    assert listing(named_map("zz", 3).to_qiskit()) == listing(zz_feature_map(3, reps=1))


def test_suzuki_text():
    assert named_map("suzuki", 2).qasm().splitlines()[2:] == [
        "input float[64] x0;",
        "input float[64] x1;",
        "qubit[2] q;",
        *("h q[0];", "rz(x0) q[0];", "ry(x0) q[0];"),
        *("h q[1];", "rz(x1) q[1];", "ry(x1) q[1];"),
        "cx q[0], q[1];",
        *("rz(x0) q[0];", "rz(x1) q[1];"),
    ]


@pytest.mark.parametrize("features", [1, 2, 5, 6])
@pytest.mark.parametrize("name", ANGLE_MAPS)
def test_every_feature_affects_both_kernels(name, features):
    feature_map = named_map(name, features)
    before = state(feature_map, X[:features])
    wires = set(range(feature_map.qubits))
    for step in 0.3 * np.eye(features):
        after = state(feature_map, X[:features] + step)
        assert abs(before.inner(after)) ** 2 < 0.999
        reduced = [
            [partial_trace(s, list(wires - {q})).data for q in wires] for s in (before, after)
        ]
        assert np.abs(np.subtract(*reduced)).max() > 1e-3


@pytest.mark.parametrize("name", ANGLE_MAPS)
def test_text_round_trips_and_loads_in_qiskit(name):
    feature_map = named_map(name, 5)
    assert FeatureMap.from_canonical(feature_map.qasm(), name) == feature_map
    assert pickle.loads(pickle.dumps(feature_map)) == feature_map
    assert listing(qasm3.loads(feature_map.qasm())) == listing(feature_map.to_qiskit())


@pytest.mark.parametrize("name", MAP_NAMES)
def test_bonds_bound_the_schmidt_ranks(name):
    feature_map = named_map(name, 6)
    amplitudes = state(feature_map, X).reverse_qargs().data
    cuts = range(1, feature_map.qubits)
    ranks = [np.linalg.matrix_rank(amplitudes.reshape(2**cut, -1), tol=1e-12) for cut in cuts]
    assert all(rank <= bond for rank, bond in zip(ranks, feature_map.bonds(), strict=True))


@pytest.mark.parametrize("name", ANGLE_MAPS)
def test_more_qubits_repeat_the_features(name):
    wide = named_map(name, 2, qubits=3)
    full = named_map(name, most_inputs(name, 3))
    assert (wide.qubits, wide.features) == (3, 2)
    assert state(wide, X[:2]) == state(full, np.resize(X[:2], full.features))


def test_bonds_of_chains_stay_small():
    assert set(named_map("suzuki", 784).bonds()) == {2}
    assert set(named_map("zz", 20, entanglement="linear").bonds()) == {2}
    assert max(named_map("ring", 20).bonds()) == 4
    assert set(named_map("z", 20).bonds()) == {1}


def test_parameter_values_follow_gate_order():
    values = named_map("zz", 2).parameter_values(np.array([[1.0, 2.0]]))
    np.testing.assert_allclose(values, [[2, 4, 2 * (np.pi - 1) * (np.pi - 2)]])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"name": "zzz"}, "Choose one of suzuki"),
        ({"features": 0}, "whole number"),
        ({"qubits": 2}, "3 angles need 3"),
        ({"name": "amplitude", "features": 1}, "needs two columns"),
        ({"name": "amplitude", "features": 257}, "at most 256 columns"),
        ({"reps": 1.5}, "whole number"),
        ({"entanglement": "star"}, "Choose one of linear"),
        ({"name": "z", "entanglement": "full"}, "no two-qubit gates"),
        ({"features": 10**9}, "qubits are more than the limit"),
        ({"features": 2000}, "gates are more than the limit"),
        ({"reps": 10**9}, "gates are more than the limit"),
    ],
)
def test_bad_options_are_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        named_map(**{"name": "zz", "features": 3} | arguments)


@pytest.mark.parametrize(
    "gate",
    [
        Gate("ccx", (0, 1, 2)),
        Gate("cx", (0, 0)),
        Gate("h", (3,)),
        Gate("rx", (0,)),
        Gate("rx", (0,), ("x1",)),
        Gate("rx", (0,), ("__import__('os')",)),
        Gate("rx", (0,), ("x0.real",)),
    ],
)
def test_malformed_gates_are_refused(gate):
    with pytest.raises(InputError):
        FeatureMap(3, 1, (gate,))


def test_altered_canonical_text_is_refused():
    with pytest.raises(InputError, match="not the OpenQASM that qjobs writes"):
        FeatureMap.from_canonical(named_map("z", 2).qasm() + "reset q;\n")


@pytest.mark.parametrize(
    ("angles", "message"),
    [([[0.0, 0.0]], "rows of 1 angle,"), ([[np.nan]], "NaN"), ([[2.0]], "undefined")],
)
def test_bad_angles_are_refused(angles, message):
    with pytest.raises(InputError, match=message):
        FeatureMap(1, 1, (Gate("rx", (0,), ("arccos(x0)",)),)).parameter_values(angles)


def test_built_in_maps_need_no_heavy_import():
    code = (
        "import sys; from qjobs.circuits import *; m = named_map('zz', 3); m.bonds();"
        "translate(m, ['h', 'p', 'cx']); assert not {'qiskit', 'scipy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
