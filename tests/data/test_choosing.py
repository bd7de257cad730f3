import json
from dataclasses import asdict

import numpy as np
import pytest

from qjobs import limits
from qjobs.errors import InputError
from qjobs.options import DataOptions

SIZES = np.random.default_rng(0).normal(size=100)
LABELS = np.repeat(["a", "b", "c"], [60, 30, 10])


@pytest.mark.parametrize(
    ("name", "values", "kept"),
    [
        ("Unnamed: 0", np.arange(100) * 7, False),
        ("sample_id", [f"S{n}" if n % 9 == 0 else str(n) for n in range(100)], False),
        ("Index", np.arange(100) * 3, False),
        ("counter", np.arange(1, 101), False),
        ("name", [f"plant {n}" for n in range(100)], False),
        ("blank", ["?"] * 100, False),
        ("year", np.arange(1901, 2001), True),
        ("day", np.arange(100), True),
        ("weight", np.arange(100) * 13 + 900, True),
        ("index", SIZES + 5, True),
        ("pipe ID", SIZES + 5, True),
        ("acid", np.arange(100) * 3, True),
        ("site_id", np.resize(["north", "south"], 100), True),
    ],
)
def test_identifiers_are_left_out_and_measurements_kept(prepared, name, values, kept):
    data = prepared({name: values, "size": SIZES, "y": LABELS})
    assert data.columns == ((name, "size") if kept else ("size",))
    assert kept or any(note.startswith("Left out") and repr(name) in note for note in data.notes)


def test_named_features_are_used_in_their_order(prepared):
    columns = {"id": np.arange(100), "size": SIZES, "other": -SIZES, "y": LABELS}
    data = prepared(columns, features=["SIZE", "id"], scale="none")
    assert np.array_equal(data.train.angles, np.c_[SIZES, np.arange(100)][data.train.positions])
    assert prepared(columns, drop=["Other"]).columns == ("size",)


def test_numbers_can_be_declared_categories(prepared):
    columns = {"doors": np.resize(["2", "4.0", "5+", "4"], 100), "y": LABELS}
    with pytest.raises(InputError, match="--categorical"):
        prepared(columns)
    (encoding,) = prepared(columns, categorical=["doors"]).preprocessor.encodings
    assert encoding.categories == ("2", "4", "5+")


@pytest.mark.parametrize(
    ("values", "task"),
    [
        (LABELS, "classify"),
        (np.resize([-1.0, 1.0], 100), "classify"),
        (np.resize([True, False], 100), "classify"),
        (np.arange(100) % 10, "classify"),
        (np.arange(100) * 50 + 5000, "regress"),
        (np.arange(100) % 40, "regress"),
        (SIZES, "regress"),
    ],
)
def test_the_task_is_inferred_and_reported(prepared, values, task):
    data = prepared({"x": SIZES, "y": values})
    assert data.target.task == task
    assert any(note.startswith(f"Task: {task[:7]}") for note in data.notes)


def test_classes_are_in_natural_order_and_filter_rows(prepared):
    columns = {"x": SIZES, "y": np.resize(["10", "2.0", " 2", "-1", "-"], 100)}
    assert prepared(columns).target.classes == ("-1", "2", "10")
    data = prepared(columns, classes=[10, 2], test=0)
    assert data.target.classes == ("2", "10")
    assert np.bincount(data.train.targets.astype(int)).tolist() == [40, 20]


@pytest.mark.parametrize(
    ("given", "train", "test"),
    [({}, 80, 20), ({"train": 30}, 30, 70), ({"test": 10}, 90, 10), ({"test": 0}, 100, 0)],
)
def test_sizes(prepared, given, train, test):
    data = prepared({"x": SIZES, "y": LABELS}, **given)
    assert (len(data.train), len(data.test)) == (train, test)
    assert sorted([*data.train.positions, *data.test.positions]) == list(range(100))


