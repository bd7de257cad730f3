"""The kinds of value that an option takes. Each reads text from a command line or a Python value.

`read` raises ValueError or TypeError for a bad value, and accepts whatever it has returned.
"""

import math
from collections.abc import Collection
from numbers import Integral
from typing import Any

from qjobs import limits
from qjobs.money import parse_budget


class Value:
    """Anything, to be checked where it is used.

    Attributes:
        metavar: How `--help` shows it.
        words: Words that it takes, in any letter case.
        negatable: Whether the command line has a --no form.
    """

    negatable = False

    def __init__(self, metavar: str, words: Collection[str] = ()) -> None:
        self.metavar = metavar
        self.words = words

    def allowed(self) -> list[str]:
        """The alternatives, for an error message."""
        return list(self.words)

    def read(self, value: Any) -> Any:
        if isinstance(value, str) and value.strip().lower() in self.words:
            return value.strip().lower()
        return self._convert(value)

    def _convert(self, value: Any) -> Any:
        return value


class Text(Value):
    def _convert(self, value: Any) -> str:
        # Under an ASCII locale, a name such as Größe arrives as undecoded bytes.
        return str(value).encode(errors="surrogateescape").decode(errors="surrogateescape")


class Choice(Value):
    """One of the `words`, which may be a table of the registry, or else the word `also`."""

    def __init__(self, words: Collection[str], also: str | None = None) -> None:
        super().__init__("NAME", words)
        self._also = also

    def allowed(self) -> list[str]:
        return [self._also, *self.words] if self._also else list(self.words)

    def _convert(self, value: Any) -> str:
        if str(value).strip().lower() != self._also:
            raise ValueError
        return str(self._also)


class Flag(Value):
    """Only a bool, since the text "no" must not approve spending."""

    def __init__(self, *, negatable: bool = False) -> None:
        super().__init__("")
        self.negatable = negatable

    def allowed(self) -> list[str]:
        return ["true", "false"]

    def _convert(self, value: Any) -> bool:
        if not isinstance(value, bool):
            raise TypeError
        return value


class Number(Value):
    """A finite float from `least` to `most`. With `between`, the two ends are left out."""

    def __init__(
        self,
        least: float = 0,
        most: float = math.inf,
        *words: str,
        between: bool = False,
        metavar: str = "X",
    ) -> None:
        super().__init__("|".join([metavar, *words]), words)
        self._least, self._most, self._between = least, most, between

    def allowed(self) -> list[str]:
        least, most = f"{self._least:,.10g}", f"{self._most:,.10g}"
        if self._most == math.inf:
            span = f"above {least}" if self._between else f"of {least} or more"
        else:
            span = f"between {least} and {most}" if self._between else f"from {least} to {most}"
        return [f"{self._noun} {span}", *self.words]

    _noun = "a number"

    def _convert(self, value: Any) -> float:
        number = float(value)
        is_within = math.isfinite(number) and self._least <= number <= self._most
        is_at_an_end = number in (self._least, self._most)
        if isinstance(value, bool) or not is_within or (self._between and is_at_an_end):
            raise ValueError
        return number


class Count(Number):
    _noun = "a whole number"

    def __init__(self, least: int = 0, most: float = math.inf, *words: str) -> None:
        super().__init__(least, most, *words, metavar="N")

    def _convert(self, value: Any) -> int:
        number = super()._convert(value)
        if not number.is_integer():
            raise ValueError
        return int(value) if isinstance(value, Integral) else int(number)


class Dollars(Value):
    def __init__(self) -> None:
        super().__init__("USD")

    def allowed(self) -> list[str]:
        return [f"a number of dollars from 0 to {limits.DOLLARS:,}, such as 1000 or 12.50"]

    def _convert(self, value: Any) -> Any:
        return parse_budget(value)


class Several(Value):
    """A tuple of `each`, from a list, from text with commas, or from one value."""

    def __init__(self, each: Value, *words: str) -> None:
        super().__init__(f"{each.metavar},...", words)
        self._each = each

    def allowed(self) -> list[str]:
        return [f"{item}, or several" for item in self._each.allowed()] + list(self.words)

    def _convert(self, value: Any) -> tuple[Any, ...]:
        items = split_list(value)
        if not items and isinstance(self._each, Number):
            raise ValueError
        return tuple(map(self._each.read, items))


def split_list(value: Any) -> list[Any]:
    """Items of a comma-separated text, of a list, or the one value."""
    if isinstance(value, str):
        return [item.strip() for item in value.split(",") if item.strip()]
    return list(value) if hasattr(value, "__iter__") else [value]
