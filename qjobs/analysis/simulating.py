"""A saved model that answers new rows on the simulator, and no longer needs its run."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from qjobs.analysis.answers import blank, put, taken
from qjobs.analysis.matrices import Snapshot
from qjobs.analysis.saved_models import restore, training_answers
from qjobs.arrays import Floats
from qjobs.errors import InputError
from qjobs.models.fitting import Answers, Model
from qjobs.plan.exact import SimulatedStates
from qjobs.simulate import Noise, Simulator
from qjobs.store.run import StoredRun
from qjobs.store.samples import find_among
from qjobs.store.schema import SavedModel
from qjobs.strategies.simulated_rows import SimulatedRows, Simulation

# A block of rows has at most this many entries against the training samples. That is 8 MB a
# matrix, in enough rows that simulating the support again for each block costs little.
BLOCK_ENTRIES, BLOCK_ROWS = 2**20, 4_096


@dataclass(frozen=True)
class SimulatedModel:
    """A model, with the means to simulate the kernel that it reads. It can be pickled.

    Attributes:
        rows: Gives new rows' values against the model's support.
        known_angles, known: The training samples that keep their answers, as in a measured
            prediction, and those answers.
    """

    model: Model
    rows: SimulatedRows
    known_angles: Floats
    known: Answers

    @classmethod
    def of(cls, run: StoredRun, saved: SavedModel) -> Self:
        (kernel, model), shots = restore(saved), saved["shots"]
        angles = run.angles()[kernel.train]
        simulation = Simulation(_states(run, angles, exact=not shots), angles, shots or math.inf)
        rows = kernel.simulated(Snapshot(run).data, simulation, saved["support"])
        kept = kernel.repeats(kernel.train)
        return cls(model, rows, angles[kept], taken(training_answers(saved), kept))

    def answers(self, angles: Floats) -> Answers:
        """The answers for `angles` (rows, features), a block of rows at a time."""
        answers, held = blank(self.known, len(angles)), len(self.known_angles)
        step = min(BLOCK_ROWS, max(BLOCK_ENTRIES // max(held, len(self.model.support), 1), 1))
        for start in range(0, len(angles), step):
            block = angles[start : start + step]
            match = find_among(self.known_angles, block)
            repeats, new = np.flatnonzero(match >= 0), np.flatnonzero(match < 0)
            put(answers, start + repeats, taken(self.known, match[repeats]))
            if len(new):
                put(answers, start + new, self.model.answers(self.rows(block[new])))
        return answers


def _states(run: StoredRun, angles: Floats, *, exact: bool) -> SimulatedStates:
    """The run's states. Beside shot noise, a line imitates gate noise as well as simulating it."""
    noise = run.noise if exact else Noise()
    try:
        Simulator(run.feature_map, noise, angles)
    except InputError as error:
        raise InputError(
            f"The local simulator cannot hold the {run.feature_map.qubits}-qubit circuit of "
            f"{run.name!r}, so new rows can only be measured: use predict without --backend."
        ) from error
    return SimulatedStates(run.feature_map, noise)
