"""Runs a finished task when its results are first wanted, and writes them as Braket does.

Until then the task's folder in S3 holds a placeholder without a body. The outcomes do not depend
on when that is: the device and the faults are stored with the task, and its number is the seed.
"""

import json
import threading
from collections import Counter
from collections.abc import Iterator

import numpy as np

from qjobs.arrays import Array
from qjobs.devices import PROGRAM_SET, Device
from qjobs.emulator import machine
from qjobs.emulator.actions import Action, check_action, split_action
from qjobs.emulator.database import Database, Task
from qjobs.emulator.faults import Faults
from qjobs.emulator.wire import Document, schema, timestamp
from qjobs.machine import cores

FAILURE_REASON = "The device failed to run a circuit (a fault of the emulator)."

_RESULT = "braket.task_result."
_FAILURE = {"failureReason": FAILURE_REASON, "retryable": True, "category": "DEVICE"}
# A task always takes the same lock, so it runs once, and at most one runs on each core.
_locks = [threading.Lock() for _ in range(cores())]


def expect(database: Database, task: Task, action: str, device: Device, faults: Faults) -> None:
    """Store what it takes to run the task later."""
    database.put("actions", task.number, json.dumps(device.state()), str(faults), action)
    database.put("objects", task.bucket, f"{task.directory}/", task.number, task.created, None)


def write(database: Database, task: Task) -> None:
    """Put the results of a task that has run into S3, unless they are there."""
    if not _is_written(database, task):
        with _locks[task.number % len(_locks)]:
            if not _is_written(database, task):
                _run(database, task)


def sources(database: Database, task: Task) -> tuple[str, ...]:
    [(text,)] = database.run("SELECT action FROM actions WHERE task = ?", task.number)
    return tuple(document["source"] for document in split_action(text)[1])


def counts(database: Database, task: Task) -> tuple[dict[str, int] | None, ...]:
    if not task.has_run:
        return (None,) * len(task.failures)
    write(database, task)
    [(text,)] = database.run("SELECT counts FROM counts WHERE task = ?", task.number)
    return tuple(json.loads(text))


def _is_written(database: Database, task: Task) -> bool:
    return bool(database.run("SELECT 1 FROM counts WHERE task = ?", task.number))


def _run(database: Database, task: Task) -> None:
    query = "SELECT device, faults, action FROM actions WHERE task = ?"
    [(state, settings, text)] = database.run(query, task.number)
    device, faults = Device.from_state(json.loads(state)), Faults.parse(settings)
    action = check_action(text, task.shots, device)
    executables = [(circuit, row) for circuit, angles in action.programs for row in angles]
    rng = np.random.default_rng([database.seed, faults.seed, task.number])
    outcomes = machine.run(executables, task.shots // len(executables), device, faults, rng)
    readings: list[Document | None] = [None] * len(executables)
    histograms: list[dict[str, int] | None] = [None] * len(executables)
    for index, (bits, (circuit, _)) in enumerate(zip(outcomes, executables, strict=True)):
        if task.failures[index] == "0":
            histograms[index], readings[index] = _read(bits, circuit.measured, device, faults, rng)
    layout = _set_files if task.kind == PROGRAM_SET else _single_files
    files = {path: _encoded(file) for path, file in layout(task, action, readings)}
    with database.transaction():
        placeholder = "DELETE FROM objects WHERE bucket = ? AND key = ? AND body IS NULL"
        database.run(placeholder, task.bucket, f"{task.directory}/")
        for path, body in files.items():
            key = f"{task.directory}/{path}"
            database.put("objects", task.bucket, key, task.number, task.ended, body)
        database.put("counts", task.number, json.dumps(histograms))


def _read(
    bits: Array, qubits: tuple[int, ...], device: Device, faults: Faults, rng: np.random.Generator
) -> tuple[dict[str, int], Document]:
    """One executable's outcomes: as counts, and as a result document holds them."""
    counts = _histogram(bits[:, np.argsort(qubits)])
    if faults.measurements:
        order = rng.permutation(len(qubits))
        bits, qubits = bits[:, order], tuple(qubits[column] for column in order)
    fields: Document = {"measuredQubits": qubits}
    if faults.measurements or device.provider != "ionq":
        fields["measurements"] = bits
    else:
        seen = counts if list(qubits) == sorted(qubits) else _histogram(bits)
        fields["measurementProbabilities"] = {key: n / len(bits) for key, n in seen.items()}
    return counts, fields


def _encoded(document: Document) -> bytes:
    """The document as JSON. Its rows of bits are written by NumPy, which is far quicker."""
    bits = document.get("measurements")
    if bits is None:
        return json.dumps(document).encode()
    row = b"[" + b",".join([b"0"] * bits.shape[1]) + b"],"
    rows = np.tile(np.frombuffer(row, np.uint8), (len(bits), 1))
    rows[:, 1:-1:2] += bits
    rest = json.dumps({key: value for key, value in document.items() if key != "measurements"})
    return b'%s, "measurements": [%s]}' % (rest[:-1].encode(), rows.tobytes()[:-1])


def _histogram(bits: Array) -> dict[str, int]:
    text, width = (bits + ord("0")).tobytes().decode(), bits.shape[1]
    return Counter([text[start : start + width] for start in range(0, len(text), width)])


def _metadata(task: Task) -> Document:
    return {
        "id": task.arn,
        "deviceId": task.device_arn,
        "deviceParameters": None,
        "createdAt": timestamp(task.created),
        "endedAt": timestamp(task.ended or task.created),
        "status": task.outcome,
    }


def _single_files(
    task: Task, action: Action, readings: list[Document | None]
) -> Iterator[tuple[str, Document]]:
    if reading := readings[0]:
        result = schema(
            _RESULT + "gate_model_task_result",
            **reading,
            taskMetadata=schema(_RESULT + "task_metadata", shots=task.shots, **_metadata(task)),
            additionalMetadata={"action": action.documents[0]},
        )
        yield "results.json", result


def _set_files(
    task: Task, action: Action, readings: list[Document | None]
) -> Iterator[tuple[str, Document]]:
    unread, statuses = iter(readings), []
    for number, program in enumerate(action.programs):
        folder = f"programs/{number}"
        own = {f"executables/{index}.json": next(unread) for index in range(len(program.angles))}
        for index, (path, reading) in enumerate(own.items()):
            yield f"{folder}/{path}", _executable(index, reading)
        statuses.append({"executables": [{} if reading else _FAILURE for reading in own.values()]})
        paths = {"executableResults": list(own), "source": "program.json"}
        result = schema(_RESULT + "program_result", **paths, additionalMetadata={})
        yield f"{folder}/results.json", result
        yield f"{folder}/program.json", action.documents[number]
    metadata = schema(
        _RESULT + "program_set_task_metadata",
        requestedShots=task.shots,
        successfulShots=task.successful_shots,
        programMetadata=statuses,
        totalFailedExecutables=task.failures.count("1"),
        **_metadata(task),
    )
    yield "metadata.json", metadata
    contents = schema(
        _RESULT + "program_set_task_result",
        taskMetadata="metadata.json",
        programResults=[f"programs/{number}/results.json" for number in range(task.programs)],
        s3Location=[task.bucket, task.directory],
    )
    yield "results.json", contents


def _executable(index: int, reading: Document | None) -> Document:
    kind, fields = ("result", reading) if reading else ("failure", {"failureMetadata": _FAILURE})
    return schema(f"{_RESULT}program_set_executable_{kind}", inputsIndex=index, **fields)
