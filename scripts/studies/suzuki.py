"""Redo the studies of Suzuki et al. (2024) on the local simulator."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import suzuki_plots as plots
from common import measure, read_table, save, show, study

import qjobs

FILES = (
    *("creditcard_sample.csv", "mnist_1000.csv.gz", "fashion_mnist_900.csv.gz"),
    *("us_macro.csv", "superconduct_500.csv"),
)
SEEDS = range(5)
GRID_SEEDS = range(3)
RECIPE_SEEDS = range(20)
NOISE_LEVELS = ("0.001,0.005", "0.01,0.05")
GATE_ERRORS = (0.005, 0.05, 0.1, 0.25, 0.55)
RANKS = (*range(2, 17), 20, 25, 30, 40)
EPSILONS = (0, 0.1, 0.2, 0.3, 0.5)
PENALTIES = (0.3, 1, 3, 10)
# Simulated noise of the order of IonQ Harmony's. The diagonal is left out: a simulated one would
# tell `auto` how far the entries have shrunk, which a hardware one does not.
HARMONY_LIKE = {"noise": "0.01,0.033", "readout_error": 0.007, "diagonal": False}

Rows = Iterator[dict[str, Any]]


@dataclass(frozen=True)
class Task:
    """A table, with the settings of the paper's hardware experiment on its counterpart."""

    name: str
    table: pd.DataFrame
    options: dict[str, Any]
    box_cox: float | str = "none"

    def measure(self, **changes: Any) -> qjobs.Run:
        return measure(
            self.table, **{"feature_map": "suzuki", "shots": 500} | self.options | changes
        )

    def fit(self, run: qjobs.Run, **options: Any) -> qjobs.Fit:
        return run.fit(box_cox=self.box_cox, **options)


def classification_tasks(data: Path) -> list[Task]:
    tasks = []
    names, targets = ("Credit card", "MNIST", "Fashion-MNIST"), ("Class", "label", "label")
    for name, file, target in zip(names, FILES, targets, strict=False):
        table = read_table(data / file, [target])
        options = {"target": target, "balance": True, "qubits": 4, "train": 20, "test": 10}
        tasks.append(Task(name, table[table[target].isin([0, 1])], options))
    return tasks


def regression_tasks(data: Path) -> list[Task]:
    sizes = {"task": "regress", "train": 40, "test": 40, "bandwidth": 1.3}
    return [
        Task(
            "Unemployment",
            yearly_changes(data / FILES[3]),
            sizes | {"target": "unemp", "qubits": 3, "split": "ordered"},
        ),
        Task(
            "Superconductors",
            read_table(data / FILES[4], ["critical_temp"]),
            sizes | {"target": "critical_temp", "qubits": 4},
            box_cox=0.15084028,
        ),
    ]


def yearly_changes(path: Path) -> pd.DataFrame:
    """Growth of output, consumption and investment, and the change in unemployment, 1980-1999.

    Levels trend out of the training range. These changes stay inside it: the model interpolates.
    """
    columns = ["realgdp", "realcons", "realinv"]
    levels = read_table(path, ["year", "unemp", *columns])
    changes = levels[columns].pct_change(4).assign(unemp=levels["unemp"].diff(4))
    return changes[levels["year"].between(1980, 1999)]


def outcome(fit: qjobs.Fit) -> dict[str, float]:
    """Test accuracy or R² of the three models, and the kernel's distance from the noiseless one."""
    metric = "accuracy" if fit.task == "classify" else "r2"
    models = {"score": fit.test, "noiseless": fit.noiseless, "classical": fit.classical}
    return {name: scores[metric] for name, scores in models.items() if scores} | {
        "alignment": fit.diagnostics["alignment"],
        "kernel_rmse": fit.diagnostics["rmse"],
    }


