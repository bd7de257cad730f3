"""`status`: where one run stands, or all."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from qjobs.errors import QjobsError, file_errors
from qjobs.jobs.status import Status, read_status
from qjobs.money import dollars
from qjobs.show.sections import Section, Shown
from qjobs.store.run import StoredRun, run_names, store_folder

if TYPE_CHECKING:
    from qjobs.options import Location


@dataclass(frozen=True)
class Listing(Shown):
    """Every run in a store. `unreadable` gives the reason for each that does not open."""

    store: str
    runs: list[Status]
    unreadable: dict[str, str]

    @property
    def running(self) -> bool:
        return any(run.running for run in self.runs)

    def sections(self) -> list[Section]:
        if not self.runs and not self.unreadable:
            return [Section([(f"No runs in {self.store}. Try: qjobs submit iris --fit",)])]
        rows = [
            (
                run.name,
                run.state,
                f"{run.backend} ({run.source})",
                run.strategy,
                f"{run.done * 100 // max(run.total, 1)}%",
                dollars(run.spent_usd),
                "\n".join(_describe_model(run, name) for name in run.models) or "none",
            )
            for run in self.runs
        ]
        header = ("Run", "State", "Counts", "Strategy", "Done", "Spent", "Models")
        return [Section(rows, header=header), Section(list(self.unreadable.items()), "Unreadable")]


def _describe_model(run: Status, name: str) -> str:
    standing = "" if run.models[name] == "current" else f" ({run.models[name]})"
    return ": ".join(filter(None, [name + standing, run.score(name)]))


@file_errors()
def list_runs(store: "Location" = None) -> Listing:
    """The status of every run in a store."""
    runs, unreadable = [], {}
    for name in run_names(store):
        try:
            runs.append(run_status(name, store))
        except QjobsError as error:
            unreadable[name] = str(error)
    return Listing(str(store_folder(store)), runs, unreadable)


@file_errors()
def run_status(name: str | Path, store: "Location" = None) -> Status:
    return read_status(StoredRun.open(name, store))
