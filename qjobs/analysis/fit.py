"""What `fit` reports."""

from dataclasses import dataclass
from typing import Any

from qjobs.jobs.status import describe_source, describe_strategy
from qjobs.show.sections import Section, Shown, number

_METRICS = {
    "classify": {"accuracy": "Accuracy", "balanced_accuracy": "Balanced"},
    "regress": {"r2": "R²", "rmse": "RMSE", "mape": "MAPE"},
}


@dataclass(frozen=True)
class Fit(Shown):
    """A fitted model's scores.

    Attributes:
        test: Metrics on the test rows, in the target's own units; None without test rows.
        noiseless, classical: The same metrics, with `params` and `cv_score`, for the noiseless
            quantum kernel and for a classical SVM on the same angles. None for an imported run.
        cv_score: Cross-validated accuracy or R² on the training rows.
        measured_share: Below 1 when the run was unfinished or has gaps.
        diagnostics: `alignment` and `rmse` against the noiseless kernel, `target_alignment`,
            and where they apply `concentrated`, `verdict` and `check_pairs`.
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

    def sections(self) -> list[Section]:
        found = self.diagnostics
        kind = (
            "kernel ridge"
            if self.model == "ridge"
            else "QSVC"
            if self.task == "classify"
            else "QSVR"
        )
        rows = [
            ("Run", f"{self.name}, model {self.model_name}"),
            ("Counts", describe_source(self.backend, self.source)),
            ("Strategy", describe_strategy(self.strategy, self.shots)),
            ("Kernel", f"{self.kernel}; {self.repair}"),
            ("Model", f"{kind} for {self.target}, {self.support_vectors:,} support vectors"),
            ("Rows", f"{self.train_rows:,} training, {self.test_rows:,} test"),
            ("Target alignment", number(found["target_alignment"])),
        ]
        if "alignment" in found:
            rows.append(
                (
                    "Against noiseless",
                    f"alignment {found['alignment']:.4f}, RMSE {found['rmse']:.4f}",
                )
            )
        if check := found.get("check_pairs"):
            text = (
                f"{check['pairs']} measured directly differ by {check['rmse']:.3f} RMSE; by "
                f"{check['rescaled_rmse']:.3f} after gate noise, against shot noise of "
                f"{check['shot_noise']:.3f}"
            )
            rows.append(("Checked pairs", text))
        return [
            Section(rows),
            self.comparison(),
            self.per_class(),
            Section([(note,) for note in self.notes], "Notes"),
        ]

    def comparison(self) -> Section:
        metrics = _METRICS[self.task] if self.test else {}
        ours: dict[str, Any] = (self.test or {}) | {
            "params": self.params,
            "cv_score": self.cv_score,
        }
        models: dict[str, dict[str, Any] | None] = {
            "Measured": ours,
            "Noiseless": self.noiseless,
            "Classical": self.classical,
        }
        rows = [
            (
                label,
                *(number(result.get(key)) for key in [*metrics, "cv_score"]),
                _settings(result["params"]),
            )
            for label, result in models.items()
            if result
        ]
        score = "CV accuracy" if self.task == "classify" else "CV R²"
        title = "Test scores" if self.test else "Scores (there are no test rows)"
        return Section(rows, title, ("Kernel", *metrics.values(), score, "Settings"))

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


def _settings(params: dict[str, Any]) -> str:
    return ", ".join(
        value if isinstance(value, str) else f"{name}={value:.3g}"
        for name, value in params.items()
        if value is not None
    )
