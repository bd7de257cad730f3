"""`results/`: every paid reply as it was received. Only its backend can read what it says."""

import gzip
import json
import zlib
from typing import Any

from qjobs.errors import DamagedRunError
from qjobs.files import write_whole
from qjobs.store.run import StoredRun

# On rows of bits, gzip's level 6 takes three times as long and saves an eighth more.
_COMPRESSION = 4


def reply_file(attempt: str) -> str:
    """Its path in the run."""
    return f"results/{attempt}.json.gz"


def save_reply(run: StoredRun, attempt: str, reply: str) -> None:
    """Keep a reply, which is JSON."""
    path = run.path / reply_file(attempt)
    path.parent.mkdir(exist_ok=True)  # Some ways of copying a run leave out empty folders.
    write_whole(path, gzip.compress(reply.encode(), _COMPRESSION))


def load_reply(run: StoredRun, attempt: str) -> Any:
    path = run.path / reply_file(attempt)
    try:
        return json.loads(gzip.decompress(path.read_bytes()))
    except (OSError, EOFError, ValueError, zlib.error) as error:
        raise DamagedRunError(f"The saved reply {path} is missing or damaged.") from error
