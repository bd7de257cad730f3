"""How often the qubits of a placed run misread, when each part of its counts was measured.

The last canary that was sent before a part and measured a qubit speaks for it, so later work never
changes earlier results. If the calibration has changed in between, the canary's figure moves by as
much as the published one did. A qubit that no canary measured has its published figure.
"""

import numpy as np

from qjobs.arrays import Floats
from qjobs.orders.place_canary import WORST_ERROR, published_misreads
from qjobs.store.calibrations import Calibrations
from qjobs.store.canaries import place_canaries
from qjobs.store.run import StoredRun
from qjobs.store.schema import CountsPart


class Misreads:
    """Looks up the readout of the parts of one placed run."""

    def __init__(self, run: StoredRun) -> None:
        self._calibrations = Calibrations.of(run)
        self._qubits = run.manifest.qubits
        self._canaries = place_canaries(run)
        self._sent_at = {f"counts/{each.name}": each.sent_at for each in run.ledger.attempts()}

    def of(self, name: str, part: CountsPart) -> Floats:
        """The chances that 0 and that 1 were misread, shape (cells, qubits, 2)."""
        sent_at = self._sent_at[name]
        chip = self._calibrations.chip(sent_at)
        if "qubits" not in part:  # Collected from a lost run that left placing to the compiler.
            typical = np.median([published_misreads(chip, label) for label in chip.qubits], axis=0)
            return np.tile(typical, (part["cells"].shape[1], self._qubits, 1))
        labels = part["qubits"]
        earlier = [canary for when, canary in reversed(self._canaries) if when <= sent_at]
        chances = np.zeros((int(labels.max()) + 1, 2))
        for label in np.unique(labels).tolist():
            chances[label] = published_misreads(chip, label)
            if canary := next((each for each in earlier if label in each.misreads), None):
                chances[label] += canary.misreads[label] - published_misreads(canary.chip, label)
        by_cell: Floats = chances.clip(0, WORST_ERROR)[labels]
        return by_cell
