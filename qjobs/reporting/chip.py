"""A lattice, with the places that a run used and those that its canary rejected."""

import time
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D
from scipy.sparse.csgraph import shortest_path

from qjobs.arrays import Array, Floats
from qjobs.devices import Chip
from qjobs.devices.chip import Edge
from qjobs.orders.lattice import lay_out
from qjobs.reporting.canvas import BLUE, GREY, INK, ORANGE, UNMEASURED, Plot
from qjobs.store.calibrations import Calibrations
from qjobs.store.canaries import place_canaries
from qjobs.store.places import used_places
from qjobs.store.run import StoredRun
from qjobs.text import counted

_ROUNDS = 50  # The three known chips have settled by then.
_SIDE_POINTS = 270  # About the room for the lattice, which sets the size of a qubit.


def places(run: StoredRun) -> Plot | None:
    """The chip as the run last saw it; None unless the run has placed some blocks."""
    layout = run.chip and lay_out(run.feature_map, run.chip)
    used = list(used_places(run))
    rejected = {
        tuple(canary.places[slot].tolist())
        for _, canary in place_canaries(run)
        for slot in canary.bad_slots
    }
    if not layout or not (used or rejected):
        return None
    pairs = [pair for pair, _ in layout.pattern.pairs]
    used_edges = [(place[first], place[second]) for place in used for first, second in pairs]
    chip = Calibrations.of(run).chip(time.time())
    return _drawn(chip, layout.chip, used, used_edges, sorted(rejected))


def positions(chip: Chip) -> dict[int, complex]:
    """Where to draw each qubit, since devices publish a graph and no coordinates.

    Multidimensional scaling of the graph's distances gives the rough shape. If turning each edge
    to the nearest axis is consistent, that gives the exact grid.
    """
    labels = sorted(chip.qubits)
    first, second = np.searchsorted(labels, list(chip.edges)).T
    steps = np.eye(len(labels))[second] - np.eye(len(labels))[first]
    distances = shortest_path((steps.T @ steps < 0).astype(float), directed=False)
    rough = _scaled(np.nan_to_num(distances, posinf=np.sqrt(len(labels))))
    rough *= np.exp(-1j * np.angle(((steps @ rough) ** 4).sum()) / 4)
    directions = 1j ** np.round(np.angle(steps @ rough) / (np.pi / 2))
    grid = np.linalg.lstsq(steps, directions)[0]
    is_grid = np.allclose(steps @ grid, directions) and len(set(grid.round(3))) == len(grid)
    return dict(zip(labels, (grid if is_grid else rough).tolist(), strict=True))


def _scaled(distances: Floats) -> Array:
    """Complex points about so far apart: classical scaling, then stress majorisation."""
    centring = np.eye(len(distances)) - 1 / len(distances)
    values, vectors = np.linalg.eigh(-centring @ distances**2 @ centring / 2)
    points: Array = vectors[:, -2:] * np.sqrt(values[-2:].clip(0)) @ [1j, 1]
    # Two qubits with the same neighbours start at one point, and must be told apart.
    points += np.exp(1j * np.arange(len(points))) / 10
    weights = distances.clip(1) ** -2  # Near qubits count most.
    inverse = np.linalg.pinv(np.diag(weights.sum(axis=1)) - weights, hermitian=True)
    for _ in range(_ROUNDS):
        away = np.exp(1j * np.angle(points[:, None] - points))
        points = inverse @ (weights * distances * away).sum(axis=1)
    return points


def _drawn(
    chip: Chip,
    planned: Chip,
    used: Sequence[Sequence[int]],
    used_edges: Sequence[Edge],
    rejected: Sequence[Sequence[int]],
) -> Plot:
    # A qubit that has failed since may have left the graph.
    whole = Chip({**planned.qubits, **chip.qubits}, {**planned.edges, **chip.edges}, frozenset())
    at = positions(whole)
    plot = Plot(height=5.2)
    axes = plot.chart(f"The chip: {counted(len(used), 'place')} used", "", "")
    axes.set_axis_off()
    axes.set_aspect("equal")
    points = np.array(list(at.values()))
    size = min(0.62 * _SIDE_POINTS / (1 + max(np.ptp(points.real), np.ptp(points.imag))), 22)

    usable = chip.usable_edges()
    _join(axes, at, usable, color=UNMEASURED, linewidth=1.5)
    _join(axes, at, whole.edges.keys() - usable.keys(), color=GREY, linewidth=1, linestyle=":")
    bad_edges = (pair for chain in rejected for pair in pairwise(chain))
    _join(axes, at, bad_edges, color=ORANGE, linewidth=size * 0.5)
    _join(axes, at, used_edges, color=BLUE, linewidth=size * 0.25)
    busy, bad = set[int]().union(*used), set[int]().union(*rejected)
    for label, point in at.items():
        fill = BLUE if label in busy else "white"
        rim = ORANGE if label in bad else BLUE if label in busy else GREY
        axes.plot(
            point.real, point.imag, "o", ms=size, mfc=fill, mec=rim, mew=2 if label in bad else 0.8
        )
        ink = "white" if label in busy else INK
        centred: dict[str, Any] = {"ha": "center", "va": "center_baseline"}
        axes.annotate(str(label), (point.real, point.imag), size=size * 0.43, c=ink, **centred)
    axes.margins(0.08)
    key = [Line2D([], [], color=BLUE, linewidth=3, label="Used")]
    if rejected:
        key.append(Line2D([], [], color=ORANGE, linewidth=5, label="Failed the canary"))
    key.append(Line2D([], [], color=GREY, linestyle=":", label="Published as unusable"))
    axes.legend(
        handles=key, frameon=False, fontsize=8, ncols=3, loc="upper center", bbox_to_anchor=(0.5, 0)
    )
    return plot


def _join(axes: Axes, at: dict[int, complex], edges: Iterable[Edge], **style: Any) -> None:
    lines = [[(at[label].real, at[label].imag) for label in pair] for pair in sorted(edges)]
    axes.add_collection(LineCollection(lines, zorder=1, **style))
