"""`compare --repeats`: a contender's score over several splits, and how sure their mean is.

Only the user's training rows are split, so that no test row has a say in the choice. Each split
fits the preprocessing, the angles and the model again, and scores the fifth that it held out.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from qjobs.arrays import Floats, Ints
from qjobs.data.prepare import Dataset
from qjobs.data.table import Table
from qjobs.errors import InputError
from qjobs.models.baselines import fit_classical
from qjobs.models.fitting import Tuning, fit_model
from qjobs.models.goal import goal_of
from qjobs.models.metrics import scores
from qjobs.models.statistics import LEVEL
from qjobs.options import KernelOptions
from qjobs.orders.plan import Plan
from qjobs.plan.design import Design
from qjobs.plan.exact import SimulatedStates
from qjobs.plan.screening import SCREENING_ROWS, default_tuning, tuned_model
from qjobs.plan.setup import Setup
from qjobs.plan.simulated_counts import Hardware, SimulatedDevice
from qjobs.strategies import free_plan, strategy_named
from qjobs.strategies.fitted import TrainingKernel

FEWEST_ROWS = 10  # So that a split holds out two.
# These chose the rows that are split, and must not choose among them again.
_ROW_CHOICES = dict.fromkeys(("train", "balance", "drop_outliers", "outlier_columns"))


def mean_interval(
    values: Sequence[float], held_out: int, fitted: int
) -> tuple[float, float] | None:
    """A 95% interval of the mean over splits; None if all agree, which shows no spread.

    Splits share most of their rows, so they vary less than fresh data would. Nadeau and Bengio's
    correction adds `held_out / fitted` to the usual 1 / splits.
    """
    if not np.ptp(values):
        return None
    doubt = math.sqrt(np.var(values, ddof=1) * (1 / len(values) + held_out / fitted))
    mean, reach = float(np.mean(values)), float(stdtrit(len(values) - 1, 1 - LEVEL / 2)) * doubt
    return mean - reach, mean + reach


@dataclass(frozen=True)
class Entrant:
    """What a contender is scored again from. `plan` is that of a paid backend."""

    setup: Setup
    dataset: Dataset
    plan: Plan | None = None


class Splits:
    """The same splits for every entrant, of the rows that all of them train on."""

    def __init__(self, table: Table, entrants: Sequence[Entrant], count: int) -> None:
        first = entrants[0].dataset
        rows: Ints = first.train.positions
        for other in entrants:  # With --impute drop, other columns give other rows.
            rows = rows[np.isin(rows, other.dataset.train.positions)]
        if len(rows) < FEWEST_ROWS:
            raise InputError(f"--repeats needs {FEWEST_ROWS} training rows, and has {len(rows)}.")
        # Any stretch of the training rows holds the classes in proportion.
        self._table = table.take(np.sort(rows[:SCREENING_ROWS]))
        self._metric = goal_of(first.train.targets, first.target.task, Tuning()).metric
        self._classical: dict[object, float] = {}
        self.count, self.rows = count, len(self._table)
        self.held_out = round(self.rows / 5)

    def interval(self, values: Sequence[float]) -> tuple[float, float] | None:
        return mean_interval(values, self.held_out, self.rows - self.held_out)

    def scores(self, entrant: Entrant) -> tuple[list[float], list[float]]:
        """The quantum model's score on each split, and that of an SVM on the same angles."""
        quantum, classical = [], []
        for split in range(self.count):
            design = self._design(entrant, split)
            assert design.dataset is not None
            data, tuning = design.dataset, default_tuning(design.setup.options)
            tuning.metric = self._metric
            quantum.append(self._score(data, _predictions(design, entrant.plan, tuning, split)))
            # The SVM scales its inputs, so hand-made maps of one width share it.
            angles = design.setup.options if data.preprocessor.trained else design.setup.width()
            key = (split, data.columns, angles)
            if key not in self._classical:
                rows = (data.train.angles, data.train.targets, data.test.angles)
                guesses = fit_classical(*rows, data.target.task, tuning)[0]
                self._classical[key] = self._score(data, guesses)
            classical.append(self._classical[key])
        return quantum, classical

    def _design(self, entrant: Entrant, split: int) -> Design:
        setup, dataset = entrant.setup, entrant.dataset
        seed = np.random.default_rng([setup.options.split_seed, split]).integers(2**32)
        # Fewer rows might suggest another task, or hide an identifier.
        settled = {"task": dataset.target.task, "features": dataset.columns}
        given = {**setup.options.given, **_ROW_CHOICES, **settled}
        given |= {"test": self.held_out, "split_seed": seed}
        return Design.prepared(self._table, Setup.of(given, setup.defaults))

    def _score(self, data: Dataset, predictions: Floats) -> float:
        found = scores(data.target.task, data.test.targets, predictions, data.target.classes)
        score: float | None = found[self._metric.replace("-", "_")]
        if score is None:
            raise InputError("A split's held-out rows all have one target. Leave out --repeats.")
        return score


def _predictions(design: Design, paid_plan: Plan | None, tuning: Tuning, split: int) -> Floats:
    """For the design's test rows, from the kernel as its backend would estimate it."""
    assert design.dataset is not None
    setup, angles, fitted = design.setup, design.angles, np.unique(design.train)
    targets, task = design.dataset.train.targets, design.dataset.target.task
    kind, seed, noise = setup.options.kernel, setup.options.seed, design.noise
    plan = paid_plan or free_plan(design.problem)
    if plan.shots is None:
        states, train = SimulatedStates(design.feature_map, noise), angles[design.train]
        values = states.values(kind, train)
        model = fit_model(values, targets, task, tuning, kernel=kind, groups=design.train)
        return model.predict(states.values(kind, angles[design.test], train)[:, model.support])
    plan = strategy_named(plan.strategy).for_other_samples(plan, angles, fitted, seed)
    device = SimulatedDevice(design.feature_map, noise, angles, Hardware.of(setup.device))
    rng = np.random.default_rng([seed, split])
    data = device.measure(plan, np.arange(len(angles)), fitted, rng)
    kernel = TrainingKernel.fit(data, kind, KernelOptions(), design.train)
    model = tuned_model(kernel, targets, task, tuning)
    return model.predict(kernel.rows(design.test, model.support))
