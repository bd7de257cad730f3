import numpy as np
import pandas as pd
import pytest

from qjobs.data.prepare import prepare
from qjobs.data.read.sources import read_table
from qjobs.options import DataOptions


@pytest.fixture
def prepared():
    """Prepare a DataFrame, or a dict of columns, whose target is `y`."""

    def run(columns, width=3, fixed_width=False, **given):
        options = DataOptions(**{"target": "y"} | given)
        table = read_table(pd.DataFrame(columns), options)
        return prepare(table, options, width=width, fixed_width=fixed_width)

    return run


@pytest.fixture
def numbers():
    """100 rows of six correlated columns in different units, and a continuous target."""
    rng = np.random.default_rng(0)
    values = rng.normal(size=(100, 6)) @ rng.normal(size=(6, 6)) * [1, 10, 100, 1, 0.1, 5]
    return pd.DataFrame(values, columns=list("abcdef")).assign(y=rng.normal(size=100))


@pytest.fixture
def mixed(numbers):
    """The same with a category and some gaps."""
    frame = numbers.assign(colour=np.resize(["red", "green", "blue"], 100))
    frame.loc[::7, "a"] = frame.loc[::9, "c"] = np.nan
    frame.loc[::11, "colour"] = None
    return frame
