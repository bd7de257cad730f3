import numpy as np
import pytest

from qjobs.circuits import named_map
from qjobs.errors import InputError
from qjobs.kernels.evidence import PairCounts
from qjobs.kernels.nystrom import Nystrom, fit_landmarks
from qjobs.simulate import Noise, kernel_matrix

ANGLES = np.random.default_rng(0).uniform(-1, 1, (200, 3))
TRUTH = kernel_matrix(named_map("suzuki", 3), Noise(), ANGLES)
LANDMARKS = np.arange(0, 150, 4)


def measure(chances, shots):
    values = chances.copy()
    if np.isfinite(shots):
        values = np.random.default_rng(1).binomial(shots, chances.clip(0, 1)) / shots
    return PairCounts(values, np.full(chances.shape, float(shots)))


def errors(chances, shots, **options):
    block, new = measure(chances[:150, LANDMARKS], shots), measure(chances[150:, LANDMARKS], shots)
    train, fitted = fit_landmarks(block, LANDMARKS, qubits=3, **options)
    assert np.linalg.eigvalsh(train)[0] > -1e-9
    both = np.vstack([train, Nystrom.from_state(fitted.state()).apply(new)])
    return np.sqrt(np.mean((both - TRUTH[:, :150]) ** 2))


def test_exact_entries_give_the_textbook_formula():
    few = LANDMARKS[:10]
    expected = TRUTH[:, few] @ np.linalg.solve(TRUTH[np.ix_(few, few)], TRUTH[few, :150])
    np.fill_diagonal(expected, 1)
    train, fitted = fit_landmarks(measure(TRUTH[:150, few], np.inf), few, qubits=3, repair=True)
    new = fitted.apply(measure(TRUTH[150:, few], np.inf))
    np.testing.assert_allclose(np.vstack([train, new]), expected, atol=1e-8)


@pytest.mark.parametrize("repair", [False, True])
@pytest.mark.parametrize("shots", [30, 500])
def test_noise_is_not_amplified(shots, repair):
    one_entry = np.sqrt(np.mean(TRUTH * (1 - TRUTH)) / shots)
    assert errors(TRUTH, shots, repair=repair) < 2.5 * one_entry


def test_repair_undoes_shrinkage():
    noisy = 0.7 * TRUTH + 0.3 / 8
    assert errors(noisy, 1000, repair=True, survival=0.7) < 0.4 * errors(noisy, 1000, repair=False)


def test_one_landmark_works_and_an_unmeasured_sample_is_refused():
    block = measure(TRUTH[:5, :1], 100)
    assert np.isfinite(fit_landmarks(block, np.array([0]), qubits=3, repair=True)[0]).all()
    block.values[2], block.shots[2] = np.nan, 0
    with pytest.raises(InputError, match="sample 2 was never measured"):
        fit_landmarks(block, np.array([0]), qubits=3, repair=True)
