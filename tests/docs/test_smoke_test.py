"""The smoke test of the tutorial, command for command as the page gives it."""

import re
from decimal import Decimal
from pathlib import Path

from qjobs.devices import find_device
from tests.support import faults

PAGE = (Path(__file__).parents[2] / "docs" / "tutorial.md").read_text(encoding="utf-8")
SECTION, ON_A_LATTICE = PAGE.split("## 5.")[1].split("## 6.")[0].split("### ")
FORTE = find_device("forte-1")


def test_it_does_what_a_real_run_does_at_the_price_given(braket, cli):
    submit, resume, status, verify, fit = re.findall(
        r"^\$ qjobs (.*)", SECTION.replace("\\\n", ""), re.MULTILINE
    )
    braket.faults = faults(queue_seconds=3600)
    assert "Spend $16.30" in cli(submit, answer="y\n").output
    (task,) = braket.tasks()
    assert task.status in ("CREATED", "QUEUED")
    assert len(task.sources) == 2
    assert all(source.count("measure") == FORTE.qubits for source in task.sources)

    braket.faults, before = faults(), braket.requests()
    cli(resume)
    asked = braket.requests() - before
    assert asked["SearchQuantumTasks", 200]
    assert asked["GetObject", 200]
    assert not asked["CreateQuantumTask", 201]

    cli(verify)
    standing = cli(f"{status} --json").json
    assert (standing["state"], standing["spent_usd"]) == ("complete", 16.30)
    assert "another endpoint" in cli(status).output
    # No program set can cost less.
    assert braket.bill() == FORTE.price(2 * FORTE.min_shots) == Decimal("16.30")
    assert PAGE.count(f"${braket.bill()}") == 2
    assert cli(f"{fit} --json").json["diagnostics"]["alignment"] > 0.99


def test_the_one_for_a_lattice_is_verbatim_and_under_a_dollar(braket, cli):
    (submit,) = re.findall(r"^\$ qjobs (.*)", ON_A_LATTICE.replace("\\\n", ""), re.MULTILINE)
    assert "Spend $0.81" in cli(submit, answer="y\n").output
    (task,) = braket.tasks()
    assert [source.count("measure $") for source in task.sources] == [21 * 4] * 3
    assert braket.bill() == Decimal("0.81")
    assert cli("fit lattice-smoke --json").json["diagnostics"]["alignment"] > 0.99
