"""Planning for a score, and the prices that `compare` shows."""

import json
from types import SimpleNamespace

import numpy as np
import pytest

import qjobs
from qjobs.plan import thrift

IRIS = {"data": "iris", "train": 60, "test": 10}
PAID = IRIS | {"backend": "forte-1", "strategy": "states"}


@pytest.fixture(scope="module")
def estimate():
    return qjobs.estimate(**PAID)


def test_estimate_offers_a_cheaper_plan_unasked(estimate):
    default, cheap = estimate.plan_for["kernel"], estimate.plan_for["score"]
    assert default.chosen and not cheap.chosen
    assert (default.cost_usd, default.score) == (estimate.cost_usd, estimate.scores["quantum"])
    assert cheap.cost_usd < 0.7 * default.cost_usd and cheap.qubits < default.qubits
    assert default.score - 0.01 <= cheap.score <= default.score
    assert "--plan-for score" in str(estimate)


def test_the_offer_is_what_is_bought_and_it_is_bought_once(estimate, monkeypatch):
    offer = estimate.plan_for["score"]
    command = PAID | {"backend": "emulator:forte-1", "budget": 1000, "yes": True, "quiet": True}
    run = qjobs.submit(**command, plan_for="score", name="r")
    stored, spent = json.loads((run.path / "run.json").read_text()), run.status().spent_usd
    assert (spent, stored["qubits"]) == (offer.cost_usd, offer.qubits)
    assert stored["plan"]["expected_error"] == offer.expected_error

    # Asked for by hand, it has the same angles: those trained for this plan's noise.
    by_hand = {"qubits": offer.qubits, "bases": len(stored["plan"]["bases"])}
    with pytest.raises(qjobs.InputError, match="already paid"):
        qjobs.submit(**command, **by_hand, shots=stored["plan"]["shots"], name="twin")
    with pytest.raises(qjobs.InputError, match="plan-for was"):
        qjobs.submit(**command, name="r")

    monkeypatch.delattr(thrift, "plan_for_score")  # Nothing below may choose again.
    assert qjobs.submit(**command, plan_for="score", name="r").status().spent_usd == spent
    run.extend("iris", train=60, test=14, yes=True, quiet=True)
    assert run.export()["X_test"].shape == (14, 3 * offer.qubits)
    assert run.fit().test["accuracy"] > 0.8


def test_hand_made_angles_keep_their_width():
    found = qjobs.estimate(**PAID, feature_map="z", plan_for="score")
    default, cheap = found.plan_for["kernel"], found.plan_for["score"]
    assert cheap.chosen and cheap.qubits == default.qubits == 4
    assert found.cost_usd == cheap.cost_usd <= default.cost_usd
    assert found.scores["quantum"] == cheap.score


def test_without_a_score_the_default_plan_stays():
    tiny = {"data": "diabetes", "train": 2, "test": 1, "qubits": 2, "backend": "forte-1"}
    found = qjobs.estimate(**tiny, plan_for="score")
    assert found.cost_usd == qjobs.estimate(**tiny).cost_usd and not found.plan_for
    assert "keeps the default plan" in " ".join(found.notes)


@pytest.mark.parametrize(
    ("measured", "fitted"),
    [
        ({1: 0.74, 2: 0.86, 4: 0.89}, [0.74, 0.86, 0.9 - 0.16 / 9, 0.89]),  # 0.9 - 0.16 / cost²
        ({1: 0.9, 2: 0.8, 4: 0.7}, [0.8] * 4),  # Fewer shots can only seem better by luck.
    ],
)
def test_a_curve_gives_the_scores_between_the_probes(measured, fitted):
    choices = [SimpleNamespace(plan=cost, cost=cost) for cost in (1, 2, 3, 4)]
    scorer = SimpleNamespace(score=measured.__getitem__)
    np.testing.assert_allclose(thrift._fitted_scores(scorer, choices, probes=3), fitted)


@pytest.mark.parametrize("fixed", [{"error": 0.05}, {"shots": 100}, {"bases": 6}, {"landmarks": 9}])
def test_a_fixed_plan_conflicts(fixed):
    with pytest.raises(qjobs.InputError, match=f"cannot go with --{next(iter(fixed))}"):
        qjobs.estimate(**IRIS, backend="forte-1", plan_for="score", **fixed)


def test_a_kernel_has_no_score():
    with pytest.raises(qjobs.InputError, match="no targets"):
        qjobs.QuantumKernel(plan_for="score")(np.eye(2))


def test_compare_prices_each_width_as_estimate_does(cli):
    common = "iris --train 30 --test 10 --backend forte-1 --strategy states --shots 100 --json"
    found = cli(f"compare {common} --bases 6 --feature-map untied").json["ranking"]
    assert sorted(each["qubits"] for each in found) == [2, 3, 4]
    for each in (each for each in found if each["qubits"] < 4):
        alone = cli(f"estimate {common} --bases 6 {each['options']}").json
        assert (alone["cost_usd"], alone["plan_for"]) == (each["cost_usd"], {})
        assert alone["scores"]["quantum"] == each["score"]


def test_compare_shows_the_default_plans_price():
    options = IRIS | {"train": 20, "qubits": 2, "feature_map": "z", "bandwidth": 0.5}
    found = qjobs.compare(**options, backend="forte-1")
    assert [each.cost_usd for each in found.ranking] == [
        price := qjobs.estimate(**options, backend="forte-1").cost_usd
    ]
    assert f"${price:,.2f}" in str(found)
    assert "$" not in str(qjobs.compare(**options))
