"""A model on a precomputed kernel, tuned on training rows."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any, cast

import numpy as np

from qjobs.arrays import Array, Floats, Ints, State
from qjobs.errors import InputError
from qjobs.kernels import kernel_kind
from qjobs.kernels.blocks import Blocks, Values, among, whole
from qjobs.kernels.kind import KernelKind
from qjobs.models import model_kind
from qjobs.models.calibration import Calibration, interval_reach
from qjobs.models.factor import Factor, Kernel, matrix_or_factor
from qjobs.models.folds import make_folds, tuning_rows
from qjobs.models.goal import Goal, goal_of
from qjobs.models.kind import ModelKind
from qjobs.models.machines import Machine, Uncertain, margins
from qjobs.models.scaling import TargetScale
from qjobs.models.tuning import CrossValidation, Refolded
from qjobs.options import ModelOptions

TUNING_ROWS = 2_000  # A round number that bounds the time of a search.


class Tuning(ModelOptions):
    """How to fit: the user's options, and how the run's rows are to be folded.

    Attributes:
        ordered: Rows are in time order, so folds only predict later rows from earlier ones.
        labels: The classes' names in index order, for `class_weight` and for notes.
    """

    ordered: bool = False
    seed: int = 0
    labels: Sequence[str] = ()

    def grid(self, name: str) -> Sequence[float] | None:
        """The ascending values given for a setting such as "C"; None to tune it."""
        given = getattr(self, name, None)
        return None if given is None else sorted(set(given))


@dataclass(frozen=True)
class Answers:
    """All that a model says of some rows.

    Attributes:
        predictions: Class indices, or targets in their own units, shape (rows,).
        intervals: The ends of 95% intervals in the target's units, shape (rows, 2). None unless
            the model has them.
        probabilities: A column for each class index up to the highest in the training rows; rows
            sum to 1. None for regression, and for a model that was saved without them.
    """

    predictions: Array
    intervals: Floats | None
    probabilities: Floats | None


@dataclass(frozen=True)
class Model:
    """A fitted model.

    Attributes:
        kernel: The name of its kind of kernel, which is not stored.
        machine: Its decision function.
        scale: From the machine's outputs to the target's units; None for classes.
        params: "model", its own settings, and where they apply "gamma" and "box_cox".
        cv_score: The cross-validated `metric`; None with too few rows or a constant target.
        surface: Each trial's settings and "score". "C", "epsilon" and "gamma" are None if unused.
        calibration: From a classifier's margins to probabilities.
        reach: How many of the machine's deviations either way make an interval, if it has them.
        metric: What was tuned for. None in a model saved without it: accuracy or R².
        notes: What was decided for the user, and what they should know.
        factor: How it was fitted, as a clause, if that was not on the whole matrix.
    """

    kernel: str
    machine: Machine
    scale: TargetScale | None
    params: dict[str, Any]
    cv_score: float | None
    surface: list[dict[str, float | None]]
    calibration: Calibration | None = None
    reach: float | None = None
    metric: str | None = None
    notes: Sequence[str] = ()
    factor: str | None = None

    @property
    def support(self) -> Ints:
        """The training rows that `predict` needs, in the order it needs them."""
        return self.machine.support

    def similarity(self, values: Floats) -> Floats:
        """Kernel entries from the kernel kind's own values, such as squared distances."""
        return kernel_kind(self.kernel).similarity(values, self.params.get("gamma"))

    def predict(self, values: Floats) -> Array:
        """Class indices, or targets in their own units, from `values` of shape (rows, support)."""
        _require_measured(values)
        predicted = self.machine.predict(self.similarity(values))
        return self.scale.inverse(predicted) if self.scale else predicted

    def answers(self, values: Floats) -> Answers:
        """The predictions of `predict`, with whichever of intervals and probabilities it has."""
        predictions, kernel = self.predict(values), self.similarity(values)
        intervals = probabilities = None
        if self.scale and self.reach is not None and isinstance(self.machine, Uncertain):
            reach = np.outer(self.machine.deviations(kernel), [-self.reach, self.reach])
            intervals = self.scale.inverse(self.machine.predict(kernel)[:, None] + reach)
        if self.calibration:
            found = margins(self.machine, kernel, self.calibration.classes)
            probabilities = self.calibration.probabilities(found)
        return Answers(predictions, intervals, probabilities)

    def state(self) -> State:
        return {name: value for name, value in asdict(self).items() if name != "kernel"}

    @classmethod
    def from_state(cls, state: State, kernel: str) -> "Model":
        machine = model_kind(state["params"]["model"]).machine(**state["machine"])
        scale = TargetScale(**state["scale"]) if state["scale"] else None
        calibration = Calibration(**state["calibration"]) if state.get("calibration") else None
        parts: State = {"machine": machine, "scale": scale, "calibration": calibration}
        return cls(kernel, **state | parts)


