import errno
import json
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import zarr

import qjobs
from qjobs.store import parts
from qjobs.store.run import StoredRun
from tests.support import RAW, angle_table, files_of, qiskit_kernel, sql

TABLE = angle_table(15)


def submit(table=TABLE, **options):
    return qjobs.submit(table, **RAW | {"name": "run"} | options)


def chunks(run, group="counts"):
    found = (run.path / "data.zarr" / group).rglob("*")
    return sorted(path for path in found if path.is_file() and path.name.isdigit())


def test_a_matrix_of_several_tiles_is_assembled_in_row_order():
    arrays = submit(angle_table(1100, 2), shots="exact", train=700).export()
    assert np.allclose(
        arrays["K_test"][::40], qiskit_kernel(arrays["X_test"][::40], arrays["X_train"])
    )
    assert np.allclose(
        arrays["K_train"][::70], qiskit_kernel(arrays["X_train"][::70], arrays["X_train"])
    )


def test_identical_rows_are_measured_once():
    run = submit(pd.concat([TABLE[:4]] * 3), train=8, test=4)
    assert run.status().total == 10
    arrays = run.export(repair="none")
    assert np.array_equal(arrays["K_test"], arrays["K_train"][:4])


def test_more_shots_keep_the_first_counts(cli):
    run = submit(shots=100)
    first = files_of(run.path / "data.zarr")
    cli("resume run --shots 250")
    assert first.items() <= files_of(run.path / "data.zarr").items()
    assert sql(run.path, "SELECT shots / circuits FROM orders") == [(100,), (150,)]
    values = run.export(repair="none")["K_train"] * 250
    assert np.allclose(values, values.round())


def test_the_documented_format_reads_with_zarr_and_sqlite_alone():
    run = submit(test=0)
    data = zarr.open_group(run.path / "data.zarr", mode="r")
    zeros, shots = np.zeros((2, 15, 15))
    for (name,) in sql(run.path, "SELECT name FROM parts WHERE name LIKE 'counts/p%'"):
        first, second, taken, _ = data[f"{name}/cells"][:]
        np.add.at(zeros, (first, second), data[f"{name}/zeros"][:])
        np.add.at(shots, (first, second), taken)
    upper = np.triu_indices(15)
    assert np.array_equal(zeros[upper] / shots[upper], run.export(repair="none")["K_train"][upper])


def flip(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 4
    path.write_bytes(content)


@pytest.mark.parametrize(
    "damage",
    [
        lambda run: flip(chunks(run)[-1]),
        lambda run: chunks(run)[-1].unlink(),
        lambda run: flip(next(run.path.glob("data.zarr/counts/*/zeros/zarr.json"))),
        lambda run: shutil.rmtree(run.path / "data.zarr/counts"),
    ],
    ids=["bit", "chunk", "metadata", "folder"],
)
def test_damaged_counts_are_reported_never_used_and_rebuilt(cli, damage):
    run = submit()
    whole = files_of(run.path / "data.zarr")
    damage(run)
    assert "data.zarr/counts/" in cli("verify run", 1).stdout
    for command in ("fit run", "export run --out k.npz --repair none"):
        assert "damaged" in cli(command, 1).stderr
    assert cli("verify run --rebuild --json").json["ok"]
    assert files_of(run.path / "data.zarr") == whole


@pytest.mark.parametrize("group", ["samples", "rows"])
def test_damaged_inputs_never_reach_a_model(cli, group):
    chunks(submit(), group)[-1].unlink()
    cli("verify run", 1)
    assert "damaged" in cli("fit run", 1).stderr


def test_a_full_disk_leaves_the_run_resumable(monkeypatch):
    expected = submit(name="whole").export()
    write = parts.ZarrParts.write

    def run_out(self, name, state):
        digest = write(self, name, state)
        if name.startswith("counts"):
            next((self.root / name).rglob("0/0")).write_bytes(b"")
            raise OSError(errno.ENOSPC, "No space left on device")
        return digest

    with monkeypatch.context() as patch:
        patch.setattr(parts.ZarrParts, "write", run_out)
        with pytest.raises(qjobs.RunStoppedError, match=r"(?s)No space left.*qjobs resume run"):
            submit()
    assert qjobs.open_run("run").status().state == "interrupted"
    assert np.array_equal(qjobs.resume("run").export()["K_train"], expected["K_train"])


def test_a_second_writer_is_refused_while_readers_go_on(cli):
    submit()
    with StoredRun.open("run", None).writing():
        second = subprocess.run(
            [sys.executable, "-m", "qjobs", "resume", "run"], capture_output=True, text=True
        )
        assert (second.returncode, "Another process" in second.stderr) == (1, True)
        assert cli("status run --json").json["state"] == "running"
        cli("export run --out k.npz")
    assert cli("status run --watch --json").json["state"] == "complete"


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"table": angle_table(15, seed=1)}, "the data differs"),
        ({"bandwidth": 2}, "bandwidth was 1.0 and is now 2.0"),
        ({"feature_map": "zz"}, "the circuit differs"),
        ({"noise": "0.1,0.1"}, "the noise differs"),
        ({"shots": "exact"}, "exact was false"),
    ],
)
def test_a_name_is_not_reused_for_another_experiment(change, named):
    before = files_of(submit().path)
    with pytest.raises(qjobs.InputError, match=named):
        submit(**change)
    assert files_of(qjobs.open_run("run").path) == before


def test_a_newer_format_and_a_damaged_ledger_are_refused_untouched(cli):
    run = submit()
    manifest = (run.path / "run.json").read_text()
    (run.path / "run.json").write_text(json.dumps(json.loads(manifest) | {"format_version": 2}))
    assert "newer qjobs" in cli("resume run", 2).stderr
    (run.path / "run.json").write_text(manifest.replace('"seed": 0', '"seed": 1'))
    assert "was changed" in cli("fit run", 1).stderr
    (run.path / "run.json").write_text(manifest)
    (run.path / "ledger.sqlite").write_bytes(b"not a database" * 500)
    before = files_of(run.path)
    for command in ("status run", "resume run", "verify run --rebuild"):
        assert "ledger" in cli(command, 1).stderr
    assert files_of(run.path) == before
    assert "run" in cli("status --json").json["unreadable"]


def test_a_billion_shots_do_not_overflow():
    run = submit(angle_table(3, 1), shots=10**9, test=0)
    arrays = run.export(repair="none")
    assert np.allclose(arrays["K_train"], qiskit_kernel(*[arrays["X_train"]] * 2), atol=1e-3)
