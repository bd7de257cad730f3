"""Requests, responses and errors as AWS puts them on the wire."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import islice
from typing import Any, TypeVar
from xml.sax.saxutils import escape

from qjobs.emulator.faults import Faults

Document = dict[str, Any]
Value = TypeVar("Value")

PAGE_SIZE = 100  # The most results that a Braket search returns at once.


class ServiceError(Exception):
    """A refusal, with its HTTP status, AWS's name for it and any further fields of the body."""

    def __init__(self, status: int, code: str, message: str, **details: Any) -> None:
        super().__init__(message)
        self.status = status
        self.code = code
        self.details = details


class ValidationError(ServiceError):
    """Braket's answer to anything wrong in a request."""

    def __init__(self, message: str, **details: Any) -> None:
        super().__init__(400, "ValidationException", message, **details)


@dataclass(frozen=True)
class Request:
    """One HTTP request, with the time and the faults under which all of it is answered.

    The access key, region and service come from the signature, which is not verified. They are
    empty in an unsigned request, which sees every region.
    """

    method: str
    path: str
    query: dict[str, str]
    body: bytes
    user_agent: str
    access_key: str
    region: str
    service: str
    now: float
    faults: Faults
    only_if_new: bool = False

    def document(self) -> Document:
        return read_object(self.body, "The request")

    def sees(self, arn: str) -> bool:
        """Whether this resource is in the caller's region."""
        return not self.region or arn.split(":")[3] in ("", self.region)


@dataclass(frozen=True)
class HttpResponse:
    status: int
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)


def json_response(document: Document, status: int = 200, **headers: str) -> HttpResponse:
    body = json.dumps(document).encode()
    return HttpResponse(status, body, {"Content-Type": "application/json"} | headers)


def xml_response(root: str, document: Document, status: int = 200) -> HttpResponse:
    body = '<?xml version="1.0" encoding="UTF-8"?>' + _xml(root, document)
    return HttpResponse(status, body.encode(), {"Content-Type": "application/xml"})


def _xml(tag: str, value: Any) -> str:
    if isinstance(value, list):
        return "".join(_xml(tag, each) for each in value)
    if isinstance(value, dict):
        return f"<{tag}>{''.join(_xml(*child) for child in value.items())}</{tag}>"
    return f"<{tag}>{escape(str(value))}</{tag}>"


def schema(name: str, version: str = "1", /, **content: Any) -> Document:
    """A Braket document that opens with the header of the schema `name`."""
    return {"braketSchemaHeader": {"name": name, "version": version}} | content


def timestamp(seconds: float) -> str:
    """ISO 8601 to the millisecond, since result schemas allow only 24 characters."""
    moment = datetime.fromtimestamp(seconds, UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def read_object(text: str | bytes, what: str) -> Document:
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ValidationError(f"{what} is not valid JSON.") from error
    if not isinstance(document, dict):
        raise ValidationError(f"{what} must be a JSON object.")
    return document


def member(document: Any, name: str, kind: type[Value], default: Value | None = None) -> Value:
    """One member of a JSON object; required unless it has a default."""
    value = document.get(name) if isinstance(document, dict) else None
    if value is None and default is not None:
        return default
    if type(value) is not kind:
        raise ValidationError(f"{name} is missing or is not of type {kind.__name__}.")
    return value


def text_member(document: Any, name: str, longest: int) -> str:
    text = member(document, name, str)
    if not (1 <= len(text) <= longest and text.isprintable()):
        raise ValidationError(f"{name} must have from 1 to {longest} printable characters.")
    return text


def search_filters(search: Document, names: Iterable[str]) -> list[tuple[str, str, list[str]]]:
    """The name, operator and values of each filter of a search."""
    filters = []
    for entry in member(search, "filters", list):
        name, values = member(entry, "name", str), member(entry, "values", list)
        if name not in names:
            raise ValidationError(f"The filter {name!r} is not one of {', '.join(names)}.")
        if not (1 <= len(values) <= 10 and all(isinstance(value, str) for value in values)):
            raise ValidationError("A filter takes from 1 to 10 strings.")
        filters.append((name, member(entry, "operator", str, "EQUAL"), values))
    if len(filters) > 10:
        raise ValidationError("A search takes at most 10 filters.")
    return filters


def page_start(search: Document) -> int:
    """The position at which a search goes on; 0 for its first page."""
    token = member(search, "nextToken", str, "0")
    if not (token.isdecimal() and len(token) < 18):
        raise ValidationError("nextToken is invalid.")
    return int(token)


def page(search: Document, name: str, matches: Iterable[tuple[int, Document]]) -> HttpResponse:
    """One page of the (position, summary) pairs that a search matches from `page_start` on."""
    size = member(search, "maxResults", int, PAGE_SIZE)
    if not 1 <= size <= PAGE_SIZE:
        raise ValidationError(f"maxResults must be from 1 to {PAGE_SIZE}.")
    found = list(islice(matches, size + 1))
    more = {"nextToken": str(found[size][0])} if len(found) > size else {}
    return json_response({name: [summary for _, summary in found[:size]]} | more)


def search_by_device(search: Document, name: str, summaries: list[Document]) -> HttpResponse:
    """One page of the `summaries` that pass a search whose only filter is the device."""
    for _, _, arns in search_filters(search, ["deviceArn"]):
        summaries = [summary for summary in summaries if summary["deviceArn"] in arns]
    return page(search, name, islice(enumerate(summaries), page_start(search), None))
