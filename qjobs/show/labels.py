"""How every output names where its counts came from, and its scores and rivals."""

from collections.abc import Mapping
from typing import Any

from qjobs.text import counted

SOURCES = {
    "simulated": "simulated",
    "emulated": "emulated, not hardware; the dollars are not real",
    "another endpoint": "from another endpoint, not Amazon Braket",
    "hardware": "hardware",
    "imported": "imported; measured elsewhere",
}


def describe_source(backend: str, source: str) -> str:
    return SOURCES[source] if source == "imported" else f"{backend} ({SOURCES[source]})"


def describe_strategy(strategy: str, shots: int | None) -> str:
    return f"{strategy}, exact" if shots is None else f"{strategy}, {counted(shots, 'shot')}"


def describe_metric(metric: str) -> str:
    """A metric's title, for `status`, which cannot wait for the models to be imported."""
    is_initials = len(metric) <= len("mape")
    return metric.upper().replace("2", "²") if is_initials else metric.replace("-", " ")


def told_apart(named: list[tuple[str, str | None]]) -> list[str]:
    """The names of (name, mark) pairs, each with its mark if that name has several."""
    marks = {name: {mark for other, mark in named if other == name} for name, _ in named}
    return [f"{name} ({mark})" if len(marks[name]) > 1 else name for name, mark in named]


def rival_name(entry: Mapping[str, Any]) -> str:
    """What to call the winner in a sentence, from an entry that holds its `params`."""
    return "a tree ensemble" if "trees" in entry["params"] else "an SVM"
