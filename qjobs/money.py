"""Dollars, exactly. The ledger counts whole millionths of a dollar."""

import math
from decimal import Decimal, InvalidOperation

from qjobs import limits

MICRO = Decimal("0.000001")


def parse_budget(value: object) -> Decimal:
    """Read a budget, rounding down so that it is never more than the user gave."""
    try:
        budget = Decimal(str(value).strip().removeprefix("$"))
    except InvalidOperation:
        budget = Decimal("NaN")
    if not budget.is_finite() or not 0 <= budget <= limits.DOLLARS:
        raise ValueError(value)
    return from_micros(math.floor(budget / MICRO))


def to_micros(amount: Decimal) -> int:
    """Millionths of a dollar, rounding up so that a price is never understated."""
    return math.ceil(amount / MICRO)


def from_micros(micros: int) -> Decimal:
    return micros * MICRO


def to_cents(amount: Decimal) -> Decimal:
    """Round up to a whole cent, so that a budget copied from a message is enough."""
    return Decimal(math.ceil(amount * 100)).scaleb(-2)


def dollars(amount: Decimal | float) -> str:
    """Format for people.

    >>> dollars(Decimal("97526"))
    '$97,526.00'
    """
    return f"${amount:,.2f}"
