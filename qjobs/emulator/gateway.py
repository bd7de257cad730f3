"""Routes each request to its operation, past the rate limits and the faults of the network."""

import logging
import random
import re
import threading
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from qjobs.emulator import catalogue, s3, spending, submission, tasks
from qjobs.emulator.database import Database
from qjobs.emulator.faults import Faults
from qjobs.emulator.wire import HttpResponse, Request, ServiceError, json_response, xml_response

# Braket's quotas: requests a second, and burst.
_QUOTAS = {
    "CreateQuantumTask": (20, 40),
    "GetQuantumTask": (100, 500),
    "SearchQuantumTasks": (5, 50),
    "CancelQuantumTask": (2, 20),
    "GetDevice": (5, 50),
    "SearchDevices": (5, 50),
    "overall": (140, 600),
}
_EXPIRED = {
    "braket": (403, "ExpiredTokenException"),
    "s3": (400, "ExpiredToken"),
    "sts": (403, "ExpiredToken"),
}


class _Route(NamedTuple):
    service: str
    operation: str
    pattern: str  # Of "METHOD /path". The handler takes the database, the request and its groups.
    handler: Callable[..., HttpResponse]


def _identity(database: Database, request: Request) -> HttpResponse:
    if b"Action=GetCallerIdentity" not in request.body:
        raise ServiceError(400, "InvalidAction", "The emulator serves only GetCallerIdentity.")
    user = f"arn:aws:iam::{database.account}:user/emulator"
    identity = {"Arn": user, "UserId": "EMULATOR", "Account": database.account}
    return xml_response("GetCallerIdentityResponse", {"GetCallerIdentityResult": identity})


def _bill(database: Database, request: Request) -> HttpResponse:
    accepted = database.next_number() - 1
    return json_response({"bill_usd": str(spending.bill(database)), "tasks": accepted})


_ROUTES = [
    _Route("emulator", "Bill", "GET /emulator/bill", _bill),
    _Route("braket", "CreateQuantumTask", "POST /quantum-task", submission.create),
    _Route("braket", "GetQuantumTask", "GET /quantum-task/(.+)", tasks.get),
    _Route("braket", "SearchQuantumTasks", "POST /quantum-tasks", tasks.search),
    _Route("braket", "CancelQuantumTask", "PUT /quantum-task/(.+)/cancel", tasks.cancel),
    _Route("braket", "GetDevice", "GET /device/(.+)", catalogue.get),
    _Route("braket", "SearchDevices", "POST /devices", catalogue.search),
    _Route("braket", "CreateSpendingLimit", "POST /spending-limit", spending.create),
    _Route("braket", "SearchSpendingLimits", "POST /spending-limits", spending.search),
    _Route("braket", "UpdateSpendingLimit", "PATCH /spending-limit/(.+)/update", spending.update),
    _Route("braket", "DeleteSpendingLimit", "DELETE /spending-limit/(.+)/delete", spending.delete),
    _Route("sts", "GetCallerIdentity", "POST /", _identity),
    _Route("s3", "CreateBucket", "PUT /([^/]+)/?", s3.create),
    _Route("s3", "HeadBucket", "HEAD /([^/]+)/?", s3.head),
    _Route("s3", "ListObjectsV2", "GET /([^/]+)/?", s3.list_objects),
    _Route("s3", "GetObject", "GET /([^/]+)/(.+)", s3.get_object),
    _Route("s3", "HeadObject", "HEAD /([^/]+)/(.+)", s3.get_object),
    _Route("s3", "PutObject", "PUT /([^/]+)/(.+)", s3.put_object),
]


class _TokenBucket:
    def __init__(self, rate: float, burst: float) -> None:
        self._rate, self._burst = rate, burst
        self._left, self._counted_at = burst, 0.0

    def take(self, now: float) -> bool:
        earned = max(now - self._counted_at, 0) * self._rate
        self._left = min(self._left + earned, self._burst)
        self._counted_at = max(now, self._counted_at)
        if self._left < 1:
            return False
        self._left -= 1
        return True


