"""The unmodified Braket SDK against the emulator."""

import json
import math
from decimal import Decimal

import pytest
from braket.aws import AwsDevice
from braket.circuits import Circuit, FreeParameter
from braket.program_sets import CircuitBinding, ProgramSet
from braket.schema_common import BraketSchemaBase
from braket.task_result import ProgramSetExecutableFailure

from qjobs.devices import find_device, known_devices, with_capabilities
from qjobs.emulator import Faults

QUICKLY = {"poll_interval_seconds": 0.02}


@pytest.fixture
def forte(emulator):
    return AwsDevice(find_device("forte-1").arn)


def likeliest(counts):
    return max(counts, key=counts.get)


def test_run_creates_the_default_bucket_and_gives_only_probabilities(emulator, forte):
    emulator.faults = Faults(queue_seconds=0.1)
    result = forte.run(Circuit().x(0).cnot(0, 1).z(2), shots=100, **QUICKLY).result()
    assert forte.is_available
    assert likeliest(result.measurement_counts) == "110"
    assert result.measurement_probabilities_copied_from_device
    [task] = emulator.tasks()
    assert task.counts == (result.measurement_counts,)
    assert task.bucket == "amazon-braket-us-east-1-000000000000"
    assert emulator.bill() == Decimal("8.30")


def test_run_batch_binds_inputs(emulator, forte):
    circuit = Circuit().rx(0, 2 * FreeParameter("a")).z(1)
    inputs = [{"a": 0.0}, {"a": math.pi / 2}]
    results = forte.run_batch([circuit] * 2, shots=100, inputs=inputs, **QUICKLY).results()
    assert [likeliest(result.measurement_counts) for result in results] == ["00", "10"]
    assert len(emulator.tasks()) == 2


def test_a_program_set_costs_one_fee(emulator, forte):
    binding = CircuitBinding(Circuit().z(0).ry(1, FreeParameter("a")), {"a": [math.pi, 0]})
    result = forte.run(ProgramSet([binding, Circuit().x(0).z(1)]), shots=300, **QUICKLY).result()
    assert [likeliest(each.counts) for entry in result for each in entry] == ["01", "00", "10"]
    assert emulator.bill() == Decimal("24.30")


def test_a_partly_failed_set_holds_results_and_is_billed_in_full(emulator, forte):
    emulator.faults = Faults(fail_program=0.5)
    task = forte.run(ProgramSet([Circuit().x(0)] * 8), shots=800, **QUICKLY)
    succeeded = [not isinstance(entry[0], ProgramSetExecutableFailure) for entry in task.result()]
    assert task.state() == "FAILED"
    assert 0 < sum(succeeded) < 8
    assert tuple(succeeded) == emulator.tasks()[0].succeeded
    assert task.metadata()["numSuccessfulShots"] == 100 * sum(succeeded)
    assert emulator.bill() == Decimal("64.30")


def test_a_verbatim_box_takes_native_gates(forte):
    native = Circuit().gpi(0, 0.3).gpi2(1, 0.1).gpi2(1, 0.1 + math.pi).zz(0, 1, 0.4)
    result = forte.run(Circuit().add_verbatim_box(native), shots=100, **QUICKLY).result()
    assert likeliest(result.measurement_counts) == "10"


def test_another_provider_in_another_region_gives_bit_arrays(emulator):
    garnet = AwsDevice(find_device("garnet").arn)
    result = garnet.run(Circuit().x(3).z(1), shots=7, **QUICKLY).result()
    assert result.measurements_copied_from_device
    assert (result.measured_qubits, likeliest(result.measurement_counts)) == ([1, 3], "01")


def test_a_lattice_runs_the_sdks_verbatim_circuits(emulator):
    garnet = AwsDevice(find_device("garnet").arn)
    native = Circuit().prx(9, math.pi, 0.3).barrier([4, 9]).cz(9, 4)
    circuit = Circuit().add_verbatim_box(native).measure([9, 20, 4])
    result = garnet.run(circuit, shots=50, **QUICKLY).result()
    assert (result.measured_qubits, likeliest(result.measurement_counts)) == ([9, 20, 4], "100")


def test_search_finds_every_live_device(emulator):
    assert {each.arn for each in AwsDevice.get_devices()} == {d.arn for d in known_devices()}


@pytest.mark.parametrize("device", known_devices(), ids=lambda device: device.name)
def test_capabilities_fit_the_schemas_and_describe_the_device(emulator, connect, device):
    answer = connect(emulator.url, device.name).braket.get_device(deviceArn=device.arn)
    text = answer["deviceCapabilities"]
    assert BraketSchemaBase.parse_raw_schema(text).paradigm.qubitCount == device.qubits
    assert with_capabilities(device, json.loads(text)) == device
