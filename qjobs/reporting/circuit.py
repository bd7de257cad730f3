"""A feature map's diagram. A large map is cut to its first qubits and layers."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from qjobs.circuits import FeatureMap, Gate
from qjobs.reporting.canvas import BLUE, GREY, INK, LITERAL, WIDE, Plot, short
from qjobs.text import counted

MOST_QUBITS = 8
# Inches, which are also the units of the diagram's axes.
WIRE_GAP, GATE_HEIGHT, LETTER_WIDTH, LAYER_GAP, MARGIN = 0.5, 0.38, 0.066, 0.1, 0.5
_CONTROLLED = frozenset(["cx", "cy", "cz", "ch", "cp", "crx", "cry", "crz", "csx", "cs", "cu"])


def diagram(feature_map: FeatureMap) -> Plot:
    qubits = min(feature_map.qubits, MOST_QUBITS)
    layers = _layers(feature_map, qubits)
    widths = np.array([max(map(_width, layer)) + LAYER_GAP for layer in layers])
    ends = MARGIN + np.cumsum(widths)
    fitting = int((ends <= WIDE - MARGIN).sum())
    height = (qubits + 0.4) * WIRE_GAP
    plot = Plot(WIDE, height + 0.4)
    axes = plot.add_subplot(xlim=(0, WIDE), ylim=(height - 0.5 * WIRE_GAP, -0.5 * WIRE_GAP))
    axes.set_axis_off()
    right = (ends[fitting - 1] if fitting else MARGIN) + LAYER_GAP
    for qubit in range(qubits):
        axes.plot([MARGIN - LAYER_GAP, right], [qubit * WIRE_GAP] * 2, c=GREY, lw=1, zorder=0)
        axes.text(0, qubit * WIRE_GAP, f"q{qubit}", va="center", size=9)
        if fitting < len(layers):
            axes.text(right + 0.05, qubit * WIRE_GAP, "⋯", va="center", c=GREY)
    for layer, middle in zip(layers[:fitting], ends - widths / 2, strict=False):
        for gate in layer:
            _draw(axes, gate, middle, qubits)
    if qubits < feature_map.qubits or fitting < len(layers):
        shown = sum(map(len, layers[:fitting]))
        note = (
            f"Abridged: {qubits} of {counted(feature_map.qubits, 'qubit')}, "
            f"{shown} of {counted(len(feature_map.gates), 'gate')}"
        )
        axes.text(0, (qubits - 0.15) * WIRE_GAP, note, va="center", size=9, c=GREY)
    return plot


def _layers(feature_map: FeatureMap, qubits: int) -> list[list[Gate]]:
    """The gates that touch the first `qubits`, each as far left as its whole span is free."""
    layers: list[list[Gate]] = []
    depth = [0] * (qubits + 1)  # The last stands for every qubit that is not drawn.
    for gate in feature_map.gates:
        span = range(min(gate.qubits), min(max(gate.qubits), qubits) + 1)
        if span.start < qubits:
            at = max(depth[qubit] for qubit in span)
            depth[span.start : span.stop] = [at + 1] * len(span)
            if at == len(layers):
                layers.append([])
            layers[at].append(gate)
    return layers


def _label(gate: Gate) -> list[str]:
    name = gate.name[1:] if gate.name in _CONTROLLED else gate.name
    params = ",".join(gate.params).replace(" ", "").replace("pi", "π").replace("*", "·")
    return [name.upper(), short(params, 20)] if params else [name.upper()]


def _width(gate: Gate) -> float:
    if gate.name in ("cx", "cz"):
        return 0.2
    return max(GATE_HEIGHT, 0.14 + LETTER_WIDTH * max(map(len, _label(gate))))


def _draw(axes: Axes, gate: Gate, x: float, qubits: int) -> None:
    heights = [min(qubit, qubits - 0.5) * WIRE_GAP for qubit in gate.qubits]
    axes.plot([x] * len(heights), heights, c=INK, lw=1.2, zorder=1)
    for index, (qubit, y) in enumerate(zip(gate.qubits, heights, strict=True)):
        if qubit >= qubits:
            continue
        if gate.name == "cz" or (gate.name in _CONTROLLED and index == 0):
            axes.plot(x, y, "o", c=INK, ms=6)
        elif gate.name == "cx":
            axes.plot(x, y, "o", c=INK, mfc="white", ms=13, mew=1.2)
            axes.plot(x, y, "+", c=INK, ms=13, mew=1.2)
        else:
            width, (face, edge) = _width(gate), ("#e3edf9", BLUE) if gate.params else ("white", INK)
            corner = (x - width / 2, y - GATE_HEIGHT / 2)
            axes.add_patch(Rectangle(corner, width, GATE_HEIGHT, fc=face, ec=edge, zorder=2))
            axes.text(x, y, "\n".join(_label(gate)), ha="center", va="center", size=8, **LITERAL)
