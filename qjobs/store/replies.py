"""`results/`: every paid reply as it was received."""

import gzip
import json
import zlib
from pathlib import Path
from typing import Any

from qjobs.errors import DamagedRunError
from qjobs.store.files import write_whole
from qjobs.store.run import StoredRun


def save_reply(run: StoredRun, attempt: str, reply: dict[str, Any]) -> None:
    path = _path(run, attempt)
    path.parent.mkdir(exist_ok=True)  # Some ways of copying a run leave out empty folders.
    write_whole(path, gzip.compress(json.dumps(reply, default=str).encode(), 6))


def load_reply(run: StoredRun, attempt: str) -> dict[str, Any]:
    path = _path(run, attempt)
    try:
        reply: dict[str, Any] = json.loads(gzip.decompress(path.read_bytes()))
    except (OSError, EOFError, ValueError, zlib.error) as error:
        raise DamagedRunError(f"The saved reply {path} is missing or damaged.") from error
    return reply


def _path(run: StoredRun, attempt: str) -> Path:
    return run.path / "results" / f"{attempt}.json.gz"
