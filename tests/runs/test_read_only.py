"""Whatever needs no new counts works on a store that cannot be written."""

import json
import os
import shutil
import subprocess
import sys

import pytest

import qjobs
from qjobs.store.run import StoredRun
from tests.support import PAID, angle_table, files_of

TABLE, NEW = angle_table(10, 2), angle_table(2, 2, seed=1)
# Root ignores file modes unless it gives up this capability.
OBEYING_MODES = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"]
READER = """
import json, qjobs
from tests.support import angle_table

run = qjobs.open_run("store/paid", store="elsewhere")
found = {
    "predictions": run.predict(angle_table(2, 2, seed=1)).predictions,
    "simulated": len(run.predict(angle_table(3, 2, seed=3), backend="local").predictions),
    "state": run.status().state,
    "ok": run.verify(rebuild=True).ok,
    "rows": len(run.export()["K_train"]),
    "report": run.report("r.html").exists(),
    "fit": run.fit(C=1).notes[-1],
}
try:
    run.predict(angle_table(2, 2, seed=2), yes=True)
except qjobs.QjobsError as error:
    found["refusal"] = str(error)
print(json.dumps(found))
"""


@pytest.fixture
def measured(braket):
    run = qjobs.submit(TABLE, **PAID, train=7, test=3, budget=9000)
    run.fit(C=1)
    return run, run.predict(NEW, yes=True, quiet=True).predictions


def test_reading_makes_no_file_changes_none_and_calls_nobody(braket, measured):
    run, expected = measured
    (run.path / "writer.lock").unlink(missing_ok=True)
    before = files_of(run.path), run.path.stat().st_mtime_ns, braket.requests()
    again = run.predict(NEW)
    assert (again.predictions, again.new_samples, again.cost_usd) == (expected, 0, 0)
    assert len(run.predict(TABLE).predictions) == len(TABLE)
    assert run.status().state == "complete"
    assert run.verify().ok
    assert (files_of(run.path), run.path.stat().st_mtime_ns, braket.requests()) == before


def test_measured_rows_are_predicted_while_another_process_writes(measured):
    run, expected = measured
    with StoredRun.open("paid", None).writing():
        assert run.predict(NEW).predictions == expected


@pytest.mark.skipif(os.name != "posix", reason="Needs file modes.")
def test_a_store_that_cannot_be_written(measured, store, tmp_path):
    prefix = OBEYING_MODES if os.geteuid() == 0 else []
    if prefix and (not shutil.which("setpriv") or subprocess.call([*prefix, "true"])):
        pytest.skip("Root cannot be made to obey file modes here.")
    for path in (store, *store.rglob("*")):
        path.chmod(0o555 if path.is_dir() else 0o444)
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    command = [*prefix, sys.executable, "-c", READER]
    found = json.loads(subprocess.check_output(command, cwd=tmp_path, env=environment))
    assert "Nothing was changed or spent" in found.pop("refusal")
    assert "not kept" in found.pop("fit")
    expected = {"state": "complete", "ok": True, "rows": 7, "report": True, "simulated": 3}
    assert found == expected | {"predictions": measured[1]}
