"""What every plot shares. Nothing here uses pyplot, so the user's backend is left alone."""

import io
import warnings
from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure

from qjobs.text import inert

BLUE, ORANGE, GREEN, GREY, INK = "#2563a8", "#d9730d", "#2a8c6a", "#8a919c", "#1d2430"
UNMEASURED = "#d5d8dd"
# Inches. A wide plot spans the page, and two narrow ones stand side by side.
WIDE, NARROW = 11.0, 5.4
MOST_TICKS = 12
# For text that a user wrote: dollar signs and backslashes are only characters.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}


class Plot(Figure):
    """A figure that shows in a notebook even if pyplot was never imported."""

    def __init__(self, width: float = NARROW, height: float = 3.6) -> None:
        super().__init__(figsize=(width, height), layout="constrained")

    def chart(self, title: str, x_label: str, y_label: str, place: int = 111) -> Axes:
        axes: Axes = self.add_subplot(place)
        axes.set_title(title, loc="left", fontsize=11, fontweight="bold", **LITERAL)
        axes.set_xlabel(x_label, **LITERAL)
        axes.set_ylabel(y_label, **LITERAL)
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(labelsize=9)
        return axes

    def sign(self, origin: str) -> None:
        """Say where the counts came from, so that a figure copied elsewhere still does."""
        self.supxlabel(origin, x=0.995, ha="right", fontsize=7.5, color=GREY, **LITERAL)

    def encoded(self, kind: str, **options: Any) -> bytes:
        file = io.BytesIO()
        with warnings.catch_warnings():
            # A name may be in a script that matplotlib's font lacks. Browsers use their own.
            warnings.filterwarnings("ignore", "Glyph .* missing from")
            self.savefig(file, format=kind, **options)
        return file.getvalue()

    def _repr_png_(self) -> bytes:
        return self.encoded("png")


def short(text: str, most: int = 18) -> str:
    """One printable line, cut in the middle, since long names often differ only at the end.

    >>> short("temperature at the inlet 2", 12)
    'temper…let 2'
    """
    line = " ".join(inert(text).split())
    return line if len(line) <= most else f"{line[: most // 2]}…{line[-((most - 1) // 2) :]}"


def name_ticks(axis: Axis, places: Sequence[float], names: Sequence[str]) -> None:
    """Label an axis with at most `MOST_TICKS` of the names, evenly spread."""
    step = -(-len(names) // MOST_TICKS)
    labels = [short(name) for name in names[::step]]
    crowded = axis.axis_name == "x" and len(labels) * max(map(len, labels)) > 48  # type: ignore[attr-defined]
    slant: dict[str, Any] = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"}
    axis.set_ticks(places[::step], labels, **LITERAL, **(slant if crowded else {}))
