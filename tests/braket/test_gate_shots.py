"""No IonQ task holds more than a million gates × shots."""

import re
from dataclasses import replace

import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter

import qjobs
from qjobs.circuits import FeatureMap, Gate
from qjobs.devices import find_device
from qjobs.orders.blocks import Blocks
from qjobs.orders.controls import control_map
from qjobs.orders.plan import Sharding
from qjobs.orders.pricing import device_sharding
from tests.support import PAID, angle_table, assert_balanced

FORTE = find_device("forte-1")
LIMIT = 1_000_000
OPTIONS = PAID | {"test": 0}
MONEY = {"name": OPTIONS.pop("name"), "yes": OPTIONS.pop("yes"), "budget": 50_000}


def gate_shots(task):
    gates = sum(len(re.findall(r"\n(?!bit|qubit|b\[)", source)) for source in task.sources)
    return gates * task.shots // len(task.sources)


def submit_as_estimated(braket, table, **options):
    estimate = qjobs.estimate(table, **OPTIONS | options)
    run = qjobs.submit(table, **OPTIONS | MONEY | options)
    status = assert_balanced(braket)
    assert (status.state, status.spent_usd) == ("complete", estimate.cost_usd)
    return run


@pytest.mark.parametrize(
    ("rows", "options"),
    [
        (25, {}),
        (5, {"shots": 5000}),  # One circuit is too much, so it is measured in rounds.
        (5, {"shots": 1000, "strategy": "states", "bases": 9, "reps": 3}),
    ],
)
def test_tasks_are_filled_up_to_the_limit_and_cost_what_was_estimated(braket, rows, options):
    submit_as_estimated(braket, angle_table(rows), **options)
    assert LIMIT / 2 < max(map(gate_shots, braket.tasks())) <= LIMIT


def test_a_top_up_keeps_to_the_limit(braket):
    run = submit_as_estimated(braket, angle_table(5))
    run.resume(shots=5100, yes=True)
    assert assert_balanced(braket).state == "complete"
    assert LIMIT / 2 < max(map(gate_shots, braket.tasks())) <= LIMIT


def one_rotation():
    circuit = QuantumCircuit(4)
    circuit.ry(Parameter("x"), 0)
    return circuit


def test_controls_keep_to_the_limit_when_they_are_the_longest_circuits(
    braket, tmp_path, monkeypatch
):
    prices = tmp_path / "prices.toml"
    prices.write_text("[devices.forte-1]\nmax_gate_shots = 26000")
    monkeypatch.setenv("QJOBS_PRICES", str(prices))
    submit_as_estimated(braket, angle_table(25, 1), feature_map=one_rotation(), shots=200)
    controls = [task for task in braket.tasks() if "cnot" in task.sources[0]]
    assert sum(map(gate_shots, controls)) > 26_000
    assert max(map(gate_shots, braket.tasks())) <= 26_000


def test_the_gates_that_keep_idle_qubits_are_counted(braket):
    qjobs.submit(angle_table(3, 1), **OPTIONS | MONEY, feature_map=one_rotation())
    (task,) = braket.tasks()
    blocks = Blocks.for_device(FeatureMap(4, 1, (Gate("ry", (0,), ("x0",)),)), FORTE)
    assert gate_shots(task) == 3 * len(blocks.gates("pairs")) * 100 == 3 * 5 * 100


@pytest.mark.parametrize("min_shots", [100, 500, 2500])
def test_no_round_falls_below_the_fewest_shots(min_shots):
    device = replace(FORTE, min_shots=min_shots)
    blocks = Blocks.for_device(control_map(4), device)
    pack, gates = blocks.most_packed("pairs"), blocks.most_gates("pairs")
    sharding = device_sharding(device, pack, gates)
    rounds = [each for total in range(min_shots, 12_000) for each in sharding.rounds(total)]
    assert min_shots <= min(rounds) <= max(rounds) <= LIMIT / (pack * gates)


def test_stored_batches_that_are_over_the_limit_are_split_as_they_are_sent(
    braket, monkeypatch, capsys
):
    first_release = Sharding(9, 5000, 100, 3125)
    monkeypatch.setattr("qjobs.plan.planning.device_sharding", lambda *_: first_release)
    run = qjobs.submit(angle_table(25), **OPTIONS | MONEY | {"quiet": False})
    assert assert_balanced(braket).state == "complete"
    assert f"Today's price  ${braket.bill()}," in capsys.readouterr().err
    run.resume(shots=1100, yes=True)
    assert assert_balanced(braket).state == "complete"
    assert LIMIT / 2 < max(map(gate_shots, braket.tasks())) <= LIMIT
