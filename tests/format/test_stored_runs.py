"""Runs that a release has stored must open, whole, for ever."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import qjobs
from qjobs.emulator import Emulator
from qjobs.store.manifest import FORMAT_VERSION
from tests.support import angle_table, qiskit_kernel, rmse, sql

TABLE = angle_table(16, qubits=3)


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def unpack(request, store):
    def opened(name):
        shutil.unpack_archive(Path(__file__).parent / f"v{request.param}" / f"{name}.zip", store)
        run = qjobs.open_run(name)
        assert run.verify().ok
        return run

    return opened


@pytest.mark.parametrize("name", ["pairs", "exact", "landmarks", "projected", "states", "imported"])
def test_a_finished_run_gives_the_same_arrays_and_predictions(unpack, name):
    run = unpack(name)
    expected, arrays = np.load(run.path / "expected.npz"), run.export(repair="none")
    assert run.status().state == "complete"
    for key in ("X_train", "X_test", "y_train", "y_test"):
        np.testing.assert_array_equal(arrays[key], expected[key])
    # Fitted estimates may improve from one release to the next; counts may not change.
    tolerance = 0.02 if name in ("landmarks", "states") else 1e-12
    for key in ("K_train", "K_test"):
        np.testing.assert_allclose(arrays[key], expected[key], rtol=0, atol=tolerance)
    if name != "imported":
        predicted = run.predict(TABLE[:3])
        assert predicted.new_samples == 0
        np.testing.assert_allclose(
            predicted.predictions, expected["predictions"], atol=tolerance + 1e-6
        )
    assert run.fit().train_rows == len(expected["y_train"])


def test_a_kernels_run_answers_from_its_counts(unpack):
    run = unpack("kernel")
    matrix = qjobs.QuantumKernel(shots=200, name="kernel").evaluate(np.eye(3))
    assert np.array_equal(matrix, np.load(run.path / "expected.npz")["K"])


def test_paid_counts_are_rebuilt_from_old_replies(unpack):
    run = unpack("states")
    before = run.export()["K_train"]
    shutil.rmtree(run.path / "data.zarr" / "counts")
    assert run.verify(rebuild=True).ok
    assert np.array_equal(run.export()["K_train"], before)


def test_an_interrupted_run_collects_its_tasks_and_pays_once(unpack):
    run = unpack("interrupted")
    status = run.status()
    assert status.state == "interrupted"
    assert status.tasks["queued"] > 0
    assert status.tasks["unsettled"] > 0
    status = run.resume(resend_unsettled=True, yes=True).status()
    with Emulator(run.path / "emulator") as emulator:
        assert (status.state, status.spent_usd) == ("complete", float(emulator.bill()))
        assert sum(len(task.sources) for task in emulator.tasks()) == status.total
    arrays = run.export(repair="none")
    assert rmse(arrays["K_test"], qiskit_kernel(arrays["X_test"], arrays["X_train"])) < 0.05


@pytest.mark.parametrize("name", ["pairs", "exact", "landmarks", "projected", "states"])
def test_a_stored_model_is_current(unpack, name):
    assert unpack(name).status().models == {"default": "current"}


def test_a_stored_model_is_refused_by_a_ledger_without_its_rows(unpack):
    run = unpack("pairs")
    sql(run.path, "DELETE FROM parts WHERE name IN ('rows/000001', 'samples/000001')")
    assert run.status().models == {"default": "invalid"}
    assert list(run.verify().problems) == ["models/default.npz"]
    with pytest.raises(qjobs.InputError, match="Fit it again"):
        run.predict(angle_table(3, qubits=3, seed=1))


def test_old_replies_are_fetched_again(unpack):
    run = unpack("states")
    before = run.export()["K_train"]
    for folder in ("results/*.json.gz", "data.zarr/*/*/zarr.json"):
        for path in run.path.glob(folder):
            path.unlink()
    assert run.verify(rebuild=True).ok
    assert np.array_equal(run.export()["K_train"], before)
    assert run.status().models == {"default": "current"}
