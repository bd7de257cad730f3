"""Scaled angles stay where a user's map is defined."""

import numpy as np
import pandas as pd
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector

import qjobs
from qjobs.data.read.sources import read_table
from qjobs.jobs.growing import preprocessor_of
from qjobs.plan.design import Design
from qjobs.plan.setup import Setup
from qjobs.store.run import StoredRun
from tests.support import qiskit_kernel

# The first 12 rows train, and span 0 to 10. The other 4 test, and partly lie outside.
A = np.r_[np.linspace(0, 10, 12), -5, 30, 5, 11]
B = np.r_[np.roll(np.linspace(0, 10, 12), 5), 20, 5, -9, 2]
TABLE = pd.DataFrame({"a": A, "b": B, "y": np.sin(A / 3) + B / 10})
SCALED = np.c_[A, B] / 5 - 1
OPTIONS = {"target": "y", "split": "ordered", "train": 12, "test": 4, "shots": "exact"}


def circuit_of(first, inputs=2):
    x, circuit = ParameterVector("x", inputs), QuantumCircuit(2)
    circuit.ry(first(*x), 0)
    circuit.ry(x[1], 1)
    circuit.cx(0, 1)
    return circuit


def angles_of(circuit, **options):
    data = Design.of_table(TABLE, Setup.of(OPTIONS | {"feature_map": circuit} | options)).dataset
    return np.r_[data.train.angles, data.test.angles]


def test_a_map_without_limits_keeps_every_angle():
    assert np.allclose(angles_of(circuit_of(lambda a, b: a**2 + b.sin())), SCALED)


@pytest.mark.parametrize(
    ("first", "bandwidth", "expected"),
    [
        (lambda a, b: a.arccos(), 1, np.clip(SCALED[:, 0], -1, 1)),
        (lambda a, b: a.arcsin(), 2, np.clip(SCALED[:, 0], -1, 1)),
        (lambda a, b: a**0.5, 1, np.maximum(SCALED[:, 0] + 1, 0)),
        (lambda a, b: a.log(), 1, np.maximum(SCALED[:, 0] + 1.1, 0.1)),
    ],
)
def test_only_the_limited_input_is_moved_or_clipped(first, bandwidth, expected):
    angles = angles_of(circuit_of(first), bandwidth=bandwidth)
    assert np.allclose(angles, np.c_[expected, bandwidth * SCALED[:, 1]])


def test_inputs_that_limit_each_other_change_only_in_rows_that_break_the_limit():
    angles = angles_of(circuit_of(lambda a, b: (a * b).arccos()))
    was_defined = np.abs(SCALED.prod(axis=1)) <= 1
    assert np.allclose(angles[was_defined], SCALED[was_defined])
    assert 0 < np.sum(~was_defined) < 4
    assert np.abs(angles.prod(axis=1)).max() <= 1
    on_a_disc = angles_of(circuit_of(lambda a, b: (1 - a * a - b * b) ** 0.5))
    assert np.square(on_a_disc).sum(axis=1).max() <= 1


def test_angles_given_as_they_are_are_refused_and_not_changed():
    with pytest.raises(qjobs.InputError, match="undefined"):
        qjobs.submit(TABLE, **OPTIONS, feature_map=circuit_of(lambda a, b: a.log()), scale="none")


@pytest.mark.parametrize("options", [{}, {"bandwidth": "auto"}, {"weights": "x[2]"}], ids=str)
def test_a_run_gives_new_rows_the_angles_that_it_gave_its_own(options):
    circuit = circuit_of(lambda a, b, w=1: w * a.log() + b.arccos(), 2 + ("weights" in options))
    run = qjobs.submit(TABLE, **OPTIONS, **options, feature_map=circuit, quiet=True)
    arrays = run.export(repair="none")
    train, test = arrays["X_train"], arrays["X_test"]
    assert np.allclose(arrays["K_test"], qiskit_kernel(test, train, circuit.assign_parameters))
    again = preprocessor_of(StoredRun.open(run.name, None)).transform(read_table(TABLE))[0]
    assert np.allclose(again.angles, np.r_[train, test], rtol=0, atol=1e-12)


def test_compare_scores_what_a_run_would_measure():
    circuit = circuit_of(lambda a, b: (1 + a).log())
    options = {"target": "y", "shots": "exact", "split": "ordered", "train": 12, "test": 4}
    (ranked,) = qjobs.compare(TABLE, **options, feature_map=[circuit], bandwidth=0.5).ranking
    run = qjobs.submit(TABLE, **options, feature_map=circuit, bandwidth=0.5, quiet=True)
    assert np.allclose(run.export()["X_train"], SCALED[:12] / 2)
    assert ranked.score == pytest.approx(run.fit(baselines=False).cv_score, abs=1e-3)
