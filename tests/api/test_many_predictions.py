"""A run that has answered many calls of `predict`."""

import shutil

import numpy as np
import pytest

import qjobs
from qjobs import limits
from qjobs.store.parts import ZarrParts
from qjobs.store.run import StoredRun
from tests.support import PAID, RAW, angle_table

TABLE = angle_table(30, qubits=2)
FREE = RAW | {"feature_map": "suzuki", "train": 8, "test": 2, "shots": 100}


def fitted(**given):
    run = qjobs.submit(TABLE[:10], **FREE | given)
    run.fit(baselines=False)
    return run


@pytest.mark.parametrize("strategy", ["pairs", "states"])
def test_a_prediction_reads_nothing_that_earlier_ones_added(monkeypatch, strategy):
    run, read, parts_read = fitted(strategy=strategy), ZarrParts.read, []
    first = [run.predict(TABLE[row : row + 1]).predictions[0] for row in range(10, 15)]
    monkeypatch.setattr(ZarrParts, "read", lambda *a: parts_read.append(a[1]) or read(*a))
    run.predict(TABLE[15:16])
    assert sorted(name.partition("/")[0] for name in parts_read) == ["counts", "preprocessing"]
    again = run.predict(TABLE[10:15])
    assert again.new_samples == 0
    np.testing.assert_allclose(again.predictions, first, atol=1e-6)


def test_the_copy_of_the_angles_is_used_only_if_it_is_the_ledgers(tmp_path):
    run = fitted()
    run.predict(TABLE[10:11])
    shutil.copy(run.path / "ledger.sqlite", tmp_path / "older.sqlite")
    run.predict(TABLE[11:12])
    another = (run.path / "angles.npz").read_bytes()
    shutil.copy(tmp_path / "older.sqlite", run.path / "ledger.sqlite")
    run.predict(TABLE[12:13])  # It takes the id, and the part's name, of the row before.
    own = (run.path / "angles.npz").read_bytes()
    last_angle = TABLE.a1[12].tobytes()
    for content in (own, another, own[:100], own.replace(last_angle, bytes(8))):
        (run.path / "angles.npz").write_bytes(content)
        angles = StoredRun.open(run.name, run.store).angles()
        np.testing.assert_array_equal(angles[10:], TABLE.loc[[10, 12], ["a0", "a1"]])


@pytest.mark.parametrize(
    "backend", [{}, {"noise": "0.001,0.005"}, {"backend": "aer"}], ids=["local", "noisy", "aer"]
)
def test_free_predictions_do_not_use_up_the_limit_of_samples(monkeypatch, backend):
    run = fitted(**backend)
    monkeypatch.setattr(limits, "SAMPLES", 12)
    assert run.predict(TABLE[20:23]).new_samples == 3
    assert run.extend(TABLE[:12]).export()["X_train"].shape[0] > 8
    with pytest.raises(qjobs.InputError, match="12"):
        run.extend(TABLE[:13])


def test_paid_predictions_count(monkeypatch, braket):
    run = fitted(**PAID, budget=1000, controls=False)
    monkeypatch.setattr(limits, "SAMPLES", 12)
    with pytest.raises(qjobs.InputError, match="distinct samples"):
        run.predict(TABLE[20:23], yes=True)


@pytest.mark.parametrize("backend", [None, "local"])
def test_training_rows_are_mentioned_only_if_they_were_scored(backend):
    run = fitted()
    unseen, mixed = (run.predict(rows, backend=backend) for rows in (TABLE[8:11], TABLE[6:11]))
    assert (unseen.training_rows, mixed.training_rows) == (0, 2)
    assert "R²" in str(unseen) and "training rows" not in str(unseen)
    assert "training rows too" in str(mixed)
    assert backend or "1 new sample " in str(unseen).replace("\n", " ")
    no_targets = TABLE[6:11].assign(y=TABLE.y[8:11])
    assert run.predict(no_targets, backend=backend).training_rows == 0
