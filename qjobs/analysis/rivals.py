"""The models that a run's own is shown beside, scored on the same test rows."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from qjobs.analysis.candidates import Candidate
from qjobs.analysis.matrices import TableKernel, noiseless_states
from qjobs.analysis.probe import diagnosed_rows
from qjobs.arrays import Floats
from qjobs.data.preprocessor import Preprocessor
from qjobs.errors import DamagedRunError, InputError
from qjobs.kernels.blocks import Values, among
from qjobs.models.baselines import TUNING_ROWS, Baseline, tuned_svm
from qjobs.models.fitting import Answers, Model, Tuning, fit_model
from qjobs.models.geometry import compared_rows, geometric_difference
from qjobs.models.goal import goal_of
from qjobs.models.metrics import coverage, said_for, scores
from qjobs.models.rivals import best_on_all_columns, constant
from qjobs.models.statistics import paired_test, score_interval
from qjobs.models.tuning import Refolded
from qjobs.plan.refolding import Refolding
from qjobs.store.columns import kept_values


@dataclass(frozen=True)
class Tested:
    """A model's answers for the test rows, its entry in a `Fit`, and its notes there."""

    answers: Answers | None = None
    entry: dict[str, Any] | None = None
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class Rivals:
    """What they share with the run's own model: the rows, the way of tuning and the metric."""

    kernel: TableKernel
    metric: str
    tuning: Tuning
    refolding: Refolding | None

    @classmethod
    def of(cls, kernel: TableKernel, tuning: Tuning, refolding: Refolding | None) -> Self:
        goal = goal_of(kernel.train.targets, kernel.snapshot.run.target.task, tuning, tuning.labels)
        return cls(kernel, goal.metric, tuning, refolding)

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

    def classical(self) -> dict[str, Callable[[], Tested]]:
        """What tests each rival that needs no kernel, by its field of `Fit`; the slowest first."""
        if self.kernel.snapshot.run.manifest.source == "imported":
            return {"constant": self._constant}
        folds = self.refolding.angles if self.refolding else None
        return {
            "all_columns": self._all_columns,
            "classical": partial(self._same_angles, folds),
            "constant": self._constant,
        }

    def noiseless(self, ours: Candidate, values: Values) -> Tested:
        """A model like `ours`, tuned on the noiseless `values` among the training rows."""
        kernel, model, refolding, notes = ours.kernel, ours.model, self.refolding, []
        (ideal, inputs), kind = noiseless_states(kernel.snapshot.run), kernel.estimate.fitted.kind
        if kernel.snapshot.shots or not _agree(values, kernel.estimate.values):
            # On as few rows as the classical models: without noise C climbs, and fits slow down.
            settings: dict[str, Any] = {"groups": kernel.train.samples, "most_tuned": TUNING_ROWS}
            settings["refolded"] = refolding.exact(kind) if refolding else None
            model = fit_model(values, *self._problem, kernel=kind, **settings)
            notes = [f"The noiseless model was {model.factor}."] if model.factor else []
        test, support = inputs[kernel.test.samples], inputs[kernel.train.samples[model.support]]
        rows = np.empty((len(test), len(support)))
        answers = model.answers(ideal.values(kind, test, support) if rows.size else rows)
        chosen = {"params": model.params, "cv_score": model.cv_score}
        return Tested(answers, self.scores(answers) | chosen, notes)

    def geometric_difference(self, model: Model, noiseless: Values) -> dict[str, float] | None:
        some = np.arange(len(noiseless))[compared_rows(len(noiseless))]
        angles = self.kernel.snapshot.run.angles()[self.kernel.train.samples[some]]
        return geometric_difference(model.similarity(among(noiseless, some)), angles)

    def verdict(self, ours: Answers, rival: Tested) -> dict[str, Any]:
        """The fields `verdict` and `paired` of a `Fit`, if the two can be compared."""
        if rival.answers is None:
            return {}
        said = (
            said_for(self.metric, a.predictions, a.probabilities) for a in (ours, rival.answers)
        )
        if (paired := paired_test(self.metric, self.kernel.test.targets, *said)) is None:
            return {}
        figures = asdict(paired)
        return {"verdict": figures.pop("verdict"), "paired": figures}

    def _same_angles(self, folds: Refolded | None) -> Tested:
        angles = self.kernel.snapshot.run.angles()
        train, test = angles[self.kernel.train.samples], angles[self.kernel.test.samples]
        return self._tested(tuned_svm(train, *self._problem, folds), test, "on the same angles")

    def _all_columns(self) -> Tested:
        run, train, test = self.kernel.snapshot.run, self.kernel.train, self.kernel.test
        keys = np.concatenate([train.keys, test.keys])
        try:
            values = kept_values(run, keys)
        except (DamagedRunError, InputError) as error:
            is_damaged = isinstance(error, DamagedRunError)
            reason = (
                "the run's copy of them is damaged (see `qjobs verify`)" if is_damaged else error
            )
            return Tested(notes=[f"No classical model on all columns can be shown: {reason}."])
        (fitted,) = run.read_parts("preprocessing/")
        X = Preprocessor.from_state(fitted).encoded(list(values.T), keys)
        best = best_on_all_columns(X[: len(train)], *self._problem)
        return self._tested(best, X[len(train) :], "on all columns")

    def _constant(self) -> Tested:
        train, test = (
            rows.samples[:, None].astype(float) for rows in (self.kernel.train, self.kernel.test)
        )
        return self._tested(constant(train, *self._problem), test, "without inputs")

    @property
    def _problem(self) -> tuple[Floats, str, Tuning]:
        return self.kernel.train.targets, self.kernel.snapshot.run.target.task, self.tuning

    def _tested(self, baseline: Baseline, test: Floats, inputs: str) -> Tested:
        answers = baseline.answers(test) if len(test) else None
        notes = [f"The classical model {inputs} was {how}." for how in baseline.methods]
        chosen = {"params": baseline.params, "cv_score": baseline.cv_score}
        return Tested(answers, self.scores(answers) | chosen, notes)


def _agree(first: Values, second: Values) -> bool:
    some = diagnosed_rows(len(first))
    return np.allclose(among(first, some), among(second, some), rtol=0, atol=1e-12)