def fit_model(
    K: Values,
    y: Array,
    task: str,
    options: Tuning,
    *,
    kernel: str = "fidelity",
    groups: Array | None = None,
    as_new: Callable[[Ints], Floats] | None = None,
    most_tuned: int | None = None,
    refolded: Refolded | None = None,
) -> Model:
    """Tune by cross-validation, on at most `TUNING_ROWS` rows, then fit on every row.

    Args:
        K: The kernel kind's values between training rows, shape (n, n), or as `Blocks`.
        y: Class indices, or targets in their own units, shape (n,).
        task: "classify" or "regress".
        options: What to fit. Settings that do not apply to the model are ignored.
        kernel: A name in `KERNELS`.
        groups: Each row's sample, so that identical rows share a fold.
        as_new: Gives the kernel among some rows as if each were new. A repair cleans training rows
            better than it can a new one, and scoring those would favour far too large a C.
        most_tuned: Tune on at most this many rows, if that is fewer.
        refolded: Values to tune on instead, where the targets have shaped those in `K`.
    """
    goal = goal_of(y, task, options, options.labels)
    targets, scale = goal.targets, goal.scale
    if not isinstance(K, Blocks):
        K = np.asarray(K, dtype=np.float64)
        _require_measured(K)
    kind, learner = kernel_kind(kernel), model_kind(options.model, goal.class_weights)
    most = TUNING_ROWS // 2 if kind.has_gamma else TUNING_ROWS  # Each gamma is a search of its own.
    most = min(most, most_tuned or most)
    rows = tuning_rows(targets, most, ordered=options.ordered, seed=options.seed)
    tuned = among(K, rows)
    gammas = (options.grid("gamma") or kind.gamma_grid(tuned)) if kind.has_gamma else (None,)
    groups = None if groups is None else groups[rows]
    folds = make_folds(targets[rows], groups, ordered=options.ordered, seed=options.seed)
    kernels = [partial(kind.similarity, tuned, gamma) for gamma in gammas]
    held_out = as_new(rows) if as_new and not refolded else None
    validation = CrossValidation(kernels, targets[rows], goal, folds, held_out)
    if refolded:
        by_fold = [partial(_similarities, kind, refolded.arrays, gamma) for gamma in gammas]
        known = refolded.targets.astype(targets.dtype)
        validation = CrossValidation(by_fold, known, goal, refolded.folds)
    given = {name: values for name in learner.grid(task) if (values := options.grid(name))}
    best, trials = learner.tune(validation, given)
    if refolded and "C" not in given:
        # The folds' kernels only resemble K, whose own noise may ruin a C that they just bear.
        best = validation.cautious(best, trials)

    gamma = gammas[best.kernel]
    entries = _entries(K, partial(kind.similarity, gamma=gamma), learner)
    machine = learner.fit(cast(Floats, entries), goal.standard, best.settings)
    params = {"model": options.model, **best.settings, "gamma": gamma}
    params["box_cox"] = scale.power if scale else None
    params = {name: value for name, value in params.items() if value is not None}
    unused = dict.fromkeys(("C", "epsilon"))
    surface = [
        {**unused, **one.settings, "gamma": gammas[one.kernel], "score": validation.reported(one)}
        for one in trials
    ]
    return Model(
        kernel,
        machine,
        scale,
        params,
        validation.reported(best),
        surface,
        calibration=None if scale else validation.calibration(best),
        reach=interval_reach(best.held_out) if scale and isinstance(machine, Uncertain) else None,
        metric=goal.metric,
        notes=[*goal.notes, *_missed(validation.missed_classes(best), goal, options.labels)],
        factor=entries.describe(len(validation.targets)) if isinstance(entries, Factor) else None,
    )


def _entries(values: Values, similarity: Callable[[Floats], Floats], learner: ModelKind) -> Kernel:
    """The kernel of all the training rows, in a form that the `learner` takes."""
    if not (isinstance(values, Blocks) and learner.takes_factor):
        return similarity(whole(values))
    entries = Blocks(len(values), lambda rows, columns: similarity(values.between(rows, columns)))
    return matrix_or_factor(entries, np.ones(len(values)))  # A state is wholly like itself.


def _missed(classes: Ints, goal: Goal, labels: Sequence[str]) -> list[str]:
    if not classes.size:
        return []
    names = ", ".join(repr(labels[k] if labels else str(k)) for k in classes)
    advice = " Try --class-weight balanced." if goal.class_weights is None else ""
    return [f"In cross-validation the model recognised no row of {names}.{advice}"]


def _similarities(kind: KernelKind, values: list[Floats], gamma: float | None) -> list[Floats]:
    return [kind.similarity(each, gamma) for each in values]


def _require_measured(kernel: Floats) -> None:
    if not np.isfinite(kernel.sum()):
        raise InputError(
            "The kernel has unmeasured entries. Use --repair auto to fill gaps, or resume the "
            "run to measure them."
        )
