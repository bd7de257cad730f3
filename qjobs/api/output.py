"""Checking where a result will be written, before any work or money goes into it."""

import os
from pathlib import Path

from qjobs.errors import InputError

_RUN = ("run.json", "ledger.sqlite", "data.zarr", "results", "models", "emulator")


def checked_output(out: str | Path, keep: object = None) -> Path:
    """Refuse a path that cannot be written, that is the input `keep`, or that is a run's own."""
    path = Path(out).expanduser()
    if path.is_dir() or not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
        raise InputError(f"Cannot write {path}: give a file's name in a folder that exists.")
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not an ordinary file. Give a file's name.")
    if isinstance(keep, str | Path) and Path(keep).expanduser().resolve() == path.resolve():
        raise InputError(f"{path} is the input. Give another name, so that it is not overwritten.")
    for folder in path.resolve().parents:
        if (folder / "ledger.sqlite").exists() and path.resolve().relative_to(folder).parts[
            0
        ] in _RUN:
            raise InputError(f"{path} is part of a run. Give another name.")
    return path
