"""`results/`: every paid reply as it was received."""

import gzip
import json
import zlib
from typing import Any

from qjobs.errors import DamagedRunError
from qjobs.files import write_whole
from qjobs.store.ledger import Attempt
from qjobs.store.run import StoredRun


def save_reply(run: StoredRun, attempt: str, reply: dict[str, Any]) -> None:
    path = run.path / _file(attempt)
    path.parent.mkdir(exist_ok=True)  # Some ways of copying a run leave out empty folders.
    write_whole(path, gzip.compress(json.dumps(reply, default=str).encode(), 6))


def load_reply(run: StoredRun, attempt: Attempt) -> dict[str, Any]:
    path = run.path / reply_file(attempt)
    try:
        reply: dict[str, Any] = json.loads(gzip.decompress(path.read_bytes()))
        task = reply["task"]["quantumTaskArn"]
    except (OSError, EOFError, ValueError, KeyError, TypeError, zlib.error) as error:
        raise DamagedRunError(f"The saved reply {path} is missing or damaged.") from error
    if task != attempt.task:  # Another ledger gave this name to another task.
        raise DamagedRunError(f"The saved reply {path} is not that of {attempt.task}.")
    return reply


def lost_replies(run: StoredRun) -> list[Attempt]:
    """The paid attempts that have counts, but no sound reply."""
    lost = []
    for attempt in run.ledger.attempts() if run.manifest.paid else ():
        try:
            if attempt.measured:
                load_reply(run, attempt)
        except DamagedRunError:
            lost.append(attempt)
    return lost


def reply_file(attempt: Attempt) -> str:
    """Its path in the run."""
    return _file(attempt.name)


def _file(attempt: str) -> str:
    return f"results/{attempt}.json.gz"
