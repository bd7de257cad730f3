"""What `fit`, `export` and `estimate` say about the device."""

import json

import numpy as np
import pytest
from qiskit.quantum_info import Statevector, random_statevector

import qjobs
from qjobs.analysis.saved_models import load_model
from qjobs.kernels.diagnostics import strays
from qjobs.store.run import StoredRun
from tests.kernels.test_states import measure
from tests.support import PAID, RAW, angle_table, assert_balanced, faults, qiskit_kernel, rmse

STATES = PAID | {"strategy": "states", "bases": 12, "budget": 10_000, "test": 4}
SETTINGS = {"C": 1, "epsilon": 0.1}


def fitted(braket, **fault):
    braket.faults = faults(**fault)
    run = qjobs.submit(angle_table(28), **STATES, controls=False)
    return run, run.fit(**SETTINGS)


def test_a_device_that_keeps_to_its_calibration_raises_no_warning(braket):
    _, fit = fitted(braket)
    found = fit.diagnostics
    assert not fit.notes
    assert found["mitigated"]
    assert "Mitigated" in str(fit)
    assert found["calibration"]["two_qubit_fidelity"] == 0.9927
    assert found["rmse"] == pytest.approx(found["expected"]["rmse"], rel=0.25)
    assert found["noise"] == pytest.approx(found["expected"]["noise"], abs=0.015)
    json.dumps(found, allow_nan=False)


def test_ten_times_the_gate_error_is_shown_and_exported(braket):
    run, fit = fitted(braket, two_qubit_scale=10)
    found, arrays = fit.diagnostics, run.export()
    assert any("noisier than its calibration" in note for note in fit.notes)
    for role in ("train", "test"):
        exact = qiskit_kernel(arrays[f"X_{role}"], arrays["X_train"])
        assert rmse(arrays[f"K_{role}_unmitigated"], exact) > 2 * rmse(arrays[f"K_{role}"], exact)
    exact = qiskit_kernel(arrays["X_train"], arrays["X_train"])
    assert found["unmitigated"]["rmse"] == pytest.approx(rmse(arrays["K_train_unmitigated"], exact))
    assert arrays["noise"] == found["noise"] > 0.12
    assert json.loads(str(arrays["calibration"])) == found["calibration"]
    plain = run.export(repair="none")
    np.testing.assert_array_equal(plain["K_test_unmitigated"], arrays["K_test_unmitigated"])


def test_a_coherent_error_is_one_that_more_shots_will_not_help(braket):
    _, fit = fitted(braket, over_rotation=0.9)
    (note,) = fit.notes
    assert "worse than its calibration explains" in note
    assert "More shots will not help" in note
    assert fit.diagnostics["more_shots"] is None


def test_the_advised_command_costs_what_it_says_and_reaches_the_target(braket, cli):
    options = STATES | {"error": 0.015, "shots": 100, "budget": 700, "test": 0}
    run = qjobs.submit(angle_table(24), **options, store="elsewhere")
    before, more = run.status().spent_usd, run.fit(**SETTINGS).diagnostics["more_shots"]
    assert "elsewhere" not in str(load_model(StoredRun.open("paid", "elsewhere"), "default")["fit"])
    cli(more["command"].removeprefix("qjobs ") + " --yes")
    assert float(braket.bill()) - before == pytest.approx(more["cost_usd"])
    assert run.fit(**SETTINGS).diagnostics["rmse"] < 1.15 * 0.015


@pytest.mark.parametrize(
    "plan",
    [{}, {"landmarks": 20}, {"bases": 9}, {"kernel": "projected"}],
    ids=["pairs", "landmarks", "states", "projected"],
)
def test_the_shot_error_is_the_distance_from_exact_values(plan):
    table, options = angle_table(60, 2), RAW | plan | {"test": 0}
    gamma = {"gamma": 1} if "kernel" in plan else {}
    sampled, exact = (qjobs.submit(table, **options, shots=shots) for shots in (200, "exact"))
    truth = rmse(sampled.export(**gamma)["K_train"], exact.export(**gamma)["K_train"])
    found = sampled.fit(**SETTINGS, **gamma).diagnostics
    assert found["shot_error"] == pytest.approx(truth, rel=0.2)


