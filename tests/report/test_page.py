import json
import re
import shutil
from dataclasses import replace

import pytest

import qjobs
from qjobs.reporting import findings as report_findings
from tests.support import PAID, RAW, angle_table, files_of

SMALL = {"train": 18, "test": 9, "qubits": 2, "name": "r", "quiet": True}
MARKUP = "<img src=x onerror=alert(1)>"


def test_the_command_writes_one_file_that_needs_nothing_else(cli, read_report, tmp_path):
    fit = qjobs.submit("iris", **SMALL).fit()
    written = cli("report r --out r.html --json").json
    assert written == {"name": "r", "out": "r.html", "source": "simulated", "strategy": "pairs"}
    page = read_report("r")
    assert page.source == (tmp_path / "r.html").read_text("utf-8")
    assert "Simulated, not hardware" in page.text
    assert f"{fit.test['accuracy']:.3f}Test accuracy, measured" in page.text
    assert f"{fit.all_columns['accuracy']:.3f}SVM, all columns" in page.text
    assert fit.verdict_sentence() in page.text
    assert fit.score_sentence() in page.text
    assert set(page.images) == set(qjobs.plots("r"))
    assert not {"script", "link", "iframe", "a"} & {tag for tag, _ in page.tags}
    assert not re.search(r"https?:|url\(|@import", page.source)
    assert str(tmp_path) not in page.source


def test_hostile_names_stay_text(read_report):
    table = angle_table(24, 2).drop(columns="y")
    table.columns = ["<script>alert(1)</script>", "{{ 7 * 7 }}" + "w" * 5_000]
    table[MARKUP] = ["<b>x</b>&amp;", r"$\bad{$", "長\x07" * 300] * 8
    qjobs.submit(table, target=MARKUP, name="r", quiet=True)
    page = read_report("r")
    assert "script" not in {tag for tag, _ in page.tags}
    assert not any("onerror" in attributes for _, attributes in page.tags)
    for name in (MARKUP, "<script>alert(1)</script>", "{{ 7 * 7 }}", "<b>x</b>&amp;"):
        assert name in page.text
    assert "w" * 200 not in page.text
    assert "\x07" not in page.source
    for image in ("kernels", "confusion"):
        assert {"<b>x</b>&amp;", r"$\bad{$"} <= set(page.labels(image))
        assert max(map(len, page.labels(image))) < 30


def test_a_hostile_target_stays_text_in_the_parity_plot(read_report):
    table = angle_table(16, 2).rename(columns={"y": "$x^$ <i>"})
    qjobs.submit(table, **RAW | {"target": "$x^$ <i>"}, name="r")
    assert "True $x^$ <i>" in read_report("r").labels("parity")


def test_the_commands_reproduce_a_run_that_grew(cli, read_report, tmp_path, monkeypatch):
    run = qjobs.submit("iris", **SMALL, shots=100, noise="0.001,0.01")
    run.resume(shots=150, quiet=True).extend("iris", train=24, test=12, quiet=True)
    fit = run.resume(shots=400, quiet=True).fit(model_name="m", C=[1, 10], repair="clip")
    steps, original = read_report("r", model_name="m").steps, run.export(repair="none")
    assert [step.split()[1] for step in steps] == ["submit", "resume", "extend", "resume", "fit"]
    monkeypatch.setenv("QJOBS_STORE", str(tmp_path / "colleague"))
    results = [cli(step.removeprefix("qjobs") + " --json").json for step in steps]
    assert (qjobs.export("r", repair="none")["K_test"] == original["K_test"]).all()
    assert results[-1] == json.loads(json.dumps(fit.to_dict()))


def test_added_rows_are_reproduced_from_their_own_file(read_report, tmp_path):
    angle_table(12).to_csv(tmp_path / "first.csv", index=False)
    angle_table(5, seed=1).to_csv(tmp_path / "more rows.csv", index=False)
    qjobs.submit(tmp_path / "first.csv", **RAW, name="r").extend(tmp_path / "more rows.csv")
    assert read_report("r").steps[1].startswith("qjobs extend r 'more rows.csv' ")


def test_a_feature_map_is_named_without_its_folder(read_report, tmp_path):
    path = tmp_path / "mine.qasm"
    path.write_text('OPENQASM 3.0; include "stdgates.inc"; input float a; qubit[1] q; ry(a) q[0];')
    qjobs.submit(angle_table(12, 1), **RAW, name="r", feature_map=path)
    page = read_report("r")
    assert "--feature-map mine.qasm" in page.steps[0]
    assert str(tmp_path) not in page.source


