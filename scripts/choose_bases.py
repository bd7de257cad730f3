"""Search for the small designs of qjobs/strategies/basis_design.py, in about two minutes.

Each candidate is the evenly spread design with each qubit's axes renamed, so it is as even. It is
tried on simulated counts of the default map, with angles learned on `breast-cancer`.
"""

from dataclasses import replace

import numpy as np

from qjobs.arrays import Floats
from qjobs.kernels.states import fit_states
from qjobs.orders.plan import Plan
from qjobs.plan.design import Design
from qjobs.plan.exact import SimulatedStates
from qjobs.plan.setup import Setup
from qjobs.plan.simulated_counts import Hardware, SimulatedDevice
from qjobs.strategies.bases import fitted_bonds
from qjobs.strategies.basis_design import spread_bases

COUNTS = {2: range(4, 9), 3: range(4, 13), 4: range(5, 13)}  # Of bases, by the qubits.
SHOTS, SPLITS = 100, 8
ROUNDS = ((80, 100), (16, 500), (4, 2_000))  # The best so many are tried on so many samples.
CLEARLY_LESS = 0.85  # Of the infidelity. Otherwise the design stays as it is.


class Trial:
    """The states of several splits, whose learned angles differ."""

    def __init__(self, qubits: int) -> None:
        options = {"backend": "forte-1", "train": 200, "test": 100, "qubits": qubits}
        setups = [Setup.of(options | {"seed": seed}) for seed in range(SPLITS)]
        designs = [Design.of_table("breast-cancer", setup) for setup in setups]
        feature_map, noise = designs[0].feature_map, designs[0].noise
        angles = np.concatenate([design.angles for design in designs])
        self.qubits, self.rng = qubits, np.random.default_rng(0)
        self.plan = Plan("states", SHOTS, bonds=fitted_bonds(feature_map) or ())
        self.device = SimulatedDevice(feature_map, noise, angles, Hardware.NONE)
        self.intended = SimulatedStates(feature_map).amplitudes(angles, None)

    def infidelities(self, designs: list[tuple[str, ...]], samples: int) -> Floats:
        """The mean infidelity of the states that are fitted from each design."""
        ids, means = self.rng.choice(len(self.intended), samples, replace=False), []
        for bases in designs:
            counts = self.device.histograms(ids, replace(self.plan, bases=bases), self.rng)
            states = fit_states(counts, bonds=self.plan.bonds, readout=self.device.readout)
            means.append(states.infidelities(self.intended[ids]).mean())
        return np.array(means)

    def renamed(self, bases: tuple[str, ...]) -> tuple[str, ...]:
        names = [self.rng.permutation(list("XYZ")) for _ in range(self.qubits)]
        rows = ([names[q]["XYZ".index(axis)] for q, axis in enumerate(basis)] for basis in bases)
        return tuple(sorted(map("".join, rows)))

    def better(self, bases: tuple[str, ...]) -> tuple[str, ...] | None:
        """The best renaming that was found, if it is clearly better than `bases`."""
        designs = sorted({self.renamed(bases) for _ in range(ROUNDS[0][0])})
        for kept, samples in ROUNDS:
            ranks = self.infidelities(designs[:kept], samples).argsort()
            designs = [designs[rank] for rank in ranks]
        before, after = self.infidelities([bases, designs[0]], ROUNDS[-1][1])
        return designs[0] if after < CLEARLY_LESS * before else None


if __name__ == "__main__":
    for qubits, counts in COUNTS.items():
        trial = Trial(qubits)
        for count in counts:
            if chosen := trial.better(spread_bases(qubits, count)):
                print(f'    ({qubits}, {count}): "{" ".join(chosen)}",', flush=True)