class Gateway:
    """The three services behind one address."""

    def __init__(self, database: Database, faults: Faults) -> None:
        self._database = database
        self._lock = threading.Lock()
        self._allowances = {name: _TokenBucket(*quota) for name, quota in _QUOTAS.items()}
        self._answered: Counter[tuple[str, int]] = Counter()
        self._uses_of_key: Counter[str] = Counter()
        self._chance = random.Random()
        self.set_faults(faults)

    def set_faults(self, faults: Faults) -> None:
        """Renew all credentials, and reseed the faults so that a resumed run meets other ones."""
        with self._lock:
            self.faults = faults
            self._uses_of_key.clear()
            self._chance.seed(f"{self._database.seed}/{faults.seed}/{self._database.next_number()}")

    def answered(self) -> Counter[tuple[str, int]]:
        with self._lock:
            return self._answered.copy()

    def answer(self, request: Request) -> HttpResponse | None:
        """The response, or None to drop the connection."""
        for route in _ROUTES:
            match = re.fullmatch(route.pattern, f"{request.method} {request.path}")
            if match and request.service in ("", route.service):
                response = self._follow(route, request, match.groups())
                with self._lock:
                    self._answered[route.operation, response.status if response else 0] += 1
                return response
        unknown = ServiceError(400, "UnknownOperationException", "The emulator does not do this.")
        return _error_response(request.service, unknown)

    def _follow(
        self, route: _Route, request: Request, arguments: tuple[str, ...]
    ) -> HttpResponse | None:
        faults, creates = request.faults, route.operation == "CreateQuantumTask"
        try:
            self._admit(route, request)
            if creates and self._happens(faults.quota_exceeded):
                raise ServiceError(402, "ServiceQuotaExceededException", "A quota is used up.")
            if creates and self._happens(faults.error_before_accept):
                raise _internal_error()
            self._database.advance(request.now, faults)
            response = route.handler(self._database, request, *arguments)
            if creates and self._happens(faults.error_after_accept):
                raise _internal_error()
        except ServiceError as error:
            return _error_response(route.service, error)
        except Exception as error:
            logging.getLogger(__name__).exception("The emulator failed in %s", route.operation)
            return _error_response(route.service, _internal_error(f"The emulator failed: {error}"))
        return None if creates and self._happens(faults.drop_after_accept) else response

    def _admit(self, route: _Route, request: Request) -> None:
        faults = request.faults
        if faults.expired_credentials is not None and route.service in _EXPIRED:
            with self._lock:
                self._uses_of_key[request.access_key] += 1
                if self._uses_of_key[request.access_key] > faults.expired_credentials:
                    message = "The security token included in the request is expired"
                    raise ServiceError(*_EXPIRED[route.service], message)
        if route.service == "s3" and self._happens(faults.s3_error):
            raise ServiceError(503, "SlowDown", "Reduce your request rate.")
        if route.service == "braket" and self._is_throttled(route.operation, request):
            raise ServiceError(429, "ThrottlingException", "Rate exceeded")

    def _is_throttled(self, operation: str, request: Request) -> bool:
        if self._happens(request.faults.throttle):
            return True
        if request.faults.no_rate_limits:
            return False
        names = [name for name in (operation, "overall") if name in _QUOTAS]
        with self._lock:
            return not all(self._allowances[name].take(request.now) for name in names)

    def _happens(self, rate: float) -> bool:
        return rate > 0 and self._chance.random() < rate


def _internal_error(message: str = "An internal error occurred.") -> ServiceError:
    return ServiceError(500, "InternalServiceException", message)


def _error_response(service: str, error: ServiceError) -> HttpResponse:
    content = {"Code": error.code, "Message": str(error)}
    if service == "s3":
        return xml_response("Error", content, error.status)
    if service == "sts":
        return xml_response("ErrorResponse", {"Error": content}, error.status)
    body = {"message": str(error)} | error.details
    return json_response(body, error.status, **{"x-amzn-ErrorType": error.code})
