"""Models on a factor of the kernel, and by Newton's method, against scikit-learn on the matrix."""

import numpy as np
import pytest
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import DotProduct
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC, SVR

from qjobs.kernels.blocks import Blocks
from qjobs.models import factor, model_kind, svm_solvers
from qjobs.models.factor import factorise, matrix_or_factor

ROWS = 300
RNG = np.random.default_rng(0)
STATES = RNG.normal(size=(ROWS + 50, 4, 2)) @ [1, 1j]
STATES /= np.linalg.norm(STATES, axis=1, keepdims=True)
KERNEL = np.abs(STATES.conj() @ STATES[:ROWS].T) ** 2
TRAIN, NEW = KERNEL[:ROWS], KERNEL[ROWS:]
SIGNAL = 4 * TRAIN[0] - 3 * TRAIN[1] + RNG.normal(0, 0.3, ROWS)
TARGETS = SIGNAL - SIGNAL.mean()
WEIGHTS = np.array([1.0, 3.0, 0.5, 2.0])


def blocks_of(matrix):
    def between(rows, columns):
        return matrix[np.ix_(rows, rows if columns is None else columns)]

    return Blocks(len(matrix), between)


def classes(count):
    return np.digitize(SIGNAL, np.quantile(SIGNAL, np.arange(1, count) / count))


@pytest.fixture(params=["factor", "matrix"])
def kernel(request, monkeypatch):
    monkeypatch.setattr(svm_solvers, "PATIENCE", 10)  # Newton's method finishes every fit.
    monkeypatch.setattr(svm_solvers, "PATIENCE_PER_ROW", 0)
    return factorise(blocks_of(TRAIN), np.ones(ROWS)) if request.param == "factor" else TRAIN


@pytest.mark.parametrize(("C", "epsilon"), [(0.001, 0.1), (1, 0), (30, 0.2), (1, 50)])
def test_regression_is_libsvms(kernel, C, epsilon):
    machine = model_kind("svm").fit(kernel, TARGETS, {"C": C, "epsilon": epsilon})
    reference = SVR(kernel="precomputed", C=C, epsilon=epsilon, tol=1e-5).fit(TRAIN, TARGETS)
    assert machine.predict(NEW[:, machine.support]) == pytest.approx(
        reference.predict(NEW), abs=3e-3
    )


@pytest.mark.parametrize(("count", "C"), [(2, 0.001), (2, 30), (3, 1), (4, 10)])
def test_weighted_classes_are_libsvms(kernel, count, C):
    labels = classes(count)
    machine = model_kind("svm", WEIGHTS).fit(kernel, labels, {"C": C})
    reference = SVC(kernel="precomputed", C=C, tol=1e-5).fit(TRAIN, labels, WEIGHTS[labels])
    rows = NEW[:, machine.support]
    assert np.array_equal(machine.predict(rows), reference.predict(NEW))
    if count == 2:
        expected = reference.decision_function(NEW)
        assert machine.margins(rows)[:, 1] == pytest.approx(expected, abs=1e-2)


def test_an_indefinite_kernel_is_left_to_libsvm(monkeypatch):
    monkeypatch.setattr(svm_solvers, "PATIENCE", 10)
    monkeypatch.setattr(svm_solvers, "PATIENCE_PER_ROW", 0)
    noise = np.random.default_rng(1).normal(0, 0.03, TRAIN.shape)
    noisy = TRAIN + noise + noise.T
    machine = model_kind("svm").fit(noisy, TARGETS, {"C": 3, "epsilon": 0.1})
    reference = SVR(kernel="precomputed", C=3).fit(noisy, TARGETS)
    assert machine.predict(NEW[:, machine.support]) == pytest.approx(reference.predict(NEW))


@pytest.mark.parametrize("name", ["ridge", "gp"])
def test_ridge_on_weighted_classes_is_kernel_ridge(kernel, name):
    labels = classes(3)
    machine = model_kind(name, WEIGHTS).fit(kernel, labels, {"C": 5})
    means = np.average(np.eye(3)[labels], axis=0, weights=WEIGHTS[labels])
    reference = KernelRidge(alpha=1 / 5, kernel="precomputed")
    reference.fit(TRAIN, np.eye(3)[labels] - means, WEIGHTS[labels])
    assert machine.margins(NEW[:, machine.support]) == pytest.approx(reference.predict(NEW) + means)


def test_the_process_has_scikit_learns_deviations(kernel):
    machine = model_kind("gp").fit(kernel, TARGETS, {"C": 5})
    outer = (STATES[:, :, None] * STATES[:, None].conj()).reshape(len(STATES), -1).view(float)
    reference = GaussianProcessRegressor(DotProduct(0, "fixed"), alpha=1 / 5)
    means, deviations = reference.fit(outer[:ROWS], TARGETS).predict(outer[ROWS:], return_std=True)
    amplitude = TARGETS @ reference.alpha_ / ROWS
    rows = NEW[:, machine.support]
    assert machine.predict(rows) == pytest.approx(means)
    assert machine.deviations(rows) == pytest.approx(np.sqrt(amplitude * (deviations**2 + 1 / 5)))


def test_a_factor_takes_in_a_row_that_its_first_candidates_missed(monkeypatch):
    monkeypatch.setattr(factor, "CANDIDATES", 30)
    matrix = np.pad(TRAIN, (0, 3)) + np.diag(np.arange(ROWS + 3) >= ROWS)
    found = factorise(blocks_of(matrix), np.ones(len(matrix)))
    assert found.features @ found.features.T == pytest.approx(matrix, abs=1e-9)
    assert "exact factor of its kernel, of rank 19" in found.describe(100)


def test_a_poor_factor_says_so_and_is_used_only_if_the_matrix_is_too_large(monkeypatch):
    matrix = rbf_kernel(STATES[:ROWS].view(float))
    monkeypatch.setattr(factor, "WHOLE_ROWS", 100)
    monkeypatch.setattr(factor, "MOST_PIVOTS", 40)
    assert np.array_equal(matrix_or_factor(blocks_of(matrix), np.ones(ROWS)), matrix)
    monkeypatch.setattr(factor, "AFFORDABLE_ROWS", 200)
    found = matrix_or_factor(blocks_of(matrix), np.ones(ROWS))
    columns = matrix[:, found.pivots]
    nystrom = columns @ np.linalg.solve(columns[found.pivots], columns.T)
    assert found.features @ found.features.T == pytest.approx(nystrom)
    assert f"leaves out {100 * (1 - np.trace(nystrom) / ROWS):.2g}%" in found.describe(100)
