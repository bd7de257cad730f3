"""Counts, lists and signs as messages spell them."""

import re
from collections.abc import Iterable

# What a terminal or a browser would obey: control characters but for the newline, Unicode's own
# line breaks, and the marks that reorder text. Also undecodable bytes, which no stream accepts.
_OBEYED = re.compile(
    r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
)
_IN_ASCII = {
    **dict.fromkeys("–−·", "-"),
    **dict.fromkeys("’′", "'"),
    **dict.fromkeys("“”", '"'),
    **{"×": "x", "±": "+/-", "≈": "~", "≤": "<=", "≥": ">=", "→": "->", "²": "^2", "√": "sqrt "},
    **{"γ": "gamma", "ε": "epsilon", "θ": "theta", "λ": "lambda", "π": "pi", "σ": "sigma"},
    **{"…": "...", "\ufffd": "?"},
}


def inert(text: str, encoding: str | None = "utf-8") -> str:
    """`text` with nothing that a terminal would obey, and nothing that `encoding` lacks.

    >>> print(inert("R² on 2 × 2 \\x1b[0m", "ascii"))
    R^2 on 2 x 2 ?[0m
    """
    text = _OBEYED.sub("\ufffd", text)
    return re.sub(r"[^\x00-\x7f]", lambda sign: _spelled(sign[0], encoding or "utf-8"), text)


def _spelled(sign: str, encoding: str) -> str:
    if sign.encode(encoding, "ignore").decode(encoding):
        return sign
    return _IN_ASCII.get(sign) or ascii(sign)[1:-1]


def listing(names: Iterable[str], most: int = 30) -> str:
    """Quote names for a message, leaving out the middle of a long list."""
    quoted = [repr(name if len(name) <= 60 else name[:57] + "...") for name in names]
    if len(quoted) > most:
        quoted[most - 3 : -2] = [f"... {len(quoted) - most + 1:,} more ..."]
    return ", ".join(quoted)


def counted(amount: int, noun: str) -> str:
    """`1 row`, `2 rows`."""
    return f"{amount:,} {noun}{'' if amount == 1 else 's'}"
