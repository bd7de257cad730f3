"""What `fit` found, and how it is shown."""

from dataclasses import dataclass
from typing import Any

from qjobs.analysis.device_text import device_rows, kernel_label
from qjobs.models import model_kind
from qjobs.models.geometry import describe_difference
from qjobs.models.metrics import METRICS, PLAIN_METRIC
from qjobs.show.labels import describe_source, describe_strategy, rival_name
from qjobs.show.sections import Section, Shown, number
from qjobs.text import counted

_COLUMNS = {
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced",
    "auc": "AUC",
    "r2": "R²",
    "rmse": "RMSE",
    "mae": "MAE",
    "mape": "MAPE",
    "coverage": "Coverage",
}
SMALLEST_P = 0.001  # That resampling can tell.
CHOSEN_REPAIR = "Cross-validation chose --repair"  # How that note starts.


@dataclass(frozen=True)
class Fit(Shown):
    """A fitted model's scores.

    Attributes:
        test: Metrics on the test rows, in the target's own units; None without test rows.
        interval: The ends of a 95% interval of the test score in `metric`.
        all_columns: The same metrics, with `interval`, `params` and `cv_score`, for the better of
            an SVM and a tree ensemble on all the table's columns. None if the run lacks them.
        classical, noiseless, constant: Likewise for an SVM on the same angles, for the noiseless
            quantum kernel, and for the majority class or the mean. An imported run has no angles,
            and a noiseless kernel only if it was given its intended states.
        verdict: "better", "worse" or "undecided" against `all_columns`, by a paired test.
        paired: That test's `difference` and `p_value`, and if undecided the test `rows_needed` to
            show a true difference of `gap`.
        cv_score: The cross-validated `metric` on the training rows.
        measured_share: Below 1 when the run was unfinished or has gaps.
        diagnostics: `alignment` and `rmse` against the noiseless kernel, `target_alignment`,
            and where they apply `geometric_difference`, `concentrated` with its `verdict`,
            `check_pairs`, and the figures of the device that `docs/strategies.md` lists.
        metric: What tuning improved, as `--metric` names it.
    """

    name: str
    model_name: str
    backend: str
    source: str
    strategy: str
    shots: int | None
    kernel: str
    repair: str
    model: str
    target: str
    task: str
    train_rows: int
    test_rows: int
    measured_share: float
    params: dict[str, Any]
    cv_score: float | None
    support_vectors: int
    test: dict[str, Any] | None
    noiseless: dict[str, Any] | None
    classical: dict[str, Any] | None
    diagnostics: dict[str, Any]
    notes: list[str]
    metric: str = ""
    interval: list[float] | None = None
    all_columns: dict[str, Any] | None = None
    constant: dict[str, Any] | None = None
    verdict: str | None = None
    paired: dict[str, Any] | None = None

    def __post_init__(self) -> None:
        if not self.metric:  # Saved before there was a choice.
            object.__setattr__(self, "metric", PLAIN_METRIC[self.task])

    @property
    def metric_key(self) -> str:
        """Where `metric` is among the test scores."""
        return self.metric.replace("-", "_")

    def sections(self) -> list[Section]:
        source = describe_source(self.backend, self.source)
        rows = [
            ("Run", f"{self.name}, model {self.model_name}"),
            ("Counts", f"{source}; {describe_strategy(self.strategy, self.shots)}"),
            ("Rows", f"{self.train_rows:,} training, {self.test_rows:,} test"),
            *self.quality(),
            *device_rows(self.diagnostics),
        ]
        return [
            Section(rows),
            self.comparison(),
            Section([(line,) for line in (self.score_sentence(), self.verdict_sentence()) if line]),
            self.per_class(),
            Section([(note,) for note in self.notes], "Notes"),
        ]

    def quality(self) -> list[tuple[str, str]]:
        """The model and its kernel, as labels and values."""
        found, kind = self.diagnostics, model_kind(self.model).title(self.task)
        settings = describe_settings(self.params | {"model": None})
        mitigated = ", mitigated" if found.get("mitigated") else ""
        vectors = counted(self.support_vectors, "support vector")
        rows = [
            ("Model", ", ".join(filter(None, [f"{kind} for {self.target}", settings, vectors]))),
            ("Kernel", f"{self.kernel}{mitigated}; {self.repair}"),
            ("Target alignment", number(found["target_alignment"])),
        ]
        if difference := found.get("geometric_difference"):
            rows.append(("Geometric difference", describe_difference(difference)))
        return rows

    def models(self) -> dict[str, dict[str, Any]]:
        """The entry of each model that was fitted, by its label. The run's own comes first."""
        ours = {"params": self.params, "cv_score": self.cv_score, "interval": self.interval}
        has_trees = self.all_columns and "trees" in self.all_columns["params"]
        every = {
            f"{kernel_label(self.diagnostics)} kernel": (self.test or {}) | ours,
            "Noiseless kernel": self.noiseless,
            "SVM, same angles": self.classical,
            f"{'Trees' if has_trees else 'SVM'}, all columns": self.all_columns,
            "Majority class" if self.task == "classify" else "Mean": self.constant,
        }
        return {label: entry for label, entry in every.items() if entry}

    def comparison(self) -> Section:
        unwanted = "rmse" if self.metric == "mae" else "mae"
        keys = [key for key in _COLUMNS if key in (self.test or {}) and key != unwanted]
        rows = [
            (label, *(number(entry.get(key)) for key in [*keys, "cv_score"]))
            for label, entry in self.models().items()
        ]
        header = ("Model", *(_COLUMNS[key] for key in keys), f"CV {METRICS[self.metric].title}")
        title = "Test scores" if self.test else "Scores (there are no test rows)"
        return Section(rows, title, header)

    def score_sentence(self) -> str:
        """The main test score with its interval; empty if it has none."""
        if not (self.test and self.interval):
            return ""
        score, low, high = map(number, (self.test[self.metric_key], *self.interval))
        return f"Test {METRICS[self.metric].title} {score}, with a 95% interval of {low} to {high}."

    def verdict_sentence(self) -> str:
        """The verdict in words; empty if there is none."""
        if not (self.test and self.all_columns and self.paired and self.verdict):
            return ""
        ours, theirs = (number(each[self.metric_key]) for each in (self.test, self.all_columns))
        p, rival = self.paired["p_value"], f"{rival_name(self.all_columns)} on all columns"
        chance = f"p < {SMALLEST_P}" if p < SMALLEST_P else f"p = {p:.2g}"
        if self.verdict != "undecided":
            return f"{self.verdict.title()} than {rival}: {ours} against {theirs} ({chance})."
        return (
            f"Undecided: {ours} against {theirs} for {rival} ({chance}); about "
            f"{self.paired['rows_needed']:,} test rows would settle a gap of "
            f"{number(self.paired['gap'])}."
        )

    def per_class(self) -> Section:
        rows = [
            (
                name,
                *(number(each[key]) for key in ("precision", "recall", "f1")),
                str(each["support"]),
            )
            for name, each in (self.test or {}).get("per_class", {}).items()
        ]
        return Section(rows, header=("Class", "Precision", "Recall", "F1", "Rows"))


def describe_settings(params: dict[str, Any]) -> str:
    return ", ".join(
        value if isinstance(value, str) else f"{name}={value:.3g}"
        for name, value in params.items()
        if value is not None
    )
