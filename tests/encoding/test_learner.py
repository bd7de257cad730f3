import numpy as np
import pytest
from sklearn.datasets import load_wine
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score
from sklearn.svm import SVC

from qjobs.circuits import MAP_NAMES, FeatureMap, Gate, named_map
from qjobs.data.conditioning import Conditioner
from qjobs.data.learned import Trained
from qjobs.encoding.inputs import distinct_inputs
from qjobs.encoding.learner import learn_encoding
from qjobs.encoding.sampling import training_rows
from qjobs.encoding.trainer import Trainer
from qjobs.errors import InputError
from qjobs.kernels import kernel_kind
from qjobs.simulate.amplitudes import state_vectors
from qjobs.store.states import load_state, save_state

pytestmark = pytest.mark.filterwarnings("error")
UNTIED = named_map("untied", 12)
KERNELS = ("fidelity", "projected")


def predict(table, targets, rows, task="regress", feature_map=UNTIED, **options):
    """Train on the first `rows` rows, and predict the rest with an untuned scikit-learn model."""
    trainer, known = Trainer(feature_map, **options), targets[:rows]
    vectors = state_vectors(feature_map, trainer(table[:rows], known, task).apply(table))
    kernel = kernel_kind(trainer.kernel).of_states(vectors)[0][:, :rows]
    if task == "classify":
        return SVC(C=10, kernel="precomputed").fit(kernel[:rows], known).predict(kernel[rows:])
    ridge = KernelRidge(0.1, kernel="precomputed").fit(kernel[:rows], known - known.mean())
    return ridge.predict(kernel[rows:]) + known.mean()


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
    line = LinearRegression().fit(table[:100], targets[:100]).score(table[100:], targets[100:])
    assert score(table, targets, kernel=kernel, loss=loss) > line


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
    table, small = rng.normal(size=(700, 2)), named_map("untied", 3)
    first, again, other = (
        learn_encoding(table, table[:, 0], "regress", small, seed=seed) for seed in (1, 1, 2)
    )
    assert len(training_rows(small, table[:, 0], "regress", 1)[0]) == 500
    assert np.array_equal(first.weights, again.weights)
    assert not np.array_equal(first.weights, other.weights)


def test_a_map_too_large_to_train_ignores_the_targets(table, targets):
    first, second = (
        learn_encoding(table, y, "regress", named_map("untied", 120))
        for y in (targets, -(targets**2))
    )
    assert "too large" in first.note
    assert np.array_equal(first.apply(table), second.apply(table))


def test_untrained_angles_give_entries_that_differ(table, targets):
    wide = named_map("untied", 36)
    vectors = state_vectors(wide, learn_encoding(table, targets, "regress", wide).apply(table[:40]))
    entries = np.abs(vectors @ vectors.conj().T)[np.triu_indices(40, 1)] ** 2
    assert entries.mean() < 0.5 and entries.std() > 0.12


def test_a_constant_target_is_predicted(table):
    np.testing.assert_allclose(predict(table, np.full(300, 0.1), 50), 0.1)


def test_only_the_repeated_rotation_is_left_out_of_the_start():
    assert set(range(12)) - set(distinct_inputs(UNTIED)) == {8}


def test_angles_keep_to_an_expression_s_domain(table, targets):
    def through(function):
        return FeatureMap(2, 2, tuple(Gate("ry", (q,), (f"{function}(x{q})",)) for q in range(2)))

    assert score(table, targets, feature_map=through("arcsin")) > 0.7
    with pytest.raises(InputError, match="both sides of zero"):
        learn_encoding(table, targets, "regress", through("log"))


def test_a_noisier_plan_gives_other_angles(table, targets):
    exact, noisy = (
        learn_encoding(table[:60], targets[:60], "regress", UNTIED, error=error).apply(table)
        for error in (0, 0.1)
    )
    assert np.abs(exact - noisy).max() > 0.01


def test_a_training_is_frozen_and_stored_whole(table, targets, tmp_path):
    trained = Trainer(UNTIED)(table[:50], targets[:50], "regress")
    save_state(tmp_path / "saved.npz", trained.state())
    restored = Trained.from_state(load_state(tmp_path / "saved.npz"))
    assert np.array_equal(restored.apply(table), trained.apply(table))
    np.testing.assert_allclose(trained.apply(table[70:71]), trained.apply(table)[70:71], atol=1e-12)
    again = Trainer(UNTIED, **restored.settings)(restored.rows, restored.targets, "regress")
    assert np.array_equal(again.apply(table), trained.apply(table))


def test_constant_columns_give_zero_angles_and_a_note():
    encoding = learn_encoding(np.ones((3, 2)), np.arange(3.0), "regress", UNTIED)
    assert "No column varies" in encoding.note
    assert not encoding.apply(np.eye(2)).any()
