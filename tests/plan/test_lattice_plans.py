"""Planning for a lattice's own places, and for the devices beside the one that was asked for."""

import re
from dataclasses import replace

import numpy as np
import pytest

import qjobs
from qjobs.circuits import named_map
from qjobs.devices import find_device
from qjobs.devices.placement import Pattern, find_places
from qjobs.jobs.todays_chip import todays_chip
from qjobs.orders.blocks import Blocks
from qjobs.orders.lattice import lay_out
from qjobs.plan.device_noise import planning_noise
from qjobs.plan.ladder import fewest_shots
from qjobs.reporting.canvas import ORANGE
from qjobs.reporting.chip import positions
from qjobs.store.run import StoredRun
from tests.lattices import GRID, lattice
from tests.support import PAID, angle_table, faults

SUZUKI = named_map("suzuki", 4)
TABLE = {"data": "wine", "train": 30, "test": 10, "feature_map": "suzuki"}
SMALL = PAID | {"backend": "garnet", "feature_map": "suzuki", "budget": 100}
SMALL |= {"strategy": "states", "bases": 9, "shots": 400}


def price_file(tmp_path, monkeypatch, text):
    (tmp_path / "prices.toml").write_text(text)
    monkeypatch.setenv("QJOBS_PRICES", str(tmp_path / "prices.toml"))


def test_the_noise_is_that_of_the_places_with_a_margin():
    device = lattice(cz=dict.fromkeys(GRID[:3], 0.999))
    assert device.calibration.two_qubit_fidelity == 0.995
    noise = planning_noise(device, SUZUKI, pack=1)
    assert noise.two_qubit == pytest.approx(1.5 * 0.001 * 4 / 3)
    assert noise.readout == pytest.approx(0.02)
    assert planning_noise(device, SUZUKI, pack=3).two_qubit > 3 * noise.two_qubit


def test_a_routed_map_carries_the_errors_of_its_swaps():
    device, zz = lattice(), named_map("zz", 4, entanglement="full")
    own = sum(len(gate.qubits) == 2 for gate in zz.gates)
    routed = Blocks.for_device(zz, device).two_qubit_gates("bases")
    assert routed > own
    assert (1 - planning_noise(device, zz).two_qubit) ** own < (1 - 1.5 * 0.005 * 4 / 3) ** routed


@pytest.mark.parametrize(("readout", "count"), [(0.94, 4), (0.6, 3)])
def test_a_place_that_is_not_good_is_used_if_it_pays(readout, count):
    line = [(label, label + 1) for label in range(9)]
    poor = {label: {"READOUT": readout} for label in range(6, 10)}
    layout = lay_out(named_map("suzuki", 2), lattice(edges=line, qubits=poor).chip)
    assert (len(layout.places()), layout.paying_count) == (3, count)


def test_a_qubit_with_a_short_t2_is_kept_from_waiting():
    chip = lattice(edges=GRID[:3], qubits={1: {"T2": 2e-7}}).chip
    (place,) = find_places(chip, Pattern.of(4, [(0, 1), (1, 2), (2, 3)]))
    assert place.qubits == (4, 3, 2, 1)


def test_the_gate_limit_of_a_lattice_holds_for_each_block():
    device = find_device("cepheus")
    blocks = Blocks.for_device(named_map("suzuki", 4, reps=3), device)
    assert blocks.most_packed("pairs", 14) * blocks.most_gates("pairs") > 2000
    assert blocks.most_packed("pairs", 14) == 14
    assert Blocks.for_device(named_map("suzuki", 4, reps=60), device).most_packed("pairs", 1) == 0


def test_ladders_start_where_fees_are_a_small_share():
    assert fewest_shots(find_device("forte-1")) == 100
    cepheus = find_device("cepheus")
    shots = cepheus.max_programs * fewest_shots(cepheus)
    assert 0.05 < cepheus.task_price / cepheus.price(shots) < 0.1
    assert fewest_shots(replace(cepheus, max_programs=1, max_shots=900)) == 900


