import json
from dataclasses import astuple
from datetime import UTC, datetime
from decimal import Decimal

import pytest
from braket.device_schema import standardized_gate_model_qpu_device_properties_v1 as version_1
from braket.device_schema import standardized_gate_model_qpu_device_properties_v3 as version_3

from qjobs.devices import PROGRAM, PROGRAM_SET, find_device, next_window, with_capabilities
from qjobs.errors import InputError

FORTE = find_device("forte-1")


def document(cost=None, **sections):
    return {
        "service": {"shotsRange": [10, 900], "deviceCost": cost},
        "action": {PROGRAM: {"supportedOperations": ["RX", "cz"]}},
        "paradigm": {"qubitCount": 5, "connectivity": {"fullyConnected": False}},
    } | sections


def as_published(version, **figures):
    return json.loads(version.StandardizedGateModelQpuDeviceProperties(**figures).json())


def test_live_limits_replace_the_tables():
    live = with_capabilities(FORTE, document())
    assert (live.qubits, live.all_to_all, live.gates) == (5, False, {"rx", "cz"})
    assert (live.min_shots, live.max_shots, live.max_programs) == (10, 900, 1)
    assert (live.max_gates, live.calibration) == (FORTE.max_gates, FORTE.calibration)
    with_sets = document()
    with_sets["action"][PROGRAM_SET] = {"maximumExecutables": 50, "maximumTotalShots": 7000}
    live = with_capabilities(FORTE, with_sets)
    assert (live.max_programs, live.max_total_shots) == (50, 7000)


@pytest.mark.parametrize(("live", "used"), [(0.1, "0.1"), (0.01, "0.08"), (0, "0.08")])
def test_the_higher_price_stands(live, used):
    device = with_capabilities(FORTE, document({"price": live, "unit": "shot"}))
    assert device.shot_price == Decimal(used)


@pytest.mark.parametrize(
    "capabilities",
    [
        {},
        document(action={}),
        document(paradigm=None),
        document({"price": 0.075, "unit": "minute"}),
        document({"price": float("nan"), "unit": "shot"}),
    ],
)
def test_an_unusable_document_is_refused(capabilities):
    with pytest.raises(InputError, match="forte-1"):
        with_capabilities(FORTE, capabilities)


def test_figures_for_each_qubit_are_summarised():
    def fidelity(kind, value):
        return {"fidelityType": {"name": kind}, "fidelity": value}

    def qubit(t1, gate, readout):
        entries = [
            ("RANDOMIZED_BENCHMARKING", gate),
            ("READOUT", readout),
            ("READOUT_ERROR_0_TO_1", 0.02),
        ]
        return {
            "T1": {"value": t1, "unit": "S"},
            "T2": {"value": 2e-5, "unit": "S"},
            "oneQubitFidelity": [fidelity(*entry) for entry in entries],
        }

    cz = fidelity("INTERLEAVED_RANDOMIZED_BENCHMARKING", 0.99) | {"gateName": "CZ"}
    figures = as_published(
        version_1,
        oneQubitProperties={"1": qubit(3e-5, 0.999, 0.96), "2": qubit(5e-5, 0.997, 0.98)},
        twoQubitProperties={"1-2": {"twoQubitGateFidelity": [cz]}},
    )
    capabilities = document(standardized=figures, provider={})
    capabilities["paradigm"]["nativeGateSet"] = ["prx", "cz"]
    capabilities["paradigm"]["connectivity"]["connectivityGraph"] = {"1": ["2"]}
    live = with_capabilities(find_device("garnet"), capabilities)
    assert astuple(live.calibration) == pytest.approx((0.998, 0.99, 0.975, 4e-5, 2e-5, 0, 0, 0, 0))


def test_figures_for_the_whole_device_are_read_in_their_units():
    def fidelity(value):
        return [{"fidelity": value, "unit": "fraction"}]

    figures = as_published(
        version_3,
        oneQubitProperties={"0": {"oneQubitFidelity": fidelity(0.9995)}},
        twoQubitGateFidelity=fidelity(0.98),
        readoutFidelity=fidelity(0.99),
        T1={"value": 1.2, "unit": "s"},
        T2={"value": 150, "unit": "ms"},
        twoQubitGateDuration={"value": 300, "unit": "us"},
    )
    live = with_capabilities(find_device("ibex-q1"), document(standardized=figures))
    assert astuple(live.calibration) == pytest.approx(
        (0.9995, 0.98, 0.99, 1.2, 0.15, 0, 3e-4, 0, 0)
    )


@pytest.mark.parametrize(
    ("window", "now", "opens"),
    [
        # 2027-01-04 is a Monday.
        (("Monday", "00:00:00", "17:59:59"), "04T17:59:59.5", None),
        (("Monday", "00:00:00", "17:59:59"), "04T18:00", "11T00:00"),
        (("Everyday", "09:00", "10:00"), "04T10:30+02:00", "04T09:00"),
        (("Weekdays", "22:00", "02:00"), "09T01:00", None),
        (("Weekdays", "22:00", "02:00"), "09T03:00", "11T22:00"),
        (("Weekend", "08:00", "09:00"), "04T08:30", "09T08:00"),
    ],
)
def test_the_next_window(window, now, opens):
    window = dict(zip(("executionDay", "windowStartHour", "windowEndHour"), window, strict=True))
    capabilities = {"service": {"executionWindows": [window]}}
    expected = opens and datetime.fromisoformat(f"2027-01-{opens}").replace(tzinfo=UTC)
    assert next_window(capabilities, datetime.fromisoformat(f"2027-01-{now}")) == expected
