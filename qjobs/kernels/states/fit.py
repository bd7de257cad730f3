"""Maximum likelihood for each sample's state.

On a few qubits the search starts from linear inversion, which finds even a state whose one-qubit
averages are all zero. On more, it starts near the unentangled state that those averages suggest.
It seldom ends in a local optimum, and when it does the local correlations mostly show it: those
samples start again from elsewhere, and keep their likeliest result.

Left alone, the fit takes outcomes that went unseen by chance for forbidden ones, and finds almost
no noise. Its errors then lower every overlap, by about 3% for four qubits and 1,200 shots. So the
noise has a floor, which acts as a few pseudo-counts would and vanishes as the shots grow. That
removes about a third of the bias. Rescaling the overlaps could remove the rest, but the matrix
would no longer be positive semidefinite with a unit diagonal.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import ceil
from typing import TYPE_CHECKING

import numpy as np

from qjobs.arrays import Array, Bools, Floats, Ints
from qjobs.kernels.evidence import Histograms
from qjobs.kernels.projected import bloch_vectors
from qjobs.kernels.states.dense import WHOLE_QUBITS, DenseModel, SplitModel, leading_vectors
from qjobs.kernels.states.descent import minimise
from qjobs.kernels.states.fitted import States
from qjobs.kernels.states.paulis import Correlations
from qjobs.machine import cores, reuse_freed_memory
from qjobs.threads import in_parallel

# These were all chosen by trial.
_JITTERS = (0.3, 0.6, 1.0, 3.0)  # How far each attempt starts from the unentangled state.
_CLOSE_SECOND = 0.8  # Inversion's second eigenstate is tried too, above this share of the first.
_FLOOR = 2.0  # The least depolarising probability, in units of parameters over shots.
_HIGHEST_FLOOR = 0.25  # Or a sample with very few shots would be fitted as all noise.
_FIRST_NOISE_ANGLE = 0.4  # The search starts at sin² of this, 15% noise.
_TOLERANCE = 0.03  # A step that adds less to the log-likelihood of all the shots is the last.
_SAME_OPTIMUM = 1.0  # Two starts agree if the log-likelihoods of all the shots differ by less.
_SMALL_MISFIT = 0.003  # Three times what a lattice's gate errors leave.
_EXACT_SHOTS = 1e15  # Stands for exact probabilities: about all that a float resolves.
# One thread's batch, which only affects speed: of chains, and of dense states.
_FEWEST_CHAINS, _QUBITS_AT_ONCE, _OUTCOMES_AT_ONCE = 32, 1_000, 100_000
_SPLIT_QUBITS = 4  # Up to this width only the middle bond can constrain a state.


if TYPE_CHECKING:  # Numba is slow to import.
    from qjobs.kernels.states.chain import ChainModel


def fit_states(
    histograms: Histograms, *, bonds: tuple[int, ...] = (), readout: Floats | float = 0.0
) -> States:
    """Fit a pure state to each sample's counts, deterministically and independently of the rest.

    Args:
        histograms: The counts.
        bonds: The bond dimension at each cut of a chain. Empty fits every amplitude.
        readout: The calibrated probability that a bit is misread, for all samples or for each.
            The histograms' own `misreads` take its place.
    """

    def fit_some(samples: Ints) -> States:
        some, misread = _take(histograms, records, samples), float(readouts[samples[0]])
        if is_chain:
            from qjobs.kernels.states.chain import ChainModel

            return _fit(ChainModel(some, misread, tuple(bonds)), some)
        if bonds and qubits == _SPLIT_QUBITS and bonds[1] < 2 ** (qubits // 2):
            return _fit(SplitModel(some, misread, bonds[1]), some)
        return _fit(DenseModel(some, misread), some)

    reuse_freed_memory()
    qubits = histograms.bits.shape[1]
    is_chain = bool(bonds) and qubits > _SPLIT_QUBITS
    outcomes = len(histograms.bases) * 2**qubits
    size = 1 + _OUTCOMES_AT_ONCE // outcomes
    if is_chain:  # Compiled loops let go of the interpreter, so even a small set uses every core.
        size = max(_FEWEST_CHAINS, _QUBITS_AT_ONCE // qubits)
        size = ceil(histograms.samples / cores() / ceil(histograms.samples / cores() / size))
    readouts = np.broadcast_to(readout if histograms.misreads is None else 0.0, histograms.samples)
    order = np.argsort(histograms.sample, kind="stable")
    records = np.split(order, np.searchsorted(histograms.sample[order], range(1, len(readouts))))
    alike = [np.flatnonzero(readouts == value) for value in np.unique(readouts)]
    groups = [ids[at : at + size] for ids in alike for at in range(0, len(ids), size)]
    parts = in_parallel(fit_some, groups)
    fitted = States(
        np.concatenate([part.amplitudes for part in parts]),
        np.concatenate([part.depolarising for part in parts]),
        np.concatenate([part.misfit for part in parts]),
    )
    return fitted.take(np.argsort(np.concatenate(groups)))


def _take(histograms: Histograms, records: Sequence[Ints], samples: Ints) -> Histograms:
    """The histograms of some samples, numbered from 0, given where each sample's records are."""
    own = [records[sample] for sample in samples]
    at = np.concatenate(own)
    return replace(
        histograms,
        samples=len(samples),
        sample=np.repeat(np.arange(len(samples)), [len(each) for each in own]),
        basis=histograms.basis[at],
        bits=histograms.bits[at],
        count=histograms.count[at],
        misreads=None if histograms.misreads is None else histograms.misreads[samples],
    )


