"""The scores of `estimate` and `compare` never come from targets that shaped the angles."""

import numpy as np
import pandas as pd
import pytest

import qjobs
from qjobs.options import KernelOptions
from qjobs.orders.plan import Plan
from qjobs.plan.contest import HAND_MADE_MAPS
from qjobs.plan.design import Design
from qjobs.plan.scoring import refolding_of
from qjobs.plan.screening import screen
from qjobs.plan.setup import Setup
from qjobs.plan.simulated_counts import Hardware
from qjobs.simulate import Noise

PAID = {"backend": "forte-1", "bases": 9, "shots": 100}


def table(task, *, shuffled, rows=100, columns=40):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(rows, columns))).add_prefix("x")
    signal = (frame.x3 + 0.5 * frame.x7).to_numpy()
    signal = rng.permutation(signal) if shuffled else signal
    labels = np.where(signal > np.median(signal), "high", "low")
    return frame.assign(y=labels if task == "classify" else signal)


@pytest.mark.parametrize(("task", "chance"), [("classify", 0.65), ("regress", 0.1)])
def test_shuffled_targets_score_at_chance(task, chance):
    noise, options = table(task, shuffled=True), {"target": "y", "test": 0, "qubits": 3}
    setup = Setup.of(options)
    flattering, _ = screen(Design.of_table(noise, setup).dataset, setup, 1.0)
    assert flattering > chance

    scores = qjobs.estimate(noise, **options, **PAID).scores
    assert max(scores["quantum"], scores["classical"]) < chance
    (contender,) = qjobs.compare(noise, **options, feature_map="untied").ranking
    assert max(contender.score, contender.classical) < chance
    assert max(contender.target_alignment, scores["target_alignment"]) < 0.2

    signal = qjobs.estimate(table(task, shuffled=False), **options, **PAID).scores
    assert min(signal["quantum"], signal["classical"]) > 0.75
    assert signal["target_alignment"] > 2 * scores["target_alignment"]


def test_compare_gives_the_score_that_fit_cross_validates():
    options = {"data": "iris", "train": 40, "test": 0, "qubits": 2, "shots": "exact"}
    fit = qjobs.submit(**options, quiet=True).fit()
    (contender,) = qjobs.compare(**options, feature_map="untied").ranking
    assert contender.score == fit.cv_score
    assert contender.classical == fit.classical["cv_score"]
    assert contender.target_alignment == fit.diagnostics["target_alignment"]


def test_folds_on_a_lattice_undo_its_readout_error():
    setup = Setup.of({"train": 15, "test": 0, "qubits": 2, "kernel": "projected"})
    folds, plan = (
        refolding_of(Design.of_table("iris", setup)),
        Plan("projected", 10**6, bases=("XX", "YY", "ZZ")),
    )
    exact = np.array(folds.exact("projected").arrays)
    for hardware, kept in ((Hardware.LATTICE, 1), (Hardware.DEVICE, 0.8**2)):
        found = folds.measured(plan, Noise(readout=0.1), "projected", KernelOptions(), hardware)
        np.testing.assert_allclose(found.arrays, kept * exact, atol=0.02)


def test_estimate_names_the_columns_that_the_angles_lean_on():
    estimate = qjobs.estimate(table("regress", shuffled=False), target="y")
    assert list(estimate.to_dict()["data"]["leans_on"])[:2] == ["x3", "x7"]
    assert "lean most on 'x3'" in str(estimate)
    assert qjobs.estimate("iris", reduce="pca").data["leans_on"] == {}


def kinds(**options):
    ranking = qjobs.compare("iris", train=20, qubits=2, shots="exact", **options).ranking
    return sorted((each.feature_map, each.trained, each.bandwidth) for each in ranking)


def test_the_learned_default_is_ranked_unless_the_angles_are_made_by_hand(monkeypatch):
    monkeypatch.setattr("qjobs.plan.contest.BANDWIDTHS", (0.5, 1))
    default = kinds()
    assert [each for each in default if each[1]] == [("untied", True, 1)]
    assert len(default) == 1 + 2 * len(HAND_MADE_MAPS)
    assert kinds(bandwidth=0.5) == sorted((name, False, 0.5) for name in HAND_MADE_MAPS)
    assert kinds(feature_map="zz,ring", reduce="learned") == [("ring", True, 1), ("zz", True, 1)]


@pytest.mark.parametrize(
    "asked",
    [
        "--feature-map untied,ring --bandwidth 0.5",
        "--feature-map ring --reduce learned --reps 2",
        "--feature-map untied --reduce pca --bandwidth 0.5",
    ],
)
def test_a_contenders_options_select_it(cli, asked):
    common = "wine --train 20 --test 0 --shots exact --json"
    for at, each in enumerate(cli(f"compare {common} --qubits 2 {asked}").json["ranking"]):
        cli(f"submit {common} {each['options']} --name r{at}")
        fit = cli(f"fit r{at} --json").json
        assert fit["cv_score"] == pytest.approx(each["score"])
        assert fit["diagnostics"]["target_alignment"] == pytest.approx(each["target_alignment"])
