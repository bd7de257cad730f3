"""Units, grouping, codes and stand-ins, in training rows and in new ones."""

import numpy as np
import pandas as pd
import pytest

import qjobs
from qjobs.data.columns import read_column
from qjobs.data.preprocessor import Preprocessor
from qjobs.data.read.sources import read_table
from qjobs.errors import InputError

AS_GIVEN = {"reduce": "none", "scale": "none", "split": "ordered", "test": 0}
SIZES = np.random.default_rng(0).uniform(1, 9, 60).round(2)


@pytest.mark.parametrize(
    ("cells", "values", "new", "value"),
    [
        (["64 hp", "7 hp", "150 hp"], [64, 7, 150], "70", 70),
        (["64hp", "5hp", "7 hp"], [64, 5, 7], "70hp", 70),
        (["$1,200", "-$30", "$4"], [1200, -30, 4], "$2,500", 2500),
        (["1.200,50 €", "3 €", "4 €"], [1200.5, 3, 4], "2.500 €", 2500),
        (["1.200 €", "3,50 €", "4 €"], [1200, 3.5, 4], "9 €", 9),
        (["₹7,11,000", "₹500", "₹1,00,00,000"], [711_000, 500, 1e7], "₹75,000", 75_000),
        (["7,11,000", "75,000", "9"], [711_000, 75_000, 9], "12,000", 12_000),
        (["1,5", "2,25", "3"], [1.5, 2.25, 3], "1,250", 1.25),
        (["12%", "0.5%", "7 %"], [12, 0.5, 7], "1.125%", 1.125),
        (["80 m²", "1 200 m²", "7 m²"], [80, 1200, 7], "9 m2", 9),
    ],
)
def test_new_rows_are_read_as_the_training_rows_were(prepared, cells, values, new, value):
    data = prepared({"x": cells, "y": cells}, task="regress", **AS_GIVEN)
    assert data.train.angles.ravel().tolist() == values
    assert any(note.startswith("Read as numbers") and "'x'" in note for note in data.notes)
    stored = Preprocessor.from_state(data.preprocessor.state())
    rows, _ = stored.transform(read_table(pd.DataFrame({"x": [new], "y": [new]})))
    assert (rows.angles.item(), rows.targets.item()) == (value, value)


@pytest.mark.parametrize(
    ("cells", "new"),
    [
        (["5 kg", "7 kg"], "9 lb"),
        (["5", "7"], "9 kg"),
        (["1,5", "2"], "1.250"),
        (["1.5", "2"], "1,250"),
    ],
)
def test_another_unit_or_an_unsure_mark_is_refused_in_new_rows(prepared, cells, new):
    fitted = prepared({"x": cells, "y": ["a", "b"]}, **AS_GIVEN).preprocessor
    with pytest.raises(InputError, match=new):
        fitted.transform(read_table(pd.DataFrame({"x": [new]})))


@pytest.mark.parametrize("cells", [["1st", "2nd", "3rd"], ["1 year", "2 years", "3 years"]])
def test_labels_that_start_with_a_number_stay_labels(cells):
    assert read_column(read_table(pd.DataFrame({"x": cells})), 0).labels == tuple(cells)


def test_classes_keep_their_unit(prepared):
    data = prepared({"x": SIZES, "y": ["5 kg", "7 kg"] * 30}, **AS_GIVEN)
    assert (data.target.classes, data.train.targets.tolist()) == (("5 kg", "7 kg"), [0, 1] * 30)


def test_mixed_codes_are_left_out_but_a_slip_is_not(prepared):
    tickets = [str(3100 + 7 * (row % 50)) for row in range(60)]
    codes = [f"PC {number}" if int(number) % 4 == 0 else number for number in tickets]
    assert prepared({"ticket": codes, "x": SIZES, "y": -SIZES}).columns == ("x",)
    with pytest.raises(InputError, match="about 5"):
        prepared({"ticket": ["about 5", *tickets[1:]], "x": SIZES, "y": -SIZES})


def test_every_refused_column_is_named_with_an_option_that_gets_past_it(prepared):
    columns = {
        "net mass": ["5 kg", "6 kg", "7 lb"] * 20,
        "day": ["01/02/2024", "03/02/2024"] * 30,
        "x": SIZES,
        "y": ["n.a.", *map(str, SIZES[1:])],
    }
    with pytest.raises(InputError) as refusal:
        prepared(columns)
    mass, day, target = str(refusal.value).splitlines()
    assert "--drop 'net mass'" in mass and "--dates" in day and "--missing" in target
    data = prepared(columns, drop=["net mass"], dates="day-first", missing=["n.a."], test=0)
    assert (data.columns, len(data.train)) == (("day", "x"), 59)


@pytest.mark.parametrize(
    ("value", "scale", "is_suspect"),
    [(-200, 300, True), (-999, -1, True), (9999, 1, True), (99, 11, False), (-200, -22, False)],
)
def test_a_likely_stand_in_is_pointed_out(prepared, value, scale, is_suspect):
    notes = prepared({"x": [value, *SIZES[1:] * scale], "y": SIZES}).notes
    assert any(f"--missing {value}" in note for note in notes) == is_suspect


def test_a_stand_in_can_be_declared_for_one_column(prepared):
    columns = {"a": [0, 2, 4], "b": [0, 2, 4], "y": [0, 1, 0]}
    data = prepared(columns, missing=["A=0"], **AS_GIVEN)
    assert data.train.angles.tolist() == [[3, 0], [2, 2], [4, 4]]
    with pytest.raises(InputError, match="no column 'c', which --missing"):
        prepared(columns, missing=["c=0"])


def test_rare_categories_are_left_out_unless_asked_for(prepared):
    columns = {"model": [f"type {row % 35}x" for row in range(60)], "x": SIZES, "y": -SIZES}
    assert prepared(columns, rare_categories="drop").columns == ("x",)
    for given in ({}, {"rare_categories": "drop", "categorical": ["model"]}):
        assert prepared(columns, **given).columns == ("model", "x")


def test_a_run_keeps_its_units_and_stand_ins(tmp_path):
    path, sizes = tmp_path / "cars.csv", [f"{size} m".replace(".", ",") for size in SIZES[:16]]
    prices = [f"{round(100 * size)} €" for size in SIZES[:16]]
    table = pd.DataFrame({"size": sizes, "age": [-999, *SIZES[17:32]], "price": prices})
    table.to_csv(path, index=False, sep=";", decimal=",")
    run = qjobs.submit(path, target="price", missing=-999, feature_map="z", shots="exact")
    run.fit(C=1, epsilon=0.1, baselines=False)
    path.write_text("size;age\n2,500 m;-999\n")
    plain = pd.DataFrame({"size": [2.5], "age": [np.nan]})
    assert list(run.predict(path).predictions) == list(run.predict(plain).predictions)
