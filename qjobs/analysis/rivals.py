"""The models that a run's own is shown beside, scored on the same test rows."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from qjobs.analysis.matrices import TableKernel, noiseless_states
from qjobs.analysis.probe import diagnosed_rows
from qjobs.arrays import Floats
from qjobs.data.preprocessor import Preprocessor
from qjobs.errors import DamagedRunError, InputError
from qjobs.kernels.blocks import Values, among
from qjobs.models.baselines import TUNING_ROWS, Baseline, tuned_svm
from qjobs.models.fitting import Answers, Model, Tuning, fit_model
from qjobs.models.geometry import compared_rows, geometric_difference
from qjobs.models.metrics import coverage, scores
from qjobs.models.rivals import best_on_all_columns, constant
from qjobs.models.statistics import said_for, score_interval
from qjobs.plan.refolding import Refolding
from qjobs.store.columns import kept_values


@dataclass(frozen=True)
class Tested:
    """A model's answers for the test rows, and its entry in a `Fit`."""

    answers: Answers | None
    entry: dict[str, Any]


@dataclass(frozen=True)
class Rivals:
    """What they all share: the rows, the way of tuning, and the metric of the run's `model`."""

    kernel: TableKernel
    model: Model
    metric: str
    tuning: Tuning
    refolding: Refolding | None
    notes: list[str] = field(default_factory=list)  # On each that was fitted through a factor.

    def scores(self, answers: Answers | None) -> dict[str, Any]:
        """The test metrics, with the `interval` of the main one. Empty without test rows."""
        truth, target = self.kernel.test.targets, self.kernel.snapshot.run.target
        if answers is None or not len(truth):
            return {}
        found = scores(
            target.task, truth, answers.predictions, target.classes, answers.probabilities
        )
        if answers.intervals is not None:
            found["coverage"] = coverage(truth, answers.intervals)
        said = said_for(self.metric, answers.predictions, answers.probabilities)
        ends = score_interval(self.metric, truth, said)
        return found | {"interval": list(ends) if ends else None}

    def same_angles(self) -> Tested:
        angles = self.kernel.snapshot.run.angles()
        folds = self.refolding.angles if self.refolding else None
        train, test = angles[self.kernel.train.samples], angles[self.kernel.test.samples]
        return self._tested(tuned_svm(train, *self._problem, folds), test, "the same angles")

    def all_columns(self) -> Tested:
        """Raises `InputError`, with the reason as a clause, if the run lacks its columns."""
        run, train, test = self.kernel.snapshot.run, self.kernel.train, self.kernel.test
        keys = np.concatenate([train.keys, test.keys])
        try:
            values = kept_values(run, keys)
        except DamagedRunError:
            raise InputError("the run's copy of them is damaged (see `qjobs verify`)") from None
        (fitted,) = run.read_parts("preprocessing/")
        X = Preprocessor.from_state(fitted).encoded(list(values.T), keys)
        return self._tested(
            best_on_all_columns(X[: len(train)], *self._problem), X[len(train) :], "all columns"
        )

    def constant(self) -> Tested:
        train, test = (
            rows.samples[:, None].astype(float) for rows in (self.kernel.train, self.kernel.test)
        )
        return self._tested(constant(train, *self._problem), test)

    def noiseless(self, values: Values) -> Tested:
        """A model tuned on the noiseless values among the training rows."""
        kernel, model, refolding = self.kernel, self.model, self.refolding
        (ideal, inputs), kind = noiseless_states(kernel.snapshot.run), kernel.estimate.fitted.kind
        if kernel.snapshot.shots or not _agree(values, kernel.estimate.values):
            # On as few rows as the classical models: without noise C climbs, and libsvm slows down.
            settings: dict[str, Any] = {"groups": kernel.train.samples, "most_tuned": TUNING_ROWS}
            settings["refolded"] = refolding.exact(kind) if refolding else None
            model = fit_model(values, *self._problem, kernel=kind, **settings)
            if model.factor:
                self.notes.append(f"The noiseless model was {model.factor}.")
        test, support = inputs[kernel.test.samples], inputs[kernel.train.samples[model.support]]
        rows = np.empty((len(test), len(support)))
        answers = model.answers(ideal.values(kind, test, support) if rows.size else rows)
        chosen = {"params": model.params, "cv_score": model.cv_score}
        return Tested(answers, self.scores(answers) | chosen)

    def geometric_difference(self, noiseless: Values) -> dict[str, float] | None:
        some = np.arange(len(noiseless))[compared_rows(len(noiseless))]
        angles = self.kernel.snapshot.run.angles()[self.kernel.train.samples[some]]
        return geometric_difference(self.model.similarity(among(noiseless, some)), angles)

    @property
    def _problem(self) -> tuple[Floats, str, Tuning]:
        return self.kernel.train.targets, self.kernel.snapshot.run.target.task, self.tuning

    def _tested(self, baseline: Baseline, test: Floats, inputs: str = "") -> Tested:
        answers = baseline.answers(test) if len(test) else None
        self.notes.extend(f"The SVM on {inputs} was {how}." for how in baseline.factors)
        chosen = {"params": baseline.params, "cv_score": baseline.cv_score}
        return Tested(answers, self.scores(answers) | chosen)


def _agree(first: Values, second: Values) -> bool:
    some = diagnosed_rows(len(first))
    return np.allclose(among(first, some), among(second, some), rtol=0, atol=1e-12)
