import numpy as np
import pandas as pd
import pytest

from qjobs.data.prepare import grow
from qjobs.data.read.sources import read_table
from qjobs.errors import InputError
from qjobs.options import DataOptions


def grown(data, frame, train=None, test=None, **given):
    table, options = read_table(frame), DataOptions(**given)
    return grow(table, options, data.preprocessor, data.train, data.test, train=train, test=test)


def test_sizes_are_totals_and_held_rows_are_not_returned(prepared, mixed):
    pilot = prepared(mixed, train=20, test=10)
    train, test, _ = grown(pilot, mixed, train=70, test=30)
    assert (len(train), len(test)) == (50, 20)
    rows = pilot.train.joined(pilot.test).joined(train).joined(test)
    assert sorted(rows.positions) == list(range(100))
    frozen, _ = pilot.preprocessor.transform(read_table(mixed))
    np.testing.assert_allclose(rows.angles, frozen.angles[rows.positions], rtol=0, atol=1e-12)


def test_without_sizes_the_proportion_is_kept_in_any_row_order(prepared, numbers):
    pilot = prepared(numbers[:40], train=30)
    train, test, notes = grown(pilot, numbers.iloc[::-1, ::-1])
    assert (len(train), len(test)) == (45, 15)
    assert sorted(train.joined(test).targets) == sorted(numbers.y[40:])
    assert any("outside the training rows' range" in note for note in notes)


def test_one_size_leaves_the_other_alone(prepared, numbers):
    train, test, _ = grown(prepared(numbers, train=20, test=10), numbers, test=15)
    assert (len(train), len(test)) == (0, 5)


def test_nothing_new_is_no_error(prepared, mixed):
    train, test, _ = grown(prepared(mixed, impute="stochastic"), mixed)
    assert train.angles.shape == test.angles.shape == (0, 3)


def test_a_twin_of_a_held_row_is_new_and_shares_its_angles(prepared, numbers):
    pilot = prepared(numbers, split="ordered", test=0)
    train, _, _ = grown(pilot, pd.concat([numbers, numbers[3:4]]))
    assert train.positions.tolist() == [100]
    assert np.array_equal(train.angles[0], pilot.train.angles[3])


def test_outliers_do_not_come_back(prepared, numbers):
    frame = numbers.assign(constant=1)
    frame.loc[[2, 70], "a"] = 1e3
    pilot = prepared(frame[:50], split="ordered", test=0, drop_outliers=True)
    train, test, _ = grown(pilot, frame, test=5, train=len(pilot.train) + 40, split="ordered")
    assert train.positions.min() == 50 and 70 not in train.positions and len(test) == 5


@pytest.mark.parametrize(("train", "cause"), [(10, "cannot shrink"), (95, "need 75 new rows")])
def test_impossible_totals(prepared, numbers, train, cause):
    with pytest.raises(InputError, match=cause):
        grown(prepared(numbers, train=20, test=10), numbers, train=train)
