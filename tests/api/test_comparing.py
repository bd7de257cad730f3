"""`compare` over splits and between runs, what `export` gives a rival, and arrays as data."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from qiskit import QuantumCircuit, qasm3
from qiskit.circuit import Parameter
from scipy import stats
from sklearn.datasets import load_iris
from sklearn.metrics import accuracy_score, r2_score

import qjobs
from qjobs.plan.repeated import mean_interval
from tests.support import PAID, RAW, angle_table, files_of, qiskit_kernel

X, Y = load_iris(return_X_y=True)
SMALL = {"train": 24, "test": 30, "qubits": 2, "feature_map": "suzuki", "quiet": True}


def rotation(gate):
    circuit = QuantumCircuit(1)
    getattr(circuit, gate)(Parameter("a"), 0)
    return circuit


def test_the_interval_over_splits_is_nadeau_and_bengios():
    scores = [0.8, 0.9, 0.85, 0.7]
    scale = np.sqrt((1 / 4 + 20 / 80) * np.var(scores, ddof=1))
    expected = stats.t.interval(0.95, 3, np.mean(scores), scale)
    assert mean_interval(scores, 20, 80) == pytest.approx(expected)
    assert mean_interval([1, 1, 1], 20, 80) is None


def test_repeats_give_means_and_never_see_the_test_rows():
    table = angle_table(40, 2)
    options = {"target": "y", "train": 25, "feature_map": "z", "bandwidth": [0.1, 1], "repeats": 3}
    found = qjobs.compare(table, **options)
    best, other = found.ranking
    assert len(set(best.scores)) == 3
    assert best.score == pytest.approx(np.mean(best.scores))
    assert best.interval[0] < best.score < best.interval[1] <= 1
    assert np.mean(other.against_best) == pytest.approx(other.score - best.score)
    assert "means over 3 splits of 25 training rows" in str(found)
    run = qjobs.submit(table, target="y", train=25, feature_map="z", quiet=True)
    table.iloc[run.export()["rows_test"]] *= -3
    assert qjobs.compare(table, **options).ranking == found.ranking
    with pytest.raises(qjobs.InputError, match="--split ordered"):
        qjobs.compare(table, **options, split="ordered")


def test_repeats_train_the_angles_without_the_rows_that_they_score():
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(40, 30)), np.arange(40) % 2
    options = {"feature_map": "untied", "qubits": 2, "shots": "exact", "test": 0}
    (found,) = qjobs.compare(noise, **options, repeats=4).ranking
    assert found.score < 0.7


def test_circuits_of_one_name_are_told_apart(cli):
    table, circuits = angle_table(14, 1), [rotation("ry"), rotation("rz")]
    options = {"target": "y", "bandwidth": 1, "shots": "exact"}
    ranking = qjobs.compare(table, **options, feature_map=circuits).ranking
    assert [each.feature_map for each in ranking] == ["custom 1", "custom 2"]
    assert "<QuantumCircuit 1>" in ranking[0].options
    files = [Path(folder) / "map.qasm" for folder in "ab"]
    for path, circuit in zip(files, circuits, strict=True):
        path.parent.mkdir()
        path.write_text(qasm3.dumps(circuit))
        qjobs.submit(table, **options, feature_map=path, name=path.parent.name, quiet=True)
    ranking = qjobs.compare(table, **options, feature_map=files).ranking
    assert [each.feature_map for each in ranking] == list(map(str, files))
    shown = cli("compare a b").stdout
    assert all(f"map.qasm ({each.circuit})" in shown for each in ranking)


def test_runs_are_paired_on_the_test_rows_that_they_share(cli, store, monkeypatch):
    good = qjobs.submit(X, Y, **SMALL, name="good")
    poor = qjobs.submit((X, Y), **SMALL | {"test": 20}, features="x1", name="poor")
    fit, before = good.fit(), files_of(store)
    found = cli("compare good poor --json").json
    assert files_of(store) == before
    assert [each["model"] for each in found["runs"]] == ["saved", "unsaved"]
    assert found["runs"][0]["score"] == fit.test["accuracy"]
    assert found["runs"][0]["kernel_error"] == fit.diagnostics["rmse"]

    poor.fit()
    ours, theirs = good.export(), poor.export()
    _, at, to = np.intersect1d(ours["rows_test"], theirs["rows_test"], return_indices=True)
    right = [(e["y_pred"] == e["y_test"])[rows] for e, rows in ((ours, at), (theirs, to))]
    wins, losses = np.sum(right[0] > right[1]), np.sum(right[0] < right[1])
    (paired,) = found["pairs"]
    assert paired["rows"] == 20
    assert paired["difference"] == pytest.approx((wins - losses) / 20)
    assert paired["p_value"] == pytest.approx(stats.binomtest(wins, wins + losses).pvalue)

    qjobs.submit(X[::-1], Y[::-1], **SMALL, name="reversed").fit(model_name="m")
    monkeypatch.delattr("qjobs.analysis.side_by_side.analyse")
    turned = 149 - qjobs.export("reversed")["rows_test"]
    found = qjobs.compare(good, poor, "reversed:m")
    assert found.pairs[1].rows == len(np.intersect1d(ours["rows_test"], turned))
    assert "poor and reversed:m have no test rows to be paired on." in found.notes


def test_a_name_of_both_a_table_and_a_run(cli):
    qjobs.submit("iris", **SMALL, name="iris").fit()
    assert (
        "This is the table" in cli("compare iris --feature-map z --bandwidth 1 --train 12").stdout
    )
    assert "This is the run" in cli("compare iris iris").stdout
    assert "'wine' is not a run" in cli("compare iris wine", 2).stderr
    assert "There is no run 'lost'" in cli("compare iris lost", 2).stderr
    assert "--repeats is for a table" in cli("compare iris iris --repeats 3", 2).stderr


def test_an_export_lets_a_rival_use_the_same_split(tmp_path, capsys):
    names = np.array(["a", "b", "c"])[Y]
    run = qjobs.submit(X[::2], names[::2], **SMALL, shots="exact")
    assert "y_pred" not in run.export()
    fit = run.fit()
    run.export(out=tmp_path / "k.npz")
    arrays = dict(np.load(tmp_path / "k.npz", allow_pickle=False))
    assert (names[::2][arrays["rows_test"]] == arrays["y_test"]).all()
    assert accuracy_score(arrays["y_test"], arrays["y_pred"]) == fit.test["accuracy"]
    assert json.loads(str(arrays["model"]))["repair"] == fit.repair
    circuit, angles = qasm3.loads(str(arrays["circuit"])), arrays["X_train"][:3]
    theirs = qiskit_kernel(angles, angles, circuit.assign_parameters)
    assert arrays["K_train"][:3, :3] == pytest.approx(theirs, abs=1e-6)

    arrays = run.extend(X[1::2], names[1::2], train=30, test=33, quiet=True).export()
    assert "y_pred" not in arrays
    assert "the model is outdated" in capsys.readouterr().err
    assert arrays["table_train"].tolist() == [0] * 24 + [1] * 6
    assert (names[2 * arrays["rows_test"] + arrays["table_test"]] == arrays["y_test"]).all()


def test_row_numbers_follow_an_unfinished_run_and_dropped_rows(braket):
    table = angle_table(16, 2)
    with pytest.raises(qjobs.BudgetError):
        qjobs.submit(table, **PAID, pack=1, controls=False, budget=500, partial=True)
    run = qjobs.open_run("paid")
    fit = run.fit(partial=True)
    reached, whole = run.export(partial=True), run.export(repair="none")
    assert r2_score(reached["y_test"], reached["y_pred"]) == pytest.approx(fit.test["r2"])
    assert "y_pred" not in whole
    run.cancel(drop=True)
    dropped = run.export()
    assert len(dropped["rows_train"]) < len(whole["rows_train"])
    for arrays in (reached, whole, dropped):
        for role in ("train", "test"):
            assert (table.y.to_numpy()[arrays[f"rows_{role}"]] == arrays[f"y_{role}"]).all()
            assert len(arrays[f"table_{role}"]) == len(arrays[f"y_{role}"])


def test_a_model_of_version_1_gives_its_predictions(store):
    shutil.unpack_archive(Path(__file__).parents[1] / "format" / "v1" / "pairs.zip", store)
    arrays, (run,) = qjobs.export("pairs"), qjobs.compare("pairs").runs
    assert run.model == "saved"
    assert r2_score(arrays["y_test"], arrays["y_pred"]) == pytest.approx(run.score)


def test_arrays_are_a_table():
    table = angle_table(14, 2)
    rows, targets = table[["a0", "a1"]], table.y
    options = RAW | {"target": None}
    runs = [
        qjobs.submit(table, **RAW),
        qjobs.submit((rows, targets), **options, name="frames"),
        qjobs.submit(rows.to_numpy().tolist(), targets.tolist(), **options, name="lists"),
    ]
    for run in runs[1:]:
        assert np.array_equal(run.export()["K_test"], runs[0].export()["K_test"])
    runs[2].fit()
    predicted = runs[2].predict(rows.to_numpy(), quiet=True).predictions
    assert predicted[-3:] == pytest.approx(runs[2].export()["y_pred"])
    assert qjobs.estimate(rows, targets, **options).circuits == runs[0].status().total


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ((X, Y[1:]), "each of the 150 rows"),
        ((X[:, 0], Y), r"of shape \(150,\)"),
        ([X, Y], "tuple"),
        (X, "--target"),
        (7, "not int"),
    ],
)
def test_bad_arrays_are_refused(data, message):
    with pytest.raises(qjobs.InputError, match=message):
        qjobs.estimate(data)
