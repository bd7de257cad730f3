"""CreateQuantumTask: checks a request, decides which circuits will fail, and stores the task."""

import hashlib
import json
import random
import re
import uuid
from dataclasses import astuple

from qjobs.devices import Device
from qjobs.emulator import catalogue, results, spending, wire
from qjobs.emulator.actions import Action, check_action
from qjobs.emulator.database import Database, Task
from qjobs.emulator.verbatim import STRICT_MAKERS
from qjobs.emulator.wire import Document, HttpResponse, Request, ServiceError, ValidationError

_BAD_IN_PREFIX = re.compile(r"""\./|[^ -~]|[][{}"'`<>\\|^~%#]""")
_TAG_KEY = re.compile(r"(?!aws:)[\w .:/=+@-]{1,128}")
_TAG_VALUE = re.compile(r"[\w .:/=+@-]{0,256}")
_MOST_TAGS = 50  # This and the next are Braket's limits.
_FEWEST_DEBIASED_SHOTS = 2_500


def create(database: Database, request: Request) -> HttpResponse:
    """Accept a task, once for each client token."""
    body = request.document()
    token = wire.text_member(body, "clientToken", 64)
    digest = hashlib.sha256(json.dumps(body, sort_keys=True).encode()).hexdigest()
    task = _replayed(database, request, token, digest)
    if task is None:
        device, action = _check(database, request, body)
        with database.transaction():
            # The same token may have arrived on another connection during the checks.
            task = _replayed(database, request, token, digest)
            task = task or _accept(database, request, body, digest, device, action)
    return wire.json_response({"quantumTaskArn": task.arn}, 201)


def _replayed(database: Database, request: Request, token: str, digest: str) -> Task | None:
    task, lifetime = database.task("token", token), request.faults.token_lifetime
    if task is None or (lifetime is not None and request.now - task.created >= lifetime):
        return None
    if task.digest != digest:
        message = "This clientToken was already used for a different request."
        raise ServiceError(409, "ConflictException", message)
    return task


def _check(database: Database, request: Request, body: Document) -> tuple[Device, Action]:
    device = catalogue.live_device(database, request, wire.text_member(body, "deviceArn", 256))
    if request.faults.offline:
        raise ServiceError(424, "DeviceOfflineException", f"{device.arn} is offline.")
    bucket = wire.text_member(body, "outputS3Bucket", 63)
    if not database.has_bucket(bucket):
        raise ValidationError(f"The S3 bucket {bucket} does not exist.")
    if bad := _BAD_IN_PREFIX.search(wire.text_member(body, "outputS3KeyPrefix", 1024)):
        raise ValidationError(f"outputS3KeyPrefix must not contain {bad[0]!r}.")
    if body.get("associations"):
        raise ValidationError("The account has no reservation.")
    _check_tags(wire.member(body, "tags", dict, {}))
    shots = wire.member(body, "shots", int)
    text = wire.member(body, "deviceParameters", str, "{}")
    parameters = wire.read_object(text, "deviceParameters")
    paradigm = wire.member(parameters, "paradigmParameters", dict, {})
    if paradigm.get("disableQubitRewiring") and device.provider in STRICT_MAKERS:
        raise ValidationError(f"{device.arn} does not support disableQubitRewiring.")
    if parameters.get("errorMitigation") and shots < _FEWEST_DEBIASED_SHOTS:
        raise ValidationError(f"Debiasing needs at least {_FEWEST_DEBIASED_SHOTS} shots.")
    return device, check_action(wire.member(body, "action", str), shots, device)


def _accept(
    database: Database,
    request: Request,
    body: Document,
    digest: str,
    device: Device,
    action: Action,
) -> Task:
    price = device.price(body["shots"])
    spending.require_room(database, device.arn, price, request.now)
    number, faults = database.next_number(), request.faults
    name = str(uuid.uuid5(uuid.NAMESPACE_URL, f"{database.seed}/{number}/{digest}"))
    chance = random.Random(f"{database.seed}/{faults.seed}/task/{number}")
    rate = 1 if chance.random() < faults.fail_task else faults.fail_program
    task = Task(
        number=number,
        id=name,
        arn=f"arn:aws:braket:{device.region}:{database.account}:quantum-task/{name}",
        token=body["clientToken"],
        digest=digest,
        device_arn=device.arn,
        parameters=wire.member(body, "deviceParameters", str, "{}"),
        shots=body["shots"],
        price=str(price),
        bucket=body["outputS3Bucket"],
        directory=f"{body['outputS3KeyPrefix'].removesuffix('/')}/{name}",
        tags=json.dumps(wire.member(body, "tags", dict, {})),
        kind=action.kind,
        programs=len(action.programs),
        failures="".join("1" if chance.random() < rate else "0" for _ in range(action.executables)),
        created=request.now,
    )
    database.put("tasks", *astuple(task))
    results.expect(database, task, body["action"], device, faults)
    database.advance(request.now, faults)
    return task


def _check_tags(tags: Document) -> None:
    if len(tags) > _MOST_TAGS:
        raise ValidationError(f"A task takes at most {_MOST_TAGS} tags.")
    for key, value in tags.items():
        if not (_TAG_KEY.fullmatch(key) and isinstance(value, str) and _TAG_VALUE.fullmatch(value)):
            raise ValidationError(f"The tag {key!r} has an invalid key or value.")
