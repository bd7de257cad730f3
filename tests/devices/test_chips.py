import itertools
import json
import runpy
from pathlib import Path

import pytest

from qjobs.devices import Chip, Qubit, edge, find_device, known_devices
from qjobs.devices.placement import Pattern, find_places
from tests.lattices import GRID, capabilities, lattice

SIMULTANEOUS, ALONE = "SIMULTANEOUS_RANDOMIZED_BENCHMARKING", "RANDOMIZED_BENCHMARKING"


def chain(qubits):
    return Pattern.of(qubits, itertools.pairwise(range(qubits)))


def assert_sound(chip, pattern, places):
    labels = [label for place in places for label in place.qubits]
    assert len(set(labels)) == len(labels) == len(places) * pattern.qubits
    for place, ((first, second), _) in itertools.product(places, pattern.pairs):
        assert edge(place.qubits[first], place.qubits[second]) in chip.usable_edges()
    assert [place.error for place in places] == sorted(place.error for place in places)


def test_each_qubit_is_read_and_placeholders_are_marked():
    figures = {
        1: {"READOUT_ERROR_0_TO_1": 0.01, "READOUT_ERROR_1_TO_0": 0.03, "T2": 0},
        2: {SIMULTANEOUS: 0, ALONE: 0.997},
        3: {SIMULTANEOUS: 0.5, ALONE: 0.5},
    }
    device = lattice(qubits=figures, cz=dict.fromkeys(GRID[3:13], 0.5))
    qubits = device.chip.qubits
    assert qubits[1] == Qubit(0.999, 0.01, 0.03, 2e-5, None)
    assert qubits[2] == pytest.approx((0.997, 0.02, 0.02, 2e-5, 2e-5))
    assert [label for label, qubit in qubits.items() if not qubit.usable] == [3]
    assert set(device.chip.edges) == set(GRID)
    assert set(device.chip.usable_edges()) == {(1, 2), *GRID[13:]}
    assert (device.calibration.two_qubit_fidelity, device.calibrated_on) == (0.995, "2027-01-02")


@pytest.mark.parametrize("device", known_devices(), ids=lambda device: device.name)
def test_the_table_has_a_dated_calibration_and_a_layout(device):
    assert device.calibrated_on
    assert 0.97 < device.calibration.two_qubit_fidelity < 1
    assert device.chip is None if device.all_to_all else len(device.chip.qubits) == device.qubits


def test_the_script_makes_a_file_that_holds_the_chip():
    script = runpy.run_path(str(Path(__file__).parents[2] / "scripts" / "condense_chip.py"))
    state = json.loads(script["condensed"](capabilities(cz={(1, 2): 0.5}), "By hand"))
    assert (state["source"], state["calibrated_on"]) == ("By hand", "2027-01-02")
    assert Chip.from_state(state).edges == dict.fromkeys(GRID, 0.995) | {(1, 2): None}


@pytest.mark.parametrize(("name", "good"), [("garnet", 4), ("emerald", 8), ("cepheus", 14)])
def test_every_good_chain_is_found(name, good):
    chip = find_device(name).chip
    places = find_places(chip, chain(4))
    assert len(places) == good
    assert_sound(chip, chain(4), places)


def test_a_block_too_wide_to_list_its_places_still_gets_several():
    chip = find_device("cepheus").chip
    places = find_places(chip, chain(10), 5)
    assert len(places) == 5
    assert_sound(chip, chain(10), places)


def test_the_best_place_gives_way_to_two_good_ones():
    chip = lattice(edges=GRID[:3], cz={(2, 3): 0.9999}).chip
    assert [set(place.qubits) for place in find_places(chip, chain(2))] == [{1, 2}, {3, 4}]
    (best,) = find_places(chip, chain(2), 1)
    assert set(best.qubits) == {2, 3}
    assert best.error == pytest.approx(1 - 0.9999 * 0.999**4 * 0.98**2)


def test_poor_qubits_are_used_only_when_more_places_are_asked_for():
    chip = lattice(qubits={1: {"READOUT": 0.9}}).chip
    good, more = find_places(chip, chain(4)), find_places(chip, chain(4), 9)
    assert (len(good), len(more)) == (2, 3)
    assert [1 in place.qubits for place in good + more] == [False] * 4 + [True]


def test_qubits_and_places_can_be_left_out():
    chip = lattice(edges=GRID[:3]).chip
    for without in ({"without_qubits": [1, 4]}, {"without_places": [(2, 1), (3, 4)]}):
        assert [set(place.qubits) for place in find_places(chip, chain(2), **without)] == [{2, 3}]
    assert find_places(chip, chain(4), without_qubits=[2]) == ()
