"""What `fit` chooses and shows for a whole run."""

import numpy as np
import pandas as pd
import pytest

import qjobs


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    options = {"feature_map": "suzuki", "train": 40, "test": 20, "shots": 30, "quiet": True}
    return qjobs.submit("wine", store=tmp_path_factory.mktemp("store"), **options)


@pytest.mark.parametrize("metric", ["accuracy", "auc"])
def test_validation_chooses_the_repair_unless_one_is_named(run, metric):
    named = {repair: run.fit(repair=repair, metric=metric) for repair in ("auto", "none")}
    chosen, best = run.fit(metric=metric), max(named, key=lambda name: named[name].cv_score)
    assert (chosen.repair, chosen.test) == (named[best].repair, named[best].test)
    assert any(f"chose --repair {best}" in note for note in chosen.notes)
    for repair, fit in named.items():
        assert fit.repair.startswith(repair)
        assert not any("chose" in note for note in fit.notes)


@pytest.mark.parametrize("gaps", [False, True])
def test_on_real_counts_a_repair_must_prove_itself_or_fill_gaps(gaps, tmp_path):
    i, j = np.triu_indices(20, 1)
    zeros = np.random.default_rng(0).binomial(100, np.where(i // 10 == j // 10, 0.8, 0.1))
    counts = pd.DataFrame({"i": i, "j": j, "zeros": zeros, "shots": 100})
    counts[int(gaps) :].to_csv(tmp_path / "counts.csv", index=False)
    labels = [1] + [0] * 9 + [1] * 10  # One row that no model gets right, so both score 0.95.
    pd.DataFrame({"label": labels}).to_csv(tmp_path / "labels.csv", index=False)
    files = {"counts": tmp_path / "counts.csv", "labels": tmp_path / "labels.csv"}
    fit = qjobs.import_counts(**files, qubits=3, name="real", store=tmp_path).fit()
    assert fit.cv_score == pytest.approx(0.95)
    assert fit.repair.startswith("auto" if gaps else "none")


def test_the_metric_and_auc_are_shown_for_every_kernel(run, tmp_path):
    label = next(iter(run.fit(C=1).test["per_class"]))
    fit = run.fit(model="gp", class_weight={label: 2})
    assert fit.metric == "balanced-accuracy"
    assert {"AUC", "CV balanced accuracy"} <= set(fit.comparison().header)
    assert all(scores["auc"] > 0.7 for scores in (fit.test, fit.noiseless, fit.classical))
    page = run.report(out=tmp_path / "report.html").read_text("utf-8")
    assert "Test balanced accuracy" in page
    assert f"--class-weight {label}=2" in page
