"""A `State` split into JSON and named arrays, so that storing it needs no pickle."""

import json
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from qjobs.arrays import Array, State
from qjobs.errors import DamagedRunError
from qjobs.files import replacing


def split_state(state: Mapping[str, object]) -> tuple[State, dict[str, Array]]:
    """Replace each array by `{"$array": name}`, where the name is its dotted path."""
    arrays: dict[str, Array] = {}
    return {key: _stripped(value, key, arrays) for key, value in state.items()}, arrays


# Not a closure: one that calls itself is a cycle, which would keep every batch's counts alive.
def _stripped(value: Any, path: str, arrays: dict[str, Array]) -> Any:
    if isinstance(value, np.ndarray):
        arrays[path] = value
        return {"$array": path}
    if isinstance(value, dict):
        return {str(key): _stripped(item, f"{path}.{key}", arrays) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_stripped(item, f"{path}.{index}", arrays) for index, item in enumerate(value)]
    return value.item() if isinstance(value, np.generic) else value


def join_state(document: Any, arrays: Any) -> Any:
    if isinstance(document, list):
        return [join_state(item, arrays) for item in document]
    if not isinstance(document, dict):
        return document
    if "$array" in document:
        return np.asarray(arrays[document["$array"]][...])
    return {key: join_state(item, arrays) for key, item in document.items()}


def save_state(path: Path, state: Mapping[str, object]) -> None:
    """Write one `.npz` file, whose `json` member holds the rest of the state as UTF-8."""
    document, arrays = split_state(state)
    text = np.frombuffer(json.dumps(document).encode(), np.uint8)
    members: dict[str, Any] = {"json": text, **arrays}
    path.parent.mkdir(exist_ok=True)  # Some ways of copying a run leave out empty folders.
    with replacing(path) as file:
        np.savez(file, **members)


def load_state(path: Path) -> Any:
    """What `save_state` wrote. Its path tells the caller its type in the schema."""
    try:
        with np.load(path, allow_pickle=False) as members:
            return join_state(json.loads(members["json"].tobytes()), members)
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise DamagedRunError(f"{path} is missing or damaged ({error}).") from error
