"""Learns a map from a table's encoded columns to any feature map's angles, on training rows."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from qjobs.arrays import Floats
from qjobs.circuits import FeatureMap
from qjobs.data.conditioning import Conditioner
from qjobs.data.learned import QUARTER_TURN, Curves, LearnedEncoding
from qjobs.encoding.angles import UNTRAINED_SIZE, AngleFunction
from qjobs.encoding.inputs import distinct_inputs, input_limits
from qjobs.encoding.losses import LOSSES
from qjobs.encoding.sampling import training_rows
from qjobs.encoding.start import screen, starting_weights
from qjobs.encoding.targets import target_columns
from qjobs.encoding.training import Objective, Posterior, least_noise, train
from qjobs.kernels import kernel_kind

# What the default plan's kernel errs by, with the margin that the planner leaves.
DEFAULT_ERROR = 0.027


def learn_encoding(
    matrix: Floats,
    targets: Floats,
    task: str,
    feature_map: FeatureMap,
    *,
    kernel: str = "fidelity",
    loss: str = "likelihood",
    error: float = DEFAULT_ERROR,
    seed: int = 0,
) -> LearnedEncoding:
    """Learn the angles from training rows. Any score must come from rows that were not given.

    Args:
        matrix: Encoded rows without gaps, shape (rows, columns).
        targets: Class indices, or targets in their own units, shape (rows,).
        task: "classify" or "regress".
        feature_map: The circuit that will take the angles.
        kernel: "fidelity" or "projected".
        loss: "likelihood" or "alignment".
        error: The RMSE with which the kernel will be measured; 0 for an exact one.
        seed: Chooses the rows to train on when there are too many. Nothing else is random.
    """
    table = np.ascontiguousarray(matrix)
    units = input_limits(feature_map) / QUARTER_TURN
    rows, too_large = training_rows(feature_map, targets, task, seed)

    conditioner = Conditioner.fit(table)
    scores = conditioner.apply(table[rows])
    curves = Curves.fit(scores)
    if not np.ptp(scores, axis=0).any():
        zeros, why = np.zeros(scores.shape[1]), "No column varies, so every angle is zero."
        return LearnedEncoding(
            conditioner, curves, zeros, np.outer(zeros, units), units, zeros, why
        )
    coded = target_columns(targets[rows], task)

    def starting(known: Floats | None, inputs: ArrayLike) -> AngleFunction:
        relevance = np.ones(scores.shape[1]) if known is None else screen(scores, known)
        start = starting_weights(
            scores * relevance, known, np.asarray(inputs), feature_map.features
        )
        return AngleFunction(scores, curves.apply(scores), relevance, start)

    note = None
    if too_large:
        note = "The feature map is too large to train, so the angles are principal components."
    elif np.ptp(targets[rows]) == 0:
        note = "The target does not vary, so the angles are principal components."
    if note:
        function = replace(starting(None, range(feature_map.features)), size=UNTRAINED_SIZE)
        parameters = function.zeros()
    else:
        inputs = distinct_inputs(feature_map)
        objective = Objective(feature_map, kernel_kind(kernel).of_states, LOSSES[loss], coded)
        posterior = Posterior(objective, starting(coded, inputs), units, least_noise(error))
        function, parameters = train(posterior, inputs)

    weights = function.weights(parameters)
    variances = function.bent(parameters).var(axis=0) * np.sum(weights**2, axis=1)
    return LearnedEncoding(
        conditioner=conditioner,
        curves=curves,
        bends=function.bends(parameters),
        weights=weights,
        units=units,
        shares=variances / variances.sum(),
        note=note,
    )
