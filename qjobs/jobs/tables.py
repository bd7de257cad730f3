"""Reading more rows for a run that exists."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from qjobs.data.options import READING, DataOptions
from qjobs.data.rows import Rows
from qjobs.errors import InputError
from qjobs.plan.design import Source
from qjobs.store.run import StoredRun

if TYPE_CHECKING:
    from qjobs.data.preprocessor import Preprocessor
    from qjobs.data.read.sources import Table


def take_reading(keywords: dict[str, Any]) -> dict[str, Any]:
    """Remove the options that describe one file, such as `sheet`, from `keywords`."""
    return {name: keywords.pop(name, None) for name in READING}


def read_more(
    run: StoredRun, data: Source, reading: dict[str, Any], *, every_row: bool = False
) -> "tuple[Table, DataOptions, Preprocessor]":
    """Read `data` as the run's first table was. `read_table` explains `every_row`."""
    from qjobs.data.preprocessor import Preprocessor
    from qjobs.data.read.sources import read_table

    if run.manifest.source == "imported":
        raise InputError(
            f"{run.name!r} was imported, so it has no circuit to measure new rows with."
        )
    options = DataOptions(**run.table["options"] | reading)
    (fitted,) = run.read_parts("preprocessing/")
    return read_table(data, options, every_row=every_row), options, Preprocessor.from_state(fitted)


def lined_up(answers: Sequence[Any], rows: Rows, table: "Table") -> list[Any]:
    """One item for each row of `table`: the answer if it is among `rows`, and otherwise None."""
    by_position = dict(zip(rows.positions.tolist(), answers, strict=True))
    return [by_position.get(position) for position in range(len(table))]
