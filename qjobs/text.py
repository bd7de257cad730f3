"""Counts and lists as messages spell them."""

from collections.abc import Iterable


def listing(names: Iterable[str], most: int = 30) -> str:
    """Quote names for a message, leaving out the middle of a long list."""
    quoted = [repr(name if len(name) <= 60 else name[:57] + "...") for name in names]
    if len(quoted) > most:
        quoted[most - 3 : -2] = [f"... {len(quoted) - most + 1:,} more ..."]
    return ", ".join(quoted)


def counted(amount: int, noun: str) -> str:
    """`1 row`, `2 rows`."""
    return f"{amount:,} {noun}{'' if amount == 1 else 's'}"
