"""The table's own values, which a run keeps so that a classical rival can learn from them.

They are found by each row's key, a digest of those very values. So rows may be dropped, or an older
ledger put back, and no row ever gets another's. They are parts of their own because they can be
large, and nothing but `fit` reads them.
"""

from collections.abc import Sequence

import numpy as np

from qjobs.arrays import Array, Floats
from qjobs.data.columns import Column
from qjobs.data.encode import Encoding, coded
from qjobs.data.keys import distinct
from qjobs.data.rows import Rows
from qjobs.errors import InputError
from qjobs.store.run import StoredRun
from qjobs.store.schema import ColumnsPart, Part

MOST_VALUES = 25_000_000  # 200 MB, and as much again in a paid run's spare copy.


def columns_segment(
    encodings: Sequence[Encoding], columns: Sequence[Column], rows: Rows, held: int = 0
) -> dict[str, Part]:
    """The part to write for `rows` of these columns; none if the run would then hold too much."""
    if (held + len(rows)) * len(columns) > MOST_VALUES:
        return {}
    rows = rows.take(distinct(rows.keys)[0])
    values = coded(encodings, [column.take(rows.positions) for column in columns])
    return {"columns": ColumnsPart(keys=rows.keys, values=np.column_stack(values))}


def kept_values(run: StoredRun, keys: Array) -> Floats:
    """What `coded` gave for the rows with these keys, shape (rows, columns).

    Raises:
        InputError: Some were not kept. It says why, as a clause.
    """
    parts = run.read_parts("columns/")
    place = {bytes(key): at for at, key in enumerate(k for part in parts for k in part["keys"])}
    if all(bytes(key) in place for key in keys):
        return np.concatenate([part["values"] for part in parts])[[place[bytes(k)] for k in keys]]
    if len(keys) * len(run.table["columns"]) > MOST_VALUES:
        raise InputError(f"a run keeps at most {MOST_VALUES:,} of its table's values")
    raise InputError(
        "this run did not keep its table's columns (an older qjobs, or --no-baselines)"
    )
