"""Brings many columns down to the few that a feature map takes."""

from dataclasses import dataclass

import numpy as np

from qjobs.arrays import Floats

_NEGLIGIBLE_VARIANCE = 1e-12  # Of the largest: any less is the eigensolver's rounding.
# The autoencoder's settings were chosen by trial, but for Adam's usual 0.9, 0.999 and 1e-8.
_STEPS = 2_000
_BATCH = 64
_LEARNING_RATE = 0.01


@dataclass(frozen=True, eq=False)
class Projection:
    """`(rows - centre) @ weights + bias`, then a ReLU if `rectify`.

    Attributes:
        centre: (columns,)
        weights: (columns, width)
        bias: (width,)
    """

    centre: Floats
    weights: Floats
    bias: Floats
    rectify: bool

    def apply(self, matrix: Floats) -> Floats:
        projected = (matrix - self.centre) @ self.weights + self.bias
        return np.maximum(projected, 0) if self.rectify else projected


def fit_pca(matrix: Floats, width: int) -> tuple[Projection, float]:
    """Standardise, then find the leading components and the share of variance they keep.

    Components past the data's rank are zero: scaling would blow their rounding errors up.
    """
    centre = matrix.mean(axis=0)
    gain = _inverse(np.where(np.ptp(matrix, axis=0) > 0, matrix.std(axis=0), 0))
    scores = (matrix - centre) * gain
    tall = scores.shape[0] >= scores.shape[1]
    variances, vectors = np.linalg.eigh(scores.T @ scores if tall else scores @ scores.T)
    rank = min(width, int(np.sum(variances > _NEGLIGIBLE_VARIANCE * variances[-1])))
    kept, axes = variances[::-1][:rank], vectors[:, ::-1][:, :rank]
    if not tall:
        axes = scores.T @ axes / np.sqrt(kept)
    # The largest loading is positive. Rounding lets the first win the ties of one-hot pairs.
    largest = np.abs(axes).round(9).argmax(axis=0)
    weights = np.zeros((len(centre), width))
    weights[:, :rank] = gain[:, None] * axes * np.sign(axes[largest, np.arange(rank)])
    share = float(kept.sum() / variances.sum()) if rank else 1.0
    return Projection(centre, weights, np.zeros(width), rectify=False), share


def fit_autoencoder(matrix: Floats, width: int, seed: int) -> tuple[Projection, float]:
    """Train a ReLU encoder and a sigmoid decoder by Adam on the mean squared error.

    Returns:
        The encoder, and the share of the variance of the [0, 1]-scaled columns that it keeps.
    """
    rng = np.random.default_rng(seed)
    centre, gain = matrix.mean(axis=0), _inverse(np.ptp(matrix, axis=0))
    wanted = (matrix - matrix.min(axis=0)) * gain
    inputs = (matrix - centre) * gain
    average = wanted.mean(axis=0).clip(1e-3, 1 - 1e-3)
    # With centred inputs and a bias of one, every ReLU starts above zero on nearly every row.
    encoder = rng.normal(size=(len(centre), width)) / np.sqrt(len(centre))
    decoder = 0.1 * encoder.T
    encoder_bias = np.ones(width)
    decoder_bias = np.log(average / (1 - average)) - encoder_bias @ decoder
    parameters = [encoder, encoder_bias, decoder, decoder_bias]
    moments = [(np.zeros_like(values), np.zeros_like(values)) for values in parameters]

    def forward(batch: Floats) -> tuple[Floats, Floats]:
        latent = np.maximum(batch @ encoder + encoder_bias, 0)
        return latent, 0.5 + 0.5 * np.tanh((latent @ decoder + decoder_bias) / 2)

    for step in range(1, _STEPS + 1):
        rows = rng.integers(len(inputs), size=_BATCH)
        batch = inputs[rows]
        latent, output = forward(batch)
        outer = (output - wanted[rows]) * output * (1 - output) / _BATCH
        inner = outer @ decoder.T * (latent > 0)
        gradients = batch.T @ inner, inner.sum(axis=0), latent.T @ outer, outer.sum(axis=0)
        for values, gradient, (first, second) in zip(parameters, gradients, moments, strict=True):
            first += 0.1 * (gradient - first)
            second += 0.001 * (gradient**2 - second)
            size = np.sqrt(second / (1 - 0.999**step)) + 1e-8
            values -= _LEARNING_RATE * first / (1 - 0.9**step) / size
        # A ReLU that is mostly zero gets little gradient and wastes a qubit: raise its bias.
        encoder_bias[(latent > 0).mean(axis=0) < 0.25] += 10 * _LEARNING_RATE

    variance = float(np.mean(inputs**2))
    error = float(np.mean((forward(inputs)[1] - wanted) ** 2))
    share = 1 - error / variance if variance else 1.0
    return Projection(centre, gain[:, None] * encoder, encoder_bias, rectify=True), share


def _inverse(spread: Floats) -> Floats:
    """1 / spread, or 0 where the spread is so small that its inverse could overflow."""
    return np.asarray(1 / np.where(spread > 1e-200, spread, np.inf))
