"""A lattice's calibration after it changes, as both published and true."""

import random
from dataclasses import replace

from qjobs.devices import Chip, Device, Qubit
from qjobs.emulator.faults import Faults

_SPREAD = 0.5  # Of the logarithm of each error's factor: enough to change which places are best.
_WORST_ERROR = 0.49  # Anything worse would be read as a placeholder.


def recalibrated(device: Device, faults: Faults, accepted: int) -> Device:
    """The device once it has accepted this many tasks."""
    chip = device.chip
    is_changed = faults.recalibration or faults.dead_qubit is not None
    if chip is None or not is_changed or accepted < faults.recalibrate_after:
        return device
    if faults.recalibration:
        chip = _redrawn(chip, random.Random(faults.recalibration))
    if (label := faults.dead_qubit) is not None and label in chip.qubits:
        dead = chip.qubits[label]._replace(fidelity=None, misread_zero=None, misread_one=None)
        edges = {pair: None if label in pair else value for pair, value in chip.edges.items()}
        chip = replace(chip, qubits={**chip.qubits, label: dead}, edges=edges)
    return replace(device, chip=chip, calibration=chip.summary() or device.calibration)


def _redrawn(chip: Chip, chance: random.Random) -> Chip:
    def error(old: float | None, factor: float) -> float | None:
        return None if old is None else min(old * factor, _WORST_ERROR)

    def fidelity(old: float | None) -> float | None:
        factor = chance.lognormvariate(0, _SPREAD)
        return None if old is None else 1 - min((1 - old) * factor, _WORST_ERROR)

    def qubit(old: Qubit) -> Qubit:
        factor = chance.lognormvariate(0, _SPREAD)
        misread = (error(old.misread_zero, factor), error(old.misread_one, factor))
        return Qubit(fidelity(old.fidelity), *misread, old.t1, old.t2)

    return replace(
        chip,
        qubits={label: qubit(old) for label, old in sorted(chip.qubits.items())},
        edges={pair: fidelity(old) for pair, old in sorted(chip.edges.items())},
    )
