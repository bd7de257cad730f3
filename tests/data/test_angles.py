import json

import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, StandardScaler

from qjobs.data.preprocessor import Preprocessor
from qjobs.data.read.sources import read_table
from qjobs.data.reduce import fit_autoencoder
from qjobs.errors import InputError

RECIPES = [
    {},
    {"reduce": "none"},
    {"reduce": "autoencoder"},
    {"impute": "stochastic", "drop_outliers": True},
]


def through_json(state):
    arrays = []

    def keep(array):
        assert array.dtype.kind in "fiu"
        arrays.append(array.copy())
        return {"array": len(arrays) - 1}

    text = json.dumps(state, default=keep, allow_nan=False)
    return json.loads(text, object_hook=lambda d: arrays[d["array"]] if "array" in d else d)


@pytest.mark.parametrize("train", [80, 5])
def test_angles_match_scikit_learn(prepared, numbers, train):
    data = prepared(numbers, train=train, bandwidth=1.3)
    values = numbers.drop(columns="y").to_numpy()
    reference = make_pipeline(StandardScaler(), PCA(3), MinMaxScaler((-1, 1)))
    reference.fit(values[data.train.positions])
    rows = data.train.joined(data.test)
    expected = 1.3 * reference.transform(values[rows.positions])
    np.testing.assert_allclose(rows.angles, expected, atol=1e-9)


def test_encoding_and_imputation_match_scikit_learn(prepared, mixed):
    data = prepared(mixed, reduce="none", scale="none")
    train, test = mixed.iloc[data.train.positions], mixed.iloc[data.test.positions]
    filler = SimpleImputer(strategy="median").fit(train[list("abcdef")])
    one_hot = make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder())
    colours = [rows[["colour"]].fillna(np.nan).to_numpy(object) for rows in (train, test)]
    expected = np.c_[
        filler.transform(test[list("abcdef")]),
        one_hot.fit(colours[0]).transform(colours[1]).toarray(),
    ]
    assert np.array_equal(data.test.angles, expected)
    assert "Filled 27 missing values by the training median, in 'a', 'c'." in data.notes


def test_bandwidth_only_multiplies(prepared, numbers):
    data = prepared(numbers, reduce="none", scale="none", split="ordered", test=0)
    rows, _ = data.preprocessor.widened(0.3, data.train.angles)[0].transform(read_table(numbers))
    assert np.array_equal(rows.angles, numbers.drop(columns="y").to_numpy() * 0.3)


@pytest.mark.parametrize("recipe", RECIPES)
def test_nothing_is_fitted_on_test_rows(prepared, mixed, recipe):
    changed = mixed.copy()
    changed.loc[80:, list("abcdefy")] *= 100
    changed.loc[80:, "colour"] = "mauve"
    first, second = (prepared(frame, split="ordered", **recipe) for frame in (mixed, changed))
    assert np.array_equal(first.train.angles, second.train.angles)
    assert np.abs(second.test.angles).max() > 1


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_restored_recipe_gives_each_row_its_angles_alone(prepared, mixed, recipe):
    data = prepared(mixed, **recipe)
    restored = Preprocessor.from_state(through_json(data.preprocessor.state()))
    held = data.train.joined(data.test)
    shuffled = mixed.drop(columns="y").iloc[:, ::-1].rename(columns=str.upper)
    for index in np.flatnonzero(held.positions < 15):
        alone, _ = restored.transform(read_table(shuffled.iloc[[held.positions[index]]]))
        assert np.array_equal(alone.keys[0], held.keys[index])
        np.testing.assert_allclose(alone.angles[0], held.angles[index], rtol=0, atol=1e-12)
        assert np.isnan(alone.targets[0])


def test_identical_rows_get_identical_angles(prepared, mixed):
    data = prepared(pd.concat([mixed] * 2), impute="stochastic", split="ordered", train=100)
    assert np.array_equal(data.train.keys, data.test.keys)
    assert np.array_equal(data.train.angles, data.test.angles)
    assert len(np.unique(data.train.keys, axis=0)) == 100


def test_column_order_does_not_change_a_reduction(prepared, mixed):
    assert np.array_equal(prepared(mixed).test.angles, prepared(mixed.iloc[:, ::-1]).test.angles)


def test_new_rows_may_have_unseen_categories_and_labels(prepared):
    columns = {"colour": ["red", "blue"], "y": ["Yes", "No"]}
    preprocessor = prepared(columns, scale="none", test=0).preprocessor
    new = pd.DataFrame({"colour": [" RED", "mauve"], "y": ["yes", "maybe"]})
    rows, notes = preprocessor.transform(read_table(new))
    assert rows.angles.tolist() == [[0, 1], [0, 0]]
    np.testing.assert_array_equal(rows.targets, [1, np.nan])
    assert notes == ["Not among the training categories of 'colour': 'mauve'."]
    with pytest.raises(InputError, match="lacks 'colour'"):
        preprocessor.transform(read_table(new[["y"]]))


def test_constant_columns_do_no_harm(prepared, numbers):
    plain = numbers[list("abcy")]
    assert np.array_equal(prepared(plain.assign(k=0.1)).test.angles, prepared(plain).test.angles)
    assert not prepared(plain.assign(k=0.1), reduce="none").test.angles[:, 3].any()


@pytest.mark.parametrize("recipe", RECIPES)
def test_all_rows_may_be_identical(prepared, recipe):
    data = prepared({name: [0.1] * 10 for name in "abcde"} | {"y": [0, 1] * 5}, **recipe)
    assert not data.train.joined(data.test).angles.any()


def test_components_past_the_rank_are_zero_not_noise(prepared, numbers):
    data = prepared({name: numbers.a * n for n, name in enumerate("abcdy", start=1)})
    assert data.test.angles[:, 0].all() and not data.test.angles[:, 1:].any()


def test_rows_with_gaps_can_be_dropped(prepared, mixed):
    data = prepared(mixed, impute="drop", test=0)
    assert sorted(data.train.positions) == mixed.dropna().index.tolist()


def test_stochastic_imputation_keeps_the_regression_and_its_noise(prepared):
    rng = np.random.default_rng(0)
    a = rng.normal(size=2000)
    b = 5 + 2 * a + rng.normal(scale=0.5, size=2000)
    b[::3] = np.nan
    given = {"impute": "stochastic", "scale": "none", "split": "ordered", "test": 0}
    filled = prepared({"a": a, "b": b, "y": a}, **given).train.angles[::3, 1]
    slope, intercept = np.polyfit(a[::3], filled, 1)
    assert (slope, intercept) == pytest.approx((2, 5), abs=0.08)
    assert np.std(filled - 5 - 2 * a[::3]) == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("seed", range(2))
def test_the_autoencoder_finds_the_factors_and_keeps_its_units_alive(seed):
    rng = np.random.default_rng(0)
    factors = rng.normal(size=(200, 2))
    matrix = np.tanh(factors @ rng.normal(size=(2, 12)) / 2)
    encoder, share = fit_autoencoder(matrix, 6, seed)
    latent = encoder.apply(matrix)
    assert share > 0.97
    assert LinearRegression().fit(latent, factors).score(latent, factors) > 0.95
    assert latent.min() >= 0 and (latent > 0).mean(axis=0).min() > 0.2
