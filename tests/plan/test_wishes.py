import json
from dataclasses import asdict

import numpy as np
import pytest

from qjobs.errors import InputError
from qjobs.options import PlanOptions


@pytest.mark.parametrize(
    ("options", "strategies"),
    [
        ({}, ("pairs", "landmarks", "states")),
        ({"strategy": "landmarks"}, ("landmarks",)),
        ({"landmarks": 5}, ("landmarks",)),
        ({"bases": 9}, ("states",)),
        ({"kernel": "projected"}, ("projected", "states")),
        ({"kernel": "projected", "strategy": "states"}, ("states",)),
    ],
)
def test_options_narrow_the_strategies(options, strategies):
    assert PlanOptions(**options).strategies == strategies


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"strategy": "magic"}, "strategy must be one of auto, pairs"),
        ({"kernel": "rbf"}, "kernel must be one of"),
        ({"shots": 0}, "shots must be a whole number"),
        ({"shots": True}, "shots must be a whole number"),
        ({"shots": "many"}, "or 'exact'"),
        ({"bases": 2}, "bases must be a whole number from 3"),
        ({"landmarks": 2.5}, "landmarks must be"),
        ({"check_pairs": -1}, "check_pairs must be"),
        ({"error": float("nan")}, "error must be"),
        ({"error": 0.0}, "error must be"),
        ({"diagonal": "yes"}, "diagonal must be"),
        ({"strategy": "pairs", "bases": 9}, "No strategy takes strategy=pairs and bases=9"),
        ({"kernel": "projected", "landmarks": 4}, "No strategy takes"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        PlanOptions(**options)


def test_numpy_integers_become_json_values():
    wishes = PlanOptions(shots=np.int64(200))
    assert PlanOptions(**json.loads(json.dumps(asdict(wishes)))) == wishes
