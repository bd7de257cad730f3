import numpy as np
import pytest
from sklearn.datasets import make_friedman1
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel
from sklearn.metrics import r2_score
from sklearn.metrics.pairwise import rbf_kernel

from qjobs.models.fitting import Model, Tuning, fit_model
from qjobs.models.gp import GaussianProcess
from qjobs.store.states import load_state, save_state

X, Y = make_friedman1(1150, 5, noise=1, random_state=0)
KERNEL = rbf_kernel(X, X[:150], gamma=0.5)


def test_the_posterior_is_scikit_learns_at_the_likeliest_amplitude():
    y = Y[:150] - Y[:150].mean()
    machine = GaussianProcess().fit(KERNEL[:150], y, {"C": 30})
    covariance = ConstantKernel() * (RBF(1, "fixed") + WhiteKernel(1 / 30, "fixed"))
    reference = GaussianProcessRegressor(covariance).fit(X[:150], y)
    mean, deviation = reference.predict(X[150:], return_std=True)
    np.testing.assert_allclose(machine.predict(KERNEL[150:]), mean, atol=1e-6)
    np.testing.assert_allclose(machine.deviations(KERNEL[150:]), deviation, rtol=1e-4)


@pytest.mark.parametrize("box_cox", ["none", 0])
@pytest.mark.parametrize("noise", [0, 0.03])
def test_intervals_cover_new_rows_even_on_an_indefinite_kernel(noise, box_cox, tmp_path):
    errors = np.random.default_rng(0).normal(0, noise, KERNEL.shape)
    errors[:150] = np.triu(errors[:150], 1) + np.triu(errors[:150], 1).T
    kernel, y = KERNEL + errors, Y + 5
    assert (np.linalg.eigvalsh(kernel[:150])[0] < -0.1) == bool(noise)
    model = fit_model(kernel[:150], y[:150], "regress", Tuning(model="gp", box_cox=box_cox))
    save_state(tmp_path / "gp.npz", model.state())
    answers = Model.from_state(load_state(tmp_path / "gp.npz"), "fidelity").answers(kernel[150:])
    low, high = answers.intervals.T
    assert np.all((low < answers.predictions) & (answers.predictions < high))
    assert 0.91 < np.mean((low < y[150:]) & (y[150:] < high)) < 0.99
    assert np.mean(high - low) < 2.6 * y.std()
    assert r2_score(y[150:], answers.predictions) > 0.7
    assert answers.probabilities is None


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize("size", [1, 2, 3, 12])
def test_tiny_sets_have_finite_intervals(size, ordered):
    for y in (Y[:size], np.r_[np.ones(size - 1), 2]):
        model = fit_model(KERNEL[:size, :size], y, "regress", Tuning(model="gp", ordered=ordered))
        assert np.isfinite(model.answers(KERNEL[150:, :size]).intervals).all()
        assert model.answers(KERNEL[:0, :size]).intervals.shape == (0, 2)
