"""What commands print, wherever it goes, and runs that are given by their folder."""

import errno
import os
import re
import shutil
import subprocess
import sys

import pytest
from click.testing import CliRunner

import qjobs
from qjobs.cli import main
from qjobs.models.metrics import METRICS
from qjobs.show.labels import describe_metric
from tests.support import RAW, angle_table

TABLE = angle_table(14, 2)
OBEYED = re.compile("[\x1b\x07\x9b\u202e\u2066\u200f]")


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    store = tmp_path_factory.mktemp("made")
    return qjobs.submit(TABLE, **RAW, train=8, test=4, shots=50, name="pilot", store=store).path


@pytest.fixture
def run(made, store):
    return qjobs.open_run(shutil.copytree(made, store / "pilot"))


def test_status_lists_models_and_asks_for_a_fit_only_when_one_is_due(cli, run):
    assert "Next: qjobs fit pilot\n" in cli("status pilot").stdout
    fit = run.fit(C=1, metric="mae", model_name="mine")
    status, shown = run.status(), cli("status pilot").stdout
    rival = fit.all_columns["mae"]
    assert status.scores == {
        "mine": {"metric": "mae", "test": fit.test["mae"], "all_columns": rival}
    }
    assert f"mine: current; test MAE {fit.test['mae']:.3f}" in shown
    assert f"mine: test MAE {fit.test['mae']:.3f}" in cli("status").stdout
    assert status.next is None
    assert "Next" not in shown
    cli(run.resume(shots=60, quiet=True).status().next.removeprefix("qjobs"))
    assert run.status().models == {"mine": "current"}
    assert run.status().scores["mine"]["metric"] == "mae"


def test_status_calls_each_metric_what_fit_calls_it():
    assert [describe_metric(name) for name in METRICS] == [each.title for each in METRICS.values()]


def test_a_folder_works_wherever_a_name_does(cli, made, tmp_path, store):
    place = "sent to us/pilot (1)"
    shutil.copytree(made, tmp_path / place)
    path = f"'./{place}/'"
    TABLE.to_csv("t.csv", index=False)
    printed = cli(f"status {path}").stdout.partition("Next: qjobs ")[2]
    cli(f"{printed} --C 1 --no-baselines")
    for line in ("resume {}", "cancel {}", "verify {}", "export {} --out k.npz"):
        cli(line.format(path))
    cli(f"predict {path} t.csv --out p.csv --backend local")
    assert "1 test row: 1 new sample." in cli(f"extend {path} t.csv --test 5").stderr
    run = qjobs.open_run(tmp_path / place)
    assert run.fit(C=1, baselines=False).test_rows == 5
    assert len(run.estimator().predict(TABLE)) == len(TABLE)
    with pytest.raises(qjobs.InputError, match="inconsistent numbers"):
        run.estimator().score(TABLE, [1, 2])
    assert len(cli(f"compare {path} '{run.path}:default' --json").json["pairs"]) == 1
    assert not store.exists()


def test_a_bare_name_means_the_store_first_and_a_wrong_path_is_explained(cli, made, run, tmp_path):
    for name in ("pilot", "here"):
        shutil.copytree(made, tmp_path / name)
    assert qjobs.open_run("pilot").path == run.path
    assert qjobs.open_run("here").path == tmp_path / "here"
    assert "a store, not a run. Runs there: pilot" in cli("status ./store", 2).stderr
    assert "no run 'pilto'" in cli("status store/pilto", 2).stderr
    assert "is not a run" in cli("status here/run.json", 2).stderr
    for bad in (None, 3, "", "x" * 300, "a/" + "x" * 300, "a/\0"):
        with pytest.raises(qjobs.InputError):
            qjobs.open_run(bad)


def test_piped_and_ascii_output_is_plain_and_users_text_is_inert(cli):
    marked = TABLE.rename(columns={"y": "größe\u202e\x1b[2J", "a0": "温度\u2066"})
    marked.to_csv("t\u202e.csv", index=False)
    table = f"t\u202e.csv --target {marked.columns[-1]} --feature-map z --train 8 --test 4"
    lines = [f"submit {table} --name a --shots 1 --fit", "status", "status a", "devices"]
    lines += ["export a --out k\u200f\x9b.npz", "fit no\u202e/such", "status a b\u202e\x07"]
    lines += [f"{name} --help" for name in ("", *main.commands)]
    shown = ""
    for line in lines:
        result = CliRunner(charset="ascii").invoke(main, line.split(), catch_exceptions=False)
        shown += (result.stdout_bytes + result.stderr_bytes).decode("ascii")
    assert "test R^2" in shown
    assert r"\u6e29\u5ea6?" in shown
    assert "pairs, 1 shot\n" in shown
    assert not re.search(r" $|\x1b|\x07", shown, re.MULTILINE)
    fit = qjobs.fit("a", C=1, baselines=False)
    for text in (str(fit), fit._repr_html_(), cli("status a b\u202e\x07", 2).stderr):
        assert "\ufffd" in text
        assert not OBEYED.search(text)


def test_a_failing_disk_is_our_own_error(cli, run, monkeypatch):
    def full(path):
        raise OSError(errno.ENOSPC, "No space left on device", str(path))

    monkeypatch.setattr("qjobs.files.sync", full)
    with pytest.raises(qjobs.QjobsError, match="No space left") as raised:
        run.export(out="k.npz")
    assert raised.value.errno == errno.ENOSPC
    assert cli("export pilot --out k.npz", 1).stderr.count("What was stored is safe") == 1


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_a_closed_pipe_ends_a_command_quietly(run, flags):
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "qjobs", "status", "pilot", *flags]
    ended = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (ended.returncode, ended.stderr) == (1, b"")
