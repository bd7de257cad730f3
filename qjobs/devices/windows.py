"""When a device runs its queue."""

from collections.abc import Iterator
from datetime import UTC, date, datetime, time, timedelta
from typing import Any

_WEEK = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_GROUPS = {"Everyday": _WEEK, "Weekdays": _WEEK[:5], "Weekend": _WEEK[5:]}


def next_window(capabilities: dict[str, Any], now: datetime) -> datetime | None:
    """When the device next opens, in UTC; None if it is open now or publishes no windows.

    Args:
        capabilities: A parsed `deviceCapabilities` document.
        now: The present; without a time zone it is read as UTC.
    """
    now = now.astimezone(UTC) if now.tzinfo else now.replace(tzinfo=UTC)
    windows = capabilities.get("service", {}).get("executionWindows", [])
    days = [now.date() + timedelta(days=ahead) for ahead in range(-1, 8)]
    starts = [start for day in days for start, end in _spans(windows, day) if end > now]
    first = min(starts, default=now)
    return first if first > now else None


def _spans(windows: list[dict[str, str]], day: date) -> Iterator[tuple[datetime, datetime]]:
    for window in windows:
        days = window["executionDay"]
        if _WEEK[day.weekday()] in _GROUPS.get(days, (days,)):
            start, end = (
                datetime.combine(day, time.fromisoformat(window[key]), UTC)
                for key in ("windowStartHour", "windowEndHour")
            )
            if end < start:  # It runs past midnight.
                end += timedelta(days=1)
            yield start, end + timedelta(seconds=1)  # A window includes its last second.
