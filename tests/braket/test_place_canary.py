"""The canary of a placed run: what it costs, what it finds, and what the run does about it."""

from decimal import Decimal
from itertools import pairwise

import numpy as np
import pytest

import qjobs
from qjobs.devices import find_device
from qjobs.orders.controls import control_orders, quote_controls
from qjobs.orders.pricing import device_sharding
from qjobs.store.canaries import latest_canary
from qjobs.store.counts import Counts
from qjobs.store.run import StoredRun
from tests.braket.test_lattice_runs import error_of, measured, stored_parts, submit
from tests.support import assert_balanced, faults

GUARDED = {"controls": True, "shots": 300}


def canary():
    return latest_canary(StoredRun.open("paid", None))


def places_used():
    return {tuple(place) for part in stored_parts() for place in part["qubits"].tolist()}


def misreads(store=None):
    return Counts(StoredRun.open("paid", store)).marginals(np.arange(6)).misreads


@pytest.mark.parametrize(
    ("name", "pack", "work", "price"),
    [
        ("cepheus", 14, "3.14", "0"),
        ("cepheus", 14, "3.15", "1.575"),  # Six circuits of 500 shots, and the task.
        ("cepheus", 14, "57", "2.85"),
        ("cepheus", 14, "1000", "10.5"),
        ("garnet", 4, "5", "2.475"),  # It has no spare places.
    ],
)
def test_the_price(name, pack, work, price):
    device = find_device(name)
    sharding = device_sharding(device, pack, 100)
    orders = control_orders(device, 4, sharding, Decimal(work))
    assert quote_controls(orders, device, sharding).cost(device) == Decimal(price)


def test_the_budget_must_cover_it_and_an_honest_chip_keeps_its_places(braket):
    with pytest.raises(qjobs.BudgetError, match=r"--budget 10\.61"):
        submit(**GUARDED, budget=10.6)
    submit(**GUARDED, budget=10.61)
    assert assert_balanced(braket).spent_usd == 10.605
    assert places_used() == set(map(tuple, canary().places.tolist()))
    assert 0.75 < canary().times_worse < 1.25


def test_the_measured_readout_reaches_each_cell(braket):
    braket.faults = faults(readout_scale=3)
    run = submit(**GUARDED)
    qubits, (part,) = find_device("garnet").chip.qubits, stored_parts()
    true = 3 * np.array([[qubits[label][1:3] for label in place] for place in part["qubits"]])
    scores = (misreads()[*part["cells"][:2]] - true) / np.sqrt(true * (1 - true) / 500)
    assert abs(scores.mean()) < 0.5
    assert 0.6 < scores.std() < 1.4
    assert "worse than planned" in run.status().canary
    assert error_of(run) < 0.03


def test_without_a_canary_the_readout_is_that_of_the_day(braket):
    submit()
    qubits, (part,) = find_device("garnet").chip.qubits, stored_parts()
    published = [[qubits[label][1:3] for label in place] for place in part["qubits"]]
    np.testing.assert_allclose(misreads()[*part["cells"][:2]], published)


@pytest.mark.parametrize("fault", ["bad_qubit", "bad_edge"])
def test_a_bad_place_gives_way_to_a_spare(braket, tmp_path, fault):
    options = GUARDED | {"pack": 2}
    submit(**options, store=tmp_path / "before")
    first, second = measured(braket.tasks()[1])[:2]
    bad = {"bad_qubit": first, "bad_edge": f"{min(first, second)}-{max(first, second)}"}
    braket.faults = faults(**{fault: bad[fault]})
    run = submit(**options, repeat=True)
    assert "goes on without them" in run.status().canary
    assert len(places_used()) == 2
    for place in places_used():
        assert {first, second} not in map(set, pairwise(place))
        assert fault == "bad_edge" or first not in place


def test_a_full_chip_goes_on_with_its_least_bad_places(braket):
    braket.faults = faults(bad_qubit=4)
    run = submit(**GUARDED, qubits=1, bases=3, pack=20, rows=80, budget=20)
    assert "nothing better for 1 of the 20 blocks" in run.status().canary
    assert (len(braket.tasks()), assert_balanced(braket).state) == (2, "complete")


def test_a_hopeless_chip_pauses_the_run_until_it_recovers(braket):
    braket.faults = faults(gate_scale=12, readout_scale=12)
    with pytest.raises(qjobs.RunStoppedError, match="--retry-canary"):
        submit(**GUARDED)
    assert len(braket.tasks()) == 1
    braket.faults = faults()
    run = qjobs.open_run("paid")
    run.resume(retry_canary=True, yes=True)
    assert (len(braket.tasks()), assert_balanced(braket).state) == (3, "complete")
    assert error_of(run) < 0.03


def test_a_later_canary_leaves_earlier_counts_alone(braket):
    run = submit(**GUARDED)
    before = misreads()
    braket.faults = faults(readout_scale=3)
    run.resume(retry_canary=True, yes=True)
    assert canary().is_worse
    assert np.array_equal(misreads(), before)


def test_a_lost_run_is_collected_with_its_canary(braket, tmp_path):
    submit(**GUARDED)
    submit(**GUARDED, store=tmp_path / "other", collect=braket.tasks()[0].tags["qjobs-run"])
    assert len(braket.tasks()) == 2
    assert np.array_equal(misreads(tmp_path / "other"), misreads())
