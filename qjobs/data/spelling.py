"""The many ways in which people spell one name, label or number."""

import math
import re
import unicodedata
from collections.abc import Iterable

# Case matters here, so that sodium (Na) remains a category.
MISSING = frozenset(
    ["", "?", "NA", "na", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NAN", "NaT", "NULL", "null"]
)
# These can be real categories, but among numbers they mark a gap.
_MISSING_NUMBERS = {mark.casefold() for mark in MISSING} | {"none", "missing", "-", "--", "."}

_INVISIBLE = re.compile(r"\x1b\[[0-9;]*m|[\x00-\x08\x0e-\x1b\x7f\xad\u200b\u200e\u200f\ufeff]")
_POINT_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?")
# In threes, or in India's lakhs and crores.
_COMMA_THOUSANDS = re.compile(r"[-+]?[1-9](\d{0,2}(,\d{3})+|\d?(,\d\d)+,\d{3})(\.\d*)?")
_SPACE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}([ '’]\d{3})+([.,]\d*)?")
_SIGNS = "$£¥\u20a0-\u20c0"  # Of currencies.
_CURRENCY = rf"[A-Z]{{0,2}}[{_SIGNS}]|Rs\.?|USD|EUR|GBP|CHF|INR"
_UNIT = rf"[%‰°{_SIGNS}][CF]?|[^\W\d_]{{1,6}}[23]?(?:[/ ][^\W\d_]{{1,5}}[23]?)?\.?"
_WITH_UNIT = re.compile(rf"([-+−]?)({_CURRENCY})? ?([-+−]?\.?\d(?:[\d.,'’ ]*\d)?) ?({_UNIT})?")
_DRESSED_NUMBER = re.compile(rf"[-+({_SIGNS}<>~ ]*\d[\d.,' ]*(?:[%{_SIGNS})-]| [^\d\s]{{1,4}})?")


def clean(text: str) -> str:
    """Drop stray spaces and invisible characters, and unify Unicode's look-alikes."""
    return " ".join(unicodedata.normalize("NFKC", _INVISIBLE.sub("", text)).split())


def fold_label(text: str) -> str:
    """What a clean label is matched by.

    >>> fold_label("Diesel.")
    'diesel'
    """
    return text.casefold().rstrip(".") or text


def fold_name(text: str) -> str:
    """What a column's name is matched by.

    >>> fold_name(" Fuel Type") == fold_name("fuel_type")
    True
    """
    return re.sub(r"[ _-]+", " ", clean(text).casefold())


def parse_number(text: str, decimal: str | None = ".") -> float | None:
    """Read a clean cell: NaN if it marks a gap, None if it is no number.

    With no decimal mark known, a comma could mean either thing and is not read.

    >>> parse_number("1.234,5", ","), parse_number("1,234.5", "."), parse_number("1,234", None)
    (1234.5, 1234.5, None)
    """
    if text.casefold() in _MISSING_NUMBERS:
        return math.nan
    text = text.replace("−", "-")
    if _SPACE_THOUSANDS.fullmatch(text):
        text = re.sub(r"[ '’]", "", text)
    if decimal == ",":
        if "." in text and not _POINT_THOUSANDS.fullmatch(text):
            return None
        text = text.replace(".", "").replace(",", ".")
    elif decimal == "." and _COMMA_THOUSANDS.fullmatch(text):
        text = text.replace(",", "")
    try:
        return None if "_" in text else float(text)
    except ValueError:
        return None


def split_unit(text: str) -> tuple[str, str]:
    """A clean cell without its currency sign or unit, and that.

    >>> split_unit("-$1,200"), split_unit("64 km/h"), split_unit("1e3"), split_unit("van")
    (('-1,200', '$'), ('64', 'km/h'), ('1e3', ''), ('van', ''))
    """
    match = _WITH_UNIT.fullmatch(text)
    if match is None or not (match[2] or match[4]) or parse_number(text) is not None:
        return text, ""
    sign, before, number, after = match.groups("")
    return sign + number, f"{before} {after}".strip()


def resembles_number(text: str) -> bool:
    """Whether a clean cell is meant as a number, even as `$1,200`, `(3)` or `5 kg`."""
    if text.casefold() in _MISSING_NUMBERS:
        return False
    if _DRESSED_NUMBER.fullmatch(text):
        return True
    return any(parse_number(text, mark) is not None for mark in ".,")


def spell_number(value: float) -> str:
    """The one spelling of a number that serves as a label.

    >>> spell_number(1.0), spell_number(0.25)
    ('1', '0.25')
    """
    return repr(float(value) + 0.0).removesuffix(".0")


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark that most cells show, or None. `1,234` reads either way: it has no vote."""
    lead = 0
    for cell in cells:
        if "." in cell or "," in cell:
            text = clean(cell)
            lead += (parse_number(text, ".") is None) - (parse_number(text, ",") is None)
    return None if lead == 0 else "," if lead > 0 else "."
