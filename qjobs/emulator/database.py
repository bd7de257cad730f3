"""All that the emulator remembers, in one SQLite file that is synced before each answer."""

import sqlite3
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from qjobs.devices import known_devices
from qjobs.emulator.faults import Faults
from qjobs.errors import InputError

_TABLES = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
CREATE TABLE IF NOT EXISTS tasks (
    number INTEGER PRIMARY KEY, id TEXT UNIQUE, arn TEXT, token TEXT, digest TEXT, device_arn TEXT,
    parameters TEXT, shots INTEGER, price TEXT, bucket TEXT, directory TEXT, tags TEXT, kind TEXT,
    programs INTEGER, failures TEXT, created REAL, ended REAL, cancellation TEXT);
CREATE INDEX IF NOT EXISTS tasks_by_token ON tasks (token);
CREATE INDEX IF NOT EXISTS waiting_tasks ON tasks (created) WHERE ended IS NULL;
CREATE TABLE IF NOT EXISTS actions (
    task INTEGER PRIMARY KEY, device TEXT, faults TEXT, action TEXT);
CREATE TABLE IF NOT EXISTS counts (task INTEGER PRIMARY KEY, counts TEXT);
CREATE TABLE IF NOT EXISTS buckets (name TEXT PRIMARY KEY);
CREATE TABLE IF NOT EXISTS objects (
    bucket TEXT, key TEXT, task INTEGER, modified REAL, body BLOB, PRIMARY KEY (bucket, key));
CREATE TABLE IF NOT EXISTS spending_limits (
    arn TEXT PRIMARY KEY, token TEXT, device_arn TEXT UNIQUE, dollars TEXT, start REAL, stop REAL,
    created REAL, updated REAL, first_task INTEGER);
"""
_TASKS_AT_ONCE = 200


@dataclass(frozen=True)
class Task:
    """A row of the table of tasks. Which of its circuits fail is settled when it is accepted.

    Attributes:
        number: Its place in the order of creation, from 1.
        digest: Of the request, to tell a replay from a reused token.
        kind: The schema of its action: one program, or a program set.
        failures: "1" for each executable that fails, "0" for each that succeeds.
        cancellation: "", "CANCELLING" when asked for too late, or "CANCELLED".
    """

    number: int
    id: str
    arn: str
    token: str
    digest: str
    device_arn: str
    parameters: str
    shots: int
    price: str
    bucket: str
    directory: str
    tags: str
    kind: str
    programs: int
    failures: str
    created: float
    ended: float | None = None
    cancellation: str = ""

    @property
    def outcome(self) -> str:
        """The status in which it ends."""
        if self.cancellation == "CANCELLED":
            return "CANCELLED"
        return "FAILED" if "1" in self.failures else "COMPLETED"

    @property
    def has_run(self) -> bool:
        return self.ended is not None and self.outcome != "CANCELLED"

    @property
    def successful_shots(self) -> int:
        return self.shots // len(self.failures) * self.failures.count("0")

    def status(self, now: float, faults: Faults) -> str:
        if self.ended is not None:
            return self.outcome
        if self.cancellation:
            return self.cancellation
        if faults.offline or faults.paused:
            return "QUEUED"
        waited = now - self.created
        # Arbitrary shares of the wait, so that a client sees each status.
        if waited < min(0.1 * faults.queue_seconds, 1):
            return "CREATED"
        return "QUEUED" if waited < 0.9 * faults.queue_seconds else "RUNNING"


class Database:
    """One account's state, shared by all threads. Without a directory, the file is temporary."""

    def __init__(self, directory: Path | None, account: str, seed: int) -> None:
        self.account, self.seed = account, seed
        self.devices = {device.arn: device for device in known_devices()}
        self._lock = threading.RLock()
        try:
            if directory:
                directory.mkdir(parents=True, exist_ok=True)
            path = directory / "emulator.sqlite" if directory else ""
            self._connection = sqlite3.connect(
                path, timeout=30, isolation_level=None, check_same_thread=False
            )
            weakref.finalize(self, self._connection.close)
            self._connection.executescript(_TABLES)
        except (OSError, sqlite3.Error) as error:
            raise InputError(
                f"The emulator cannot keep its state in {directory}: {error}. "
                "Give it a folder that it can write to, or restore this one from a copy."
            ) from error

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self._lock, self._connection:
            self._connection.execute("BEGIN IMMEDIATE")
            yield

    def run(self, statement: str, *values: Any) -> list[Any]:
        """Run one statement and return its rows."""
        with self._lock:
            return self._connection.execute(statement, values).fetchall()

    def put(self, table: str, *values: Any) -> None:
        self.run(f"REPLACE INTO {table} VALUES ({','.join('?' * len(values))})", *values)

    def task(self, column: str, value: str | int) -> Task | None:
        """The newest task with this value in a column."""
        rows = self.run(f"SELECT * FROM tasks WHERE {column} = ? ORDER BY number DESC", value)
        return Task(*rows[0]) if rows else None

    def has_bucket(self, name: str) -> bool:
        return bool(self.run("SELECT 1 FROM buckets WHERE name = ?", name))

    def next_number(self) -> int:
        return int(self.run("SELECT coalesce(max(number), 0) + 1 FROM tasks")[0][0])

    def tasks_from(self, number: int) -> Iterator[Task]:
        """The task of this number and all before it, newest first."""
        query = "SELECT * FROM tasks WHERE number <= ? ORDER BY number DESC LIMIT ?"
        while rows := self.run(query, number, _TASKS_AT_ONCE):
            yield from (Task(*row) for row in rows)
            number = rows[-1][0] - 1

    def advance(self, now: float, faults: Faults) -> None:
        """End the tasks that have waited long enough."""
        if not (faults.offline or faults.paused):
            self.run(
                "UPDATE tasks SET ended = created + ? WHERE ended IS NULL AND created <= ?",
                faults.queue_seconds,
                now - faults.queue_seconds,
            )

    def checkpoint(self) -> None:
        """Fold the log into the main file, so that a copy of that file is whole."""
        self.run("PRAGMA wal_checkpoint(TRUNCATE)")
