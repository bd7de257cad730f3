"""The bill, and the spending limits that an account may set on each device."""

import re
import uuid
from dataclasses import dataclass
from decimal import Decimal
from typing import NamedTuple

from qjobs.emulator import wire
from qjobs.emulator.catalogue import Catalogue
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


@dataclass(frozen=True)
class Spending:
    """Charges every accepted task in full, unless it was cancelled before it ran."""

    database: Database
    catalogue: Catalogue
    account: str

    def bill(self) -> Decimal:
        return sum((Decimal(price) for price, _ in self.database.run(_CHARGED)), Decimal(0))

    def require_room(self, device_arn: str, price: Decimal, now: float) -> None:
        limit = self._limit("device_arn", device_arn)
        if limit is None:
            return
        if not limit.start <= now <= limit.stop:
            raise ValidationError("The task is outside the time period of the spending limit.")
        left = Decimal(limit.dollars) - sum(self._spent_and_queued(limit))
        if price > left:
            raise ValidationError(f"The task costs {price}, and the spending limit leaves {left}.")

    def create(self, request: Request) -> HttpResponse:
        body = request.document()
        token = wire.text_member(body, "clientToken", 64)
        device = self.catalogue.live_device(request, wire.text_member(body, "deviceArn", 256))
        start, stop = _period(body) or (request.now, request.now + _CENTURY)
        with self.database.transaction():
            limit = self._limit("device_arn", device.arn)
            if limit is None:
                name = uuid.uuid5(uuid.NAMESPACE_URL, device.arn + token)
                arn = f"arn:aws:braket:{device.region}:{self.account}:spending-limit/{name}"
                times = (start, stop, request.now, request.now)
                first_task = self.database.next_number()
                limit = _Limit(arn, token, device.arn, _dollars(body), *times, first_task)
                self.database.put("spending_limits", *limit)
        if limit.token != token:
            raise ValidationError("The device already has a spending limit.")
        return wire.json_response({"spendingLimitArn": limit.arn}, 201)

    def update(self, request: Request, arn: str) -> HttpResponse:
        body = request.document()
        with self.database.transaction():
            limit = self._existing(arn)
            dollars = _dollars(body) if "spendingLimit" in body else limit.dollars
            start, stop = _period(body) or (limit.start, limit.stop)
            changed = limit._replace(dollars=dollars, start=start, stop=stop, updated=request.now)
            self.database.put("spending_limits", *changed)
        return wire.json_response({})

    def delete(self, request: Request, arn: str) -> HttpResponse:
        self.database.run("DELETE FROM spending_limits WHERE arn = ?", self._existing(arn).arn)
        return wire.json_response({})

    def search(self, request: Request) -> HttpResponse:
        search = request.document()
        filters, start = wire.search_filters(search, ["deviceArn"], []), wire.page_start(search)
        rows = self.database.run("SELECT * FROM spending_limits ORDER BY created")
        matches = (
            (position, self._summary(limit))
            for position, limit in enumerate(map(_Limit._make, rows))
            if position >= start
            and request.sees(limit.arn)
            and all(limit.device_arn in values for _, _, values in filters)
        )
        return wire.page(search, "spendingLimits", matches)

    def _limit(self, column: str, value: str) -> _Limit | None:
        rows = self.database.run(f"SELECT * FROM spending_limits WHERE {column} = ?", value)
        return _Limit(*rows[0]) if rows else None

    def _existing(self, arn: str) -> _Limit:
        limit = self._limit("arn", arn)
        if limit is None:
            raise ServiceError(404, "ResourceNotFoundException", "There is no such spending limit.")
        return limit

    def _spent_and_queued(self, limit: _Limit) -> tuple[Decimal, Decimal]:
        query = _CHARGED + " AND device_arn = ? AND number >= ?"
        rows = self.database.run(query, limit.device_arn, limit.first_task)
        spent = sum((Decimal(price) for price, ended in rows if ended), Decimal(0))
        queued = sum((Decimal(price) for price, ended in rows if not ended), Decimal(0))
        return spent, queued

    def _summary(self, limit: _Limit) -> Document:
        spent, queued = self._spent_and_queued(limit)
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
