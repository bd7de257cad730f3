"""One throwaway run, and its error against a kernel that Qiskit computes."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

import qjobs
from qjobs.arrays import Array
from tests.support import qiskit_kernel, untied_circuit

EMULATOR = "emulator:forte-1"
SIZES = ((40, 40), (300, 100))
_FILES = {
    "Superconductors": ("superconduct_500.csv", "critical_temp"),
    "Credit cards": ("creditcard_sample.csv", "Class"),
}


def experiment(
    folder: Path, size: tuple[int, int], seed: int, table: str = "Superconductors"
) -> dict[str, Any]:
    """The keywords of one split. The seed also draws the rehearsal's and the emulator's shots."""
    file, target = _FILES[table]
    return {
        "data": folder / file,
        "target": target,
        "train": size[0],
        "test": size[1],
        "seed": seed,
    }


@contextmanager
def submitted(backend: str = EMULATOR, **options: Any) -> Iterator[qjobs.Run]:
    """A run in a store of its own. It is paused if its canary failed."""
    with tempfile.TemporaryDirectory() as store:
        terms = {"budget": 1_000_000, "yes": True, "repeat": True} if backend == EMULATOR else {}
        with suppress(qjobs.RunStoppedError):
            qjobs.submit(**options, **terms, backend=backend, name="trial", store=store, quiet=True)
        yield qjobs.open_run("trial", store)


def kernel_error(arrays: dict[str, Array]) -> float:
    """The RMSE of an exported kernel against the noiseless one, over both of its blocks."""
    angles = np.vstack([arrays["X_train"], arrays["X_test"]])
    noiseless = qiskit_kernel(angles, arrays["X_train"], untied_circuit)
    measured = np.vstack([arrays["K_train"], arrays["K_test"]])
    return float(np.sqrt(np.mean((measured - noiseless) ** 2)))


def baseline(**options: Any) -> float:
    """The published protocol's price on Forte-1, in dollars."""
    return qjobs.estimate(**options).baseline_usd


def header(*titles: str) -> None:
    row(*titles)
    print("|---" * len(titles) + "|")


def row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)
