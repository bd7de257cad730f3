"""Checking where a result will be written, before any work or money goes into it."""

import os
from pathlib import Path

from qjobs.errors import InputError
from qjobs.files import user_path

_RUN_ENTRIES = ("run.json", "ledger.sqlite", "data.zarr", "results", "models", "emulator")


def checked_output(out: str | Path, suffix: str, keep: object = None) -> Path:
    """Refuse a path that cannot be written, or that may be a table, the input `keep` or a run's."""
    path = user_path(out)
    if path.is_dir() or not path.parent.is_dir():
        raise InputError(f"Cannot write {path}: give a file's name in a folder that exists.")
    if not os.access(path.parent, os.W_OK):
        raise InputError(f"Cannot write {path}: its folder is read-only.")
    if os.path.lexists(path) and not path.is_file():
        raise InputError(f"{path} is not an ordinary file. Give a file's name.")
    if isinstance(keep, str | Path) and user_path(keep).resolve() == path.resolve():
        raise InputError(f"{path} is the input. Give another name, so that it is not overwritten.")
    for folder in path.resolve().parents:
        entry = path.resolve().relative_to(folder).parts[0]
        if entry in _RUN_ENTRIES and (folder / "ledger.sqlite").exists():
            raise InputError(f"{path} is part of a run. Give another name.")
    if path.suffix.lower() != suffix and (path.suffix or path.exists()):
        raise InputError(f"This writes a {suffix} file. Give a name that ends so, not {path.name}.")
    return path