def sweep(tasks: list[Task], option: str, values: tuple[int, ...], train: int) -> Rows:
    """Figures 2 and 8: unrepaired kernels as one option varies."""
    for task, noise, value, seed in product(tasks, NOISE_LEVELS, values, SEEDS):
        setting: dict[str, Any] = {"noise": noise, "seed": seed, option: value}
        run = task.measure(train=train, test=train // 2, **setting)
        yield {"task": task.name} | setting | outcome(run.fit(repair="none"))


def gate_errors(task: Task) -> Rows:
    """Figure 3."""
    for p1, p2, seed in product(GATE_ERRORS, GATE_ERRORS, GRID_SEEDS):
        run = task.measure(train=40, test=20, noise=f"{p1},{p2}", seed=seed)
        yield {"p1": p1, "p2": p2, "seed": seed} | outcome(run.fit(repair="none"))


def recipes(tasks: list[Task]) -> Rows:
    """Tables 1 and 2: three repairs of the same counts, then a run at a tuned bandwidth."""
    for task, seed in product(tasks, RECIPE_SEEDS):
        run = task.measure(seed=seed, **HARMONY_LIKE)
        fits = {repair: task.fit(run, repair=repair) for repair in ("none", "suzuki", "auto")}
        fits["tuned"] = task.fit(task.measure(seed=seed, bandwidth="auto", **HARMONY_LIKE))
        for recipe, fit in fits.items():
            yield {"task": task.name, "recipe": recipe, "seed": seed} | outcome(fit)


def ranks(tasks: list[Task]) -> Rows:
    """Figure 5."""
    for task, seed in product(tasks, GRID_SEEDS):
        run = task.measure(seed=seed, **HARMONY_LIKE)
        exact = task.measure(seed=seed, shots="exact").export()["K_train"]
        for rank in RANKS:
            kernel = run.export(repair="suzuki", rank=rank)["K_train"]
            alignment = np.vdot(kernel, exact) / np.linalg.norm(kernel) / np.linalg.norm(exact)
            yield {"task": task.name, "seed": seed, "rank": rank, "alignment": alignment}


def hyperparameters(tasks: list[Task]) -> Rows:
    """Figure 6."""
    for task, seed in product(tasks, GRID_SEEDS):
        run = task.measure(seed=seed, **HARMONY_LIKE)
        for C, epsilon in product(PENALTIES, EPSILONS):
            setting = {"C": C, "epsilon": epsilon}
            scores = task.fit(run, repair="suzuki", **setting).to_dict()["test"]
            yield {"task": task.name, "seed": seed, "rmse": scores["rmse"]} | setting


def means(results: pd.DataFrame, *keys: str) -> pd.DataFrame:
    return results.drop(columns="seed").groupby(list(keys), sort=False).mean()


def spread_of_scores(results: pd.DataFrame) -> pd.DataFrame:
    """Medians and counts, because a few failed regressions swamp a mean R²."""
    scores = results.pivot(index=["task", "seed"], columns="recipe", values="score")
    columns = {
        "median": scores.groupby("task").median(),
        "below zero": scores.lt(0).groupby("task").sum(),
        "beats suzuki": scores.gt(scores["suzuki"], axis="index").groupby("task").sum(),
    }
    return pd.DataFrame({name: each.stack() for name, each in columns.items()})


def best(summary: pd.Series) -> pd.Series:
    """The index of each task's highest value."""
    return summary.groupby("task", sort=False).idxmax()


def main(data: Path, out: Path) -> None:
    classifiers, regressors = classification_tasks(data), regression_tasks(data)

    for option, values, train in (
        ("qubits", (4, 8, 12), 40),
        ("shots", (50, 500, 2000), 80),
    ):
        results = pd.DataFrame(sweep(classifiers, option, values, train))
        show(f"Accuracy against {option}", means(results, "task", "noise", option))
        save(out / f"suzuki-{option}", results, plots.sweep(results, option))

    results = pd.DataFrame(gate_errors(classifiers[-1]))
    show("Accuracy against gate error", means(results, "p1", "p2"))
    save(out / "suzuki-gate-error", results, plots.gate_errors(results))

    results = pd.DataFrame(recipes(classifiers + regressors))
    show("Accuracy or R², simulated Harmony-like noise", means(results, "task", "recipe"))
    show("The same, seed by seed", spread_of_scores(results))
    save(out / "suzuki-recipes", results, plots.recipes(results))

    results = pd.DataFrame(ranks(regressors))
    summary = means(results, "task", "rank")
    show("The best rank", summary.loc[best(summary["alignment"])])
    save(out / "suzuki-rank", results, plots.ranks(results))

    results = pd.DataFrame(hyperparameters(regressors))
    summary = means(results, "task", "C", "epsilon")
    show("The lowest test RMSE", summary.loc[best(-summary["rmse"])])
    save(out / "suzuki-epsilon", results, plots.hyperparameters(results))


if __name__ == "__main__":
    with study(__doc__, FILES) as folders:
        main(*folders)
