"""The ledger: what was ordered, sent, stored and paid. Only what it says has happened."""

import json
import sqlite3
import threading
import time
import weakref
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack, cast

from qjobs.errors import BudgetError, DamagedRunError, QjobsError
from qjobs.money import dollars, from_micros, to_cents, to_micros
from qjobs.store.schema import Facts

if TYPE_CHECKING:
    from qjobs.orders.orders import OrderDocument


@dataclass(frozen=True)
class Attempt:
    """One try at some circuits of a batch. `docs/store-format.md` describes the fields."""

    name: str
    batch: str
    number: int
    token: str
    circuits: str
    price: int
    sent_at: float
    state: str = "sending"
    task: str | None = None
    ended_at: float | None = None
    charged: int = 0
    measured: str = ""
    measured_count: int = 0
    failure: str | None = None

    @classmethod
    def new(
        cls, run_id: str, batch: str, number: int, circuits: str, price: int, sent_at: float
    ) -> "Attempt":
        """An unsent attempt. Every copy of a run gives the same try the same token."""
        name = f"{batch}-{number}"
        return cls(name, batch, number, f"{run_id}-{name}", circuits, price, sent_at)

    @property
    def order(self) -> str:
        return self.batch.partition("-")[0]

    @property
    def open(self) -> bool:
        return self.ended_at is None


@dataclass(frozen=True)
class Purse:
    budget: Decimal
    spent: Decimal
    reserved: Decimal

    @property
    def committed(self) -> Decimal:
        return self.spent + self.reserved

    @property
    def left(self) -> Decimal:
        return self.budget - self.committed


