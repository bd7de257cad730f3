"""What the user allows a command to do."""

from dataclasses import dataclass, field, fields
from decimal import Decimal
from typing import Any, Self

from qjobs.backends.connect import Access
from qjobs.errors import InputError
from qjobs.money import parse_budget
from qjobs.show.watcher import Watcher


@dataclass(frozen=True)
class Terms:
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
    quiet: bool = False
    access: Access = field(default_factory=Access)

    @property
    def watcher(self) -> Watcher:
        return Watcher(self.quiet)

    @classmethod
    def take(cls, keywords: dict[str, Any]) -> Self:
        """Remove the terms from `keywords`, leaving the rest."""
        access = Access(**{each.name: keywords.pop(each.name, None) for each in fields(Access)})
        budget = keywords.pop("budget", None)
        flags = {f.name: keywords.pop(f.name, False) for f in fields(cls) if f.default is False}
        for name, value in flags.items():
            if not isinstance(value, bool):  # The text "no" must not approve spending.
                raise InputError(f"{name} must be True or False, not {value!r}.")
        return cls(None if budget is None else parse_budget(budget), access=access, **flags)

    @classmethod
    def only(cls, keywords: dict[str, Any]) -> Self:
        terms = cls.take(keywords)
        if keywords:
            raise InputError(f"Unknown option: {', '.join(keywords)}.")
        return terms
