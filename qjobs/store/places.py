"""Where on a lattice a placed run's counts were taken."""

from collections import Counter

import numpy as np

from qjobs.store.run import StoredRun
from qjobs.store.schema import CountsPart

_WORK = "counts/[pb]"  # Pairs and bases, without the controls.


def used_places(run: StoredRun) -> Counter[tuple[int, ...]]:
    """How many cells each place has measured, by the physical labels of its qubits."""
    used: Counter[tuple[int, ...]] = Counter()
    for sealed in run.ledger.parts(_WORK).items() if run.chip else ():
        part: CountsPart = run.parts.read(*sealed)
        if "qubits" not in part:  # Collected from a run that the device compiled.
            continue
        places, cells = np.unique(part["qubits"], axis=0, return_counts=True)
        used.update(dict(zip(map(tuple, places.tolist()), cells.tolist(), strict=True)))
    return used
