"""The bill, and the spending limits that an account may set on each device."""

import re
import uuid
from decimal import Decimal
from typing import NamedTuple

from qjobs.emulator import catalogue, wire
from qjobs.emulator.database import Database
from qjobs.emulator.wire import Document, HttpResponse, Request, ServiceError, ValidationError

_CHARGED = "SELECT price, ended FROM tasks WHERE cancellation != 'CANCELLED'"
_CENTURY = 100 * 365 * 24 * 3600


class _Limit(NamedTuple):
    arn: str
    token: str
    device_arn: str
    dollars: str
    start: float
    stop: float
    created: float
    updated: float
    first_task: int


def bill(database: Database) -> Decimal:
    """The full price of every accepted task, unless it was cancelled before it ran."""
    return sum((Decimal(price) for price, _ in database.run(_CHARGED)), Decimal(0))


def require_room(database: Database, device_arn: str, price: Decimal, now: float) -> None:
    limit = _limit(database, "device_arn", device_arn)
    if limit is None:
        return
    if not limit.start <= now <= limit.stop:
        raise ValidationError("The task is outside the time period of the spending limit.")
    left = Decimal(limit.dollars) - sum(_spent_and_queued(database, limit))
    if price > left:
        raise ValidationError(f"The task costs {price}, and the spending limit leaves {left}.")


def create(database: Database, request: Request) -> HttpResponse:
    body = request.document()
    token = wire.text_member(body, "clientToken", 64)
    device = catalogue.live_device(database, request, wire.text_member(body, "deviceArn", 256))
    start, stop = _period(body) or (request.now, request.now + _CENTURY)
    with database.transaction():
        limit = _limit(database, "device_arn", device.arn)
        if limit is None:
            name = uuid.uuid5(uuid.NAMESPACE_URL, device.arn + token)
            arn = f"arn:aws:braket:{device.region}:{database.account}:spending-limit/{name}"
            times = (start, stop, request.now, request.now)
            first_task = database.next_number()
            limit = _Limit(arn, token, device.arn, _dollars(body), *times, first_task)
            database.put("spending_limits", *limit)
    if limit.token != token:
        raise ValidationError("The device already has a spending limit.")
    return wire.json_response({"spendingLimitArn": limit.arn}, 201)


def update(database: Database, request: Request, arn: str) -> HttpResponse:
    body = request.document()
    with database.transaction():
        limit = _existing(database, arn)
        dollars = _dollars(body) if "spendingLimit" in body else limit.dollars
        start, stop = _period(body) or (limit.start, limit.stop)
        changed = limit._replace(dollars=dollars, start=start, stop=stop, updated=request.now)
        database.put("spending_limits", *changed)
    return wire.json_response({})


def delete(database: Database, request: Request, arn: str) -> HttpResponse:
    database.run("DELETE FROM spending_limits WHERE arn = ?", _existing(database, arn).arn)
    return wire.json_response({})


def search(database: Database, request: Request) -> HttpResponse:
    limits = map(_Limit._make, database.run("SELECT * FROM spending_limits ORDER BY created"))
    summaries = [_summary(database, limit) for limit in limits if request.sees(limit.arn)]
    return wire.search_by_device({"filters": []} | request.document(), "spendingLimits", summaries)


def _limit(database: Database, column: str, value: str) -> _Limit | None:
    rows = database.run(f"SELECT * FROM spending_limits WHERE {column} = ?", value)
    return _Limit(*rows[0]) if rows else None


def _existing(database: Database, arn: str) -> _Limit:
    limit = _limit(database, "arn", arn)
    if limit is None:
        raise ServiceError(404, "ResourceNotFoundException", "There is no such spending limit.")
    return limit


def _spent_and_queued(database: Database, limit: _Limit) -> tuple[Decimal, Decimal]:
    query = _CHARGED + " AND device_arn = ? AND number >= ?"
    rows = database.run(query, limit.device_arn, limit.first_task)
    spent = sum((Decimal(price) for price, ended in rows if ended), Decimal(0))
    queued = sum((Decimal(price) for price, ended in rows if not ended), Decimal(0))
    return spent, queued


def _summary(database: Database, limit: _Limit) -> Document:
    spent, queued = _spent_and_queued(database, limit)
    return {
        "spendingLimitArn": limit.arn,
        "deviceArn": limit.device_arn,
        "timePeriod": {"startAt": limit.start, "endAt": limit.stop},
        "spendingLimit": limit.dollars,
        "totalSpend": f"{spent:.2f}",
        "queuedSpend": f"{queued:.2f}",
        "createdAt": wire.timestamp(limit.created),
        "updatedAt": wire.timestamp(limit.updated),
    }


def _dollars(body: Document) -> str:
    dollars = wire.member(body, "spendingLimit", str)
    if not re.fullmatch(r"[0-9]{1,15}(\.[0-9]{1,2})?", dollars):
        raise ValidationError("spendingLimit must be dollars with at most two decimals.")
    return dollars


def _period(body: Document) -> tuple[float, float] | None:
    period = wire.member(body, "timePeriod", dict, {})
    if not period:
        return None
    start, stop = period.get("startAt"), period.get("endAt")
    if not (isinstance(start, int | float) and isinstance(stop, int | float)):
        raise ValidationError("timePeriod needs startAt and endAt, in seconds since 1970.")
    if not 0 <= start < stop < 1e11:
        raise ValidationError("timePeriod must end after it starts.")
    return start, stop
