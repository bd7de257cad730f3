import math
from decimal import Decimal

import numpy as np
import pytest
from qiskit.quantum_info import Statevector

import qjobs
from qjobs.circuits import named_map
from qjobs.devices import find_device
from qjobs.errors import InputError
from qjobs.kernels.evidence import Histograms
from qjobs.kernels.states import fit_states
from qjobs.options import PlanOptions
from qjobs.orders.plan import Plan
from qjobs.plan.rehearsal import Rehearsal
from qjobs.plan.search import PlanSearch
from qjobs.plan.simulated_counts import Hardware
from qjobs.simulate import Noise
from qjobs.simulate.aer import AerRunner
from qjobs.strategies import free_plan
from qjobs.strategies.landmarks import spread_samples
from qjobs.strategies.strategy import Problem

FORTE = Noise(**find_device("forte-1").calibration.noise_parameters())
SUZUKI = named_map("suzuki", 4)


def angles(samples, width=4):
    return np.random.default_rng(0).uniform(-1, 1, (samples, width))


def cost(plan, train=40, test=40):
    """Nine blocks to a circuit, at eight cents a shot."""
    columns = len(plan.landmarks) or train
    pairs = columns * (columns - 1) // 2 + (train + test - columns) * columns
    blocks = (train + test) * len(plan.bases) or pairs
    return math.ceil(blocks / 9) * plan.shots * Decimal("0.08")


def search(train=40, test=40, feature_map=SUZUKI, noise=FORTE, X=None, **options):
    X = angles(train + test, feature_map.features) if X is None else X
    problem = Problem(feature_map, X, np.arange(train), PlanOptions(**options))
    return PlanSearch(
        problem, noise or Noise(), lambda plan: cost(plan, train, test), 100, Hardware.DEVICE
    )


def qiskit_kernel(X):
    circuit = SUZUKI.to_qiskit()
    vectors = np.array([Statevector(circuit.assign_parameters(x)).data for x in X])
    return np.abs(vectors.conj() @ vectors.T) ** 2


@pytest.fixture(scope="module")
def default():
    return search()


def test_a_beaten_strategy_is_rehearsed_only_to_be_shown(monkeypatch):
    rehearsed, run = set(), Rehearsal.run
    monkeypatch.setattr(
        Rehearsal, "run", lambda *args: rehearsed.add(args[1].strategy) or run(*args)
    )
    found = search(train=100, test=0)
    assert "pairs" not in rehearsed
    assert "pairs" in {plan.strategy for plan in found.candidates} & rehearsed
    assert found.candidates[0] == found.chosen


def test_states_win_for_eighty_samples(default):
    assert default.chosen.strategy == "states"
    assert default.meets_target and default.rehearsed
    assert cost(default.chosen) < 935
    assert {plan.strategy for plan in default.candidates} == {"pairs", "landmarks", "states"}
    good = [plan for plan in default.candidates if plan.expected_error <= 0.03]
    assert min(good, key=cost) == default.chosen


def test_the_predicted_error_is_obtained_on_aer(default):
    plan, X, aer = default.chosen, angles(80), AerRunner(SUZUKI, FORTE)
    bits = np.stack([aer.sample(X, b, plan.shots, seed) for seed, b in enumerate(plan.bases)], 1)
    sample, basis, _ = np.indices(bits.shape[:3]).reshape(3, -1)
    ones = np.ones(len(sample))
    counts = Histograms(80, plan.bases, sample, basis, bits.reshape(-1, 4), ones)
    kernel = fit_states(counts, bonds=plan.bonds, readout=FORTE.readout).overlaps()
    obtained = np.sqrt(np.mean((kernel - qiskit_kernel(X))[:, :40] ** 2))
    assert obtained <= 0.03
    assert plan.expected_error == pytest.approx(obtained, rel=0.25)


def test_the_same_seed_gives_the_same_plans(default):
    assert search().candidates == default.candidates


def test_rehearsed_kernels_belong_to_training_samples(default):
    for plan in default.candidates:
        ids, kernel = default.result(plan).train, default.result(plan).kernel.matrix
        assert ids.tolist() == list(range(40))
        error = np.sqrt(np.mean((kernel - qiskit_kernel(angles(80)[ids])) ** 2))
        assert error == pytest.approx(plan.expected_error, rel=0.35)


