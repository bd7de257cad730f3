"""Dates as numbers: days since 1970, in UTC where a zone is given."""

import re
from collections.abc import Sequence

import numpy as np

from qjobs.arrays import Floats

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_TIME = r"(?:,?[ T]\d{1,2}:\d\d.*)?"
_YEAR_LAST = re.compile(rf"(\d\d?)([-/.])(\d\d?)\2(\d{{4}}|\d\d)({_TIME})")
_UNAMBIGUOUS = re.compile(
    rf"\d{{4}}[-/.]\d\d?[-/.]\d\d?{_TIME}|\d{{4}}-(?:0\d|1[012])|\d{{4}}-?q[1-4]"
    rf"|(?:[a-z]{{3,9}},? )?\d\d?[ -]{_MONTH}[ -]\d\d(?:\d\d)?{_TIME}"
    rf"|(?:[a-z]{{3,9}},? )?{_MONTH} (?:\d\d?(?:st|nd|rd|th)?,? )?\d{{4}}{_TIME}",
    re.IGNORECASE,
)


def resembles_date(text: str) -> bool:
    """Whether a clean cell has the shape of a date."""
    return bool(_YEAR_LAST.fullmatch(text) or _UNAMBIGUOUS.fullmatch(text))


def evident_order(texts: Sequence[str]) -> str | None:
    """Return "day-first" or "month-first", if a date such as 31/01/2024 settles it."""
    for match in filter(None, map(_YEAR_LAST.fullmatch, texts)):
        if int(match[1]) > 12:
            return "day-first"
        if int(match[3]) > 12:
            return "month-first"
    return None


def is_ambiguous(text: str) -> bool:
    """Whether swapping day and month gives another date."""
    match = _YEAR_LAST.fullmatch(text)
    return match is not None and int(match[1]) != int(match[3])


def parse_dates(texts: Sequence[str], order: str | None) -> Floats:
    """Days since 1970 for each clean cell, NaN where it is no date."""
    import pandas as pd

    moments = pd.to_datetime(
        [_year_first(text, order) if resembles_date(text) else None for text in texts],
        format="mixed",
        errors="coerce",
        utc=True,
    )
    since = moments.tz_localize(None).to_numpy("datetime64[us]") - np.datetime64(0, "us")
    return np.asarray(since / np.timedelta64(1, "D"))


def _year_first(text: str, order: str | None) -> str:
    # pandas takes `dayfirst` as a hint only, and would read 01/13 as January all the same.
    match = _YEAR_LAST.fullmatch(text)
    if match is None:
        return text
    day, month = (match[1], match[3]) if order == "day-first" else (match[3], match[1])
    century = "" if len(match[4]) == 4 else "19" if match[4] >= "69" else "20"  # As POSIX %y.
    return f"{century}{match[4]}-{month:0>2}-{day:0>2}{match[5]}"
