import numpy as np
import pytest


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def differences():
    """The gradient of a function of one array, by central differences."""

    def gradient(function, point, step=1e-6):
        moves = step * np.eye(point.size).reshape(-1, *point.shape)
        rises = [function(point + move) - function(point - move) for move in moves]
        return np.reshape(rises, point.shape) / (2 * step)

    return gradient
