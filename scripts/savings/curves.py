"""The cost-against-error plot."""

from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter
from trials import EMULATOR, SIZES, baseline, experiment, header, kernel_error, row, submitted

import qjobs

IMAGE = Path(__file__).resolve().parents[2] / "docs" / "images" / "cost-against-error.png"
DEAREST_EMULATED = 30_000  # Dollars. Dearer plans take minutes each, so they run on `local`.
LOCAL = {"backend": "local", "noise": "forte-1"}
PUBLISHED = "published protocol"
STYLES = {
    "states": ("#0072b2", "o"),
    "landmarks": ("#009e73", "s"),
    "pairs": ("#d55e00", "^"),
    PUBLISHED: ("black", "D"),
}


def plot(folder: Path) -> None:
    header("Samples", "Strategy", "Options", "Cost", "RMSE", "Counts")
    draw(pd.DataFrame(point for size in SIZES for point in measure(folder, size)))


def measure(folder: Path, size: tuple[int, int]) -> list[dict[str, Any]]:
    split = experiment(folder, size, seed=0)

    def point(name: str, plan: dict[str, Any], cost: float, repair: str = "auto") -> dict[str, Any]:
        emulated, samples = cost <= DEAREST_EMULATED, f"{size[0]} + {size[1]}"
        with submitted(**split, **plan, **({} if emulated else LOCAL)) as run:
            error = kernel_error(run.export(repair=repair))
        options = ", ".join(f"{value} {key}" for key, value in plan.items() if key != "strategy")
        counts = "emulator" if emulated else "local"
        row(samples, name, options, f"${cost:,.0f}", f"{error:.4f}", counts)
        return {"samples": samples, "name": name, "cost": cost, "error": error, "counts": counts}

    points = [
        point(plan["strategy"], plan, qjobs.estimate(**split, **plan, backend=EMULATOR).cost_usd)
        for plan in _plans(size[0])
    ]
    return [*points, point(PUBLISHED, {"shots": 500}, baseline(**split), "suzuki")]


def draw(points: pd.DataFrame) -> None:
    figure = Figure(figsize=(9, 3.8), layout="constrained")
    panels = figure.subplots(1, len(SIZES), sharey=True)
    for axes, (samples, panel) in zip(panels, points.groupby("samples", sort=False), strict=True):
        axes.axhline(0.03, color="grey", linestyle=":", label="default target")
        for name, (colour, marker) in STYLES.items():
            curve = panel[panel["name"] == name]
            line = "-" if len(curve) > 1 else ""
            axes.loglog(curve.cost, curve.error, marker + line, color=colour, label=name)
            local = curve[curve.counts == "local"]
            axes.loglog(local.cost, local.error, marker, color=colour, markerfacecolor="white")
        axes.set(title=f"{samples} samples", xlabel="Cost on Forte-1")
        axes.xaxis.set_major_formatter(r"\${x:,.0f}")
        axes.grid(alpha=0.25)
    ticks = [0.01, 0.02, 0.03, 0.05, 0.1]
    panels[0].set_yticks(ticks, map(str, ticks))
    panels[0].yaxis.set_minor_formatter(NullFormatter())
    panels[0].set_ylabel("Kernel RMSE against noiseless")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=5)
    figure.suptitle("Simulated noise, not hardware. Filled: emulator. Hollow: local simulator.")
    figure.savefig(IMAGE, dpi=110)


def _plans(train: int) -> list[dict[str, Any]]:
    landmarks = (8, 14, 24) if train < 100 else (12, 24, 48)
    return [
        *({"strategy": "states", "bases": count, "shots": 100} for count in (7, 9, 12, 18, 36)),
        {"strategy": "states", "bases": 36, "shots": 400},
        *({"strategy": "landmarks", "landmarks": count, "shots": 100} for count in landmarks),
        {"strategy": "landmarks", "landmarks": landmarks[-1], "shots": 500},
        *({"strategy": "pairs", "shots": shots} for shots in (100, 300, 1000)),
    ]
