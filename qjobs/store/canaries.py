"""A run's control readings, and which of them speaks for which counts."""

import bisect
from dataclasses import dataclass

import numpy as np

from qjobs.arrays import Floats, State
from qjobs.plan.controls import Canary
from qjobs.store import contents
from qjobs.store.run import StoredRun


def latest_canary(run: StoredRun) -> tuple[str, Canary | None] | None:
    """The key of the last order of controls, with its readings once it is finished."""
    orders = _control_orders(run)
    if not orders:
        return None
    key = orders[-1]["key"]
    return key, _read(run, orders[-1]) if key in run.ledger.finished_orders() else None


@dataclass(frozen=True)
class Guards:
    """Each part of counts was taken under the last canary that was sent before it.

    Attributes:
        canaries: Those that guard any counts.
        of_part: Each part's canary, numbered from 1; 0 for none.
        circuits: How many circuits each canary guards.
    """

    pack: int
    canaries: list[Canary]
    of_part: dict[str, int]
    circuits: list[int]

    @classmethod
    def of(cls, run: StoredRun) -> "Guards":
        pack, finished = run.manifest.plan["pack"], run.ledger.finished_orders()
        orders = {each["key"]: each for each in _control_orders(run) if each["key"] in finished}
        attempts = [each for each in run.ledger.attempts() if each.measured] if orders else []
        sent = sorted((each.sent_at, each.order) for each in attempts if each.order in orders)
        keys: list[str] = []
        of_part, circuits = {}, []
        for attempt in attempts:
            before = bisect.bisect(sent, (attempt.sent_at, ""))
            if before and not attempt.order.startswith("c"):
                if (key := sent[before - 1][1]) not in keys:
                    keys.append(key)
                    circuits.append(0)
                of_part[f"counts/{attempt.name}"] = keys.index(key) + 1
                circuits[keys.index(key)] += attempt.measured_count
        return cls(pack, [_read(run, orders[key]) for key in keys], of_part, circuits)

    def first_slot(self, part: str) -> int:
        """Slots are numbered on from one canary to the next, since each has its own noise."""
        return self.of_part.get(part, 0) * self.pack

    def slot_survival(self, gate_ratio: float) -> Floats | None:
        if not self.canaries:
            return None
        survivals = (canary.slot_survival(gate_ratio) for canary in self.canaries)
        return np.concatenate([np.ones(self.pack), *survivals])

    def survival(self, gate_ratio: float) -> float | None:
        """That of the canary which guards the most circuits."""
        if not self.canaries:
            return None
        return self.canaries[int(np.argmax(self.circuits))].survival(gate_ratio)


def _control_orders(run: StoredRun) -> list[State]:
    return [order for order in run.ledger.orders() if order["kind"] == "controls"]


def _read(run: StoredRun, order: State) -> Canary:
    parts = contents.read_parts(run, f"counts/{order['key']}")
    _, _, shots, slot = np.concatenate([part["cells"] for part in parts], axis=1)
    right = np.concatenate([part["zeros"] for part in parts])
    right, shots = (np.bincount(slot, weights).astype(float) for weights in (right, shots))
    return Canary(right, shots, order["expected_wrong"])
