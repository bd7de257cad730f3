"""Heat maps and spectra of kernels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.image import AxesImage
from matplotlib.ticker import Locator, LogLocator, MaxNLocator, NullLocator

from qjobs.arrays import Floats
from qjobs.kernels.diagnostics import alignment, spectrum
from qjobs.reporting.canvas import BLUE, GREEN, ORANGE, UNMEASURED, WIDE, Plot, name_ticks

RANKS_SHOWN = 48
SMALLEST_EIGENVALUE = 1e-4
SMALLEST_SHORTFALL = 1e-6


@dataclass(frozen=True)
class Kernels:
    """One square block of a kernel in each of its versions. NaN is unmeasured.

    Attributes:
        measured: Zeros over shots, or the unmitigated estimate where no pairs are measured.
        repaired: What the model was given, where that differs.
        targets: Each row's class index or value, ascending; None without a table.
        total_rows: How many rows the block was drawn from.
        mitigated: Whether `repaired` has had the device's noise removed.
    """

    measured: Floats
    repaired: Floats | None
    noiseless: Floats | None
    targets: Floats | None
    classes: Sequence[str]
    total_rows: int
    mitigated: bool = False

    @property
    def has_gaps(self) -> bool:
        return bool(np.isnan(self.measured).any())

    def versions(self) -> dict[str, Floats]:
        before, after = ("Unmitigated", "Mitigated") if self.mitigated else ("Measured", "Repaired")
        named = {before: self.measured, after: self.repaired, "Noiseless": self.noiseless}
        return {name: matrix for name, matrix in named.items() if matrix is not None}


def heat_maps(kernels: Kernels) -> Plot:
    plot, versions = Plot(WIDE, 3.7), kernels.versions()
    noiseless = kernels.noiseless if kernels.repaired is None else None
    panels = plot.subplots(1, len(versions) + (noiseless is not None), squeeze=False)[0]
    for axes, (title, matrix) in zip(panels, versions.items(), strict=False):
        image = _heat_map(axes, title, matrix, "viridis", 0, 1)
    bars = [plot.colorbar(image, ax=list(panels[: len(versions)]), shrink=0.8, pad=0.02)]
    if noiseless is not None:
        error = kernels.measured - noiseless
        reach = max(float(np.nanmax(np.abs(error), initial=0)), 0.01)
        image = _heat_map(panels[-1], "Measured − noiseless", error, "RdBu_r", -reach, reach)
        bars.append(plot.colorbar(image, ax=panels[-1], shrink=0.8, pad=0.04))
    for bar in bars:
        bar.ax.tick_params(labelsize=9)
    _label_rows(panels[0], kernels)
    return plot


def _heat_map(
    axes: Axes, title: str, matrix: Floats, colours: str, low: float, high: float
) -> AxesImage:
    axes.set_title(title, loc="left", fontsize=11, fontweight="bold")
    axes.set(xticks=[], yticks=[], frame_on=False)
    scale = colormaps[colours].with_extremes(bad=UNMEASURED)
    return axes.imshow(matrix, cmap=scale, vmin=low, vmax=high, interpolation="none")


def _label_rows(axes: Axes, kernels: Kernels) -> None:
    targets = kernels.targets
    if targets is None:
        return
    if kernels.classes:
        present, starts, sizes = np.unique(targets, return_index=True, return_counts=True)
        names = [kernels.classes[int(index)] for index in present]
        name_ticks(axes.yaxis, list(starts + sizes / 2 - 0.5), names)
        axes.set_yticks(np.r_[starts, len(targets)] - 0.5, minor=True)
        axes.tick_params(which="major", length=0, pad=7, labelsize=9)
        axes.tick_params(which="minor", length=6)
    else:
        rows = np.unique(np.linspace(0, len(targets) - 1, 5).astype(int))
        name_ticks(axes.yaxis, list(rows), [f"{value:.4g}" for value in targets[rows]])
        axes.tick_params(labelsize=9)


def spectra(kernels: Kernels) -> Plot | None:
    """Eigenvalues, and alignment against rank. None until a block of three rows is complete."""
    versions = {name: _with_diagonal(matrix) for name, matrix in kernels.versions().items()}
    rows = _complete_rows(
        _with_diagonal(kernels.measured if kernels.repaired is None else kernels.repaired)
    )
    blocks = {name: matrix[np.ix_(rows, rows)] for name, matrix in versions.items()}
    blocks = {name: block for name, block in blocks.items() if not np.isnan(block).any()}
    if len(rows) < 3:
        return None
    noiseless = blocks.get("Noiseless")
    plot, colours = Plot(WIDE, 3.3), {"Measured": ORANGE, "Repaired": BLUE, "Noiseless": GREEN}
    colours |= {"Unmitigated": ORANGE, "Mitigated": BLUE}
    left = plot.chart("Spectrum", "Rank", "Eigenvalue", 111 if noiseless is None else 121)
    if noiseless is not None:
        right = plot.chart("Alignment with the noiseless kernel", "Rank kept", "Alignment", 122)
        # Alignments crowd just below 1, so the axis is the logarithm of what is missing.
        right.set_yscale("log")
        right.invert_yaxis()
        right.yaxis.set_major_formatter(lambda shortfall, _: f"{1 - shortfall:.7g}")
    for name, block in blocks.items():
        values, by_rank = spectrum(block, noiseless, RANKS_SHOWN)
        ranks = np.arange(1, len(values) + 1)
        shown = np.where(values > SMALLEST_EIGENVALUE, values, np.nan)
        left.semilogy(ranks, shown, ".-", color=colours[name], label=name)
        if noiseless is not None and by_rank is not None and name != "Noiseless":
            label = f"{name}: {alignment(block, noiseless):.4f} at full rank"
            shortfall = np.maximum(1 - by_rank, SMALLEST_SHORTFALL)
            right.plot(ranks, shortfall, ".-", color=colours[name], label=label)
    left.yaxis.set_major_formatter("{x:g}")
    for axes in plot.axes:
        axes.yaxis.set_major_locator(_ticks_for(axes))
        axes.yaxis.set_minor_locator(NullLocator())
        axes.set_xlim(0, len(ranks) + 1)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.grid(alpha=0.25)
        axes.legend(frameon=False, fontsize=9)
    return plot


def _ticks_for(axes: Axes) -> Locator:
    """Powers of ten, unless the axis spans too few of them."""
    low, high = sorted(axes.get_ylim())
    return LogLocator() if high > 30 * low else MaxNLocator(5)


def _with_diagonal(matrix: Floats) -> Floats:
    """Hardware is not asked for the diagonal, which is 1 by definition."""
    return np.where(np.eye(len(matrix), dtype=bool) & np.isnan(matrix), 1.0, matrix)


def _complete_rows(matrix: Floats) -> list[int]:
    """Rows whose block has no gaps, taking the fullest rows first."""
    gaps, rows = np.isnan(matrix), list[int]()
    for row in np.argsort(gaps.sum(axis=1), kind="stable"):
        if not gaps[row, rows].any():
            rows.append(int(row))
    return rows
