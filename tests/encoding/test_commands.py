"""The encoding as `estimate` and `submit` show it."""

import numpy as np
import pandas as pd
import pytest

import qjobs
from qjobs.plan.design import Design
from qjobs.plan.setup import Setup


@pytest.fixture
def table(rng):
    table = pd.DataFrame(rng.normal(size=(40, 3)), columns=["age", "dose", "mass"])
    return table.assign(y=2 * table.dose + 0.1 * rng.normal(size=40))


def design(table, **options):
    return Design.of_table(table, Setup.of({"target": "y"} | options))


@pytest.mark.parametrize(
    ("given", "feature_map", "reduce"),
    [
        ({}, "untied", "learned"),
        ({"qubits": 3, "kernel": "projected", "loss": "alignment"}, "untied", "learned"),
        ({"feature_map": "untied", "reps": 2}, "untied", "learned"),
        ({"feature_map": "untied", "reduce": "pca"}, "untied", "pca"),
        ({"reduce": "learned"}, "untied", "learned"),
        ({"reduce": "learned", "feature_map": "zz"}, "zz", "learned"),
        ({"feature_map": "zz"}, "zz", None),
        ({"reps": 2}, "suzuki", None),
        ({"entanglement": "full"}, "suzuki", None),
        ({"reduce": "pca"}, "suzuki", "pca"),
        ({"scale": "minmax"}, "suzuki", None),
        ({"bandwidth": 1}, "suzuki", None),
    ],
)
def test_which_options_keep_the_default(given, feature_map, reduce):
    setup = Setup.of(given)
    assert (setup.feature_map, setup.options.reduce) == (feature_map, reduce)


@pytest.mark.parametrize("command", ["estimate", "submit"])
@pytest.mark.parametrize(
    ("flags", "note"),
    [("", "lean most on 'dose'"), ("--qubits 20 --shots exact", "too large to train")],
)
def test_commands_say_what_was_learnt(command, flags, note, table, cli):
    table.to_csv("table.csv", index=False)
    assert note in " ".join(cli(f"{command} table.csv --target y {flags}").output.split())


@pytest.mark.parametrize("options", [{}, {"feature_map": "zz"}, {"reduce": "pca", "qubits": 2}])
def test_estimate_says_when_test_rows_are_out_of_range(options, table):
    def notes(rows):
        return " ".join(qjobs.estimate(rows, target="y", split="ordered", test=5, **options).notes)

    assert "outside the training" not in notes(pd.concat([table, table[:5]]))
    assert "5 rows lie outside the training" in notes(pd.concat([table, table[:5] + 100]))


def test_test_rows_do_not_shape_the_angles(table):
    other = pd.concat([table[:30], -5 * table[30:]])
    first, second = (design(t, split="ordered", train=30).dataset.train for t in (table, other))
    assert np.array_equal(first.angles, second.angles)


def test_a_narrow_table_fills_more_qubits_by_repeating(table):
    options = {"target": "y", "split": "ordered", "test": 0, "shots": "exact", "quiet": True}
    options |= {"feature_map": "suzuki", "qubits": 5}
    repeated = table.assign(age_again=table.age, dose_again=table.dose)
    narrow, wide = (qjobs.submit(t, **options).export()["K_train"] for t in (table, repeated))
    np.testing.assert_allclose(narrow, wide, atol=1e-12)


def test_the_note_names_the_distance_when_that_is_what_matters(rng):
    table = pd.DataFrame(rng.normal(size=(80, 12))).add_prefix("c")
    notes = design(table.assign(y=np.linalg.norm(table, axis=1))).dataset.notes
    assert any("lean most on a row's distance" in note for note in notes)
