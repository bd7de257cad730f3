import numpy as np
import pytest
from scipy import stats
from sklearn import metrics

from qjobs.models.statistics import paired_test, score_interval

TRIALS, SIZES = 200, (20, 60, 200)
SCORES = {
    "accuracy": metrics.accuracy_score,
    "balanced-accuracy": metrics.balanced_accuracy_score,
    "auc": lambda truth, said: metrics.roc_auc_score(truth, said[:, 1]),
    "r2": metrics.r2_score,
    "mae": metrics.mean_absolute_error,
    "mape": metrics.mean_absolute_percentage_error,
}


# Each gives true targets, and the answers of two equally good models.
def classes(rng, rows):
    truth = np.r_[0, 1, 2, rng.choice(3, rows - 3, p=[0.6, 0.25, 0.15])]
    recall = np.array([0.9, 0.75, 0.6])[truth]
    return truth, *np.where(rng.random((2, rows)) < recall, truth, (truth + 1) % 3)


def beliefs(rng, rows):
    truth = np.r_[0, 1, rng.random(rows - 2) < 0.35].astype(int)
    chances = stats.logistic.cdf(
        1.4 * truth + rng.normal(size=rows) + rng.normal(size=(2, rows)) / 2
    )
    return truth, *np.stack([1 - chances, chances], axis=2)


def normal(rng, rows):
    signal = 8 + rng.normal(size=rows)
    return signal + 0.6 * rng.normal(size=rows), *(signal + 0.3 * rng.normal(size=(2, rows)))


def skewed(rng, rows):
    return tuple(np.exp(0.7 * (values - 8)) for values in normal(rng, rows))


CASES = [
    ("accuracy", classes),
    ("balanced-accuracy", classes),
    ("auc", beliefs),
    ("r2", normal),
    ("r2", skewed),
    ("mae", skewed),
    ("mape", skewed),
]


def rates(metric, draw, rows):
    """How often the interval covers the true score, and how often equal models differ."""
    rng = np.random.default_rng(rows)
    score, found = SCORES[metric](*draw(rng, 200_000)[:2]), []
    # 200 trials give a rate to ±3%, which is all the room there is. Cheap ones are run more often.
    for _ in range(4 * TRIALS if draw is classes else TRIALS):
        truth, first, second = draw(rng, rows)
        low, high = score_interval(metric, truth, first)
        verdict = paired_test(metric, truth, first, second).verdict
        found.append((low <= score <= high, verdict != "undecided"))
    return np.mean(found, axis=0)


@pytest.mark.parametrize(("metric", "draw"), CASES)
def test_intervals_cover_and_equal_models_are_seldom_called_different(metric, draw):
    covered, different = np.mean([rates(metric, draw, rows) for rows in SIZES], axis=0)
    assert 0.92 <= covered <= 0.98
    assert different <= 0.07


@pytest.mark.parametrize(("metric", "draw"), CASES)
def test_a_model_beats_its_own_answers_shuffled(metric, draw):
    rng = np.random.default_rng(0)
    truth, good, _ = draw(rng, 150)
    bad = rng.permutation(good)
    found = paired_test(metric, truth, good, bad)
    assert (found.verdict, found.rows_needed) == ("better", None)
    assert found.difference == pytest.approx(
        SCORES[metric](truth, good) - SCORES[metric](truth, bad)
    )
    assert paired_test(metric, truth, bad, good).verdict == "worse"


def test_accuracy_agrees_with_scipy():
    truth, first, second = classes(np.random.default_rng(1), 80)
    wilson = stats.binomtest(np.sum(first == truth), 80).proportion_ci(method="wilson")
    assert score_interval("accuracy", truth, first) == pytest.approx(tuple(wilson))
    wins, losses = (
        np.sum((a == truth) & (b != truth)) for a, b in [(first, second), (second, first)]
    )
    exact = stats.binomtest(wins, wins + losses).pvalue
    assert paired_test("accuracy", truth, first, second).p_value == pytest.approx(exact)


@pytest.mark.parametrize("rows", [12, 3000])
def test_errors_agree_with_scipy(rows):
    truth, first, second = normal(np.random.default_rng(2), rows)
    gaps = abs(first - truth) - abs(second - truth)
    if rows == 12:
        expected = stats.permutation_test([gaps], np.mean, permutation_type="samples").pvalue
    else:
        expected = stats.ttest_1samp(gaps, 0).pvalue
        ends = stats.ttest_1samp(abs(first - truth), 0).confidence_interval()
        assert score_interval("mae", truth, first) == pytest.approx(tuple(ends), abs=0.001)
    assert paired_test("mae", truth, first, second).p_value == pytest.approx(expected, abs=0.03)


def test_the_rows_said_to_be_needed_settle_it_four_times_in_five():
    rng, truth = np.random.default_rng(3), np.zeros(50)
    first, second = np.arange(50) < 3, np.arange(50) >= 43  # Wrong on 3 rows, and on 7 others.
    rows = paired_test("accuracy", truth, first, second).rows_needed
    draws = rng.integers(50, size=(TRIALS, rows))
    verdicts = [paired_test("accuracy", truth[at], first[at], second[at]).verdict for at in draws]
    assert 0.7 < verdicts.count("better") / TRIALS < 0.9


def test_degenerate_rows():
    truth = np.arange(1.0, 9)
    assert score_interval("r2", truth, truth) == (1, 1)
    assert score_interval("r2", np.ones(8), truth) is None
    assert score_interval("mape", truth - 1, truth) is None
    assert score_interval("mae", truth[:2], truth[:2] + 1) is None
    assert score_interval("mae", truth, truth + 1) == pytest.approx((1, 1))
    one = np.eye(8)[0]
    assert np.isfinite(
        [score_interval("r2", truth, truth + one), score_interval("r2", one, one / 2)]
    ).all()
    assert paired_test("auc", np.ones(4), np.eye(2)[[0, 1, 0, 1]], np.ones((4, 2))) is None
    tie = paired_test("mae", np.r_[truth, np.nan], np.ones(9), np.ones(9))
    assert (tie.verdict, tie.difference, tie.p_value) == ("undecided", 0, 1)
    assert tie.rows_needed > 8
