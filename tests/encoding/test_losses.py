import numpy as np
import pytest
from qiskit.quantum_info import Statevector, partial_trace
from scipy.stats import multivariate_normal
from sklearn.preprocessing import KernelCenterer

from qjobs.circuits import named_map
from qjobs.data.learned import Curves
from qjobs.encoding.angles import AngleFunction
from qjobs.encoding.losses import LOSSES, marginal_likelihood, target_alignment
from qjobs.encoding.training import Objective, Posterior
from qjobs.encoding.weights import WeightFunction
from qjobs.kernels import kernel_kind
from qjobs.kernels.projected import TRAINING_GAMMA
from qjobs.simulate import Noise, Simulator
from qjobs.simulate.amplitudes import state_vectors

UNTIED = named_map("untied", 9)
KERNELS = {name: kernel_kind(name).of_states for name in ("fidelity", "projected")}
fidelity, projected = KERNELS.values()


@pytest.fixture
def angles(rng):
    return rng.normal(size=(7, UNTIED.features))


@pytest.fixture
def targets(rng):
    values = rng.normal(size=(7, 2))
    return values - values.mean(axis=0)


def test_fidelity_matches_the_simulator(angles):
    expected = Simulator(UNTIED, Noise(), angles).pairs(range(7), range(7))
    np.testing.assert_allclose(fidelity(state_vectors(UNTIED, angles))[0], expected, atol=1e-12)


def test_projected_matches_partial_traces(angles):
    vectors = state_vectors(UNTIED, angles[:2])
    first, second = (
        np.array([partial_trace(Statevector(v), rest).data for rest in ([0, 1], [0, 2], [1, 2])])
        for v in vectors
    )
    expected = np.exp(-TRAINING_GAMMA * np.sum(np.abs(first - second) ** 2))
    assert projected(vectors)[0][0, 1] == pytest.approx(expected)


def test_likelihood_is_the_normal_density_at_its_best_amplitude(angles, targets):
    kernel = fidelity(state_vectors(UNTIED, angles))[0]
    costs = [
        -multivariate_normal(cov=a * (kernel + 0.1 * np.eye(7))).logpdf(targets.T).sum()
        for a in np.geomspace(0.1, 10, 500)
    ]
    assert marginal_likelihood(kernel, targets, 0.1)[0] == pytest.approx(min(costs), abs=1e-3)


def test_alignment_is_the_centred_cosine(angles, targets):
    kernel = fidelity(state_vectors(UNTIED, angles))[0]
    centred, ideal = KernelCenterer().fit_transform(kernel), targets @ targets.T
    cosine = np.sum(centred * ideal) / np.linalg.norm(centred) / np.linalg.norm(ideal)
    assert target_alignment(kernel, targets, 0.1)[0] == pytest.approx(7 * (1 - cosine))
    assert target_alignment(np.ones((7, 7)), targets, 0.1)[0] == 7


@pytest.mark.parametrize("feature_map", [UNTIED, named_map("zz", 2)], ids=repr)
@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("kernel", KERNELS)
def test_whole_gradient_matches_differences(feature_map, kernel, loss, targets, rng, differences):
    scores, width = rng.normal(size=(7, 3)), feature_map.features
    curves = Curves.fit(scores).apply(scores)
    function = AngleFunction(scores, curves, rng.uniform(1, 2, 3), rng.normal(size=(3, width)))
    objective = Objective(feature_map, KERNELS[kernel], LOSSES[loss], targets)
    posterior = Posterior(objective, function, rng.uniform(0.5, 1, width), 0.07)
    point = rng.normal(size=1 + len(function.zeros()))
    expected = differences(lambda p: posterior(p)[0], point)
    np.testing.assert_allclose(posterior(point)[1], expected, atol=1e-5)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("kernel", KERNELS)
def test_weights_gradient_matches_differences(kernel, loss, angles, targets, rng, differences):
    function = WeightFunction(angles[:, :6], np.array([0, 4, 5]))
    objective = Objective(UNTIED, KERNELS[kernel], LOSSES[loss], targets)
    posterior, point = Posterior(objective, function, np.ones(9), 0.07), rng.normal(size=4)
    expected = differences(lambda p: posterior(p)[0], point)
    np.testing.assert_allclose(posterior(point)[1], expected, atol=1e-5)
