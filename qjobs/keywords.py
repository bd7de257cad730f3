"""Options as users write them: flags, TOML and Python keywords."""

import difflib
import math
import shlex
import tomllib
from collections.abc import Callable, Mapping
from numbers import Integral
from pathlib import Path
from typing import Any

from qjobs import limits
from qjobs.errors import InputError
from qjobs.store.files import user_path

_NEGATABLE = ("controls", "diagonal", "header")


def with_config(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """The keywords that were given, over those of the file that `config` names."""
    given = {name: value for name, value in keywords.items() if value is not None}
    if "config" not in given:
        return given
    path = user_path(given.pop("config"))
    try:
        from_file = tomllib.loads(path.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read the options in {path}: {error}") from error
    if "yes" in from_file:
        raise InputError(f"{path} says yes, but only the command line can approve spending.")
    return {name.replace("-", "_"): value for name, value in from_file.items()} | given


def as_flags(given: Mapping[str, Any]) -> str:
    """Keywords as they would be typed."""
    words = []
    for name, value in given.items():
        flag = name.replace("_", "-")
        if isinstance(value, bool):
            words += [f"--{flag}"] if value else [f"--no-{flag}"] * (name in _NEGATABLE)
        elif isinstance(value, list | tuple):
            words += [f"--{flag}", ",".join(map(str, value))]
        else:
            typed = isinstance(value, str | int | float | Path)
            words += [f"--{flag}", str(value) if typed else f"<{type(value).__name__}>"]
    return shlex.join(words)


def split_list(value: Any) -> list[Any]:
    """Items of a comma-separated text, of a list, or the one value."""
    if isinstance(value, str):
        return [item.strip() for item in value.split(",") if item.strip()]
    return list(value) if hasattr(value, "__iter__") else [value]


def read_number(name: str, value: Any, *words: str) -> Any:
    """A finite float, or one of `words`."""
    if isinstance(value, str) and value.strip().lower() in words:
        return value.strip().lower()
    try:
        if not isinstance(value, bool) and math.isfinite(float(value)):
            return float(value)
    except (TypeError, ValueError):
        pass
    raise InputError(f"{name} must be {' or '.join(['a number', *words])}, not {value!r}.")


def _count(*words: str, least: int = 0, most: int = 2**63) -> Callable[[str, Any], Any]:
    def read(name: str, value: Any) -> Any:
        number = int(value) if isinstance(value, Integral) else read_number(name, value, *words)
        if number in words:
            return number
        if isinstance(value, bool) or number != int(number) or not least <= number <= most:
            allowed = f"from {least} to {most:,}" if most < 2**63 else f"of {least} or more"
            raise InputError(f"{name} must be a whole number {allowed}, not {value!r}.")
        return int(number)

    return read


def _as_is(name: str, value: Any) -> Any:
    return value


def _names(name: str, value: Any) -> tuple[str, ...]:
    return tuple(map(str, split_list(value)))


def _flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool):
        raise InputError(f"{name} must be true or false, not {value!r}.")
    return value


read_shots = _count("exact", least=1, most=limits.SHOTS)
_READERS: dict[str, Callable[[str, Any], Any]] = {
    **dict.fromkeys(("features", "drop", "classes", "categorical", "outlier_columns"), _names),
    **dict.fromkeys(("error", "readout_error"), read_number),
    **dict.fromkeys(("seed", "split_seed"), _count(most=2**32 - 1)),
    "bandwidth": lambda name, value: read_number(name, value, "auto"),
    "controls": _flag,
    "pack": _count("auto", least=1),
    "qubits": _count(least=1, most=limits.QUBITS),
    "shots": read_shots,
}


def read_values(given: Mapping[str, Any]) -> dict[str, Any]:
    """Texts from a command line, or values from Python, as the types that the options hold."""
    return {name: _READERS.get(name, _as_is)(name, value) for name, value in given.items()}


def require_known(given: Mapping[str, Any], known: list[str]) -> None:
    for name in given:
        if name not in known:
            close = difflib.get_close_matches(name, known, 1)
            raise InputError(f"Unknown option {name!r}." + "".join(f" Try {c!r}." for c in close))
