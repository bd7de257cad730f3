"""The plots of suzuki.py. Each takes a table with a row for every seed and setting."""

import numpy as np
import pandas as pd
from common import panels
from matplotlib.figure import Figure

HARMONY_LIKE = "simulated Harmony-like noise"


def sweep(results: pd.DataFrame, option: str) -> Figure:
    figure, axes = panels(
        2, 3, "Simulated noise, no repair: mean and standard deviation", sharex=True, sharey="row"
    )
    for column, (task, rows) in zip(axes.T, results.groupby("task", sort=False), strict=True):
        for noise, level in rows.groupby("noise"):
            for axis, measure in zip(column, ("score", "alignment"), strict=True):
                values = level.groupby(option)[measure]
                mean = values.mean()
                axis.errorbar(mean.index, mean, values.std(), fmt="o-", capsize=3, label=noise)
        column[0].plot(rows.groupby(option)["noiseless"].mean(), "k--", label="noiseless")
        column[0].set_title(str(task))
        column[1].set(xlabel=option.title(), xscale="log" if option == "shots" else "linear")
    axes[0, 0].set_ylabel("Test accuracy")
    axes[1, 0].set_ylabel("Alignment")
    axes[0, 1].legend(title="Gate errors", loc="lower right")
    return figure


def gate_errors(results: pd.DataFrame) -> Figure:
    figure, axes = panels(1, 3, "Fashion-MNIST, simulated noise, no repair")
    *maps, scatter = axes[0]
    titles = {"alignment": "Alignment", "score": "Test accuracy"}
    for axis, (measure, title) in zip(maps, titles.items(), strict=True):
        grid = results.pivot_table(measure, index="p2", columns="p1")
        axis.imshow(grid, origin="lower", aspect="auto", cmap="Blues", vmin=0.5, vmax=1.5)
        for (row, column), value in np.ndenumerate(grid):
            axis.text(column, row, f"{value:.2f}", ha="center", va="center", size=9)
        axis.set_xticks(range(grid.shape[1]), grid.columns)
        axis.set_yticks(range(grid.shape[0]), grid.index)
        axis.set(title=title, xlabel="One-qubit error", ylabel="Two-qubit error")
    scatter.plot(results["alignment"], results["score"], ".", alpha=0.5)
    scatter.axvline(0.98, color="k", linestyle=":")
    scatter.set(title="Single runs", xlabel="Alignment (dotted: 0.98)", ylabel="Test accuracy")
    return figure


def recipes(results: pd.DataFrame) -> Figure:
    tasks = results.groupby("task", sort=False)
    figure, axes = panels(1, len(tasks), f"Seeds and their median, {HARMONY_LIKE}", sharey=True)
    for axis, (task, rows) in zip(axes[0], tasks, strict=True):
        for place, (_, each) in enumerate(rows.groupby("recipe", sort=False)):
            places = place + np.linspace(-0.25, 0.25, len(each))
            axis.plot(places, each["score"].clip(lower=0), ".", alpha=0.6)
            axis.hlines(each["score"].median(), place - 0.35, place + 0.35, color="k")
        axis.set_xticks(range(place + 1), rows["recipe"].unique(), size=9)
        axis.set_title(str(task))
    axes[0, 0].set_ylabel("Accuracy or R² (negative as 0)")
    return figure


def ranks(results: pd.DataFrame) -> Figure:
    figure, axes = panels(1, 2, f"Low-rank approximation, {HARMONY_LIKE}")
    for axis, (task, rows) in zip(axes[0], results.groupby("task", sort=False), strict=True):
        mean = rows.groupby("rank")["alignment"].mean()
        axis.plot(mean, ".-")
        axis.plot(mean.idxmax(), mean.max(), "ro")
        axis.set(title=task, xlabel="Rank", ylabel="Alignment")
        axis.set_ylim(mean[4], mean.max() + 0.1 * (mean.max() - mean[4]))
    return figure


def hyperparameters(results: pd.DataFrame) -> Figure:
    figure, axes = panels(1, 2, f"QSVR after repair='suzuki', {HARMONY_LIKE}")
    for axis, (task, rows) in zip(axes[0], results.groupby("task", sort=False), strict=True):
        grid = rows.pivot_table("rmse", index="epsilon", columns="C")
        axis.plot(grid, ".-", label=[f"C = {C:g}" for C in grid])
        axis.set(title=task, xlabel="ε, in standard deviations of the target", ylabel="Test RMSE")
    figure.legend(*axis.get_legend_handles_labels(), loc="outside right center")
    return figure
