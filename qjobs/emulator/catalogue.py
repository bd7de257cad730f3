"""GetDevice and SearchDevices, with capability documents made from the table of devices."""

import json
import re
from dataclasses import replace
from decimal import Decimal

from qjobs.devices import PROGRAM, PROGRAM_SET, Device, retired_devices
from qjobs.emulator import calibrations, wire
from qjobs.emulator.database import Database
from qjobs.emulator.recalibration import recalibrated
from qjobs.emulator.verbatim import STRICT_MAKERS, native_gates
from qjobs.emulator.wire import Document, HttpResponse, Request, ServiceError, ValidationError

_PROVIDERS = {"ionq": "IonQ", "aqt": "AQT", "iqm": "IQM", "rigetti": "Rigetti"}
_SCHEMAS_VERSION = re.compile(r"BraketSchemas/(\d{1,9})\.(\d{1,9})")


def live_device(database: Database, request: Request, arn: str) -> Device:
    """The device as the faults of the moment present it."""
    device, faults = database.devices.get(arn), request.faults
    if device is None and arn in retired_devices().values():
        raise ServiceError(410, "DeviceRetiredException", f"The device {arn} is retired.")
    if device is None or not request.sees(arn):
        raise ValidationError(f"The device {arn} is not found in the region {request.region}.")
    if faults.no_program_sets:
        device = replace(device, max_programs=1, max_total_shots=device.max_shots)
    if faults.shot_price is not None:
        device = replace(device, shot_price=Decimal(str(faults.shot_price)))
    return recalibrated(device, faults, database.next_number() - 1)


def get(database: Database, request: Request, arn: str) -> HttpResponse:
    answer = _summaries(database, request).get(arn)
    if answer is None:
        raise ServiceError(404, "ResourceNotFoundException", f"The device {arn} is not found.")
    document = _capabilities(live_device(database, request, arn)) if arn in database.devices else {}
    version = _SCHEMAS_VERSION.search(request.user_agent)
    # Like Braket, hide the actions from a client that does not name schemas 1.8 or later.
    if not version or (int(version[1]), int(version[2])) < (1, 8):
        document["action"] = {}
    answer["deviceQueueInfo"] = [
        {"queue": "QUANTUM_TASKS_QUEUE", "queueSize": "0", "queuePriority": "Normal"},
        {"queue": "QUANTUM_TASKS_QUEUE", "queueSize": "0", "queuePriority": "Priority"},
        {"queue": "JOBS_QUEUE", "queueSize": "0"},
    ]
    return wire.json_response(answer | {"deviceCapabilities": json.dumps(document)})


def search(database: Database, request: Request) -> HttpResponse:
    summaries = list(_summaries(database, request).values())
    return wire.search_by_device(request.document(), "devices", summaries)


def _summaries(database: Database, request: Request) -> dict[str, Document]:
    """Each live or retired device in the caller's region, by its ARN."""
    faults, summaries = request.faults, {}
    status = "OFFLINE" if faults.offline else "PAUSED" if faults.paused else "ONLINE"
    for arn in filter(request.sees, [*database.devices, *retired_devices().values()]):
        kind, provider, name = arn.split("/")[-3:]
        summaries[arn] = {
            "deviceArn": arn,
            "deviceName": name.replace("-", " ") if provider == "ionq" else name,
            "providerName": _PROVIDERS.get(provider, provider),
            "deviceType": "QPU" if kind == "qpu" else "SIMULATOR",
            "deviceStatus": status if arn in database.devices else "RETIRED",
        }
    return summaries


def _capabilities(device: Device) -> Document:
    """The `deviceCapabilities` of a device that is always open."""
    spelt = str.upper if device.provider == "ionq" else str.lower
    always = {"windowStartHour": "00:00:00", "windowEndHour": "23:59:59"}
    return calibrations.document(
        device,
        service=wire.schema(
            "braket.device_schema.device_service_properties",
            executionWindows=[{"executionDay": "Everyday"} | always],
            shotsRange=[device.min_shots, device.max_shots],
            deviceCost={"price": float(device.shot_price), "unit": "shot"},
            deviceLocation="Emulated by qjobs",
            updatedAt=calibrations.updated_at(device),
        ),
        action=_actions(device),
        deviceParameters={},
        paradigm=wire.schema(
            "braket.device_schema.gate_model_qpu_paradigm_properties",
            connectivity=_connectivity(device),
            qubitCount=device.qubits,
            nativeGateSet=sorted(map(spelt, native_gates(device))),
        ),
    )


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
            "supportsUnassignedMeasurements": device.provider not in STRICT_MAKERS,
            "disabledQubitRewiringSupported": False,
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
    """The chip's edges; without a chip, every pair or else a line."""
    if chip := device.chip:
        graph: dict[str, list[str]] = {str(label): [] for label in sorted(chip.qubits)}
        for a, b in sorted([*chip.edges, *(pair[::-1] for pair in chip.edges)]):
            graph[str(a)].append(str(b))
        return {"fullyConnected": False, "connectivityGraph": graph}
    if device.all_to_all and device.provider == "aqt":
        return {"fullyConnected": True, "connectivityGraph": {}}
    reach = device.qubits if device.all_to_all else 1
    qubits = range(device.qubits)
    graph = {str(a): [str(b) for b in qubits if 0 < abs(a - b) <= reach] for a in qubits}
    return {"fullyConnected": device.all_to_all, "connectivityGraph": graph}
