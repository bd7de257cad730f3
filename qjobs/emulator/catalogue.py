"""GetDevice and SearchDevices, with capability documents made from the table of devices."""

import json
import re
from dataclasses import replace
from decimal import Decimal

from qjobs.devices import PROGRAM, PROGRAM_SET, Device, known_devices, retired_devices
from qjobs.emulator import wire
from qjobs.emulator.faults import Faults
from qjobs.emulator.wire import Document, HttpResponse, Request, ServiceError, ValidationError

_IONQ_NATIVE_GATES = frozenset({"gpi", "gpi2", "zz"})

_PROVIDERS = {"ionq": "IonQ", "aqt": "AQT", "iqm": "IQM", "rigetti": "Rigetti"}
_SCHEMAS_VERSION = re.compile(r"BraketSchemas/(\d{1,9})\.(\d{1,9})")


class Catalogue:
    """The devices on offer."""

    def __init__(self) -> None:
        self._live = {device.arn: device for device in known_devices()}
        self._retired = [arn for arn in retired_devices().values() if arn not in self._live]

    def live_device(self, request: Request, arn: str) -> Device:
        """The device as the faults of the moment present it."""
        if arn in self._retired:
            raise ServiceError(410, "DeviceRetiredException", f"The device {arn} is retired.")
        if arn not in self._live or not request.sees(arn):
            message = f"The device {arn} is not found in the region {request.region}."
            raise ValidationError(message)
        device, faults = self._live[arn], request.faults
        if faults.no_program_sets:
            device = replace(device, max_programs=1, max_total_shots=device.max_shots)
        if faults.shot_price is not None:
            device = replace(device, shot_price=Decimal(str(faults.shot_price)))
        return device

    def get(self, request: Request, arn: str) -> HttpResponse:
        if arn not in self._arns(request):
            raise ServiceError(404, "ResourceNotFoundException", f"The device {arn} is not found.")
        answer = self._summary(arn, request.faults)
        document = {} if arn in self._retired else capabilities(self.live_device(request, arn))
        version = _SCHEMAS_VERSION.search(request.user_agent)
        # Like Braket, hide the actions from a client that does not name schemas 1.8 or later.
        if not version or (int(version[1]), int(version[2])) < (1, 8):
            document["action"] = {}
        if answer["deviceStatus"] == "PAUSED":
            reason = {"reason": "MAINTENANCE", "updatedAt": wire.timestamp(request.now)}
            answer["deviceStatusReason"] = reason
        queues = [
            {"queue": "QUANTUM_TASKS_QUEUE", "queueSize": "0", "queuePriority": priority}
            for priority in ("Normal", "Priority")
        ]
        answer["deviceQueueInfo"] = [*queues, {"queue": "JOBS_QUEUE", "queueSize": "0"}]
        return wire.json_response(answer | {"deviceCapabilities": json.dumps(document)})

    def search(self, request: Request) -> HttpResponse:
        search = request.document()
        filters, start = wire.search_filters(search, ["deviceArn"]), wire.page_start(search)
        matches = (
            (position, self._summary(arn, request.faults))
            for position, arn in enumerate(self._arns(request))
            if position >= start and all(arn in values for _, _, values in filters)
        )
        return wire.page(search, "devices", matches)

    def _arns(self, request: Request) -> list[str]:
        return [arn for arn in [*self._live, *self._retired] if request.sees(arn)]

    def _summary(self, arn: str, faults: Faults) -> Document:
        kind, provider, name = arn.split("/")[-3:]
        status = "OFFLINE" if faults.offline else "PAUSED" if faults.paused else "ONLINE"
        return {
            "deviceArn": arn,
            "deviceName": name.replace("-", " ") if provider == "ionq" else name,
            "providerName": _PROVIDERS.get(provider, provider),
            "deviceType": "QPU" if kind == "qpu" else "SIMULATOR",
            "deviceStatus": "RETIRED" if arn in self._retired else status,
        }


def capabilities(device: Device) -> Document:
    """The `deviceCapabilities` of a device that is always open."""
    # IonQ's schema carries a calibration of device-wide averages, which is what the table holds.
    # AQT's cannot be filled without figures for each qubit.
    has_own_schema = device.provider in ("iqm", "rigetti") and not device.calibration
    maker = device.provider if has_own_schema else "ionq"
    always = {"windowStartHour": "00:00:00", "windowEndHour": "23:59:59"}
    return wire.schema(
        f"braket.device_schema.{maker}.{maker}_device_capabilities",
        service=wire.schema(
            "braket.device_schema.device_service_properties",
            executionWindows=[{"executionDay": "Everyday"} | always],
            shotsRange=[device.min_shots, device.max_shots],
            deviceCost={"price": float(device.shot_price), "unit": "shot"},
            deviceLocation="Emulated by qjobs",
            updatedAt=f"{device.priced_on}T00:00:00+00:00",
        ),
        action=_actions(device),
        deviceParameters={},
        paradigm=wire.schema(
            "braket.device_schema.gate_model_qpu_paradigm_properties",
            connectivity=_connectivity(device),
            qubitCount=device.qubits,
            nativeGateSet=sorted(gate.upper() for gate in native_gates(device)),
        ),
        provider=_calibration(device),
    )


def native_gates(device: Device) -> frozenset[str]:
    """The gates that a verbatim box may hold."""
    return _IONQ_NATIVE_GATES if device.provider == "ionq" else device.gates


def _actions(device: Device) -> Document:
    actions: Document = {
        PROGRAM: {
            "version": ["1"],
            "actionType": PROGRAM,
            "supportedOperations": sorted(device.gates),
            "supportedPragmas": ["verbatim"],
            "supportedResultTypes": [],
            "maximumQubitArrays": 1,
            "maximumClassicalArrays": 1,
            "requiresAllQubitsMeasurement": False,
            "requiresContiguousQubitIndices": False,
            "supportPhysicalQubits": True,
            "supportsPartialVerbatimBox": False,
        }
    }
    if device.max_programs > 1:
        actions[PROGRAM_SET] = {
            "version": ["1.0"],
            "actionType": PROGRAM_SET,
            "maximumExecutables": device.max_programs,
            "maximumTotalShots": device.max_total_shots,
            "minimumTotalShots": device.min_shots,
        }
    return actions


def _connectivity(device: Device) -> Document:
    """Every pair, or else a line: the table holds no real layouts."""
    reach = device.qubits if device.all_to_all else 1
    qubits = range(device.qubits)
    graph = {str(a): [str(b) for b in qubits if 0 < abs(a - b) <= reach] for a in qubits}
    return {"fullyConnected": device.all_to_all, "connectivityGraph": graph}


def _calibration(device: Device) -> Document | None:
    figures = device.calibration
    if figures is None:
        return None
    return wire.schema(
        "braket.device_schema.ionq.ionq_provider_properties",
        fidelity={
            "1Q": {"mean": figures.one_qubit_fidelity},
            "2Q": {"mean": figures.two_qubit_fidelity},
            "spam": {"mean": figures.readout_fidelity},
        },
        timing={
            "T1": figures.t1,
            "T2": figures.t2,
            "1Q": figures.one_qubit_seconds,
            "2Q": figures.two_qubit_seconds,
            "readout": figures.readout_seconds,
            "reset": figures.reset_seconds,
        },
    )
