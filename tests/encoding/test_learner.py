import numpy as np
import pytest
from encoding import GaussianProcess, LearnedEncoding, learn_encoding, untied_map
from qjobs.encoding.kernels import KERNELS
from sklearn.datasets import load_wine
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics import r2_score

from qjobs.circuits import MAP_NAMES, FeatureMap, Gate, named_map
from qjobs.data.conditioning import Conditioner
from qjobs.encoding.gradients import states
from qjobs.encoding.inputs import distinct_inputs
from qjobs.errors import InputError
from qjobs.store.states import load_state, save_state

pytestmark = pytest.mark.filterwarnings("error")
UNTIED = untied_map(4)


def predict(table, targets, rows, task="regress", feature_map=UNTIED, **options):
    """Train on the first `rows` rows, and predict the rest."""
    encoding = learn_encoding(table[:rows], targets[:rows], task, feature_map, **options)
    vectors = states(feature_map, encoding.apply(table))
    kernel = KERNELS[options.get("kernel", "fidelity")](vectors)[0][:, :rows]
    model = GaussianProcess.fit(kernel[:rows], targets[:rows], task, encoding.noise)
    return model.predict(kernel[rows:])


def score(table, targets, rows=100, **options):
    return r2_score(targets[rows:], predict(table, targets, rows, **options))


@pytest.fixture
def table(rng):
    return rng.normal(size=(300, 8))


@pytest.fixture
def targets(table):
    return table[:, 0] + np.abs(table[:, 1])


@pytest.mark.parametrize("loss", ["likelihood", "alignment"])
@pytest.mark.parametrize("kernel", KERNELS)
def test_every_kernel_and_loss_learns(kernel, loss, table, targets):
    assert score(table, targets, kernel=kernel, loss=loss) > 0.75  # A line's best is 0.73.


@pytest.mark.parametrize("name", MAP_NAMES)
def test_every_named_map_learns(name, table, targets):
    assert score(table, targets, feature_map=named_map(name, 4)) > 0.8


def test_shares_name_the_columns_that_matter(table, targets):
    shares = learn_encoding(table, targets, "regress", UNTIED).shares
    assert shares.sum() == pytest.approx(1)
    assert set(np.argsort(shares)[-2:]) == {0, 1}


def test_classes_need_not_be_consecutive(rng):
    table, classes = load_wine(return_X_y=True)
    order = rng.permutation(len(classes))
    table, classes = table[order], 2 * classes[order] + 1
    assert np.mean(predict(table, classes, 60, "classify") == classes[60:]) > 0.9


def test_an_outlier_in_every_column(table, targets):
    table[range(8), range(8)] = 1e12
    assert score(table, targets) > 0.8


def test_skewed_columns(table, targets):
    assert score(np.exp(2 * table), targets) > 0.7


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_columns_units_do_not_matter(unit, table):
    expected = Conditioner.fit(table).apply(table)
    np.testing.assert_allclose(
        Conditioner.fit(unit * table).apply(unit * table), expected, atol=1e-9
    )


def test_hundreds_of_rare_categories(table, targets, rng):
    assert score(np.hstack([table, np.eye(400)[rng.integers(400, size=300)]]), targets) > 0.7


def test_more_columns_than_rows(table, targets, rng):
    assert score(np.hstack([table, rng.normal(size=(300, 300))]), targets) > 0.5


def test_twenty_rows(table, targets):
    assert score(table, targets, rows=20) > 0.5


@pytest.mark.parametrize("rows", [2, 3, 4])
@pytest.mark.parametrize("columns", [1, 8])
def test_the_smallest_tables_give_finite_predictions(rows, columns, table, targets):
    assert np.isfinite(predict(table[:, :columns], targets, rows)).all()


def test_a_target_without_a_linear_trend():
    table = np.tile([[0.0, 0], [0, 1], [1, 0], [1, 1]], (11, 1))
    classes = (table[:, 0] != table[:, 1]).astype(int)
    assert predict(table, classes, 40, "classify").tolist() == [0, 1, 1, 0]


def test_far_rows_saturate(table):
    table[:, 7] = 0
    encoding = learn_encoding(table, table[:, 0], "regress", UNTIED)
    far = np.array([1e3, 1e9, 1e308, -1e308])[:, None] * np.ones(8)
    angles = encoding.apply(far)
    assert np.abs(angles).max() < np.pi / 2
    np.testing.assert_allclose(angles[0], angles[2], atol=1e-9)


def test_a_trend_is_held_beyond_the_training_range(table):
    table[:, 0] = np.geomspace(1, 2, 300)
    table[200:, 0] = np.geomspace(2, 2_000, 100)
    assert predict(table, table[:, 0], 200).min() > np.median(table[:200, 0])


@pytest.mark.parametrize("least", [0, 0.05])
def test_a_skewed_target_gets_no_negative_predictions(least, table):
    targets = np.maximum(np.exp(2 * table[:, 0]) - 0.5, least)
    guesses = predict(table, targets, 100)
    assert guesses.min() >= least / 10
    assert np.corrcoef(guesses, targets[100:])[0, 1] > 0.7


