"""Notices a last row of totals or means, which would otherwise be learnt as a sample."""

import numpy as np

from qjobs.data.columns import read_column
from qjobs.data.spelling import clean, resembles_number, spell_number
from qjobs.data.table import ENOUGH_ROWS, Table
from qjobs.errors import InputError

_LOOSEST = 0.05  # In standard deviations. A value that is rounded more fits a mean by chance.


def refuse_summary(table: Table) -> None:
    """Refuse a table whose last row holds no numbers but the sums or means of their columns."""
    last = len(table) - 1
    while last and all(cells[last] == "" for cells in table.cells):
        last -= 1
    evidence, is_new, is_labelled = 0, False, False
    for index, cells in enumerate(table.cells):
        if not resembles_number(clean(str(cells[last]))):
            is_labelled = True
        elif not table.headers[index].startswith("Unnamed:"):
            try:
                column = read_column(table, index)
            except InputError:
                return  # The column's own refusal says more.
            above, value = column.take(np.arange(last)).known, float(column.values[last])
            if column.kind != "number" or not len(above) or not np.ptp(above):
                continue
            rounding = 0.5 * 10.0 ** -len(spell_number(value).partition(".")[2])
            margin = min(rounding, _LOOSEST * above.std()) + 1e-9 * abs(value)
            is_sum, is_mean = np.abs([above.sum() - value, above.mean() - value]) <= margin
            if not (is_sum or is_mean):
                return
            evidence += 2 if is_sum and len(above) > 3 else 1  # One mean, or 1 + 2, may be chance.
            is_new |= value not in above
    if evidence >= 2 and is_new and (is_labelled or last >= ENOUGH_ROWS):
        raise InputError(
            f"In {table.name!r}, {table.place(last)} sums up the table: its numbers are the "
            "columns' sums or means. Remove it, or move it up if it is a sample."
        )
