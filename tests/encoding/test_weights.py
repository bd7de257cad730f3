import numpy as np
import pandas as pd
import pytest
from qiskit import QuantumCircuit, qasm3
from qiskit.circuit import Parameter, ParameterVector
from qiskit_machine_learning.kernels import FidelityStatevectorKernel

import qjobs
from qjobs import LearnedAngles
from qjobs.plan.design import Design
from qjobs.plan.refolding import Refolding
from qjobs.plan.setup import Setup

W, X = ParameterVector("w", 2), ParameterVector("x", 2)
GAINS = QuantumCircuit(2)
for qubit in range(2):
    GAINS.ry(W[qubit] * X[qubit], qubit)
GAINS.cx(1, 0)
OPTIONS = {"target": "y", "feature_map": GAINS, "weights": "w", "split": "ordered", "test": 10}


@pytest.fixture
def table(rng):
    """Only the first column matters, and it needs a gain of about 5."""
    table = pd.DataFrame(rng.uniform(-1, 1, (40, 2)), columns=["a", "b"])
    return table.assign(y=np.sin(5 * table.a))


@pytest.mark.parametrize("loss", ["likelihood", "alignment"])
@pytest.mark.parametrize("kernel", ["fidelity", "projected"])
def test_weights_find_the_column_that_matters(kernel, loss, table):
    learner = LearnedAngles(GAINS, weights=W, reduce="none", kernel=kernel, loss=loss)
    found = learner.fit(table[["a", "b"]], table.y).weights_
    assert abs(found["w[0]"]) > 2
    assert abs(found["w[1]"]) < 0.5


@pytest.mark.parametrize("given", ["w", "w[1], w[0]", W, [W], list(W), [W[0], "w[1]"]], ids=str)
def test_ways_to_name_weights(given):
    assert Setup.of({"feature_map": GAINS, "weights": given}).places == (0, 1)


def test_a_run_measures_the_circuit_with_its_weights_bound(table):
    run = qjobs.submit(table, **OPTIONS, scale="none", shots="exact", quiet=True)
    inputs = Design.of_table(table, Setup.of(OPTIONS | {"scale": "none"})).dataset.train.angles
    learner = LearnedAngles(GAINS, weights=W, reduce="none")
    weights = learner.fit(table[["a", "b"]][:30], table.y[:30]).weights_
    theirs = FidelityStatevectorKernel(feature_map=GAINS.assign_parameters(weights))
    np.testing.assert_allclose(run.export()["K_train"], theirs.evaluate(inputs[:, 2:]), atol=1e-6)
    run.fit()
    assert np.corrcoef(run.predict(table[30:]).predictions, table.y[30:])[0, 1] > 0.95


def test_training_leaves_the_circuit_alone_and_is_repeated_in_each_fold(table):
    first, second = (
        Design.of_table(t, Setup.of(OPTIONS)) for t in (table, table.assign(y=table.b))
    )
    assert first.identity()["circuit"] == second.identity()["circuit"]
    assert not np.allclose(first.angles[0, :2], second.angles[0, :2])
    folds = Refolding.of(first.dataset.preprocessor.trained, first.feature_map, "regress").angles
    assert len({tuple(angles[0, :2]) for angles in folds.arrays}) == len(folds.folds) > 1


def test_weights_go_with_learnt_angles(table):
    tilt, circuit = Parameter("tilt"), QuantumCircuit(1)
    circuit.ry(tilt, 0)
    circuit.rz(X[0], 0)  # Which does nothing until the tilt leaves the pole.
    options = {"feature_map": circuit, "weights": tilt, "reduce": "learned"}
    dataset = Design.of_table(table.assign(y=table.a), Setup.of(OPTIONS | options)).dataset
    assert np.ptp(dataset.test.angles[:, 0]) == 0
    assert abs(np.sin(dataset.test.angles[0, 0])) > 0.8
    assert abs(np.corrcoef(dataset.test.angles[:, 1], dataset.test.targets)[0, 1]) > 0.95


def test_a_file_s_inputs_are_weights_and_a_repeat_resumes(table, cli, tmp_path):
    table.to_csv("table.csv", index=False)
    text = qasm3.dumps(GAINS).replace("_w_0_", "first").replace("_w_1_", "second")
    (tmp_path / "map.qasm").write_text(text)
    line = "submit table.csv --target y --feature-map map.qasm --weights first,second"
    assert "Weights trained" in cli(line).output
    cli(line)
    assert len(cli("status --json").json["runs"]) == 1


def test_weights_stay_where_the_gates_are_defined(table):
    circuit = QuantumCircuit(1)
    circuit.ry(2 * (W[0] * X[0]).arcsin(), 0)
    learner = LearnedAngles(circuit, weights=W[0], reduce="none").fit(table[["a"]], table.y)
    assert abs(learner.weights_["w[0]"]) * table.a.abs().max() <= 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"weights": "v"}, r"no parameter 'v'.*'w\[0\]', 'w\[1\]', 'x\[0\]', 'x\[1\]'"),
        ({"weights": "w,x"}, "none is left for the data"),
        ({"weights": "w[0]"}, "takes 3 inputs, but the table gives 2"),
        ({"feature_map": None}, "your own circuit"),
        ({"bandwidth": "auto"}, "cannot be auto"),
        ({"feature_map": QuantumCircuit(20).compose(GAINS)}, "too large"),
    ],
)
def test_bad_weights_are_refused(change, message, table):
    with pytest.raises(qjobs.InputError, match=message):
        qjobs.estimate(table, **OPTIONS | change)
