"""Single entries of a kernel, for `KernelRidge`, `KernelPCA` and `Nystroem`.

They call a kernel for each pair of rows, a row at a time, against the same columns. One evaluation
for each pair would take minutes for a hundred rows. So when a new row arrives, it is evaluated
against all the columns seen so far, and the calls that follow are looked up.
"""

from collections.abc import Callable, Sequence
from operator import is_
from threading import Lock
from typing import Any

import numpy as np

from qjobs import limits
from qjobs.arrays import Floats
from qjobs.errors import NotMeasuredError


class Entries:
    """The columns that were asked for under the same `settings`, and the latest row's entries."""

    def __init__(self, settings: Sequence[Any]) -> None:
        self._settings = settings
        self._columns: dict[bytes, Floats] = {}
        self._row = b""
        self._values: dict[bytes, float] = {}
        self._lock = Lock()  # With `n_jobs`, scikit-learn calls from several threads.

    def are_for(self, settings: Sequence[Any]) -> bool:
        return all(map(is_, settings, self._settings))

    def entry(
        self, row: Floats, column: Floats, evaluate: Callable[[Floats, Floats], Floats]
    ) -> float:
        """`evaluate(row, column)`, for two samples of one width."""
        key = column.tobytes()
        with self._lock:
            if row.tobytes() != self._row:
                self._values = self._against_columns(row, evaluate) if key in self._columns else {}
                self._row = row.tobytes()
            if key not in self._values:
                self._values[key] = evaluate(row[None], column[None]).item()
                if len(key) != len(next(iter(self._columns), key)) or self._is_full:
                    self._columns.clear()
                self._columns[key] = column.copy()
            return self._values[key]

    @property
    def _is_full(self) -> bool:
        return len(self._columns) + 1 >= limits.SAMPLES

    def _against_columns(
        self, row: Floats, evaluate: Callable[[Floats, Floats], Floats]
    ) -> dict[bytes, float]:
        try:
            (values,) = evaluate(row[None], np.array(list(self._columns.values())))
        except NotMeasuredError:  # Those columns belong to an earlier matrix.
            self._columns.clear()
            return {}
        return dict(zip(self._columns, values.tolist(), strict=True))
