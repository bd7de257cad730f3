"""Talking to the person who started a run, on standard error."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import TypeAlias

from rich.console import Group
from rich.live import Live

from qjobs.errors import InputError
from qjobs.show.sections import (
    Section,
    make_console,
    plain,
    print_line,
    print_sections,
    terminal_table,
)
from qjobs.text import counted, inert

# Gives the circuits done, the circuits in all, and a remark.
ProgressReader: TypeAlias = Callable[[], tuple[int, int, str]]

LOG_SECONDS = 5
BAR_SECONDS = 0.1


class Watcher:
    """Shows notes and progress unless `quiet`. A question about money is always shown."""

    def __init__(self, quiet: bool = False) -> None:
        self._quiet = quiet
        self._console = make_console(stderr=True)

    def note(self, *lines: str) -> None:
        for line in () if self._quiet else lines:
            print_line(self._console, line)

    def show(self, sections: Sequence[Section]) -> None:
        if not self._quiet:
            with self._console:  # One output in a notebook.
                print_sections(self._console, sections)
                self._console.print()

    def confirm(self, sections: Sequence[Section], question: str) -> bool:
        print_sections(self._console, sections)
        try:
            answer = self._console.input(plain(f"\n{question} [y/N] ", self._console.encoding))
        except (EOFError, OSError, NotImplementedError):
            self._console.print()
            raise InputError(
                "Nobody was there to approve the spending, so nothing was sent. "
                "Add --yes (yes=True in Python) to approve it."
            ) from None
        return answer.strip().lower() in ("y", "yes")

    @contextmanager
    def progress(self, read: ProgressReader) -> Iterator[Callable[[], None]]:
        """Yield a function to call whenever the reading may have changed."""
        if self._quiet:
            yield lambda: None
            return
        started, done_before = time.monotonic(), read()[0]

        def describe(done: int, total: int, remark: str) -> str:
            parts = [f"{done:,} of {counted(total, 'circuit')}"]
            if done > done_before:
                rate = (done - done_before) / (time.monotonic() - started)
                parts.append(f"{rate:,.{0 if rate >= 10 else 2}f}/s")
                if done < total:
                    parts.append(f"{timedelta(seconds=round((total - done) / rate))} left")
            return inert(", ".join(filter(None, [*parts, remark])), self._console.encoding)

        if self._console.is_jupyter:
            # rich's live display needs ipywidgets, which many notebooks lack.
            from IPython.display import Pretty, display

            line = display(Pretty(describe(*read())), display_id=True)
            yield _at_most_every(5 * BAR_SECONDS, lambda: line.update(Pretty(describe(*read()))))
            line.update(Pretty(describe(*read())))
        elif self._console.is_terminal:
            from rich.progress import BarColumn, Progress, TextColumn

            columns = (BarColumn(20), TextColumn("{task.description}", markup=False))
            with Progress(*columns, console=self._console, transient=True) as bar:
                task = bar.add_task("")

                def draw() -> None:
                    done, total, _ = reading = read()
                    bar.update(task, completed=done, total=total, description=describe(*reading))

                draw()
                yield _at_most_every(BAR_SECONDS, draw)
        else:
            yield _at_most_every(LOG_SECONDS, lambda: self.note(describe(*read())))


def _at_most_every(seconds: float, action: Callable[[], object]) -> Callable[[], None]:
    last = time.monotonic()

    def maybe() -> None:
        nonlocal last
        if time.monotonic() - last >= seconds:
            last = time.monotonic()
            action()

    return maybe


@contextmanager
def following() -> Iterator[Callable[[Sequence[Section]], None]]:
    """Yield a function that redraws tables in place; off a terminal it prints them now and then."""
    console = make_console(stderr=True)
    latest: list[Section] = []
    log = _at_most_every(LOG_SECONDS, lambda: print_sections(console, latest))
    with Live(console=console, transient=True, auto_refresh=False) as live:

        def update(sections: Sequence[Section]) -> None:
            latest[:] = sections
            if console.is_terminal:
                tables = (terminal_table(section, console.encoding) for section in sections)
                live.update(Group(*tables), refresh=True)
            else:
                log()

        yield update
