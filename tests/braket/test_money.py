"""The money rules, against the emulator's own bill."""

import shutil
from decimal import Decimal

import numpy as np
import pytest

import qjobs
from qjobs.emulator import Emulator
from tests.support import (
    PAID,
    RAW,
    angle_table,
    assert_balanced,
    faults,
    files_of,
    qiskit_kernel,
    rmse,
    sql,
)

TABLE = angle_table(30)
LINE = "t.csv --target y --backend forte-1 --name paid --strategy pairs --shots 100"


def submit(table=TABLE, **options):
    return qjobs.submit(table, **PAID | {"budget": 5000} | options)


@pytest.fixture
def table(cli):
    TABLE.to_csv("t.csv", index=False)


def test_the_estimate_the_ledger_and_the_bill_agree(braket):
    options = RAW | {"backend": "forte-1", "train": 40, "test": 40}
    table = angle_table(80) * 0.6
    estimate = qjobs.estimate(table, **options)
    assert estimate.baseline_usd == 97526.00
    assert not braket.requests()
    run = qjobs.submit(table, **options, name="paid", budget=estimate.cost_usd, yes=True)
    status = assert_balanced(braket)
    assert (status.spent_usd, status.source) == (estimate.cost_usd, "another endpoint")
    assert (len(braket.tasks()), status.total) == (estimate.tasks, estimate.circuits)
    assert braket.tasks()[0].price <= braket.bill() * Decimal("0.05")
    arrays = run.export()
    assert rmse(arrays["K_test"], qiskit_kernel(arrays["X_test"], arrays["X_train"])) < 0.035


def test_nothing_is_sent_without_budget_and_consent(braket, cli, table, store):
    assert "--partial" in cli(f"submit {LINE} --budget 100 --yes", 3).stderr
    assert "--yes" in cli(f"submit {LINE} --budget 5000", 2).stderr
    assert "Spend $" in cli(f"submit {LINE} --budget 5000", 1, answer="n\n").output
    assert not braket.tasks()
    assert not list(store.iterdir())
    cli(f"submit {LINE} --budget 5000", answer="y\n")
    bill = braket.bill()
    cli("resume paid --shots 200", 2)
    cli("resume paid --shots 5000 --yes", 3)
    assert "--shots 200" in cli("resume paid --shots 150 --yes", 2).stderr
    cli("resume paid --budget 1", 3)
    assert braket.bill() == bill
    assert assert_balanced(braket).state == "complete"


def test_a_partial_run_pauses_at_its_budget_fits_and_finishes(braket, cli, table):
    paused = cli(f"submit {LINE} --budget 200 --partial --yes --json", 3).json
    assert paused["state"] == "paused"
    assert 190 < paused["spent_usd"] <= 200
    assert "--partial" in cli("fit paid", 1).stderr
    fitted = cli("fit paid --partial --json").json
    assert 0.4 < fitted["measured_share"] < 0.6
    assert fitted["test_rows"] > 0
    assert np.isnan(qjobs.export("paid", repair="none")["K_test"]).any()
    cli("resume paid --yes", 3)
    cli(paused["next"].removeprefix("qjobs") + " --yes")
    status = assert_balanced(braket)
    assert (status.state, status.left_usd) == ("complete", 0)


def test_a_higher_live_price_counts_at_submit_and_at_resume(braket):
    cost = qjobs.estimate(TABLE, **PAID).cost_usd
    braket.faults = faults(shot_price=0.1)
    with pytest.raises(qjobs.BudgetError):
        submit(budget=cost)
    braket.faults = faults()
    submit(detach=True)
    braket.faults = faults(shot_price=0.1)
    with pytest.raises(qjobs.InputError, match="approve"):
        qjobs.resume("paid")
    qjobs.resume("paid", yes=True)
    assert assert_balanced(braket).spent_usd > cost * 1.2


def test_an_experiment_under_another_name_needs_repeat(braket):
    submit()
    bill = braket.bill()
    with pytest.raises(qjobs.InputError, match=r"'paid'.*--repeat"):
        submit(name="again", shots=200)
    assert braket.bill() == bill
    submit(name="again", repeat=True)
    assert braket.bill() == 2 * bill


def test_detach_queues_only_the_canary_until_it_has_passed(braket):
    status = submit(detach=True).status()
    assert (len(braket.tasks()), status.tasks["queued"], status.spent_usd) == (1, 1, 0)
    status = qjobs.resume("paid", detach=True).status()
    assert status.canary.startswith("passed")
    assert status.spent_usd + status.reserved_usd == pytest.approx(float(braket.bill()))
    tasks = len(braket.tasks())
    qjobs.resume("paid")
    assert (assert_balanced(braket).state, len(braket.tasks())) == ("complete", tasks)


@pytest.mark.parametrize(
    "trouble",
    [
        {"two_qubit_scale": 3},
        {"crosstalk": 0.004},
        {"bad_ion": 17, "bad_ion_rate": 0.3},
        {"idle_dephasing": 0.03},
    ],
    ids=str,
)
def test_the_canary_pauses_a_bad_day(braket, trouble):
    cost = qjobs.estimate(TABLE, **PAID).cost_usd
    braket.faults = faults(cancel_inverses=True, **trouble)
    for attempt in (submit, lambda: qjobs.resume("paid")):
        with pytest.raises(qjobs.RunStoppedError, match="calibration predicts"):
            attempt()
    assert assert_balanced(braket).spent_usd <= 0.05 * cost
    braket.faults = faults()
    assert qjobs.resume("paid", retry_canary=True, yes=True).status().state == "complete"