def test_a_rare_class_is_predicted(rng):
    table = rng.normal(size=(800, 5))
    classes = (table[:, 0] + 0.7 * rng.normal(size=800) > 2).astype(int)
    guesses, truth = predict(table, classes, 200, "classify"), classes[200:]
    assert guesses[truth == 1].mean() > 0.4
    assert guesses[truth == 0].mean() < 0.15


def test_shuffled_targets_score_at_chance(table, targets, rng):
    classes = (targets > np.median(targets)).astype(int)
    accuracies, fits = [], []
    for _ in range(5):
        order = rng.permutation(300)
        accuracies += [
            np.mean(predict(table, classes[order], 100, "classify") == classes[order][100:])
        ]
        fits += [score(table, targets[order])]
    assert np.mean(accuracies) == pytest.approx(0.5, abs=0.05)
    assert -0.25 < np.mean(fits) < 0.02


def test_large_tables_train_on_a_seeded_subsample(rng):
    table, small = rng.normal(size=(700, 2)), untied_map(1)
    first, again, other = (
        learn_encoding(table, table[:, 0], "regress", small, seed=seed) for seed in (1, 1, 2)
    )
    assert first.trained_rows == 500
    assert np.array_equal(first.weights, again.weights)
    assert not np.array_equal(first.weights, other.weights)


def test_a_map_too_large_to_train_ignores_the_targets(table, targets):
    first, second = (
        learn_encoding(table, y, "regress", untied_map(40)) for y in (targets, -(targets**2))
    )
    assert "too large" in first.note
    assert (first.noise, first.trained_rows) == (None, 0)
    assert np.array_equal(first.apply(table), second.apply(table))


def test_a_constant_target_is_predicted(table):
    np.testing.assert_allclose(predict(table, np.full(300, 0.1), 50), 0.1)


def test_a_noisier_plan_raises_the_noise(table, targets):
    exact, noisy = (
        learn_encoding(table[:100], targets[:100], "regress", UNTIED, infidelity=infidelity).noise
        for infidelity in (0, 0.05)
    )
    assert exact < 0.2 < noisy


def test_only_the_repeated_rotation_is_left_out_of_the_start():
    assert set(range(12)) - set(distinct_inputs(UNTIED)) == {8}


def test_angles_keep_to_an_expression_s_domain(table, targets):
    def through(function):
        return FeatureMap(2, 2, tuple(Gate("ry", (q,), (f"{function}(x{q})",)) for q in range(2)))

    assert score(table, targets, feature_map=through("arcsin")) > 0.7
    with pytest.raises(InputError, match="both sides of zero"):
        learn_encoding(table, targets, "regress", through("log"))


@pytest.mark.parametrize("task", ["regress", "classify"])
def test_stored_states_give_the_same_results(task, table, targets, tmp_path):
    targets = targets[:50] if task == "regress" else (targets[:50] > 1).astype(int)
    encoding = learn_encoding(table[:50], targets, task, UNTIED)
    kernel = KERNELS["fidelity"](states(UNTIED, encoding.apply(table)))[0][:, :50]
    model = GaussianProcess.fit(kernel[:50], targets, task, encoding.noise)
    save_state(tmp_path / "saved.npz", {"encoding": encoding.state(), "model": model.state()})
    saved = load_state(tmp_path / "saved.npz")
    restored = LearnedEncoding.from_state(saved["encoding"])
    assert np.array_equal(restored.apply(table), encoding.apply(table))
    assert np.array_equal(
        GaussianProcess.from_state(saved["model"]).predict(kernel), model.predict(kernel)
    )


def test_the_model_is_kernel_ridge(table, rng):
    kernel, targets = np.exp(-((table[:, :1] - table[:50, 0]) ** 2)), rng.normal(size=50)
    model = GaussianProcess.fit(kernel[:50], targets, "regress", 0.2)
    ridge = KernelRidge(model.noise, kernel="precomputed").fit(
        kernel[:50], targets - targets.mean()
    )
    np.testing.assert_allclose(model.predict(kernel), ridge.predict(kernel) + targets.mean())


def test_an_indefinite_kernel_gives_bounded_weights():
    kernel = np.array([[1, 1.3], [1.3, 1]])  # Its eigenvalue of -0.3 would cancel the noise.
    assert np.abs(GaussianProcess.fit(kernel, [-1, 1], "regress", 0.2).weights).max() < 10


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"matrix": [[0.0], [np.nan], [1.0]]}, "NaN"),
        ({"matrix": [1.0, 2.0, 3.0]}, "shape"),
        ({"matrix": np.ones((3, 2))}, "No column varies"),
        ({"targets": [0, 1]}, "3 rows, but 2 targets"),
        ({"targets": [0, 1, np.nan]}, "finite target"),
        ({"targets": [1, 1, 1]}, "one class"),
        ({"task": "cluster"}, "task must be"),
        ({"kernel": "rbf"}, "Unknown kernel"),
        ({"loss": "hinge"}, "Unknown loss"),
        ({"infidelity": -1}, "from 0 to 1"),
    ],
)
def test_bad_input_is_refused(change, message):
    given = {"matrix": np.eye(3), "targets": [0, 1, 1], "task": "classify", "feature_map": UNTIED}
    with pytest.raises(InputError, match=message):
        learn_encoding(**(given | change))