def _fit(model: "DenseModel | ChainModel", histograms: Histograms) -> States:
    correlations = Correlations.measure(histograms)
    shots = np.bincount(histograms.sample, histograms.count)
    if histograms.exact:
        shots[:] = _EXACT_SHOTS
    tolerance = _TOLERANCE / shots
    floor = np.minimum(_FLOOR * model.parameters / shots, _HIGHEST_FLOOR)

    least = np.full(histograms.samples, np.inf)
    is_settled = np.zeros(histograms.samples, bool)
    best = None
    for doubtful, start in _starts(model, histograms, is_settled):
        states, values = _descend(model, start, doubtful, floor[doubtful], tolerance[doubtful])
        survival, excess = correlations.compare(model.windows(states), doubtful)
        if best is None:  # The first attempt is for every sample.
            best = States(model.amplitudes(states), np.empty(len(states)), np.empty(len(states)))
        is_better = values < least[doubtful]
        is_again = np.abs(values - least[doubtful]) < _SAME_OPTIMUM / shots[doubtful]
        improved = doubtful[is_better]
        least[improved] = values[is_better]
        best.amplitudes[improved] = model.amplitudes(states)[is_better]
        best.depolarising[improved] = (1 - survival[is_better]).clip(0, 1)
        best.misfit[improved] = excess[is_better].mean(axis=1)
        is_settled[improved] = excess[is_better].max(axis=1) < correlations.chance()[improved]
        # With many shots, noise that the model lacks leaves a misfit that no start removes.
        is_settled[doubtful[is_again & (excess.max(axis=1) < _SMALL_MISFIT)]] = True
    assert best is not None
    return best


def _starts(
    model: "DenseModel | ChainModel", histograms: Histograms, is_settled: Bools
) -> Iterator[tuple[Ints, Array]]:
    """Each attempt's samples and starts. The caller updates `is_settled` between attempts."""
    if isinstance(model, DenseModel) and histograms.bits.shape[1] <= WHOLE_QUBITS:
        matrices = model.inverted()
        first, is_close = leading_vectors(matrices, _CLOSE_SECOND)
        yield np.arange(len(first)), model.from_vectors(first)
        if len(doubtful := np.flatnonzero(~is_settled | is_close)):
            yield doubtful, model.from_vectors(np.linalg.eigh(matrices[doubtful])[1][..., -2])
    if is_settled.all():
        return
    x, y, z = np.moveaxis(bloch_vectors(histograms.marginals()), 2, 0)
    half = np.arctan2(np.hypot(x, y), z) / 2
    guess = model.product(np.stack([np.cos(half), np.sin(half) * np.exp(1j * np.arctan2(y, x))], 2))
    rng = np.random.default_rng(0)
    for jitter in _JITTERS:
        shift = rng.normal(size=(*guess.shape[1:], 2)) @ [1, 1j]  # The same for every sample.
        shift *= jitter * np.linalg.norm(guess[0]).round(6) / np.linalg.norm(shift)
        if len(doubtful := np.flatnonzero(~is_settled)):
            yield doubtful, model.normalise(guess[doubtful] + shift)


def _descend(
    model: "DenseModel | ChainModel", start: Array, samples: Ints, floor: Floats, tolerance: Floats
) -> tuple[Array, Floats]:
    """Return the states and losses of the optima nearest `start`."""

    def unpack(points: Floats, floor: Floats) -> tuple[Array, Floats]:
        # The last coordinate is an angle, so that any value of it gives a probability.
        states = points[:, :-1].copy().view(complex).reshape(len(points), *start.shape[1:])
        return states, floor + (1 - floor) * np.sin(points[:, -1]) ** 2

    def pack(states: Array, angles: Floats) -> Floats:
        flat = np.ascontiguousarray(states).reshape(len(states), -1)
        return np.column_stack([flat.view(float), angles])

    def loss(points: Floats, problems: Ints) -> tuple[Floats, Floats]:
        values, by_state, by_noise = model.loss(*unpack(points, floor[problems]), samples[problems])
        return values, pack(by_state, by_noise * (1 - floor[problems]) * np.sin(2 * points[:, -1]))

    points, values = minimise(loss, pack(start, np.full(len(start), _FIRST_NOISE_ANGLE)), tolerance)
    return model.normalise(unpack(points, floor)[0]), values