def test_a_current_model_is_not_tuned_again(monkeypatch):
    run = qjobs.submit("iris", **SMALL)
    run.fit(model="ridge", C=[0.5, 7])
    monkeypatch.delattr("qjobs.analysis.fit.analyse")
    ticks = run.plots()["tuning"].axes[0].get_xticklabels()
    assert [tick.get_text() for tick in ticks] == ["0.5", "7"]


def test_a_stale_model_is_fitted_again_with_its_options(read_report):
    run = qjobs.submit("iris", **SMALL)
    run.fit(C=7)
    run.extend("iris", train=24, test=9, quiet=True)
    page = read_report("r")
    assert "fitted again" in page.text
    assert "C=7" in page.text
    assert "24 training" in page.text


def test_a_read_only_copy_without_a_model_reports_and_is_unchanged(read_report, tmp_path):
    run = qjobs.submit("iris", **SMALL | {"test": 0})
    copy = shutil.copytree(run.path, tmp_path / "copies" / "r")
    for path in (copy, *copy.rglob("*")):
        path.chmod(0o555 if path.is_dir() else 0o444)
    before = files_of(copy)
    page = read_report("r", store=copy.parent)
    assert "CV accuracy, measured" in page.text
    assert "confusion" not in page.images
    assert files_of(copy) == before


def test_a_paid_run_shows_its_money_and_hides_its_site(braket, read_report, store):
    qjobs.submit(angle_table(9, 2), **PAID, pack=1, budget=900)
    page = read_report("paid")
    assert "Another endpoint, not Amazon Braket" in page.text
    assert f"${braket.bill():,.2f} spent" in page.text
    assert {"spending", "canary"} <= set(page.images)
    site = json.loads((store / "paid" / "run.json").read_text())["site"]
    shown = page.text + " ".join(label for image in page.images for label in page.labels(image))
    assert not [key for key in ("account", "bucket", "endpoint") if site[key] in shown]
    assert "arn:" not in shown


@pytest.mark.parametrize(
    ("source", "banner"), [("hardware", "Hardware"), ("emulated", "Emulated, not hardware")]
)
def test_the_banner_follows_the_source(read_report, monkeypatch, source, banner):
    qjobs.QuantumKernel(shots=10, name="k").evaluate([[0.0], [0.5]])
    status = replace(qjobs.open_run("k").status(), source=source)
    monkeypatch.setattr(report_findings, "read_status", lambda run: status)
    page = read_report("k")
    assert f"<b>{banner}</b>" in page.source
    assert "Simulated" not in page.text
    assert "no command repeats it" in page.text


@pytest.mark.parametrize("strategy", ["pairs", "landmarks", "states"])
def test_a_run_with_nothing_usable_says_so(braket, read_report, strategy):
    with pytest.raises(qjobs.BudgetError):
        options = PAID | {"strategy": strategy, "controls": False}
        qjobs.submit(angle_table(10, 2), **options, budget=1, partial=True)
    page = read_report("paid")
    assert "unfinished (paused)" in page.text
    assert "Too little is measured" in page.text
    assert set(page.images) == {"circuit"}
    assert page.steps[0].endswith("--budget 1 --partial")


def test_an_imported_run_with_gaps(read_report, tmp_path):
    pairs = [(i, j) for j in range(8) for i in range(j) if (i, j) != (0, 3)]
    rows = [f"{i},{j},{80 if i % 2 == j % 2 else 10},100" for i, j in pairs]
    (tmp_path / "counts.csv").write_text("\n".join(["i,j,zeros,shots", *rows]))
    (tmp_path / "labels.csv").write_text("label\n" + "a\nb\n" * 4)
    labels = tmp_path / "labels.csv"
    qjobs.import_counts(tmp_path / "counts.csv", labels=labels, qubits=2, name="r", test=2)
    page = read_report("r")
    assert "<b>Imported</b>" in page.source
    assert set(page.images) == {"kernels", "spectrum", "confusion", "comparison", "tuning"}
    assert "Noiseless" not in page.labels("kernels")
    assert "--qubits 2 --name r --task classify --test 2" in page.steps[0]


def test_a_missing_model_or_a_bad_path_is_refused(cli, store, tmp_path):
    qjobs.submit("iris", **SMALL)
    assert "has no model 'other'" in cli("report r --out r.html --name other", 2).stderr
    assert "Cannot write" in cli("report r --out nowhere/r.html", 2).stderr
    assert "part of a run" in cli(f"report r --out {store / 'r' / 'run.json'}", 2).stderr
    assert not (tmp_path / "r.html").exists()
