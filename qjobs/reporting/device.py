"""Plots of a paid run: its money and its control circuits."""

from collections.abc import Sequence

import numpy as np
from matplotlib.ticker import MaxNLocator

from qjobs.money import MICRO, dollars
from qjobs.orders.controls import Canary
from qjobs.reporting.canvas import BLUE, GREY, INK, ORANGE, Plot
from qjobs.store.ledger import Attempt

_UNITS = {"Days": 86_400, "Hours": 3_600, "Minutes": 60}
# A budget this many times the spending would flatten the curve, so it is left off the axis.
FARTHEST_BUDGET = 4


def spending(attempts: Sequence[Attempt], budget: float) -> Plot:
    """A task's price is reserved when it is sent, and its charge is spent when it ends."""
    events = [(each.sent_at, each.price, 0) for each in attempts]
    events += [
        (each.ended_at, each.charged - each.price, each.charged)
        for each in attempts
        if each.ended_at is not None
    ]
    table = np.array([(min(events)[0], 0, 0), *sorted(events)])
    seconds = table[:, 0] - table[0, 0]
    committed, spent = table[:, 1:].cumsum(axis=0).T * float(MICRO)
    unit = next((name for name, size in _UNITS.items() if seconds[-1] >= 2 * size), "Seconds")
    times = seconds / _UNITS.get(unit, 1)
    plot = Plot()
    axes = plot.chart("Spending", f"{unit} since the first task", "US dollars")
    axes.step(times, committed, where="post", color=GREY, label="Spent or reserved")
    axes.step(times, spent, where="post", color=BLUE, linewidth=2, label="Spent")
    if budget <= FARTHEST_BUDGET * committed.max():
        axes.axhline(budget, color=ORANGE, linestyle="--", label="Budget")
    axes.yaxis.set_major_formatter(lambda y, _: dollars(y).removesuffix(".00"))
    axes.set_ylim(0, axes.get_ylim()[1] * 1.15)
    axes.grid(alpha=0.25)
    axes.legend(frameon=False, fontsize=9, ncols=3, loc="upper left", borderaxespad=0)
    return plot


def canary(readings: Canary) -> Plot:
    plot, wrong = Plot(), 1 - readings.right / readings.shots
    axes = plot.chart("Canary: control circuits", "Slot on the device", "Wrong answers")
    colours = [ORANGE if slot in readings.bad_slots else BLUE for slot in range(len(wrong))]
    errors = np.sqrt(wrong * (1 - wrong) / readings.shots)
    axes.bar(range(len(wrong)), wrong, 0.6, color=colours, yerr=errors, ecolor=GREY)
    axes.axhline(readings.expected, color=INK, linestyle="--", label="Predicted by calibration")
    axes.set_xlim(-1, len(wrong))
    ticks = MaxNLocator(integer=True).tick_values(0, len(wrong))
    axes.set_xticks([tick for tick in ticks if tick < len(wrong)])
    axes.yaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    axes.margins(y=0.2)
    axes.legend(frameon=False, fontsize=9, loc="upper left", borderaxespad=0)
    return plot
