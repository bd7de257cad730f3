import itertools

import numpy as np
import pandas as pd
import pytest

import qjobs
from qjobs.data.outliers import without_outliers
from qjobs.data.prepare import grow, prepare
from qjobs.data.read.sources import read_table
from qjobs.errors import InputError
from qjobs.options import DataOptions

FILTERS = (
    {"drop_outliers": True},
    {"balance": True},
    {"drop_duplicates": True},
    {"impute": "drop"},
)
MIXES = [
    {name: value for each in mix for name, value in each.items()}
    for count in range(len(FILTERS) + 1)
    for mix in itertools.combinations(FILTERS, count)
]


def messy(seed=0):
    """Uneven classes, with twins and gaps, and with outliers after the first 60 rows."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(200, 3)), columns=list("abc"))
    frame["y"] = rng.choice(list("pqr"), 200, p=[0.5, 0.3, 0.2])
    frame.loc[60::5, "a"] += 50
    frame.loc[::13, "b"] = np.nan
    return pd.concat([frame, frame[::10]], ignore_index=True)


def pilot_and_grower(frame, **given):
    options = DataOptions(target="y", **given)
    pilot = prepare(read_table(frame[:60]), options, width=3, fixed_width=False)

    def grown(train, test, totals):
        table, sizes = read_table(frame), dict(zip(("train", "test"), totals, strict=True))
        more_train, more_test, _ = grow(table, options, pilot.preprocessor, train, test, **sizes)
        return train.joined(more_train), test.joined(more_test)

    return pilot, grown


@pytest.mark.parametrize("split", ["random", "ordered"])
@pytest.mark.parametrize("filters", MIXES, ids=lambda mix: "+".join(mix) or "plain")
def test_growing_again_adds_nothing(filters, split):
    for seed in range(3):
        pilot, grown = pilot_and_grower(messy(seed), split=split, **filters)
        everything = [len(rows) for rows in grown(pilot.train, pilot.test, (None, None))]
        for totals in [(None, None), (60, 15), (60, None), (None, 20), everything]:
            once = grown(pilot.train, pilot.test, totals)
            assert sum(map(len, once)) > len(pilot.train) + len(pilot.test)
            assert list(map(len, grown(*once, totals))) == list(map(len, once)), totals


def test_outliers_are_replaced_while_the_table_has_other_rows():
    frame = messy()
    pilot, grown = pilot_and_grower(frame, drop_outliers=True)
    train, test = grown(pilot.train, pilot.test, (120, 50))
    assert (len(train), len(test)) == (120, 50)
    assert frame.a[train.positions].max() < 10 < frame.a[test.positions].max()
    short = grown(train, test, (165, 50))
    assert 120 < len(short[0]) < 165
    assert len(grown(*short, (165, 50))[0]) == len(short[0])


@pytest.mark.parametrize("split", ["random", "ordered"])
@pytest.mark.parametrize("seed", range(4))
def test_outliers_left_out_of_training_do_not_return_as_test_rows(split, seed, monkeypatch):
    pilot, grown = pilot_and_grower(messy(seed)[:200], drop_outliers=True, split=split)
    left_out = set()

    def watching(fences, candidates, dealt, notes):
        kept = without_outliers(fences, candidates, dealt, notes)
        left_out.update(set(dealt) - set(kept))
        return kept

    with monkeypatch.context() as patch:
        patch.setattr("qjobs.data.prepare.without_outliers", watching)
        held = grown(pilot.train, pilot.test, (120, None))
    assert left_out
    for totals in [(None, 30), (None, 45), (None, None)]:
        assert not left_out & set(grown(*held, totals)[1].positions)
    with pytest.raises(InputError, match="Lower --train or --test"):
        grown(*held, (None, 200 - 120 - len(left_out) + 1))


def test_a_balanced_run_stays_balanced():
    frame = messy()
    pilot, grown = pilot_and_grower(frame, balance=True)
    train, test = grown(pilot.train, pilot.test, (None, None))
    sizes = np.bincount(train.joined(test).targets.astype(int))
    assert sizes.tolist() == [frame.y.value_counts().min()] * 3


def test_repeating_a_paid_extend_costs_nothing(braket):
    frame = messy()[40:90]
    plan = {"backend": "forte-1", "strategy": "states", "bases": 3, "shots": 100, "budget": 900}
    given = {"target": "y", "drop_outliers": True, "name": "paid", "yes": True, "quiet": True}
    run = qjobs.submit(frame[:12], **plan, **given)
    run.extend(frame, train=35, test=4, yes=True, quiet=True)
    bill, rows = braket.bill(), run.export()["X_train"]
    run.extend(frame, train=35, test=4, yes=True, quiet=True)
    assert braket.bill() == bill
    assert np.array_equal(run.export()["X_train"], rows)
