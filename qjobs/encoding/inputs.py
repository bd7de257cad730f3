"""What a feature map does with its inputs, so that one learner suits every map."""

from contextlib import suppress

import numpy as np

from qjobs.arrays import Floats, Ints
from qjobs.circuits import FeatureMap
from qjobs.data.learned import QUARTER_TURN
from qjobs.errors import InputError
from qjobs.simulate.amplitudes import state_vectors

# Rates are taken a little away from zero, where a product of two inputs would not move at all.
_PROBE, _STEP = 0.25, 1e-4
# Two inputs whose effects have a larger cosine than this do the same thing.
_PARALLEL = 0.99


def input_limits(feature_map: FeatureMap) -> Floats:
    """How far each input can go from zero before its gates have made a quarter turn in all.

    Raises:
        InputError: If a gate's parameter is undefined on one side of zero.
    """
    steps = np.vstack([np.zeros(feature_map.features), _STEP * np.eye(feature_map.features)])
    values = feature_map.parameter_values(_PROBE + steps)
    rates = np.linalg.norm(values[1:] - values[0], axis=1) / _STEP
    limits: Floats = QUARTER_TURN / np.where(rates > _STEP, rates, 1)
    for allowed in (limits, np.minimum(limits, 1)):  # The second is for arcsin and arccos.
        with suppress(InputError):
            feature_map.checked_angles([allowed, -allowed])
            return allowed
    raise InputError(
        f"Learned angles lie on both sides of zero, where the feature map {feature_map.name!r} "
        "is not defined. Shift the inputs inside the circuit, or choose another --reduce."
    )


def ignores_length(feature_map: FeatureMap) -> bool:
    """Whether only the direction of the inputs matters, as in amplitude encoding."""
    probe = np.linspace(_PROBE / 2, _PROBE, feature_map.features)
    whole, half = feature_map.parameter_values(np.array([probe, probe / 2]))
    return feature_map.features > 1 and np.array_equal(whole, half)  # Halving loses no digit.


def distinct_inputs(feature_map: FeatureMap) -> Ints:
    """The inputs, less those that move the state at zero just as an earlier one does.

    In `untied`, the first qubit's two RZs are such a pair: a direction given to both is lost.
    """
    steps = np.vstack([np.zeros(feature_map.features), _STEP * np.eye(feature_map.features)])
    probes = state_vectors(feature_map, steps)
    origin, moved = probes[0], probes[1:]
    tangents = (moved - np.outer(moved @ origin.conj(), origin)) / _STEP
    tangents /= np.maximum(np.linalg.norm(tangents, axis=1, keepdims=True), _STEP)
    cosines = np.abs((tangents @ tangents.conj().T).real)
    return np.flatnonzero(np.tril(cosines, -1).max(axis=1) < _PARALLEL)
