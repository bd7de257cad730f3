"""What the planner's own choice costs, and how good its kernel and its forecast are."""

import json
from collections import Counter
from pathlib import Path
from typing import Any

import pandas as pd
from trials import SIZES, baseline, experiment, header, kernel_error, row, submitted

SPLITS, WIDE_SPLITS = 10, 2
TITLES = (
    *("Data", "Qubits", "Samples", "Plans", "Baseline", "Spent (worst)", "Saving"),
    *("RMSE (worst)", "Forecast (worst miss)", "Score", "Noiseless", "Difference"),
)


def superconductors(folder: Path) -> None:
    header(*TITLES)
    for size in SIZES:
        summarise(folder, "Superconductors", 4, size, SPLITS)


def cards(folder: Path) -> None:
    header(*TITLES)
    for size in SIZES:
        summarise(folder, "Credit cards", 4, size, SPLITS)


def wide(folder: Path) -> None:
    header(*TITLES)
    for qubits in (8, 12):
        summarise(folder, "Superconductors", qubits, SIZES[-1], WIDE_SPLITS)


def summarise(folder: Path, table: str, qubits: int, size: tuple[int, int], splits: int) -> None:
    runs = pd.DataFrame(
        measure(**experiment(folder, size, seed, table), qubits=qubits) for seed in range(splits)
    )
    mean, difference = runs.mean(numeric_only=True), runs.score - runs.noiseless
    row(
        *(table, str(qubits), f"{size[0]} + {size[1]}"),
        "; ".join(f"{plan} ({count})" for plan, count in Counter(runs.plan).most_common()),
        f"${mean.baseline:,.0f}",
        f"${mean.spent:,.0f} (${runs.spent.max():,.0f})",
        f"{mean.baseline / mean.spent:.0f}×",
        f"{mean.error:.4f} ({runs.error.max():.4f})",
        f"{mean.forecast:.4f} ({(runs.forecast / runs.error - 1).abs().max():.0%})",
        *(f"{mean.score:.3f}", f"{mean.noiseless:.3f}"),
        f"{difference.mean():+.3f} ± {difference.sem():.3f}",
    )


def measure(**options: Any) -> dict[str, Any]:
    with submitted(**options) as run:
        # The stored forecast is the one that `estimate` shows, without a second rehearsal.
        plan = json.loads((run.path / "run.json").read_text())["plan"]
        fit = run.fit()
        assert fit.test and fit.noiseless
        metric = "accuracy" if fit.task == "classify" else "r2"
        count = len(plan["bases"]) or len(plan["landmarks"]) or "all"
        return {
            "plan": f"{plan['strategy']} {count} × {plan['shots']}",
            "baseline": baseline(**options),
            "spent": run.status().spent_usd,
            "error": kernel_error(run.export()),
            "forecast": plan["expected_error"],
            "score": fit.test[metric],
            "noiseless": fit.noiseless[metric],
        }
