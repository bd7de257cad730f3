"""Survival, the chance that a circuit escapes depolarising noise: estimating it, and undoing it.

Noise lowers the *peak*, the chance that two identical samples read all zeros. On hardware the
diagonal does not show it, because a compiler may cancel U†U. The low-rank part's own diagonal
does not settle it either: a noiseless kernel of high rank leaves that short of 1 too. So
a survival below 1 is believed only when the entries rule out a peak of 1, in one of two ways:

- the low-rank part predicts held-out entries so well that little can be missing from it;
- the closest pairs have nearly the same rows, yet the largest entries crowd under a ceiling, more
  tightly than points with that few inputs can.
"""

from dataclasses import dataclass

import numpy as np

from qjobs.arrays import Floats
from qjobs.kernels.evidence import PairCounts
from qjobs.kernels.repair.lowrank import FEWEST_SAMPLES, HIDDEN_ENTRIES, HIDDEN_SHARE, LowRank

SIGNIFICANCE = 0.01  # The customary level, for the test of a ceiling.
# The rest were chosen by trial.
LEAST_SURVIVAL = 0.05  # Below this, undoing it would only amplify noise.
# Unpredicted over predicted spread: where the fit counts as complete, and where as telling little.
RESOLVED, UNRESOLVED = 0.15, 0.8
# A complete fit's peak may be short by √(rank × inputs) / divisor such spreads, or by the least.
MARGIN_DIVISOR, LEAST_MARGIN = 3, 2
TWINS = 0.9  # Unless the closest pairs' rows are this alike, they say nothing of the peak.
FEWEST_PAIRS, EXAMINED_SAMPLES = 3, 1_000  # Enough to compare, and few enough to be quick.


@dataclass(frozen=True)
class KnownNoise:
    """What is known of the noise apart from the entries between different samples.

    Attributes:
        qubits: The circuit's width.
        inputs: How many angles it takes.
        readout: The calibrated chance that reading a qubit flips it.
        survival: What control circuits or a noise model suggest.
        diagonal: The peak that the measured diagonal shows, if it can be trusted.
        steady: The noise was the same for every circuit, as in a simulation.
    """

    qubits: int
    inputs: int
    readout: float
    survival: float | None
    diagonal: float | None
    steady: bool

    def survival_at(self, peak: float) -> float:
        """The survival that leaves this peak."""
        mixed = 0.5**self.qubits
        return float(np.clip((peak - mixed) / (1 - mixed), LEAST_SURVIVAL, 1))

    def readout_survival(self) -> float:
        """The survival that readout error alone gives, if wrong outcomes are equally likely."""
        return self.survival_at((1 - self.readout) ** self.qubits)


def depolarise(kernel: Floats | float, survival: float, qubits: int) -> Floats:
    """What a kernel reads when the state is fully mixed with chance 1 - survival."""
    return np.asarray(survival * kernel + (1 - survival) * 0.5**qubits)


def undepolarise(values: Floats, survival: float, qubits: int) -> Floats:
    """The inverse of `depolarise`, in place."""
    if survival < 1:
        values -= (1 - survival) * 0.5**qubits
        values /= survival
    return values


def describe_survival(survival: float) -> str:
    return f"shrinkage to {survival:.3f} undone" if survival < 1 else "no shrinkage found"


def diagonal_peak(train: PairCounts) -> float | None:
    """The mean measured diagonal entry plus its standard error, so as not to over-correct."""
    shots = train.shots.diagonal()
    if not shots.any():
        return None
    mean = min(float(train.values.diagonal()[shots > 0].mean()), 1.0)
    return mean + float(np.sqrt(mean * (1 - mean) / shots.sum(dtype=np.float64)))


def estimate_survival(pairs: PairCounts, fit: LowRank, noise: KnownNoise) -> float:
    """The survival to undo: 1 unless something shows that it is less."""
    if noise.diagonal is not None:
        return noise.survival_at(noise.diagonal)
    if noise.survival == 1:
        return 1.0
    outside = noise.readout_survival() if noise.survival is None else noise.survival
    if len(pairs.values) < FEWEST_SAMPLES:
        return max(outside, LEAST_SURVIVAL)
    least, most = (noise.survival_at(peak) for peak in _peak_bounds(pairs, fit, noise))
    # Even if the truth is `most`, undoing this much adds no more error than it removes.
    shown = max(least, most / (2 - most))
    return float(np.clip(outside, least, shown if noise.survival is None else max(least, most)))


def _peak_bounds(pairs: PairCounts, fit: LowRank, noise: KnownNoise) -> tuple[float, float]:
    """The least and the most that the peak can plausibly be."""
    step = -(-len(pairs.values) // EXAMINED_SAMPLES)
    first, second = np.nonzero(np.triu(pairs.shots[::step, ::step] > 0))
    values = pairs.values[::step, ::step][first, second]
    count = min(len(pairs.values) // step // 2, len(values) - 1)
    if count < FEWEST_PAIRS:
        return 0.0, 1.0
    factors = fit.vectors[::step] * np.sqrt(fit.values)
    fitted, lengths = (factors @ factors.T)[first, second], np.linalg.norm(factors, axis=1)

    # The closest pairs' entries, extrapolated to where the two samples would coincide.
    closest = np.argpartition(fitted, -count)[-count:]
    cosines = fitted[closest] / (lengths[first[closest]] * lengths[second[closest]] + 1e-30)
    least = float(values[closest].mean() / max(cosines.mean(), 1e-9))

    hidden = np.clip(HIDDEN_SHARE * step**2 * len(values), *HIDDEN_ENTRIES)
    doubt = fit.miss * np.sqrt(2 / min(hidden, step**2 * len(values)))
    unpredicted = np.sqrt(max(fit.miss - fit.shot_noise, 0) + doubt)
    predicted = np.sqrt(max(values.var() - fit.miss, 0))
    if unpredicted < RESOLVED * predicted:
        # What the fit lacks is spread thinly, over more directions the more inputs there are.
        margin = max(LEAST_MARGIN, np.sqrt(fit.rank * noise.inputs) / MARGIN_DIVISOR)
        return least, least + margin * unpredicted
    if fit.rank == 1 or unpredicted >= UNRESOLVED * predicted or cosines.mean() < TWINS:
        return least, 1.0
    # What the fit lacks spans at most 4**qubits dimensions, which bounds its own diagonal.
    most = least + 2.0 ** min(noise.qubits, 60) * unpredicted
    return least, min(most, _ceiling(np.sort(values)[: -count - 2 : -1], noise.inputs))


def _ceiling(largest: Floats, inputs: int) -> float:
    """The peak that the largest entries, descending, point to; 1 unless they rule that out.

    Near the peak, log(peak / entry) is a squared distance, and in `inputs` dimensions the number
    of pairs within it grows as its power inputs / 2 at most. Hill's statistic, the summed log
    ratios of those distances, then follows a gamma distribution.
    """
    if largest[0] >= 1 or largest[-1] <= 0 or largest[0] == largest[2]:
        return 1.0  # Ties come from very few shots or from discrete inputs, not from a ceiling.
    from scipy.special import gammaincinv

    count = len(largest) - 1
    peaks = np.linspace(1, largest[0], 100, endpoint=False)
    distances = np.log(peaks[:, None] / largest)
    hill = inputs / 2 * np.log(distances[:, -1:] / distances[:, :-1]).sum(axis=1)
    rare = gammaincinv(count, SIGNIFICANCE)
    return float(peaks[np.abs(hill - count).argmin()]) if hill[0] < rare else 1.0
