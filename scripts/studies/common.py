"""What the studies share: their arguments, a temporary store, and writing results."""

import argparse
import itertools
import os
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

import qjobs

_run_numbers = itertools.count()


@contextmanager
def study(description: str | None, files: Sequence[str]) -> Iterator[tuple[Path, Path]]:
    """Yield the data folder, which holds `files`, and the output folder. Runs are not kept."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help=f"a folder with {', '.join(files)}")
    parser.add_argument("out", type=Path, help="a folder for the plots and tables")
    arguments = parser.parse_args()
    if missing := [name for name in files if not (arguments.data / name).is_file()]:
        parser.error(
            f"{arguments.data} lacks {', '.join(missing)}. See docs/results/ for the data."
        )
    start = time.perf_counter()
    try:
        arguments.out.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory() as store:
            os.environ["QJOBS_STORE"] = store
            yield arguments.data, arguments.out
    except (qjobs.QjobsError, OSError) as error:
        parser.error(str(error))
    print(f"\nFinished in {time.perf_counter() - start:.0f} s. Results are in {arguments.out}.")


def read_table(path: Path, columns: Sequence[str]) -> pd.DataFrame:
    """A CSV file that must have `columns`."""
    table = pd.read_csv(path)
    if missing := [name for name in columns if name not in table]:
        raise qjobs.InputError(f"{path} has no column {', '.join(missing)}.")
    return table


def measure(table: pd.DataFrame, **options: Any) -> qjobs.Run:
    """A new run. Unnamed, one that differs only in shots would resume an earlier run."""
    return qjobs.submit(table, name=f"run-{next(_run_numbers)}", quiet=True, **options)


def show(title: str, summary: pd.DataFrame) -> None:
    print(f"\n{title}\n{summary.to_string(float_format='{:.4f}'.format)}", flush=True)


def panels(rows: int, columns: int, title: str, **sharing: Any) -> tuple[Figure, Any]:
    """A figure and its (rows, columns) array of axes."""
    figure = Figure(figsize=(10, 0.8 + 2.6 * rows), layout="constrained")
    figure.suptitle(title)
    return figure, figure.subplots(rows, columns, squeeze=False, **sharing)


def save(stem: Path, results: pd.DataFrame, figure: Figure | None = None) -> None:
    """Write every single result as CSV, and the plot beside it."""
    results.to_csv(stem.with_suffix(".csv"), index=False)
    if figure:
        figure.savefig(stem.with_suffix(".png"), dpi=90)
