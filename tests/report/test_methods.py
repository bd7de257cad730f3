"""The Methods paragraph says what was done, and its command does the same again."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import qjobs
from qjobs import citations
from qjobs.reporting.findings import Findings, examine
from qjobs.reporting.methods import write_methods
from qjobs.reporting.steps import reproduction
from qjobs.store.run import StoredRun
from tests.support import RAW, angle_table

EMULATED = "--backend emulator:forte-1 --budget 9000 --yes"


def findings(name):
    return examine(StoredRun.open(name, None), None)


def assert_repeated(cli, monkeypatch, name, table="TABLE"):
    """Run the first command in another store, under defaults that nobody has thought of yet."""
    first = StoredRun.open(name, None)
    found = Findings(first, qjobs.open_run(name).status(), {}, None, None, [])
    command = reproduction(found)[0][0].removeprefix("qjobs").replace("TABLE", table)
    later = {"feature_map": "zz", "reduce": "pca", "reps": 2, "seed": 7, "qubits": 1}
    monkeypatch.setattr("qjobs.options.later_defaults", lambda given: later)
    cli(f"{command} --yes --store again")
    second = StoredRun.open(name, "again")
    assert np.allclose(first.angles(), second.angles(), 0, 1e-12)
    assert first.manifest.feature_map == second.manifest.feature_map
    assert replace(first.plan, expected_error=None) == replace(second.plan, expected_error=None)
    assert first.ledger.progress()[1] == second.ledger.progress()[1]
    return command


@pytest.mark.parametrize(
    "options",
    [
        f"--qubits 2 {EMULATED}",
        "--qubits 2 --plan-for score",
        "--qubits 2 --bandwidth auto --error 0.05",
    ],
)
def test_the_command_gives_the_same_angles_and_plan(cli, monkeypatch, options):
    cli(f"submit iris --train 15 --test 3 --name r {options}")
    command = assert_repeated(cli, monkeypatch, "r")
    assert all(flag in command for flag in ("--strategy", "--shots", "--qubits", "--feature-map"))
    assert "--plan-for" not in command
    assert "auto" not in command


@pytest.mark.parametrize(
    ("name", "says"),
    [
        ("landmarks", "5 landmarks"),
        ("exact", "exact probabilities"),
        ("projected", "projected kernel (Huang et al., 2021)"),
        ("states", "a noise model of forte-1 was emulated"),
        ("interrupted", "The run is unfinished"),
        ("imported", "cannot tell whether they are from hardware"),
        ("kernel", "The feature map"),
    ],
)
def test_runs_of_version_1(cli, store, monkeypatch, name, says):
    shutil.unpack_archive(Path(__file__).parents[1] / "format" / "v1" / f"{name}.zip", store)
    paragraph = write_methods(findings(name)).paragraph
    assert says in paragraph
    assert ("No quantum hardware was used" in paragraph) == (name != "imported")
    assert "learnt" not in paragraph
    if name == "projected":
        angle_table(16, qubits=3).to_parquet("table.parquet")
        assert "--feature-map suzuki" in assert_repeated(cli, monkeypatch, name, "table.parquet")


def test_only_what_was_used_is_cited():
    run = qjobs.submit(angle_table(12, 2), **RAW, feature_map="zz", name="r")
    run.fit(baselines=False)
    assert write_methods(findings("r")).references == [citations.HAVLICEK.reference]
    run.fit(repair="suzuki", C=2, epsilon=0.1, baselines=False)
    methods = write_methods(findings("r"))
    assert methods.references == [citations.HAVLICEK.reference, citations.SUZUKI.reference]
    assert "C = 2, epsilon = 0.1), whose settings were not tuned" in methods.paragraph


def test_faults_of_any_command_are_recorded_and_shown(cli, read_report):
    plan = "--train 6 --test 2 --qubits 2 --feature-map z --strategy pairs --shots 100"
    cli(f"submit iris {plan} --name r {EMULATED} --faults crosstalk=0.002")
    assert cli("status r --json").json["faults"] == ["crosstalk=0.002"]
    cli("resume r --shots 200 --yes --faults two-qubit-scale=2")
    cli("cancel r --faults crosstalk=0.002")
    both = "crosstalk=0.002; two_qubit_scale=2.0"
    assert both in cli("status r").stdout
    assert both in cli("fit r").stdout
    assert qjobs.export("r")["faults"].tolist() == both.split("; ")
    page = read_report("r")
    assert "--faults crosstalk=0.002" in page.steps[0]
    assert "later commands injected are not repeated" in page.text
    found = findings("r")
    paragraph = write_methods(found).paragraph
    assert paragraph in page.text
    assert both in paragraph
    assert "Amazon Braket" not in paragraph
    real = replace(found, status=replace(found.status, source="hardware", faults=[]))
    assert "quantum computer forte-1 through Amazon Braket" in write_methods(real).paragraph
