"""The decision to spend, case by case."""

from dataclasses import replace
from decimal import Decimal

import pytest

from qjobs.errors import RunStoppedError
from qjobs.jobs.decision import Consent, Situation, decide

YES = Consent(budget=Decimal(100), task_price=Decimal("0.3"), shot_price=Decimal("0.08"))
INTERRUPTED = Situation(cost=Decimal(60), committed=Decimal(40), asked=YES, standing=YES)
QUEUED = {"cost": Decimal(0)}
CASES = {
    "interrupted": ({}, "send", None),
    "cheaper today": ({"asked": replace(YES, shot_price=Decimal("0.07"))}, "send", None),
    "dearer today": ({"asked": replace(YES, shot_price=Decimal("0.09"))}, "ask", None),
    "a dearer task": ({"asked": replace(YES, task_price=Decimal(1))}, "ask", None),
    "a higher budget": ({"asked": replace(YES, budget=Decimal(101))}, "ask", None),
    "withdrawn": ({"standing": None}, "ask", None),
    "new work": ({"adds_work": True}, "ask", None),
    "new work that a newer copy paid for": (QUEUED | {"adds_work": True}, "send", None),
    "all queued, withdrawn": (QUEUED | {"standing": None}, "collect", "needs approval"),
    "all queued, yes again": (QUEUED | {"standing": None, "yes": True}, "ask", None),
    "a cent over": ({"cost": Decimal("60.01")}, "collect", "--budget 100.01"),
    "new work over": ({"cost": Decimal(61), "adds_work": True}, "refuse", "--budget 101.00"),
    "over, but partial": ({"cost": Decimal(61), "partial": True}, "send", None),
    "cancelled": ({"cancelled": True, "yes": True}, "collect", "cancelled"),
    "cancelled, all queued": (QUEUED | {"cancelled": True}, "collect", "cancelled"),
    "cancelled, new work": ({"cancelled": True, "adds_work": True}, "refuse", "cancelled"),
    "an older copy": ({"foreign_tasks": 2}, "collect", "older copy"),
    "an older copy, new work": ({"foreign_tasks": 2, "adds_work": True}, "refuse", "older"),
    "an older copy, regardless": ({"foreign_tasks": 2, "repeat": True}, "send", None),
    "new controls": ({"adds_controls": True}, "ask", None),
    "new controls over": ({"adds_controls": True, "cost": Decimal(61)}, "collect", "--budget"),
    "an older copy catching up": (
        {"foreign_tasks": 2, "claimed_tasks": 1, "adds_work": True},
        "collect",
        "older copy",
    ),
    "offline": ({"unavailable": RunStoppedError("offline")}, "collect", "offline"),
    "offline, all queued": (QUEUED | {"unavailable": RunStoppedError("offline")}, "send", None),
}


@pytest.mark.parametrize(("changes", "action", "reason"), CASES.values(), ids=CASES)
def test_the_decision(changes, action, reason):
    decision = decide(replace(INTERRUPTED, **changes))
    assert decision.action == action
    assert reason in str(decision.reason) if reason else decision.reason is None
