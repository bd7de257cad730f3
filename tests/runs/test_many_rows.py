"""Runs of per-sample kernels: fitted without their matrix, and not fitted twice."""

import numpy as np
import pytest

import qjobs
from qjobs.analysis import fit as analysis
from qjobs.analysis import reuse
from qjobs.strategies import bases
from tests.support import RAW, angle_table

QUICK = {"C": 3, "epsilon": 0.1, "baselines": False}


@pytest.fixture
def run(tmp_path):
    plan = {"strategy": "states", "bases": 9, "shots": 200, "check_pairs": 40}
    table = angle_table(70, qubits=2)
    return qjobs.submit(table, feature_map="suzuki", test=10, store=tmp_path, **plan, **RAW)


def watch(monkeypatch, module, name):
    """The list that the arguments of each call will be added to."""
    calls, function = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda *a, **k: calls.append(a) or function(*a, **k))
    return calls


@pytest.mark.parametrize(
    "options",
    [{"baselines": True}, {"model": "gp", "epsilon": None}, {"kernel": "projected", "gamma": 1}],
)
def test_a_factor_gives_what_the_matrix_does(run, options, monkeypatch, tmp_path):
    whole = run.fit(model_name="whole", **QUICK | options)
    (run.path / "models" / "whole.npz").rename(aside := tmp_path / "whole.npz")
    for module in ("kernels.blocks", "models.factor"):
        monkeypatch.setattr(f"qjobs.{module}.WHOLE_ROWS", 20)
    monkeypatch.setattr(bases, "FITTED_AT_ONCE", 25)
    monkeypatch.setattr(bases, "PAIRED_AT_ONCE", 25)
    fit = run.fit(**QUICK | options)
    aside.rename(run.path / "models" / "whole.npz")

    assert sum("on all 60 through" in note for note in fit.notes) >= (3 if fit.classical else 1)
    assert fit.kernel == "projected" or fit.support_vectors == 4**2
    for ours, theirs in zip(fit.models().values(), whole.models().values(), strict=True):
        assert ours["r2"] == pytest.approx(theirs["r2"], abs=2e-3)
    for key in ("rmse", "target_alignment", "check_pairs"):
        assert fit.diagnostics.get(key) == pytest.approx(whole.diagnostics.get(key))
    new = angle_table(5, qubits=2, seed=1)
    for backend in ("local", None):
        ours, theirs = (
            run.predict(new, model_name=name, backend=backend, quiet=True)
            for name in ("default", "whole")
        )
        assert ours.predictions == pytest.approx(theirs.predictions, abs=1e-2)
        assert ours.lower is None or np.allclose(ours.lower, theirs.lower, atol=1e-2)


def test_a_second_fit_reuses_what_has_not_changed(run, monkeypatch):
    first = run.fit(**QUICK)
    analyses = watch(monkeypatch, analysis, "analyse")
    learnt = watch(monkeypatch, bases, "fit_states")

    def work(**options):
        """Whether a fit made a model, and how often it fitted all the training states."""
        del analyses[:], learnt[:]
        run.fit(**QUICK | options)
        return bool(analyses), sum(counts.samples >= 60 for (counts,) in learnt)

    assert run.fit(**QUICK).to_dict() == first.to_dict()
    run.plots()
    assert not analyses + learnt
    _, to_diagnose = work(C=1)  # Half of the shots give the shot error.
    assert analyses
    assert work(C=1) == (False, 0)
    assert work(C=1, model_name="other") == (True, to_diagnose)
    run.resume(shots=300, quiet=True)
    assert work(C=1) == (True, to_diagnose + 1)
    monkeypatch.setattr(reuse, "_code", lambda: "another version")
    assert work(C=1) == (True, to_diagnose + 1)
    (run.path / "models" / "default.npz").write_bytes(b"damaged")
    assert work(C=1)[0]
