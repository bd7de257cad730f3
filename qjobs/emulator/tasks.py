"""GetQuantumTask, SearchQuantumTasks and CancelQuantumTask."""

import json
import operator
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from qjobs.emulator import wire
from qjobs.emulator.database import Database, Task
from qjobs.emulator.results import FAILURE_REASON
from qjobs.emulator.wire import Document, HttpResponse, Request, ServiceError, ValidationError

_FILTER_NAMES = ("quantumTaskArn", "deviceArn", "jobArn", "status", "createdAt")
_COMPARISONS: dict[str, Callable[..., bool]] = {
    "EQUAL": operator.eq,
    "LT": operator.lt,
    "LTE": operator.le,
    "GT": operator.gt,
    "GTE": operator.ge,
    "BETWEEN": lambda value, first, last: first <= value <= last,
}


def get(database: Database, request: Request, arn: str) -> HttpResponse:
    task = _find(database, request, arn)
    answer = _summary(task, request)
    answer["deviceParameters"] = task.parameters
    answer["actionMetadata"] = {
        "actionType": task.kind,
        "programCount": task.programs,
        "executableCount": len(task.failures),
    }
    if task.has_run:
        answer["numSuccessfulShots"] = task.successful_shots
    if answer["status"] == "FAILED":
        answer["failureReason"] = FAILURE_REASON
    if request.query.get("additionalAttributeNames") == "QueueInfo":
        answer["queueInfo"] = {
            "queue": "QUANTUM_TASKS_QUEUE",
            "queuePriority": "Normal",
            "position": _position(database, task) if answer["status"] == "QUEUED" else "None",
        }
    return wire.json_response(answer)


def search(database: Database, request: Request) -> HttpResponse:
    """Newest first, so that tasks created meanwhile do not shift later pages."""
    query = request.document()
    conditions = [_condition(*each) for each in wire.search_filters(query, _FILTER_NAMES)]
    start = wire.page_start(query) or database.next_number()
    summaries = (
        (task.number, _summary(task, request))
        for task in database.tasks_from(start)
        if _is_on_record(task, request) and request.now - task.created >= request.faults.search_lag
    )
    matches = (each for each in summaries if all(holds(each[1]) for holds in conditions))
    return wire.page(query, "quantumTasks", matches)


def cancel(database: Database, request: Request, arn: str) -> HttpResponse:
    wire.text_member(request.document(), "clientToken", 64)
    with database.transaction():
        task = _find(database, request, arn)
        status = task.status(request.now, request.faults)
        if task.has_run:
            raise ServiceError(409, "ConflictException", f"The task is already {status}.")
        if status in ("CREATED", "QUEUED") and not request.faults.ignore_cancel:
            change = "UPDATE tasks SET cancellation = 'CANCELLED', ended = ? WHERE number = ?"
            database.run(change, request.now, task.number)
        elif status != "CANCELLED":
            change = "UPDATE tasks SET cancellation = 'CANCELLING' WHERE number = ?"
            database.run(change, task.number)
    # The caller learns from a later GetQuantumTask whether the cancellation came in time.
    progress = "CANCELLED" if status == "CANCELLED" else "CANCELLING"
    return wire.json_response({"quantumTaskArn": arn, "cancellationStatus": progress})


def _find(database: Database, request: Request, arn: str) -> Task:
    task = database.task("id", arn.rpartition("/")[2])
    if task is None or task.arn != arn or not _is_on_record(task, request):
        raise ValidationError("quantumTaskArn is invalid")
    return task


def _position(database: Database, task: Task) -> str:
    query = "SELECT count(*) FROM tasks WHERE ended IS NULL AND device_arn = ? AND number <= ?"
    return str(database.run(query, task.device_arn, task.number)[0][0])


def _is_on_record(task: Task, request: Request) -> bool:
    has_lapsed = task.ended and request.now - task.ended >= request.faults.record_lifetime
    return request.sees(task.arn) and not has_lapsed


def _summary(task: Task, request: Request) -> Document:
    return {
        "quantumTaskArn": task.arn,
        "status": task.status(request.now, request.faults),
        "deviceArn": task.device_arn,
        "shots": task.shots,
        "outputS3Bucket": task.bucket,
        "outputS3Directory": task.directory,
        "createdAt": wire.timestamp(task.created),
        "tags": json.loads(task.tags),
    } | ({"endedAt": wire.timestamp(task.ended)} if task.ended else {})


def _condition(name: str, comparison: str, values: list[str]) -> Callable[[Document], bool]:
    """A filter as a test of a task's summary."""
    if comparison not in _COMPARISONS or (name != "createdAt" and comparison != "EQUAL"):
        raise ValidationError(f"The filter {name} does not take the operator {comparison}.")
    if len(values) != (2 if comparison == "BETWEEN" else 1):
        raise ValidationError("A filter takes one value, or two with BETWEEN.")
    read: Callable[[str], Any] = _moment if name == "createdAt" else str
    bounds = [read(value) for value in values]
    compare = _COMPARISONS[comparison]
    return lambda summary: name in summary and compare(read(summary[name]), *bounds)


def _moment(text: str) -> datetime:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError as error:
        raise ValidationError(f"createdAt must be an ISO 8601 time, not {text!r}.") from error
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