def test_more_money_buys_less_error(default):
    small, large = (default.best_within(Decimal(dollars)) for dollars in (500, 5_000))
    assert cost(small) <= 500 and cost(large) <= 5_000
    assert large.expected_error < default.chosen.expected_error < small.expected_error
    assert default.best_within(Decimal(1)) is None


def test_a_tighter_error_costs_more(default):
    plan = search(error=0.012, strategy="states").chosen
    assert plan.expected_error <= 0.012
    assert cost(plan) > 2 * cost(default.chosen)


def test_fixed_options_are_kept():
    found = search(bases=5, shots=123, check_pairs=7)
    assert (len(found.chosen.bases), found.chosen.shots, found.chosen.check_pairs) == (5, 123, 7)
    assert found.chosen.expected_error > 0.03 and not found.meets_target
    plan = search(train=20, landmarks=6, diagonal=True).chosen
    assert len(plan.landmarks) == 6 and max(plan.landmarks) < 20 and plan.diagonal


def test_an_impossible_error_does_not_buy_endless_shots():
    found = search(strategy="pairs", error=1e-5)
    assert not found.meets_target
    assert found.chosen.shots <= 500


def test_a_narrow_spread_tightens_the_target():
    X = 0.1 * angles(30)
    spread = qiskit_kernel(X)[np.triu_indices(30, 1)].std()
    assert search(30, 0, X=X, strategy="pairs").target_error == pytest.approx(spread / 4)


def test_the_projected_kernel_takes_three_bases():
    found = search(kernel="projected", noise=None)
    assert found.chosen.bases == ("XXXX", "YYYY", "ZZZZ")
    assert found.chosen.strategy == "projected" and found.meets_target


@pytest.mark.parametrize(("train", "test"), [(1, 0), (1, 1), (2, 0), (5, 2)])
def test_tiny_sets_are_planned(train, test):
    found = search(train, test)
    assert found.meets_target
    assert cost(found.chosen, train, test) < 100


def test_identical_rows_are_planned():
    assert search(8, 2, X=np.full((10, 4), 0.3)).meets_target


def test_an_unentangled_map_needs_fewer_bases(default):
    plan = search(feature_map=named_map("z", 4), strategy="states").chosen
    assert len(plan.bases) < len(default.chosen.bases)


def test_a_map_too_wide_to_rehearse_is_planned_by_formula():
    found = search(feature_map=named_map("zz", 30), noise=None)
    assert not found.rehearsed and found.result(found.chosen) is None
    assert found.chosen.strategy == "pairs"
    assert found.chosen.expected_error == pytest.approx(0.5 / math.sqrt(found.chosen.shots))
    assert 0.027 < found.chosen.expected_error <= 0.03


def test_impossible_options_are_refused():
    with pytest.raises(InputError, match="no fewer than 100 shots"):
        qjobs.estimate("iris", backend="forte-1", shots=50)
    with pytest.raises(InputError, match="Use the 'landmarks' strategy"):
        search(feature_map=named_map("zz", 14), strategy="states")


def test_free_plans():
    def plan(feature_map=SUZUKI, **options):
        X = angles(120, feature_map.features)
        return free_plan(Problem(feature_map, X, np.arange(20, 120), PlanOptions(**options)))

    assert plan() == Plan("pairs", 500)
    assert plan(shots="exact", diagonal=True) == Plan("pairs", None, diagonal=True)
    assert plan(kernel="projected").strategy == "projected"
    assert set(plan(strategy="landmarks").landmarks) < set(range(20, 120))
    assert plan(named_map("suzuki", 12), strategy="states").bonds == (2,) * 11
    assert plan(named_map("zz", 6), strategy="states").bonds == ()


def test_landmarks_reach_every_cluster():
    cluster = np.repeat(np.arange(4), [70, 10, 10, 10])
    X = np.eye(4)[cluster] + 0.01 * angles(100)
    assert sorted(cluster[list(spread_samples(X, np.arange(100), 4, 0))]) == [0, 1, 2, 3]


def test_pairs_are_predicted_to_gain_from_more_samples_than_are_rehearsed():
    few, many = (search(train, 0, strategy="pairs", shots=100).chosen for train in (300, 1_200))
    assert 0.6 * few.expected_error < many.expected_error < 0.9 * few.expected_error
