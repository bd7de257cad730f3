"""`predict` gives one line for each row of the user's table."""

import numpy as np
import openpyxl
import pandas as pd
import pytest
from openpyxl.styles import Font

import qjobs
from tests.support import PAID, RAW, angle_table

TABLE = angle_table(12, qubits=2)
EMPTY = [0, 3, 4, 8]


def fitted(table, **given):
    run = qjobs.submit(table, **RAW | given)
    run.fit()
    return run


def holed(table):
    """Nine rows, of which those at `EMPTY` are empty."""
    kept = [row for row in range(9) if row not in EMPTY]
    return table[: len(kept)].set_axis(kept).reindex(range(9))


@pytest.mark.parametrize("features", [["a0", "a1"], ["a0"]], ids=["two columns", "one column"])
@pytest.mark.parametrize("form", ["frame", "csv", "tsv", "csv.gz", "parquet", "xlsx"])
def test_empty_rows_keep_their_place_and_get_no_answer(tmp_path, form, features):
    run, frame = fitted(TABLE[[*features, "y"]]), holed(TABLE[features] / 2)
    expected = holed(pd.Series(run.predict(frame.dropna()).predictions))
    source = frame if form == "frame" else tmp_path / f"new.{form}"
    if form == "parquet":
        frame.to_parquet(source)
    elif form == "xlsx":
        frame.to_excel(source, index=False)
        expected = expected[:-1]  # A sheet ends at its last value.
    elif form != "frame":
        frame.to_csv(source, index=False, sep="\t" if form == "tsv" else ",")
    result = run.predict(source, out=tmp_path / "out.csv")
    written = pd.read_csv(tmp_path / "out.csv")
    assert written.row.tolist() == list(range(1, len(expected) + 1))
    np.testing.assert_allclose(written.prediction, expected)
    assert [value is None for value in result.predictions] == expected.isna().tolist()
    assert result.new_samples == 0
    assert "5 predicted" in str(result)


@pytest.mark.parametrize(
    ("features", "text", "answered"),
    [
        (["a0", "a1"], "a0,a1\n\n1,2\n  \n,\n3,\n\n\n", "x.x"),
        (["a0", "a1"], "Title\n,\na0,a1\n,\n1,2\n,,,\n", ".x."),
        (["a0", "a1"], "id,a0,a1,y\n7,,,3\n8,1,2,3\n9,NA,?,\n", ".x."),
        (["a0", "a1"], "a0,a1\n,\n,\n", ".."),
        (["a0"], "a0\n\n1\n\n2\n\n\n", ".x.x"),
        (["column1", "column2"], ",\n1,\n1,2\n3,4\n5,6\n", ".xxxx"),
        (["column1", "column2"], "Title,\n1,2\n3,4\n5,6\n", "xxx"),
    ],
)
def test_what_counts_as_a_row(tmp_path, features, text, answered):
    run = fitted(TABLE.iloc[:, : len(features)].set_axis(features, axis=1).assign(y=TABLE.y))
    (tmp_path / "new.csv").write_text(text)
    predictions = run.predict(tmp_path / "new.csv").predictions
    assert "".join("." if value is None else "x" for value in predictions) == answered


def test_formatting_below_a_sheet_adds_no_rows(tmp_path):
    book = openpyxl.Workbook()
    for row in (["a0", "a1"], [0.1, 0.2], [], [0.3, 0.4]):
        book.active.append(row)
    book.active["A40"].font = Font(bold=True)
    book.save(tmp_path / "new.xlsx")
    assert len(fitted(TABLE).predict(tmp_path / "new.xlsx").predictions) == 3


def test_a_row_of_totals_is_refused_even_above_empty_rows(tmp_path):
    (tmp_path / "new.csv").write_text("id,a0,a1\na,1,2\nb,3,4\nTotal,4,6\n,,\n")
    with pytest.raises(qjobs.InputError, match="line 4"):
        fitted(TABLE).predict(tmp_path / "new.csv")


def test_empty_rows_cost_nothing_and_are_not_scored(braket):
    table = TABLE[:8].assign(y=list("pqpqpqpq"))
    run = fitted(table, **PAID, budget=900)
    bill, frame = braket.bill(), holed(table).fillna({"y": "p"})
    result = run.predict(frame, yes=True)
    assert [row for row, value in enumerate(result.predictions) if value is None] == EMPTY
    assert result.scores == run.predict(table[:5]).scores
    assert braket.bill() == bill


def test_empty_rows_do_not_change_which_run_a_table_makes(tmp_path):
    lines = TABLE.to_csv(index=False).splitlines()
    (tmp_path / "t.csv").write_text("\n".join(lines))
    clean = qjobs.submit(tmp_path / "t.csv", target="y", quiet=True)
    (tmp_path / "t.csv").write_text("\n,,\n\n".join(lines))
    assert qjobs.submit(tmp_path / "t.csv", target="y", quiet=True).name == clean.name