class Ledger:
    """A connection to `ledger.sqlite`, or to memory when `path` is None."""

    def __init__(self, path: Path | None, *, create: bool = False) -> None:
        self._path = path
        self._lock = threading.RLock()
        mode = "rwc" if create else "rw"
        address = f"{path.resolve().as_uri()}?mode={mode}" if path else ":memory:"
        with self._translated():
            self._db = sqlite3.connect(
                address, uri=True, timeout=60, isolation_level=None, check_same_thread=False
            )
            weakref.finalize(self, self._db.close)
            # A rollback journal keeps the ledger one file, so a plain copy of a run is whole.
            self._db.execute("PRAGMA synchronous = EXTRA")
            if create:
                schema = Path(__file__).with_name("schema.sql").read_text()
                self._db.executescript(f"BEGIN; {schema} COMMIT;")

    def close(self) -> None:
        self._db.close()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All or nothing, and one consistent view for a reader. Transactions may nest."""
        with self._lock, self._translated():
            if self._db.in_transaction:
                yield
                return
            self._db.execute("BEGIN")
            with self._db:
                yield

    @contextmanager
    def trial(self) -> Iterator[None]:
        """Make changes only to see what they would lead to. They are undone at the end."""
        with self.transaction():
            yield
            self._db.rollback()

    def query(self, sql: str, *values: Any) -> list[Any]:
        with self._lock, self._translated():
            return self._db.execute(sql, values).fetchall()

    def facts(self) -> Facts:
        stored = {key: json.loads(value) for key, value in self.query("SELECT * FROM facts")}
        return cast(Facts, dict.fromkeys(Facts.__annotations__) | stored)

    def set_facts(self, **facts: Unpack[Facts]) -> None:
        with self.transaction():
            for key, value in facts.items():
                self.query("REPLACE INTO facts VALUES (?, ?)", key, json.dumps(value))

    def purse(self) -> Purse:
        return Purse(*map(from_micros, self.query("SELECT budget, spent, reserved FROM purse")[0]))

    def set_budget(self, budget: Decimal) -> None:
        committed = self.purse().committed
        if budget < committed:
            raise BudgetError(
                f"The budget is a total for the run's whole life, and {dollars(committed)} is "
                f"already spent or reserved. Give --budget {to_cents(committed)} or more."
            )
        self.query("UPDATE purse SET budget = ?", to_micros(budget))

    def seal(self, name: str, digest: str) -> None:
        self.query("REPLACE INTO parts VALUES (?, ?)", name, digest)

    def parts(self, prefix: str = "") -> dict[str, str]:
        """Sealed parts whose names start with `prefix`, and their digests, by name."""
        return dict(self.query("SELECT * FROM parts WHERE name GLOB ? ORDER BY 1", prefix + "*"))

    def add_order(self, document: "OrderDocument", circuits: int, tasks: int, shots: int) -> None:
        row = (document["key"], json.dumps(document), circuits, tasks, shots)
        self.query("INSERT INTO orders VALUES (?, ?, ?, ?, ?)", *row)

    def orders(self) -> "list[OrderDocument]":
        return [json.loads(text) for text in self.order_texts()]

    def order_texts(self) -> list[str]:
        return [text for (text,) in self.query("SELECT document FROM orders ORDER BY rowid")]

    def cut_orders_short(self) -> None:
        """Count every order as finished with the circuits that it has."""
        self.query(
            "UPDATE orders SET circuits = (SELECT total(measured_count) FROM attempts "
            "WHERE batch > key AND batch < key || '.')"
        )

    def withdraw_approval(self) -> None:
        """From now on nothing is sent until the user has said yes again."""
        self.set_facts(approved=None)

    def progress(self) -> tuple[int, int]:
        """Circuits measured, and circuits ordered."""
        done, total = self.query(
            "SELECT (SELECT total(measured_count) FROM attempts), total(circuits) FROM orders"
        )[0]
        return int(done), int(total)

    def finished_orders(self) -> set[str]:
        rows = self.query(
            "SELECT key FROM orders WHERE circuits <= (SELECT CASE WHEN count(*) = count(ended_at) "
            "THEN total(measured_count) END FROM attempts WHERE batch > key AND batch < key || '.')"
        )
        return {key for (key,) in rows}

    def task_counts(self) -> dict[str, int]:
        return dict(self.query("SELECT state, count(*) FROM attempts GROUP BY state"))

    def attempts(self, batch: str | None = None) -> list[Attempt]:
        where, values = ("WHERE batch = ?", [batch]) if batch else ("", [])
        rows = self.query(f"SELECT * FROM attempts {where} ORDER BY number, name", *values)
        return [Attempt(*row) for row in rows]

    def open_attempts(self) -> list[Attempt]:
        rows = self.query("SELECT * FROM attempts WHERE ended_at IS NULL")
        return [Attempt(*row) for row in rows]

    def reserve(self, attempt: Attempt, request: str = "") -> None:
        """Record an attempt, its request and its full price. Nothing is sent before this."""
        row = tuple(vars(attempt).values())
        with self.transaction():
            self.query(f"INSERT INTO attempts VALUES ({', '.join('?' * len(row))})", *row)
            if request:
                body = zlib.compress(request.encode(), 1)
                self.query("REPLACE INTO requests VALUES (?, ?)", attempt.name, body)

    def request(self, attempt: Attempt) -> str:
        (body,) = self.query("SELECT body FROM requests WHERE attempt = ?", attempt.name)[0]
        return zlib.decompress(body).decode()

    def release(self, attempt: Attempt) -> None:
        """Forget an attempt that made no task, unless one has been found for it meanwhile."""
        self.query("DELETE FROM attempts WHERE name = ? AND task IS NULL", attempt.name)

    def forget_free(self, name: str) -> None:
        """Forget a simulated attempt and its counts, so that it is computed again."""
        with self.transaction():
            self.query("DELETE FROM attempts WHERE name = ? AND price = 0", name)
            self.query("DELETE FROM parts WHERE name = ?", f"counts/{name}")

    def update(self, attempt: Attempt, **changes: Any) -> Attempt:
        columns = ", ".join(f"{column} = ?" for column in changes)
        self.query(f"UPDATE attempts SET {columns} WHERE name = ?", *changes.values(), attempt.name)
        return replace(attempt, **changes)

    def add_calibration(self, capabilities: str) -> None:
        self.query("INSERT OR IGNORE INTO calibrations VALUES (?, ?)", time.time(), capabilities)

    def calibrations(self) -> list[tuple[float, str]]:
        """When each capabilities document was first seen, and its text, oldest first."""
        return self.query("SELECT seen_at, capabilities FROM calibrations ORDER BY 1")

    def problems(self) -> list[str]:
        """Damage that SQLite finds, and totals that disagree with the attempts."""
        found = [row[0] for row in self.query("PRAGMA integrity_check") if row[0] != "ok"]
        (balanced,) = self.query(
            "SELECT spent = (SELECT total(charged) FROM attempts) AND "
            "reserved = (SELECT total(price) FROM attempts WHERE ended_at IS NULL) FROM purse"
        )[0]
        return found if balanced else [*found, "its totals disagree with its attempts"]

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            kind = getattr(error, "sqlite_errorname", "")
            if "within_budget" in str(error):
                raise BudgetError("The budget does not cover the next task.") from error
            if kind.startswith(("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_READONLY", "SQLITE_BUSY")):
                raise QjobsError(
                    f"Could not write to {self._path}: {error}. What was stored is safe. "
                    "Make room or fix the permissions, then resume."
                ) from error
            raise DamagedRunError(
                f"The ledger {self._path} is missing or damaged ({error}). Nothing was changed. "
                "Put back an earlier copy of it: a resume finds the tasks sent since then and "
                "does not pay for them again."
            ) from error