@pytest.mark.parametrize("seed", range(3))
def test_every_prefix_is_stratified(prepared, seed):
    data = prepared({"x": SIZES, "y": LABELS}, split_seed=seed)
    assert np.bincount(data.test.targets.astype(int)).tolist() == [12, 6, 2]
    seen = np.cumsum(np.eye(3)[data.train.targets.astype(int)], axis=0)
    assert seen[2].tolist() == [1, 1, 1]
    assert np.abs(seen - np.arange(1, 81)[:, None] * [0.6, 0.3, 0.1])[2:].max() <= 1


def test_only_the_split_seed_moves_the_test_rows(prepared):
    def test_rows(**given):
        return prepared({"x": SIZES, "y": LABELS}, test=20, **given).test.positions.tolist()

    assert test_rows() == test_rows(train=30, seed=5, split_seed=0) != test_rows(split_seed=1)


def test_an_ordered_split_takes_the_first_rows_then_the_next(prepared, numbers):
    data = prepared(numbers, split="ordered", train=30, test=10)
    assert data.train.joined(data.test).positions.tolist() == list(range(40))


def test_balancing(prepared):
    data = prepared({"x": SIZES, "y": LABELS}, balance=True)
    assert np.bincount(data.train.targets.astype(int)).tolist() == [8, 8, 8]


def test_duplicates_need_the_same_target_too(prepared):
    data = prepared({"x": [1, 1, 1, 2], "y": list("aabb")}, drop_duplicates=True, test=0)
    assert sorted(data.train.positions) == [0, 2, 3]


def test_outliers_leave_the_training_rows_only(prepared):
    x = np.linspace(-1, 1, 100)
    y = x.copy()
    x[[3, 90]], y[5] = 50, 50
    given = {"split": "ordered", "drop_outliers": True}
    data = prepared({"x": x, "y": y}, **given)
    assert set(range(100)) - set(data.train.joined(data.test).positions) == {3, 5}
    assert 3 in prepared({"x": x, "y": y}, outlier_columns=["y"], **given).train.positions


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"target": None}, "--target. Its columns are 'size', 'y'"),
        ({"features": ["sise"]}, "Did you mean 'size'"),
        ({"features": ["y"]}, "cannot also be in --features"),
        ({"drop": ["size"]}, "No column is left"),
        ({"classes": ["a"]}, "a single class"),
        ({"classes": ["a", "z"]}, "No row has the class 'z'"),
        ({"split": "ordered", "train": 50}, "training rows hold a single class"),
        ({"train": 90, "test": 20}, "more than the 100 usable"),
        ({"task": "regress"}, "row 1, column 'y' holds 'a'"),
        ({"target": "size", "balance": True}, "--balance"),
        ({"fixed_width": True}, "takes 3 inputs, but the table gives 1 column"),
        ({"train": 0}, "--train must be"),
        ({"test": 0.2}, "--test must be"),
        ({"bandwidth": float("nan")}, "--bandwidth must be"),
        ({"reduce": "svd"}, "--reduce must be learned, "),
    ],
)
def test_refusals(prepared, given, cause):
    with pytest.raises(InputError, match=cause):
        prepared({"size": SIZES, "y": LABELS}, **given)


@pytest.mark.parametrize("limit", ["CATEGORIES", "CLASSES", "SAMPLES"])
def test_limits(prepared, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 2)
    with pytest.raises(InputError, match="more than the limit of 2"):
        prepared({"x": LABELS, "y": LABELS})


def test_a_huge_encoding_is_refused_before_it_is_built(prepared):
    codes = np.resize([f"c{n}" for n in range(1000)], 30_000)
    with pytest.raises(InputError, match="encoded values are more than the limit"):
        prepared(dict.fromkeys("abcde", codes) | {"y": np.arange(30_000) / 7})


def test_options_survive_json():
    options = DataOptions(features=["a"], classes=[0, 1], train=np.int64(5), bandwidth=2)
    assert asdict(DataOptions(**json.loads(json.dumps(asdict(options))))) == asdict(options)
