"""Plots of a model: its predictions, its tuning and its rivals."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from qjobs.arrays import Floats
from qjobs.reporting.canvas import BLUE, GREY, INK, ORANGE, Plot, name_ticks, short

# A grid with a longer side has no room for a number in each cell.
MOST_NUMBERED = 12
# More points than this are drawn as one image, which keeps the file small.
MOST_SHAPES = 1_000
_SYMBOLS = {"gamma": "γ", "epsilon": "ε"}


def confusion(counts: Sequence[Sequence[int]], classes: Sequence[str]) -> Plot:
    plot = Plot()
    axes = plot.chart("Confusion on the test rows", "Predicted", "True")
    _grid(axes, np.array(counts, float), classes, classes, "{:,.0f}", lowest=0)
    return plot


def parity(truth: Floats, predicted: Floats, target: str) -> Plot:
    plot, name = Plot(), short(target, 26)
    axes = plot.chart("Parity on the test rows", f"True {name}", f"Predicted {name}")
    ends = [np.nanmin([truth, predicted]), np.nanmax([truth, predicted])]
    axes.plot(ends, ends, "--", color=GREY, linewidth=1)
    many = len(truth) > MOST_SHAPES
    axes.scatter(truth, predicted, 6 if many else 24, BLUE, alpha=0.7, lw=0, rasterized=many)
    axes.grid(alpha=0.25)
    return plot


def tuning(
    surface: Sequence[Mapping[str, Any]], chosen: Mapping[str, Any], metric: str
) -> Plot | None:
    """The cross-validated score of every setting that was tried. None if there was no choice."""
    trials = [trial for trial in surface if trial["score"] is not None]
    if len(trials) < 2:
        return None
    settings = [key for key, value in trials[0].items() if key != "score" and value is not None]
    across, *others = settings  # C, if the model has one.
    varied = [key for key in reversed(others) if len({trial[key] for trial in trials}) > 1]
    ticks = sorted({trial[across] for trial in trials})
    rows = sorted({tuple(trial[key] for key in varied) for trial in trials})

    def cell(setting: Mapping[str, Any]) -> tuple[int, int]:
        return rows.index(tuple(setting[key] for key in varied)), ticks.index(setting[across])

    scores = np.full((len(rows), len(ticks)), np.nan)
    for trial in trials:
        scores[cell(trial)] = trial["score"]
    plot, (row, column), columns = Plot(), cell(chosen), [f"{tick:g}" for tick in ticks]
    y_label = ", ".join(_SYMBOLS.get(key, key) for key in varied) or "Score"
    axes = plot.chart(f"Tuning: cross-validated {metric}", _SYMBOLS.get(across, across), y_label)
    if varied:
        names = [", ".join(f"{value:.3g}" for value in values) for values in rows]
        _grid(axes, scores, names, columns, "{:.3f}")
        axes.add_patch(Rectangle((column - 0.5, row - 0.5), 1, 1, fill=False, ec=ORANGE, lw=2.5))
    else:
        axes.plot(scores[0], "o-", color=BLUE)
        axes.plot(column, scores[0, column], "o", ms=14, mew=2, mfc="none", color=ORANGE)
        name_ticks(axes.xaxis, range(len(ticks)), columns)
        axes.margins(0.06, 0.1)
        axes.grid(alpha=0.25)
    return plot


def comparison(entries: Mapping[str, Mapping[str, Any]], key: str, metric: str) -> Plot | None:
    """Each model's test score `key` with its interval, and its CV score. None for just one."""
    test, cv = (
        np.array([entry.get(name) for entry in entries.values()], float)
        for name in (key, "cv_score")
    )
    if np.sum(np.isfinite(test) | np.isfinite(cv)) < 2:
        return None
    plot, places = Plot(), np.arange(len(entries))
    axes = plot.chart("Beside the alternatives", metric[0].upper() + metric[1:], "")
    for place, entry in enumerate(entries.values()):
        if entry.get("interval"):
            axes.plot(entry["interval"], [place, place], color=BLUE, linewidth=2)
    if np.isfinite(test).any():
        axes.plot(test, places, "o", color=BLUE, label="Test, 95% interval")
    if np.isfinite(cv).any():
        axes.plot(cv, places + 0.22, "d", color=GREY, markersize=5, label="Cross-validated")
    axes.set_yticks(places, list(entries))
    axes.set_ylim(len(entries) - 0.4, -1.1)
    axes.grid(axis="x", alpha=0.25)
    axes.legend(
        frameon=False,
        fontsize=9,
        ncols=2,
        loc="upper left",
        borderaxespad=0,
        columnspacing=0.8,
        handletextpad=0.2,
    )
    return plot


def _grid(
    axes: Axes,
    values: Floats,
    rows: Sequence[str],
    columns: Sequence[str],
    form: str,
    lowest: float | None = None,
) -> None:
    image = axes.imshow(values, cmap="Blues", vmin=lowest, aspect="auto", interpolation="none")
    name_ticks(axes.xaxis, range(len(columns)), columns)
    name_ticks(axes.yaxis, range(len(rows)), rows)
    axes.spines[:].set(visible=True, color=GREY, linewidth=0.5)
    if max(values.shape) > MOST_NUMBERED:
        axes.figure.colorbar(image, ax=axes)
        return
    size, dark = 11 if len(columns) < 5 else 8, np.asarray(image.norm(values)) > 0.6
    for row, column in zip(*np.nonzero(np.isfinite(values)), strict=True):
        value = values[row, column]
        colour = "white" if dark[row, column] else INK
        axes.text(column, row, form.format(value), ha="center", va="center", c=colour, size=size)
