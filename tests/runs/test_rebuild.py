"""`verify --rebuild` restores what it can for nothing, and trusts no other ledger's files."""

import shutil

import numpy as np
import pytest

import qjobs
from qjobs.backends.braket.service import Service
from qjobs.backends.protocol import BusyError
from qjobs.emulator import Emulator
from qjobs.store import holdings
from qjobs.store.run import StoredRun
from tests.support import PAID, RAW, angle_table, faults, files_of

TABLE, OTHER = angle_table(12, 2), angle_table(3, 2, seed=2)
QUIET = {"quiet": True, "yes": True}


def paid(**options):
    return qjobs.submit(TABLE[:8], **PAID | {"train": 6, "test": 2, "budget": 9000} | options)


def replies(run):
    return sorted(run.path.glob("results/*.json.gz"))


def kernel(run):
    return run.export(repair="none")["K_train"]


def lose_counts_and_replies(run):
    for path in replies(run):
        path.unlink()
    shutil.rmtree(run.path / "data.zarr" / "counts")


@pytest.mark.parametrize("later", [{}, {"record_lifetime": 0}], ids=["known", "forgotten"])
def test_lost_replies_are_fetched_for_nothing(braket, cli, later):
    braket.faults = faults(fail_program=0.15)
    run = paid(pack=2)
    assert run.status().tasks["failed"]
    before, tasks, status = kernel(run), len(braket.tasks()), run.status()
    braket.faults = faults(**later)
    lose_counts_and_replies(run)
    requests = braket.requests()
    assert "qjobs verify paid --rebuild" in str(cli("verify paid --json", 1).json["problems"])
    assert braket.requests() == requests
    assert cli("verify paid --rebuild --json").json["ok"]
    np.testing.assert_equal(kernel(run), before)
    assert (len(braket.tasks()), run.status()) == (tasks, status)


def test_a_rehearsal_fetches_from_its_own_emulator():
    run = paid(backend="emulator:forte-1")
    before = kernel(run)
    lose_counts_and_replies(run)
    assert run.verify(rebuild=True).ok
    np.testing.assert_equal(kernel(run), before)
    assert float(Emulator(run.path / "emulator").bill()) == run.status().spent_usd


def test_a_damaged_reply_and_another_tasks_reply_are_replaced(braket):
    run = paid().resume(shots=200, **QUIET)
    before, (first, second, *_) = kernel(run), replies(run)
    shutil.copy(first, second)
    first.write_bytes(b"damaged")
    shutil.rmtree(run.path / "data.zarr" / "counts")
    verification = run.verify(rebuild=True)
    assert {f"results/{first.name}", f"results/{second.name}"} <= set(verification.rebuilt)
    np.testing.assert_equal(kernel(run), before)


@pytest.mark.parametrize("trouble", ["cannot be reached", "not in S3"])
def test_without_s3_the_rest_is_still_rebuilt(braket, monkeypatch, trouble):
    run = paid(backend="emulator:forte-1").resume(shots=200, **QUIET)
    lost = replies(run)[-1]
    lost.unlink()
    shutil.rmtree(run.path / "data.zarr")

    def offline(*_, **__):
        raise BusyError("The service cannot be reached.")

    if trouble == "not in S3":
        shutil.rmtree(run.path / "emulator")
    else:
        monkeypatch.setattr(Service, "ask", offline)
    problems = run.verify(rebuild=True).problems
    counts = f"data.zarr/counts/{lost.name.removesuffix('.json.gz')}"
    assert set(problems) == {f"results/{lost.name}", counts}
    assert trouble in problems[f"results/{lost.name}"]
    assert lost.name in problems[counts]


def test_a_barely_begun_order_is_walked_only_as_far_as_it_was_sent(braket, monkeypatch):
    with pytest.raises(qjobs.BudgetError):
        qjobs.submit(angle_table(600, 2), **PAID, controls=False, budget=30, partial=True)
    run, walked, batches_of = qjobs.open_run("paid"), [], holdings.batches_of

    def watched(*arguments):
        for batch in batches_of(*arguments):
            walked.append(batch.key)
            yield batch

    monkeypatch.setattr(holdings, "batches_of", watched)
    lose_counts_and_replies(run)
    assert run.verify(rebuild=True).ok
    assert len(set(walked)) == len(braket.tasks())


def test_a_free_run_computes_only_what_was_damaged():
    run = qjobs.submit(angle_table(600, 1), **RAW, name="r", test=0)
    ledger = StoredRun.open("r", None).ledger
    first, *others = ledger.attempts()
    for attempt in others:
        ledger.forget_free(attempt.name)
    before = run.status()
    assert before.done < before.total
    shutil.rmtree(run.path / "data.zarr" / "counts" / first.name)
    assert run.verify(rebuild=True).ok
    assert run.status() == before


def overwritten_under_an_old_ledger(run):
    """Extend, extend otherwise under the ledger from before, then put the newer ledger back."""
    ledger = run.path / "ledger.sqlite"
    old = ledger.read_bytes()
    expected = run.extend(TABLE, train=9, test=2, **QUIET).export(repair="none")
    new = ledger.read_bytes()
    ledger.write_bytes(old)
    run.extend(OTHER, train=9, test=2, repeat=True, **QUIET)
    ledger.write_bytes(new)
    return qjobs.open_run(run.name), expected


@pytest.mark.parametrize("backend", ["forte-1", "local"])
def test_an_old_ledger_does_not_destroy_a_newer_ones_samples(braket, backend):
    free = {"backend": "local", "budget": None} if backend == "local" else {}
    run, expected = overwritten_under_an_old_ledger(paid(**free))
    assert not run.verify().ok
    assert run.verify(rebuild=True).ok
    if not free:  # The spare copies are this ledger's again too.
        shutil.rmtree(run.path / "data.zarr")
        assert run.verify(rebuild=True).ok
    np.testing.assert_equal(run.export(repair="none"), expected)


def test_another_ledgers_spare_copy_is_not_sealed(braket):
    run, _ = overwritten_under_an_old_ledger(paid())
    shutil.rmtree(run.path / "results" / "displaced")
    assert "another ledger" in run.verify(rebuild=True).problems["data.zarr/samples/000001"]
    with pytest.raises(qjobs.DamagedRunError):
        run.fit()


def test_a_damaged_spare_copy_is_made_again(braket):
    run = paid()
    before = files_of(run.path / "data.zarr")
    (run.path / "results" / "samples-000000.npz").write_bytes(b"damaged")
    assert run.verify(rebuild=True).rebuilt == ["results/samples-000000.npz"]
    shutil.rmtree(run.path / "data.zarr")
    assert run.verify(rebuild=True).ok
    assert files_of(run.path / "data.zarr") == before
