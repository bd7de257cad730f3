import subprocess
import sys

import numpy as np
import pytest
from matplotlib.figure import Figure

import qjobs
from qjobs.circuits import named_map
from qjobs.reporting.circuit import diagram
from tests.support import PAID, RAW, angle_table, qiskit_kernel, rmse


def panels(figures):
    return {
        axes.get_title("left"): axes.images[0].get_array().filled(np.nan)
        for axes in figures["kernels"].axes
        if axes.images
    }


def by_target(arrays):
    order = np.argsort(arrays["y_train"])
    return arrays["K_train"][np.ix_(order, order)], arrays["X_train"][order]


def test_heat_maps_and_spectrum_show_the_kernels_in_order_of_target():
    run = qjobs.submit(angle_table(20, 3), **RAW, name="r", noise="0.01,0.05")
    figures = run.plots()
    (plain, angles), (repaired, _) = (by_target(run.export(repair=r)) for r in ("none", "auto"))
    exact, shown = qiskit_kernel(angles, angles), panels(figures)
    np.testing.assert_allclose(shown["Unmitigated"], plain)
    np.testing.assert_allclose(shown["Mitigated"], repaired)
    np.testing.assert_allclose(shown["Noiseless"], exact, atol=1e-9)
    eigenvalues, aligned = figures["spectrum"].axes
    np.testing.assert_allclose(
        eigenvalues.lines[2].get_ydata()[:5], np.linalg.eigvalsh(exact)[::-1][:5]
    )
    cosine = np.sum(plain * exact) / np.linalg.norm(plain) / np.linalg.norm(exact)
    assert 1 - aligned.lines[0].get_ydata()[-1] == pytest.approx(cosine)
    assert all(isinstance(figure, Figure) for figure in figures.values())


@pytest.mark.parametrize(
    ("plan", "fitting", "estimate"),
    [
        ({"strategy": "landmarks", "landmarks": 10}, {"model": "ridge"}, "Repaired"),
        ({"strategy": "states"}, {}, "Mitigated"),
        ({"strategy": "states"}, {"kernel": "projected"}, "Measured"),
        ({"kernel": "projected", "shots": "exact"}, {}, "Measured"),
    ],
)
def test_every_strategy_is_drawn_beside_its_own_noiseless_kernel(plan, fitting, estimate):
    run = qjobs.submit(angle_table(20, 2), **RAW, name="r", **plan)
    fit = run.fit(**fitting)
    figures = run.plots()
    shown = panels(figures)
    error = rmse(shown[estimate], shown["Noiseless"])
    assert error == pytest.approx(fit.diagnostics["rmse"], abs=1e-9)
    truth, predicted = figures["parity"].axes[0].collections[0].get_offsets().T
    assert rmse(truth, predicted) == pytest.approx(fit.test["rmse"])
    assert figures["tuning"]._repr_png_().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    "plan", [{}, {"strategy": "landmarks"}, {"strategy": "states"}, {"kernel": "projected"}]
)
def test_a_run_without_a_table(plan):
    angles = angle_table(12, 2).to_numpy()[:, :2]
    qjobs.QuantumKernel(shots=2_000, name="k", **plan).evaluate(angles)
    figures = qjobs.plots("k")
    assert set(figures) == {"kernels", "spectrum", "circuit"}
    plain = "Unmitigated" if plan.get("strategy") == "states" else "Measured"
    assert rmse(panels(figures)[plain], panels(figures)["Noiseless"]) < 0.05


def test_a_partial_run_shows_its_gaps_and_its_spending(braket):
    with pytest.raises(qjobs.BudgetError):
        qjobs.submit(angle_table(20, 2), **PAID, pack=1, budget=800, partial=True)
    figures = qjobs.plots("paid")
    shown, (plain, _) = panels(figures), by_target(qjobs.export("paid", repair="none"))
    np.testing.assert_array_equal(shown["Unmitigated"], plain)
    assert 0 < np.isnan(shown["Mitigated"]).mean() < 1
    committed, spent, budget = (line.get_ydata() for line in figures["spending"].axes[0].lines)
    assert spent[-1] == pytest.approx(float(braket.bill()))
    assert (spent <= committed).all()
    assert committed.max() <= budget[0] == 800


def test_a_large_run_is_thinned_evenly(monkeypatch):
    monkeypatch.setattr("qjobs.reporting.findings.MOST_ROWS", 12)
    figures = qjobs.submit("iris", train=45, test=6, qubits=2, quiet=True).plots()
    assert panels(figures)["Measured"].shape == (12, 12)
    assert figures["kernels"].axes[0].get_yticks().tolist() == [1.5, 5.5, 9.5]


def test_a_small_circuit_is_whole_and_a_large_one_abridged():
    def texts(feature_map):
        return [text.get_text() for text in diagram(feature_map).axes[0].texts]

    assert sorted(texts(named_map("z", 2, reps=1))) == ["H", "H", "P\n2·x0", "P\n2·x1", "q0", "q1"]
    wide = texts(named_map("suzuki", 784))
    assert wide[-1].startswith("Abridged: 8 of 784 qubits")
    assert len(wide) < 100
    assert "⋯" in texts(named_map("zz", 6))


def test_matplotlib_is_left_as_it_was(tmp_path):
    script = """
import sys, matplotlib, qjobs
matplotlib.rcParams["font.size"] = 31
before = matplotlib.rcParams.copy()
run = qjobs.submit("iris", train=12, test=6, qubits=2, quiet=True)
run.plots(), run.report("r.html")
assert "matplotlib.pyplot" not in sys.modules
assert dict.items(matplotlib.rcParams) == dict.items(before)
assert callable(qjobs.report)
"""
    subprocess.run([sys.executable, "-c", script], check=True, cwd=tmp_path)
