"""Everything that qjobs raises on purpose, with the exit status that each gives a command."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class QjobsError(Exception):
    """A failure whose message says what happened and what to do next.

    Attributes:
        run: The folder of the run that it left unfinished, if it left one.
    """

    exit_status = 1
    run: Path | None = None


class InputError(QjobsError, ValueError):
    """A file, column or option is wrong. Nothing was changed or spent."""

    exit_status = 2


class BudgetError(QjobsError):
    """The work costs more than the budget allows."""

    exit_status = 3


class NotMeasuredError(QjobsError):
    """The answer needs counts that the run does not hold."""


class DamagedRunError(QjobsError):
    """Part of a stored run is missing or fails its checksum."""


class RunBusyError(QjobsError):
    """Another process is writing to the run."""


class RunStoppedError(QjobsError):
    """The run paused or failed before its work was done. It can be resumed."""


class FileError(QjobsError, OSError):
    """The system would not read or write a file."""


class Interrupted(KeyboardInterrupt):
    """Ctrl-C while the run in the folder `run` was measuring. Its paid tasks keep running."""

    def __init__(self, message: str, run: Path) -> None:
        super().__init__(message)
        self.run = run


@contextmanager
def file_errors() -> Iterator[None]:
    """Turn the system's errors into `FileError`. A closed pipe is no failure of ours."""
    try:
        yield
    except (FileError, BrokenPipeError):
        raise
    except OSError as error:
        where = f": {error.filename}" if error.filename else ""
        ours = FileError(f"{error.strerror or error}{where}. What was stored is safe.")
        ours.errno = error.errno
        raise ours from error
