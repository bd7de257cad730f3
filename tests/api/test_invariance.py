"""A paid kernel comes from counts alone, and a model from training rows alone."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import qjobs
from qjobs.store.run import StoredRun
from qjobs.store.states import load_state
from tests.support import angle_table, sql

STRATEGIES = {
    "pairs": {"strategy": "pairs"},
    "landmarks": {"landmarks": 8},
    "states": {"strategy": "states", "bases": 9},
    "projected": {"kernel": "projected"},
}
each_strategy = pytest.mark.parametrize("plan", STRATEGIES.values(), ids=STRATEGIES)
PAID = {"backend": "forte-1", "shots": 100, "budget": 9000, "yes": True, "repeat": True}
NOISY = {"noise": "0.001,0.01"}
TRAIN, TEST = 14, 5
SPLIT = {"target": "y", "qubits": 2, "split": "ordered", "train": TRAIN, "quiet": True}


def scramble_angles(name):
    """Put other angles into a stored run, sealed as if they had always been there."""
    run, rng = StoredRun.open(name, None), np.random.default_rng(99)
    for part, sealed in run.ledger.parts("samples/").items():
        shape = run.parts.read(part, sealed)["angles"].shape
        digest = run.parts.write(part, {"angles": rng.uniform(-1, 1, shape)})
        sql(run.path, f"UPDATE parts SET digest = '{digest}' WHERE name = '{part}'")


def saved_model(run):
    """Fit, and return everything that `predict` uses."""
    fit = run.fit()
    saved = load_state(run.path / "models" / "default.npz")
    parts = {name: saved[name] for name in ("model", "kernel", "support", "train_predictions")}
    return parts | {"params": fit.params, "cv_score": fit.cv_score}


@each_strategy
def test_scrambling_the_stored_angles_changes_no_paid_kernel(braket, plan):
    run = qjobs.submit(angle_table(TRAIN + TEST, 2), name="paid", **SPLIT, **PAID, **plan)
    before, model = run.export(repair="auto"), saved_model(run)
    scramble_angles("paid")
    after = run.export(repair="auto")
    for role in ("train", "test"):
        assert not np.isclose(after[f"X_{role}"], before[f"X_{role}"]).any()
        assert np.isfinite(before[f"K_{role}"]).all()
        assert np.array_equal(after[f"K_{role}"], before[f"K_{role}"])
    np.testing.assert_equal(saved_model(run), model)


@each_strategy
def test_a_paid_quantum_kernel_uses_angles_only_to_find_their_counts(braket, plan):
    kernel = qjobs.QuantumKernel(backend="forte-1", shots=100, budget=9000, name="paid", **plan)
    X = angle_table(10, 2).to_numpy()[:, :2]
    kernel.measure(X, quiet=True)
    angles = StoredRun.open("paid", None).angles()
    expected = kernel.evaluate(angles)
    scramble_angles("paid")
    scrambled = StoredRun.open("paid", None).angles()
    assert not np.isclose(scrambled, angles).any()
    assert np.array_equal(kernel.evaluate(scrambled), expected)


def twin_tables(task):
    """Two tables with the same training rows, whose test rows have nothing in common."""
    table = angle_table(TRAIN + TEST, 3)
    table["colour"] = np.resize(["red", "green"], len(table))
    table.loc[2, "a1"] = np.nan
    other = (angle_table(TEST, 3, seed=1) * 7 + 2).assign(colour="blue")
    other.loc[1, "a0"] = np.nan
    if task == "classify":
        table["y"] = np.where(table.y > 3, "high", "low")
        other["y"] = np.where(table.y[TRAIN:] == "high", "low", "high")
    return table, pd.concat([table[:TRAIN], other], ignore_index=True)


def choices(run):
    """Everything that was settled before measuring. A predicted error is no choice."""
    stored = StoredRun.open(run.name, None)
    train, _ = stored.splits()
    return {
        "preprocessing": stored.read_parts("preprocessing/"),
        "plan": vars(replace(stored.plan, expected_error=None)),
        "rows": vars(train),
        "angles": stored.angles()[train.samples],
    }


def twin_runs(task, **given):
    runs = [
        qjobs.submit(table, name=name, **SPLIT, **given)
        for name, table in zip("ab", twin_tables(task), strict=True)
    ]
    assert not np.allclose(*(run.export()["X_test"] for run in runs))
    return runs


@each_strategy
@pytest.mark.parametrize(
    ("task", "steps"),
    [
        ("classify", {"bandwidth": "auto"}),
        ("regress", {"impute": "stochastic", "drop_outliers": True}),
    ],
    ids=["classify", "regress"],
)
def test_other_test_rows_give_the_same_exact_model(plan, task, steps):
    first, second = twin_runs(task, shots="exact", **NOISY, **plan, **steps)
    np.testing.assert_equal(choices(first), choices(second))
    np.testing.assert_equal(first.export()["K_train"], second.export()["K_train"])
    np.testing.assert_equal(saved_model(first), saved_model(second))


# Sampled runs draw other counts when their batches differ. So the property is shown in two halves:
# test rows change nothing that is chosen before measuring, and nothing made of the same counts.


@each_strategy
@pytest.mark.parametrize("backend", [NOISY | {"shots": 100}, PAID], ids=["free", "paid"])
def test_other_test_rows_change_nothing_that_is_measured_for_training(braket, backend, plan):
    first, second = twin_runs("classify", bandwidth="auto", **backend, **plan)
    np.testing.assert_equal(choices(first), choices(second))


@each_strategy
@pytest.mark.parametrize("backend", [NOISY | {"shots": 100}, PAID], ids=["free", "paid"])
def test_the_counts_of_test_rows_change_no_model(braket, backend, plan):
    table, other = twin_tables("regress")
    # More controls would rightly change the estimate of the device's noise.
    run = qjobs.submit(table, name="run", test=2, controls=False, **SPLIT, **backend, **plan)
    kernel, model = run.export(repair="auto")["K_train"], saved_model(run)
    run.extend(other, test=2 + TEST, yes=True, quiet=True)
    grown = run.export(repair="auto")
    assert len(grown["K_test"]) == 2 + TEST
    np.testing.assert_equal(grown["K_train"], kernel)
    np.testing.assert_equal(saved_model(run), model)


@pytest.mark.parametrize(
    "options",
    [
        NOISY | {"error": 0.03, "strategy": "landmarks"},
        NOISY | {"error": 0.03, "kernel": "projected"},
        PAID | {"shots": None},
    ],
    ids=["free landmarks", "free projected", "paid"],
)
def test_other_test_rows_give_the_same_rehearsed_plan(braket, options):
    first, second = twin_runs("regress", **options)
    np.testing.assert_equal(choices(first), choices(second))
