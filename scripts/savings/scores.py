"""What `--plan-for score` saves, and what it loses on test rows. The counts are simulated."""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import accuracy_score, r2_score
from trials import header, row

from qjobs.models.fitting import fit_model
from qjobs.options import KernelOptions
from qjobs.plan.design import Design
from qjobs.plan.planning import Planned, make_plan
from qjobs.plan.scoring import refolding_of
from qjobs.plan.screening import default_tuning
from qjobs.plan.setup import Setup
from qjobs.plan.simulated_counts import Hardware, SimulatedDevice
from qjobs.plan.thrift import plan_for_score
from qjobs.strategies.fitted import TrainingKernel

TRAIN, TEST = 300, 100
SEEDS = (0, 1)  # The search's constants were chosen on seeds from 10.
DRAWS = 3  # Of the test run's shots, whose scores are averaged.


def scores(folder: Path) -> None:
    header("Table", "Default", "Test score", "For a score", "Qubits × bases", "Test score")
    paths = sorted((folder / "panel").glob("*.csv"))
    tables = []
    for path in (path for path in paths if len(pd.read_csv(path)) >= TRAIN + TEST):
        tables.append(runs := pd.DataFrame(measure(path, seed) for seed in SEEDS))
        summarise(path.stem, runs, ", ".join(runs.plan))
    runs = pd.concat(tables)
    summarise("**Mean**", runs, "")
    loss = runs.default_score - runs.score
    print(f"\nThe loss is {loss.mean():.4f} ± {loss.sem():.4f}, and at worst {loss.max():.3f}.")


def summarise(name: str, runs: pd.DataFrame, plans: str) -> None:
    mean = runs.mean(numeric_only=True)
    default = f"${mean.default_cost:,.0f}", f"{mean.default_score:.3f}"
    row(name, *default, f"${mean.cost:,.0f}", plans, f"{mean.score:.3f}")


def measure(path: Path, seed: int) -> dict[str, float | str]:
    options = {"target": "target", "train": TRAIN, "test": TEST, "seed": seed}
    design = Design.of_table(path, Setup.of(options | {"backend": "forte-1"}))
    default = make_plan(design, explain=False)
    thrifty = plan_for_score(default)
    return {
        "default_cost": float(default.cost),
        "default_score": held_out_score(default),
        "cost": float(thrifty.cost),
        "plan": f"{thrifty.design.feature_map.qubits} × {len(thrifty.plan.bases)}",
        "score": held_out_score(thrifty),
    }


def held_out_score(planned: Planned) -> float:
    """The test rows' score, for a model that is tuned as `fit` tunes it."""
    design, plan, dataset = planned.design, planned.plan, planned.design.dataset
    options, refolding = design.setup.options, refolding_of(design)
    assert dataset and refolding
    noise, task = design.noise, dataset.target.task
    hardware = Hardware.of(design.setup.device)
    device = SimulatedDevice(design.feature_map, noise, design.angles, hardware)
    folds = refolding.measured(plan, noise, options.kernel, KernelOptions(), hardware)
    metric, found = accuracy_score if task == "classify" else r2_score, []
    for rng in np.random.default_rng(options.seed).spawn(DRAWS):
        data = device.measure(plan, np.arange(len(design.angles)), np.unique(design.train), rng)
        kernel = TrainingKernel.fit(data, options.kernel, KernelOptions(), design.train)
        targets, tuning = dataset.train.targets, default_tuning(options)
        model = fit_model(kernel.matrix, targets, task, tuning, refolded=folds)
        predicted = model.predict(kernel.rows(design.test, model.support))
        found.append(metric(dataset.test.targets, predicted))
    return float(np.mean(found))