def test_other_devices_are_quoted_near_their_own_plans():
    here = qjobs.estimate(**TABLE, backend="cepheus", strategy="states")
    assert any("21 places" in note and "1.5 times" in note for note in here.notes)
    assert here.other_devices == {name: each.cost_usd for name, each in here.other_plans.items()}
    assert "cepheus-1-108q" not in here.other_plans
    own = qjobs.estimate(**TABLE, backend="forte-1", strategy="states")
    forte, garnet = here.other_plans["forte-1"], here.other_plans["garnet"]
    assert forte.cost_usd == pytest.approx(own.cost_usd, rel=0.2)
    assert forte.expected_error == pytest.approx(own.expected_error, rel=0.15)
    assert forte.machine_hours == pytest.approx(own.machine_seconds / 3600, rel=0.2)
    assert own.other_devices["cepheus-1-108q"] == pytest.approx(here.cost_usd, rel=0.2)
    assert (garnet.machine_hours, garnet.open_hours) == (None, 102.5)
    assert "approximate" in str(here)


def test_where_nothing_is_forecast_the_same_shots_are_priced():
    found = qjobs.estimate(**TABLE, strategy="pairs", shots=50).other_plans["forte-1"]
    assert (found.options, found.expected_error) == ("--strategy pairs --shots 100", None)


def test_a_map_without_a_place_and_a_device_without_a_calibration_are_named(tmp_path, monkeypatch):
    entry = 'arn = "arn:aws:braket:us-east-1::device/qpu/new/New"\nqubits = 8\nshot_price = 0.01'
    price_file(tmp_path, monkeypatch, f"[devices.new]\n{entry}\nmin_shots = 1\nmax_shots = 900")
    fixed = {"train": 6, "test": 2, "strategy": "pairs", "shots": 100, "feature_map": "suzuki"}
    assert "forecasts omit its noise" in str(qjobs.estimate("iris", **fixed, backend="new").notes)
    monkeypatch.setattr("qjobs.orders.blocks.lay_out", lambda *_: None)
    unplaced = qjobs.estimate("iris", **fixed, backend="garnet")
    assert unplaced.pack == 1
    assert "no place for this map" in str(unplaced.notes)


def test_a_price_file_can_give_a_lattice_its_calibration(tmp_path, monkeypatch):
    price_file(tmp_path, monkeypatch, "[devices.garnet.calibration]\nreadout_fidelity = 0.9")
    assert planning_noise(find_device("garnet"), SUZUKI).readout == pytest.approx(0.1)


def test_a_day_beyond_the_margin_is_shown_before_paying(braket, capsys):
    qjobs.submit(angle_table(3, 4), **SMALL | {"quiet": False})
    shown = "".join(capsys.readouterr())
    assert "Today's places" in shown
    assert "noisier than planned" not in shown
    run = StoredRun.open("paid", None)
    worse = replace(run.chip, edges=dict.fromkeys(run.chip.edges, 0.97))
    assert "noisier than planned" in dict(todays_chip(run, worse))["Warning"]


def test_the_report_draws_the_places_used_and_fit_compares_with_them(braket):
    best = lay_out(SUZUKI, find_device("garnet").chip).places()[0].qubits[1]
    braket.faults = faults(bad_qubit=best, bad_error=0.2)
    run = qjobs.submit(angle_table(8, 4), **SMALL)
    (axes,) = run.plots()["chip"].axes
    drawn = {int(text.get_text()): dot for text, dot in zip(axes.texts, axes.lines, strict=True)}
    used = {label for label, dot in drawn.items() if dot.get_markerfacecolor() != "white"}
    assert used == {
        int(each) for each in re.findall(r"measure \$(\d+)", braket.tasks()[-1].sources[0])
    }
    assert best not in used
    assert drawn[best].get_markeredgecolor() == ORANGE
    chip = find_device("garnet").chip
    readout = np.mean([chip.qubits[label].readout_fidelity for label in used])
    assert run.fit().diagnostics["calibration"]["readout_fidelity"] == pytest.approx(readout)


@pytest.mark.parametrize("name", ["garnet", "emerald", "cepheus"])
def test_a_chip_is_drawn_with_neighbours_side_by_side(name):
    chip = find_device(name).chip
    at = positions(chip)
    apart = np.abs(np.subtract.outer(*[list(at.values())] * 2))
    assert apart[np.triu_indices(len(at), 1)].min() > 0.35
    assert max(abs(at[first] - at[second]) for first, second in chip.edges) < 1.3
