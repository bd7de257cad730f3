"""The emulator as a Python object: start it, change its faults and read its bill and tasks."""

import json
import re
import time
from collections import Counter
from decimal import Decimal
from functools import cached_property
from pathlib import Path
from typing import Self

from qjobs.emulator import results, spending
from qjobs.emulator.database import Database, Task
from qjobs.emulator.faults import Faults
from qjobs.emulator.gateway import Gateway
from qjobs.emulator.listener import Listener
from qjobs.errors import InputError, QjobsError

_NO_FAULTS = Faults()


class TaskRecord:
    """What the emulator knows of one accepted task, whatever it shows its clients.

    Attributes:
        shots: The total over its executables.
        price: What it adds to the bill, in dollars; 0 if it was cancelled in time.
        succeeded: For each executable, whether it has run and given a result.
    """

    def __init__(self, task: Task, status: str, database: Database) -> None:
        self._task = task
        self._database = database
        self.arn = task.arn
        self.token = task.token
        self.tags = json.loads(task.tags)
        self.device_arn = task.device_arn
        self.bucket = task.bucket
        self.directory = task.directory
        self.shots = task.shots
        self.status = status
        self.price = Decimal(0 if status == "CANCELLED" else task.price)
        self.succeeded = tuple(task.has_run and failure == "0" for failure in task.failures)

    @cached_property
    def sources(self) -> tuple[str, ...]:
        """The OpenQASM of each program."""
        return results.sources(self._database, self._task)

    @cached_property
    def counts(self) -> tuple[dict[str, int] | None, ...]:
        """Each executable's histogram, lowest measured qubit first; None without a result."""
        return results.counts(self._database, self._task)

    def __repr__(self) -> str:
        return f"<TaskRecord {self.token}: {self.status}, {self.shots} shots, ${self.price}>"


class Emulator:
    """Serves Braket, S3 and STS on 127.0.0.1, in threads, inside a `with` block.

    Its bill and tasks can be read whether or not it is serving.

    Args:
        directory: Where it keeps its state, which then survives a kill. None keeps nothing.
        faults: What to do wrong.
        port: 0 takes a free one.
        account: The twelve digits that it gives as the caller's AWS account.
        seed: With each task's number, decides the outcomes.
    """

    def __init__(
        self,
        directory: Path | None = None,
        *,
        faults: Faults = _NO_FAULTS,
        port: int = 0,
        account: str = "000000000000",
        seed: int = 0,
    ) -> None:
        if not re.fullmatch(r"[0-9]{12}", account):
            raise InputError(f"An AWS account has twelve digits, not {account!r}.")
        if not 0 <= port < 2**16:
            raise InputError(f"The port must be from 0 to 65535, not {port}.")
        if seed < 0:
            raise InputError(f"The seed must be 0 or more, not {seed}.")
        self._port = port
        self._listener: Listener | None = None
        self._database = Database(Path(directory) if directory else None, account, seed)
        self._gateway = Gateway(self._database, faults)

    def __enter__(self) -> Self:
        try:
            self._listener = Listener(self._port, self._gateway)
        except OSError as error:
            raise InputError(
                f"The emulator cannot listen on port {self._port}: {error.strerror}. "
                "Choose another port, or 0 for any free one."
            ) from error
        return self

    def __exit__(self, *exception: object) -> None:
        if self._listener:
            self._listener.close()
            self._listener = None
        self._database.checkpoint()

    @property
    def url(self) -> str:
        """The value for `AWS_ENDPOINT_URL`."""
        if self._listener is None:
            raise QjobsError("The emulator is not serving. Use it in a `with` block.")
        return f"http://127.0.0.1:{self._listener.server_address[1]}"

    @property
    def faults(self) -> Faults:
        """The faults in force. Assigning new ones also renews expired credentials."""
        return self._gateway.faults

    @faults.setter
    def faults(self, faults: Faults) -> None:
        self._database.advance(time.time(), self.faults)
        self._gateway.set_faults(faults)

    def bill(self) -> Decimal:
        """Dollars for every accepted task, even a failed one, unless cancelled before it ran."""
        return spending.bill(self._database)

    def tasks(self) -> list[TaskRecord]:
        """Every accepted task, oldest first."""
        now = time.time()
        if self._listener:
            self._database.advance(now, self.faults)
        tasks = reversed(list(self._database.tasks_from(self._database.next_number())))
        return [TaskRecord(task, task.status(now, self.faults), self._database) for task in tasks]

    def requests(self) -> Counter[tuple[str, int]]:
        """How often each (operation, HTTP status) was answered; 0 is a dropped connection."""
        return self._gateway.answered()
