"""What the user allows a command to do."""

import re
from dataclasses import dataclass, field, fields
from decimal import Decimal
from typing import Any, Self

from qjobs.backends.connect import Connection
from qjobs.errors import InputError
from qjobs.money import parse_budget
from qjobs.show.watcher import Watcher


@dataclass(frozen=True)
class JobOptions:
    """The keywords that every measuring call takes. None of them changes what is measured.

    Attributes:
        budget: Dollars over the run's whole life. None keeps the run's present budget.
        partial: Spend up to the budget and pause, rather than refuse a plan that is over it.
        yes: Approve the spending without being asked.
        detach: Return once everything is queued.
        repeat: Pay for measurements that another run, or another copy of this one, holds.
        ignore_canary: Go on although the controls were bad.
        retry_canary: Measure the controls again.
        resend_unsettled: Send again what has no task, or no results, that can be found.
        fit_elsewhere: Pay for a kernel that is too large to fit on this machine.
        collect: The id of a lost run, whose tasks a new one takes over.
        quiet: Show no notes or progress.
    """

    budget: Decimal | None = None
    partial: bool = False
    yes: bool = False
    detach: bool = False
    repeat: bool = False
    ignore_canary: bool = False
    retry_canary: bool = False
    resend_unsettled: bool = False
    fit_elsewhere: bool = False
    collect: str | None = None
    quiet: bool = False
    access: Connection = field(default_factory=Connection)

    @property
    def watcher(self) -> Watcher:
        return Watcher(self.quiet)

    @classmethod
    def take(cls, keywords: dict[str, Any]) -> Self:
        """Remove the terms from `keywords`, leaving the rest."""
        access = Connection(
            **{each.name: keywords.pop(each.name, None) for each in fields(Connection)}
        )
        budget = keywords.pop("budget", None)
        flags = {f.name: keywords.pop(f.name, False) for f in fields(cls) if f.default is False}
        for name, value in flags.items():
            if not isinstance(value, bool):  # The text "no" must not approve spending.
                raise InputError(f"{name} must be True or False, not {value!r}.")
        collect = keywords.pop("collect", None)
        if collect is not None and not re.fullmatch("[0-9a-f]{32}", str(collect)):
            raise InputError(f"collect must be a run's id of 32 hex digits, not {collect!r}.")
        dollars = None if budget is None else parse_budget(budget)
        return cls(dollars, collect=collect, access=access, **flags)

    @classmethod
    def only(cls, keywords: dict[str, Any]) -> Self:
        terms = cls.take(keywords)
        if keywords:
            raise InputError(f"Unknown option: {', '.join(keywords)}.")
        return terms