def test_the_unmitigated_kernel_of_pairs_is_their_counts():
    run = qjobs.submit(angle_table(20, 2), **RAW, noise="0.01,0.1")
    arrays, plain = run.export(), run.export(repair="none")
    assert arrays["mitigated"]
    assert not plain["mitigated"]
    for role in ("train", "test"):
        np.testing.assert_array_equal(arrays[f"K_{role}_unmitigated"], plain[f"K_{role}"])


@pytest.mark.parametrize("tilt", [0, 0.25])
def test_imported_counts_are_compared_with_the_intended_states(tmp_path, tilt, capsys):
    intended = np.array([random_statevector(4, seed).data for seed in range(30)])
    made = intended + tilt * np.roll(intended, 1, axis=0)
    made /= np.linalg.norm(made, axis=1, keepdims=True)
    states = [Statevector(each).reverse_qargs() for each in made]
    counts = measure(states, shots=130, spoil=lambda table: 0.9 * table + 0.1 / 4)
    rows = zip(counts.sample, counts.basis, counts.bits, counts.count, strict=True)
    lines = [f"{s},{counts.bases[b]},{bits[0]}{bits[1]},{n:.0f}\n" for s, b, bits, n in rows]
    (tmp_path / "c.csv").write_text("sample,basis,bitstring,count\n" + "".join(lines))
    (tmp_path / "s.json").write_text(json.dumps(intended.view(float).reshape(30, 4, 2).tolist()))
    run = qjobs.import_counts(tmp_path / "c.csv", intended=tmp_path / "s.json", name="r")
    assert json.loads(str(run.export()["diagnostics"]))["worse_than_expected"] == bool(tilt)
    assert ("did worse" in capsys.readouterr().err) == bool(tilt)


def test_only_samples_far_off_the_rest_are_stray():
    squares = np.random.default_rng(0).normal(0, 0.03, (50, 50)) ** 2
    assert not strays(squares + squares.T).any()
    assert not strays(100 * (squares + squares.T)).any()
    squares[[7, 20]] = 0.2
    assert np.flatnonzero(strays(squares + squares.T)).tolist() == [7, 20]


def priced(rows, **options):
    fixed = RAW | {"backend": "forte-1", "bases": 12, "shots": 100}
    return qjobs.estimate(angle_table(rows), **fixed | options)


@pytest.mark.parametrize(("rows", "pairs"), [(60, 0), (170, 27)])
def test_default_check_pairs_keep_within_the_controls_share(rows, pairs):
    default, without, bare = priced(rows), priced(rows, check_pairs=0), priced(rows, controls=False)
    assert default.circuits - without.circuits == pairs // 9
    assert bare.circuits == -(-rows * 12 // 9)
    assert default.cost_usd <= 1.05 * bare.cost_usd
    assert "1.2 to 1.7 times" in " ".join(str(default).split())


def test_default_check_pairs_are_measured_once_and_leave_the_fingerprint_alone(braket):
    table, options = angle_table(72), STATES | {"shots": 500, "train": 66}
    run = qjobs.submit(table, **options)
    pairs = run.fit(**SETTINGS).diagnostics["check_pairs"]["pairs"]
    assert pairs >= 18
    qjobs.submit(table, **options, check_pairs=0)  # The same experiment, so it only resumes.
    run.extend(table, train=68, yes=True, quiet=True)
    run.resume(shots=600, yes=True, quiet=True)
    assert run.fit(**SETTINGS).diagnostics["check_pairs"]["pairs"] == pairs
    run.predict(angle_table(2, seed=1), yes=True, quiet=True)
    stored = StoredRun.open("paid", None)
    assert [order.size() for order in stored.orders() if order.kind == "pairs"] == [pairs]
    assert stored.manifest.identity["check_pairs"] == 0
    assert assert_balanced(braket).state == "complete"
