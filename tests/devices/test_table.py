import json
from decimal import Decimal

import pytest
from qiskit.quantum_info import average_gate_fidelity
from qiskit_aer.noise import depolarizing_error

from qjobs.devices import Device, find_device, known_devices
from qjobs.errors import InputError

NEW_DEVICE = """
[devices.Newcomer]
arn = "arn:aws:braket:eu-west-2::device/qpu/maker/New-1"
qubits = 8
min_shots = 1
max_shots = 1000
"""


@pytest.fixture
def override(tmp_path, monkeypatch):
    monkeypatch.setenv("QJOBS_PRICES", str(tmp_path / "prices.toml"))
    return (tmp_path / "prices.toml").write_text


def test_the_published_protocol_costs_its_known_price():
    assert 2420 * find_device("Forte-1").price(500) == Decimal("97526.00")


@pytest.mark.parametrize("device", known_devices(), ids=lambda device: device.name)
def test_a_device_is_found_by_arn_and_survives_json(device):
    assert find_device(device.arn) == device
    assert Device.from_state(json.loads(json.dumps(device.state()))) == device


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("aria-1", "retired.*forte-1, forte-enterprise-1"),
        ("arn:aws:braket:us-east-1::device/qpu/ionq/Harmony", "retired.*forte-1"),
        ("arn:aws:braket:::device/quantum-simulator/amazon/sv1", "No price.*QJOBS_PRICES"),
    ],
)
def test_a_device_without_a_price_is_refused(name, message):
    with pytest.raises(InputError, match=message):
        find_device(name)


def test_noise_parameters_give_the_calibrated_fidelities():
    noise = find_device("forte-1").calibration.noise_parameters()
    for name, qubits, fidelity in (("one_qubit", 1, 0.9999), ("two_qubit", 2, 0.9927)):
        channel = depolarizing_error(noise[name], qubits).to_quantumchannel()
        assert average_gate_fidelity(channel) == pytest.approx(fidelity, abs=1e-12)


def test_a_file_changes_and_adds_devices(override):
    change = "[devices.forte-1]\nshot_price = 0.07\ncalibration.t2 = 0.5\n"
    override("priced_on = 2027-03-01\n" + change + NEW_DEVICE + "shot_price = 0.001")
    forte, new = find_device("forte-1"), find_device("newcomer")
    assert (forte.price(100), forte.priced_on) == (Decimal("7.30"), "2027-03-01")
    assert (forte.calibration.t1, forte.calibration.t2) == (100, 0.5)
    assert (new.region, new.max_programs, new.price(100)) == ("eu-west-2", 1, Decimal("0.40"))
    assert find_device("garnet").priced_on == "2026-10-23"


@pytest.mark.parametrize("price", ["-0.08", "0", "nan", "inf", "true", '"free"', "[1]"])
@pytest.mark.parametrize("key", ["shot_price", "task_price"])
def test_a_senseless_price_is_refused(override, key, price):
    override(f"[devices.forte-1]\n{key} = {price}")
    with pytest.raises(InputError, match=f"prices.toml.*{key}"):
        known_devices()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (NEW_DEVICE, "give its shot_price"),
        ("", "a table for each device"),
        ("[devices", "Cannot use"),
        ("[forte-1]\nshot_price = 1", "unknown key 'forte-1'"),
        ("[devices.forte-1]\nshotprice = 1", "unknown key 'shotprice'"),
        ("[devices.forte-1]\nqubits = 0", "qubits"),
        ("[devices.forte-1]\nmax_gate_shots = 0", "max_gate_shots"),
        ("[devices.forte-1]\nmin_shots = 9000", "min_shots"),
        ("[devices.forte-1]\narn = 'forte'", "arn must"),
        ("[devices.forte-1]\ngates = 'rx'", "gates must"),
        ("[devices.forte-1]\ncalibration.readout_fidelity = 99.5", "readout_fidelity"),
        (NEW_DEVICE + "shot_price = 1\ncalibration.t1 = 1", "give its one_qubit_fidelity"),
        (f"[devices.garnet]\narn = '{find_device('forte-1').arn}'", "has the ARN"),
    ],
)
def test_a_mistake_in_the_file_is_named(override, text, message):
    override(text)
    with pytest.raises(InputError, match=message):
        known_devices()


def test_a_missing_file_is_refused(override):
    with pytest.raises(InputError, match="unset QJOBS_PRICES"):
        find_device("forte-1")