def test_a_bad_slot_is_reported_but_not_corrected_since_its_ions_are_not_fixed(braket):
    braket.faults = faults(bad_ion=17, bad_ion_rate=0.3)
    with pytest.raises(qjobs.RunStoppedError, match="slot 4"):
        submit(TABLE[:24], strategy="states", bases=9)
    braket.faults = faults()  # The next tasks get other ions.
    run = qjobs.resume("paid", ignore_canary=True)
    assert "slot 4" in run.fit().notes[0]

    with_controls = run.export()["K_train"]
    sql(run.path, "DELETE FROM orders WHERE key LIKE 'c%'")
    assert np.array_equal(run.export()["K_train"], with_controls)


@pytest.mark.parametrize("forgotten", [False, True], ids=["search", "s3 alone"])
def test_an_older_copy_pays_for_nothing_again(braket, store, tmp_path, forgotten):
    braket.faults = faults(fail_program=0.1, token_lifetime=0)
    submit(detach=True)
    shutil.copytree(store, tmp_path / "old")
    newer, bill = qjobs.resume("paid").export(repair="none"), braket.bill()
    braket.faults = faults(token_lifetime=0, **{"record_lifetime": 0} if forgotten else {})
    older = qjobs.resume("paid", store=tmp_path / "old")
    assert (braket.bill(), older.status().spent_usd) == (bill, float(bill))
    assert np.array_equal(older.export(repair="none")["K_test"], newer["K_test"])


def test_an_older_copy_collects_the_newer_copys_orders_and_will_not_overlap_them(
    braket, store, tmp_path
):
    submit(budget=500)
    shutil.copytree(store, tmp_path / "old")
    qjobs.resume("paid", shots=200, budget=5000, yes=True)
    bill, old = braket.bill(), {"store": tmp_path / "old", "yes": True}
    with pytest.raises(qjobs.BudgetError, match="service holds"):
        qjobs.resume("paid", **old)
    with pytest.raises(qjobs.InputError, match="older copy"):
        qjobs.resume("paid", shots=300, budget=5000, **old)
    status = qjobs.resume("paid", shots=200, budget=5000, **old).status()
    assert (status.state, status.spent_usd, braket.bill()) == ("complete", float(bill), bill)


def test_another_endpoint_or_account_is_refused(braket, monkeypatch):
    run = submit(detach=True)
    with Emulator() as other, monkeypatch.context() as patch:
        patch.setenv("AWS_ENDPOINT_URL", other.url)
        with pytest.raises(qjobs.InputError, match="endpoint"):
            run.resume()
        assert not other.requests()
    port = int(braket.url.rpartition(":")[2])
    braket.__exit__(None, None, None)
    with Emulator(port=port, account="111111111111") as other:
        with pytest.raises(qjobs.InputError, match="account"):
            run.resume()
        assert not other.tasks()


def test_cancel_frees_what_never_ran_and_a_resume_asks_again(braket):
    braket.faults = faults(queue_seconds=1000)
    status = submit(detach=True, controls=False).cancel()
    assert (status.state, status.spent_usd, status.reserved_usd) == ("cancelled", 0, 0)
    braket.faults = faults()
    with pytest.raises(qjobs.InputError, match="approve"):
        qjobs.resume("paid")
    qjobs.resume("paid", yes=True)
    assert assert_balanced(braket).state == "complete"


def test_a_paid_run_is_rebuilt_from_its_replies_and_fits_with_no_service(braket, tmp_path):
    braket.faults = faults(fail_program=0.1)
    run = submit(strategy="states", bases=9, check_pairs=20)
    whole, requests = files_of(run.path / "data.zarr"), braket.requests().total()
    copy = shutil.copytree(run.path, tmp_path / "elsewhere" / "paid")
    shutil.rmtree(copy / "data.zarr")
    assert qjobs.verify("paid", store=copy.parent, rebuild=True).ok
    assert files_of(copy / "data.zarr") == whole
    check = qjobs.fit("paid", store=copy.parent).diagnostics["check_pairs"]
    assert check["pairs"] == 20
    assert check["rescaled_rmse"] < 2 * check["shot_noise"]
    assert braket.requests().total() == requests
    assert sql(run.path, "SELECT count(*) FROM calibrations") == [(1,)]
    assert not any(b"dummy-" in content for content in files_of(run.path).values())


def test_predict_follows_the_money_rules(braket, tmp_path):
    run = submit(budget=450)
    run.fit()
    bill, new = braket.bill(), angle_table(40, seed=5)
    with pytest.raises(qjobs.BudgetError):
        run.predict(new, yes=True)
    with pytest.raises(qjobs.InputError, match="approve"):
        run.predict(new, budget=5000)
    with pytest.raises(qjobs.InputError, match="Cannot write"):
        run.predict(new, budget=5000, yes=True, out=tmp_path / "no" / "p.csv")
    assert run.predict(TABLE).cost_usd == 0
    assert braket.bill() == bill
    assert run.predict(new, budget=5000, yes=True).cost_usd == float(braket.bill() - bill) > 0


def test_a_rehearsal_never_reads_aws_settings(monkeypatch, braket):
    monkeypatch.setenv("AWS_PROFILE", "does-not-exist")
    assert submit(backend="emulator:forte-1").status().source == "emulated"
    assert not braket.requests()
