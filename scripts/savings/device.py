"""How often `fit` warns of the device, and how well it knows its shot error.

The circuits that Braket would get go straight to the emulator's physics, without its service.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from trials import EMULATOR, experiment, header, row

from qjobs.analysis.expected import against_calibration
from qjobs.analysis.probe import Probe
from qjobs.arrays import Floats, Ints
from qjobs.backends.braket.programs import Programs
from qjobs.emulator import Faults, machine
from qjobs.emulator.qasm import angle_values, read_source
from qjobs.kernels import kernel_kind
from qjobs.kernels.diagnostics import rmse
from qjobs.kernels.evidence import Histograms, Marginals, PairCounts
from qjobs.options import KernelOptions
from qjobs.orders.batches import batches_of
from qjobs.plan.design import Design
from qjobs.plan.exact import SimulatedStates
from qjobs.plan.planning import make_plan
from qjobs.plan.setup import Setup
from qjobs.plan.simulated_counts import Hardware, SimulatedDevice
from qjobs.strategies.fitted import TrainingKernel
from qjobs.strategies.strategy import Measurements

STATES = {"bases": 12, "shots": 100}
SUZUKI = {"feature_map": "suzuki"}
# Training rows, options, and whether it is run under the faults too.
CASES: dict[str, tuple[int, dict[str, Any], bool]] = {
    "`states`, `untied`": (40, STATES, True),
    "`states`, `suzuki`": (40, STATES | SUZUKI, True),
    "`states`, `suzuki`, 20 samples": (20, STATES | SUZUKI, True),
    "`states`, `suzuki`, 8 qubits": (24, STATES | SUZUKI | {"qubits": 8}, False),
    "`pairs`": (30, {"strategy": "pairs", "shots": 200} | SUZUKI, False),
    "`landmarks`": (40, {"landmarks": 12, "shots": 200} | SUZUKI, False),
    "Projected": (40, {"kernel": "projected", "shots": 300} | SUZUKI, False),
}
FAULTS = {
    "idle_dephasing": (0.03, 0.05, 0.07, 0.1),
    "over_rotation": (0.2, 0.3, 0.45, 0.6),
    "crosstalk": (0.003, 0.006, 0.009, 0.012),
}
TABLES, SEEDS, HEALTHY_RUNS = ("Superconductors", "Credit cards"), range(100, 103), 5
BAD = 1.5  # Times the forecast.
ENDLESS_SHOTS = 10**7
GAMMA = 1.0


@dataclass(frozen=True)
class Outcome:
    over_forecast: float
    warned: bool
    shot_error: float
    from_endless: float


def warning(folder: Path) -> None:
    healthy, faulty = defaultdict(list), defaultdict(list)
    for label, (train, options, with_faults) in CASES.items():
        for trial in _trials(folder, train, options):
            healthy[label].append([trial.run(Faults()) for _ in range(HEALTHY_RUNS)])
            for fault, sizes in FAULTS.items() if with_faults else ():
                faulty[fault] += [trial.run(Faults.parse(f"{fault}={size}")) for size in sizes]

    header("No fault", "Warned", "Shot error ÷ true", "Within 20%")
    for label, splits in healthy.items():
        # The true shot error of a split is the RMS of its runs' distances from endless shots.
        found = np.array([[(each.shot_error, each.from_endless) for each in s] for s in splits])
        ratios = found[..., 0] / np.sqrt(np.mean(found[..., 1] ** 2, axis=1, keepdims=True))
        close = f"{np.sum(abs(ratios - 1) <= 0.2)} of {ratios.size}"
        warned = _warned([each for split in splits for each in split])
        row(label, warned, f"{ratios.mean():.2f} ± {ratios.std():.2f}", close)
    print()
    header("Fault", f"Warned: error over {BAD} × forecast", f"1.2 to {BAD} ×", "Under 1.2 ×")
    for fault, runs in faulty.items():
        bands = ((BAD, np.inf), (1.2, BAD), (0, 1.2))
        cells = (_warned([e for e in runs if low < e.over_forecast <= high]) for low, high in bands)
        row(f"`{fault}`", *cells)


def _warned(runs: list[Outcome]) -> str:
    return f"{sum(each.warned for each in runs)} of {len(runs)}"


def _trials(folder: Path, train: int, options: dict[str, Any]) -> Iterator["Trial"]:
    for table in TABLES:
        for seed in SEEDS:
            keywords = experiment(folder, (train, 0), seed, table) | options
            setup = Setup.of(keywords | {"backend": EMULATOR, "check_pairs": 0})
            yield Trial(Design.of_table(keywords["data"], setup))


class Trial:
    """One split's plan, to be run many times."""

    def __init__(self, design: Design) -> None:
        self.planned = make_plan(design, explain=True).ready()
        design, plan = self.planned.design, self.planned.plan
        self.kind, self.ids = design.setup.options.kernel, np.arange(len(design.angles))
        self.entries = partial(kernel_kind(self.kind).similarity, gamma=GAMMA)
        self.noise = design.noise
        self.rng = np.random.default_rng(design.setup.options.seed)
        self.noiseless = SimulatedStates(design.feature_map).values(self.kind, design.angles)
        calibrated = SimulatedDevice(design.feature_map, self.noise, design.angles, Hardware.DEVICE)
        self.data = calibrated.measure(
            replace(plan, shots=ENDLESS_SHOTS), self.ids, self.ids, self.rng
        )
        self.endless = self._kernel(self.data).matrix
        pricer = self.planned.pricer
        assert pricer.blocks
        programs = Programs(pricer.blocks, design.angles, plan.bases)
        self.batches = list(batches_of(pricer.orders(plan)[0], [], pricer.sharding(plan)))
        sources = [read_source(text) for batch in self.batches for text in programs.sources(batch)]
        self.executables = [(circuit, angle_values(angles, {})[0]) for circuit, angles in sources]

    def run(self, faults: Faults) -> Outcome:
        design, plan = self.planned.design, self.planned.plan
        kernel = self._kernel(replace(self.data, plan=plan, counts=self._counts(faults)))
        error, from_endless = (
            rmse(self.entries(kernel.matrix), self.entries(values))
            for values in (self.noiseless, self.endless)
        )
        probe = Probe.of(kernel, self.entries)
        angles = design.angles[probe.samples]
        steady = probe.error([kernel], self.noiseless)
        found = against_calibration(probe, steady, design.feature_map, angles, self.noise, self.rng)
        assert found
        assert plan.expected_error
        shot_error = probe.shot_error(self.rng)
        return Outcome(error / plan.expected_error, found.is_worse, shot_error, from_endless)

    def _kernel(self, data: Measurements) -> TrainingKernel:
        return TrainingKernel.fit(data, self.kind, KernelOptions(), self.ids)

    def _counts(self, faults: Faults) -> "Counts":
        plan, device = self.planned.plan, self.planned.pricer.device
        assert plan.shots
        assert device
        read = machine.run(self.executables, plan.shots, device, faults, self.rng)
        blocks = np.hstack(read).reshape(plan.shots, -1, self.data.qubits)
        first = np.concatenate([batch.first for batch in self.batches])
        second = np.concatenate([batch.second for batch in self.batches])
        return Counts(plan.bases, first, second, blocks, self.noise.readout)


@dataclass(frozen=True)
class Counts:
    """`Evidence` from the `bits` of the cells (first, second), shape (shots, cells, qubits)."""

    bases: tuple[str, ...]
    first: Ints
    second: Ints
    bits: Any
    readout: float

    def pairs(self, rows: Ints, columns: Ints) -> PairCounts:
        values = np.full((self.second.max() + 1,) * 2, np.nan)
        zeros = (~self.bits.any(axis=2)).mean(axis=0)
        values[self.first, self.second] = values[self.second, self.first] = zeros
        values = values[np.ix_(rows, columns)]
        return PairCounts(values, np.where(np.isnan(values), 0.0, len(self.bits)))

    def histograms(self, samples: Ints) -> Histograms:
        cells, shots = np.isin(self.first, samples), len(self.bits)
        sample = np.tile(np.searchsorted(samples, self.first[cells]), shots)
        basis, bits = np.tile(self.second[cells], shots), np.vstack(self.bits[:, cells])
        return Histograms(len(samples), self.bases, sample, basis, bits, np.ones(len(bits)))

    def marginals(self, samples: Ints) -> Marginals:
        return self.histograms(samples).marginals()

    def readout_errors(self, samples: Ints) -> Floats:
        return np.full(len(samples), self.readout)
