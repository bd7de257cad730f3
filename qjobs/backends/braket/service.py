"""Clients for Braket, S3 and STS, with each failure sorted by whether it may have cost money."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import urlsplit, urlunsplit

import botocore.session
from botocore import exceptions
from botocore.config import Config
from botocore.loaders import create_loader
from botocore.utils import parse_timestamp

from qjobs.backends.protocol import (
    BackendError,
    BusyError,
    DeniedError,
    RefusedError,
    UnknownOutcomeError,
)
from qjobs.rate import RateLimit

# Calls a second and burst, each below Braket's quota. The scheduler paces task creation.
_RATES = {
    "get_quantum_task": (50, 100),
    "search_quantum_tasks": (4, 20),
    "cancel_quantum_task": (1.8, 10),
}
_BUSY = {"ThrottlingException", "ServiceQuotaExceededException", "DeviceOfflineException"}
# Shared, because reading the service models is most of the time that a new session takes.
_MODELS = create_loader()
_BAD_CREDENTIALS = "Refresh your AWS credentials, for example with `aws sso login`."


class MissingError(RefusedError):
    """The service does not know that task, bucket or object."""


class Service:
    """AWS in one region with the user's credentials, or an emulator at `url` with none."""

    def __init__(self, region: str, url: str | None = None) -> None:
        config = Config(
            # A hidden retry would hide whether a refused request had been accepted before.
            retries={"total_max_attempts": 1},
            connect_timeout=10,
            read_timeout=30,
            max_pool_connections=40,
            # Without this GetDevice leaves out the OpenQASM capabilities.
            user_agent_extra="BraketSchemas/1.32.1",
            proxies={} if url else None,
        )
        try:
            session = _session(keyless=url is not None)
            self._clients = {
                name: session.create_client(name, region, endpoint_url=url, config=config)
                for name in ("braket", "s3", "sts")
            }
        except (exceptions.BotoCoreError, ValueError) as error:
            raise RefusedError(f"The AWS settings cannot be used: {error}") from None
        self._rates = {call: RateLimit(*rate) for call, rate in _RATES.items()}

    @property
    def endpoint(self) -> str:
        parts = urlsplit(self._clients["braket"].meta.endpoint_url)
        host = parts.netloc.rpartition("@")[2]
        return urlunsplit((parts.scheme, host, parts.path.rstrip("/"), "", ""))

    def close(self) -> None:
        for client in self._clients.values():
            client.close()

    def call(self, service: str, operation: str, **arguments: Any) -> Any:
        """Make one call, once."""
        if operation in self._rates:
            time.sleep(self._rates[operation].delay())
        try:
            answer = getattr(self._clients[service], operation)(**arguments)
            return answer["Body"].read() if operation == "get_object" else answer
        except (exceptions.BotoCoreError, exceptions.ClientError) as error:
            # Not chained: a signature error quotes the session token.
            raise _sorted(error) from None

    def ask(self, service: str, operation: str, **arguments: Any) -> Any:
        """Make a call that is safe to repeat, trying again through brief trouble."""
        for delay in (0.05, 0.1, 0.2, 0.4, 0.8, 1.6):
            try:
                return self.call(service, operation, **arguments)
            except (BusyError, UnknownOutcomeError):
                time.sleep(delay)
        return self.call(service, operation, **arguments)

    def folders(self, bucket: str, prefix: str) -> Iterator[str]:
        """Names of the S3 folders directly under `prefix`."""
        paging: dict[str, str] = {}
        while True:
            page = self.ask(
                "s3", "list_objects_v2", Bucket=bucket, Prefix=f"{prefix}/", Delimiter="/", **paging
            )
            yield from (entry["Prefix"].split("/")[-2] for entry in page.get("CommonPrefixes", []))
            if not page.get("IsTruncated"):
                return
            paging = {"ContinuationToken": page["NextContinuationToken"]}


def _session(*, keyless: bool) -> botocore.session.Session:
    nowhere = (None, None, os.devnull, None)
    blind = {"profile": (None,) * 4, "config_file": nowhere, "credentials_file": nowhere}
    session = botocore.session.Session(session_vars=blind if keyless else None)
    session.register_component("data_loader", _MODELS)
    session.get_component("response_parser_factory").set_parser_defaults(timestamp_parser=_moment)
    if keyless:
        session.set_credentials("emulator", "emulator")
    return session


def _moment(value: Any) -> Any:
    """A time in an answer. botocore's own reader takes most of the time of a search."""
    for read in (datetime.fromisoformat, parsedate_to_datetime) if isinstance(value, str) else ():
        with suppress(ValueError):
            if (moment := read(value)).tzinfo:
                return moment
    return parse_timestamp(value)


def _sorted(error: Exception) -> BackendError:
    if isinstance(error, exceptions.EndpointConnectionError | exceptions.ConnectTimeoutError):
        return BusyError("The service cannot be reached. Check the network.")
    if isinstance(error, exceptions.HTTPClientError | exceptions.ConnectionError):
        return UnknownOutcomeError(f"The connection failed ({type(error).__name__}).")
    if isinstance(error, exceptions.IncompleteReadError | exceptions.FlexibleChecksumError):
        return UnknownOutcomeError("An answer was cut short.")
    if not isinstance(error, exceptions.ClientError):
        return RefusedError(f"{error}. {_BAD_CREDENTIALS}")
    code = error.response["Error"].get("Code", "")
    status = error.response["ResponseMetadata"]["HTTPStatusCode"]
    message = error.response["Error"].get("Message", "")
    said = f"{error.operation_name} answered {code}: {message}".rstrip(".: ") + "."
    if code in _BUSY or status == 429:
        return BusyError(said)
    if status >= 500 or status in (408, 409):
        return UnknownOutcomeError(said)
    if status == 404 or "quantumTaskArn is invalid" in message:
        return MissingError(said)
    if code.startswith("AccessDenied") or code == "403":
        return DeniedError(f"{said} The manual's first hardware run lists the permissions needed.")
    if status in (401, 403) or "Token" in code or "Signature" in code:
        return RefusedError(f"{error.operation_name} answered {code}. {_BAD_CREDENTIALS}")
    if "spending limit" in message.lower():
        return RefusedError(f"{said} This is your AWS spending limit: raise it in the AWS console.")
    return RefusedError(f"{said} {error.response.get('programSetValidationFailures', '')}".strip())
