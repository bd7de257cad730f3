import numpy as np
import pytest
from qiskit.quantum_info import Statevector

from qjobs.circuits import MAP_NAMES, FeatureMap, Gate, named_map
from qjobs.circuits.gates import KINDS
from qjobs.encoding.gradients import differentiable_states


def states(feature_map, inputs):
    return differentiable_states(feature_map, inputs)[0]


def between_rotations(name, params):
    """The gate on an entangled state, with its qubits reversed and apart."""
    before = [Gate("u", (q,), (f"{q + 1}", "0.4", "x0")) for q in range(3)] + [Gate("cx", (0, 1))]
    gate = Gate(name, (2, 0)[: KINDS[name].qubits], params)
    return FeatureMap(3, 3, (*before, gate, Gate("rx", (2,), ("x1",))))


EXPRESSIONS = [
    "-x0", "x1*x1", "(x0 - 2)**3", "2**x1", "(x0 + 1)**x2", "x0/(2 + x1)", "sin(x0)*cos(x2)",
    "tan(x1)", "arcsin(x0) - arccos(x1)", "arctan(x2)", "exp(x0)", "log(1 + x1)", "sqrt(1 + x2)",
]  # fmt: skip
PARAMS = ("x0*x1", "x2", "pi/3", "2*x1")
MAPS = {name: named_map(name, 3) for name in MAP_NAMES} | {"wide": named_map("untied", 12)}
MAPS["wide amplitude"] = named_map("amplitude", 7)
MAPS |= {text: between_rotations("ry", (text,)) for text in EXPRESSIONS}
RUN = [Gate(name, (2, 0), ("x0*x2",)) for name in ("crx", "rzz", "cry")] + [Gate("cx", (2, 0))]
MAPS["a run on a pair"] = FeatureMap(4, 3, (*MAPS["-x0"].gates, *RUN, Gate("cry", (0, 2), ("x1",))))
for name, kind in KINDS.items():
    MAPS[f"gate {name}"] = between_rotations(name, PARAMS[: kind.params])
    if kind.params > 2:
        MAPS[f"gate {name} again"] = between_rotations(
            name, (*PARAMS[::-1][: kind.params - 1], "x0")
        )


@pytest.mark.parametrize("name", MAPS)
def test_states_match_qiskit(name, rng):
    inputs = rng.uniform(-0.9, 0.9, (2, MAPS[name].features))
    circuit = MAPS[name].to_qiskit()
    for row, state in zip(inputs, states(MAPS[name], inputs), strict=True):
        bound = circuit.assign_parameters({p: row[p.index] for p in circuit.parameters})
        np.testing.assert_allclose(state, Statevector(bound).reverse_qargs().data, atol=1e-12)


@pytest.mark.parametrize("samples", [1, 3])
@pytest.mark.parametrize("name", MAPS)
def test_gradient_matches_differences(name, samples, rng, differences):
    feature_map = MAPS[name]
    inputs = rng.uniform(-0.9, 0.9, (samples, feature_map.features))
    slope = rng.normal(size=(samples, 2**feature_map.qubits, 2)) @ [1, 1j]
    expected = differences(lambda x: np.vdot(slope, states(feature_map, x)).real, inputs)
    found = differentiable_states(feature_map, inputs)[1](slope)
    np.testing.assert_allclose(found, expected, atol=1e-6)


def test_untied_with_tied_angles_is_suzuki(rng):
    angles = rng.normal(size=(5, 4))
    expected = states(named_map("suzuki", 4), angles)
    np.testing.assert_allclose(states(named_map("untied", 12), np.tile(angles, 3)), expected)
