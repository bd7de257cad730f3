"""What a kernel costs on each emulated lattice, and how good it is when the gates are worse.

Each split is planned once, as `submit` plans it, and that plan is run under each fault.
"""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import fmean

from trials import SIZES, experiment, header, kernel_error, row

import qjobs
from qjobs.jobs.creation import create_run
from qjobs.keywords import read_options
from qjobs.options import JobOptions
from qjobs.plan.design import Design
from qjobs.plan.planning import Planned
from qjobs.plan.setup import Setup
from qjobs.plan.thrift import plan_table

SEEDS = range(10, 20)  # Others were used to choose the planner's margins.
TOPPED_UP = 3
FAR_WORSE = 2.5
TITLES = ("Device", "Samples", "Gate errors", "Places", "Price (worst)", "RMSE (worst)")
TERMS = {"budget": 1_000, "yes": True, "quiet": True}
SMALL, LARGE = SIZES


def cepheus(folder: Path) -> None:
    header(*TITLES, "Forecast")
    plans = planned_splits(folder, "cepheus", LARGE)
    summarise(plans, 1.5)
    summarise(plans, 1)
    summarise(planned_splits(folder, "cepheus", SMALL), 1)


def top_ups(folder: Path) -> None:
    header("Seed", "Warned", "Spent", "RMSE", "Top-up", "RMSE after")
    for planned in planned_splits(folder, "cepheus", LARGE, SEEDS[-TOPPED_UP:]):
        row(str(planned.design.setup.options.seed), *topped_up(planned))


def emerald(folder: Path) -> None:
    header(*TITLES, "Forecast")
    summarise(planned_splits(folder, "emerald", LARGE), 1)


def garnet(folder: Path) -> None:
    header(*TITLES, "Forecast")
    summarise(planned_splits(folder, "garnet", LARGE), 1)


def planned_splits(
    folder: Path, device: str, size: tuple[int, int], seeds: range = SEEDS
) -> list[Planned]:
    plans = []
    for seed in seeds:
        options = experiment(folder, size, seed) | {"backend": f"emulator:{device}", "qubits": 4}
        design = Design.of_table(options["data"], Setup.of(options))
        plans.append(plan_table(design, explain=False).ready())
    return plans


@contextmanager
def measured(planned: Planned, gate_scale: float) -> Iterator[qjobs.Run]:
    options = read_options(JobOptions, TERMS | {"faults": f"gate_scale={gate_scale}"})
    with tempfile.TemporaryDirectory() as store:
        orders = planned.pricer.orders(planned.plan)
        with create_run(planned, orders, "trial", store, options) as job:
            job.wait()
        yield qjobs.open_run("trial", store)


def summarise(plans: list[Planned], gate_scale: float) -> None:
    errors = []
    for planned in plans:
        with measured(planned, gate_scale) as run:
            assert run.status().spent_usd == float(planned.cost)
            errors.append(kernel_error(run.export()))
    prices, design = [float(planned.cost) for planned in plans], plans[0].design
    row(
        design.setup.backend,
        f"{len(design.train)} + {len(design.test)}",
        *(f"{gate_scale}×", str(plans[0].plan.pack)),
        f"${fmean(prices):.2f} (${max(prices):.2f})",
        f"{fmean(errors):.4f} ({max(errors):.4f})",
        f"{fmean(planned.plan.expected_error for planned in plans):.4f}",
    )


def topped_up(planned: Planned) -> list[str]:
    """A run on a far worse chip, before and after the one top-up that `fit` advises."""
    with measured(planned, FAR_WORSE) as run:
        found, spent = run.fit().diagnostics, run.status().spent_usd
        warned = found["worse_than_expected"] or found["noisier_than_expected"]
        cells = ["yes" if warned else "no", f"${spent:.2f}", f"{kernel_error(run.export()):.4f}"]
        if not found.get("more_shots"):
            return [*cells, "none would do" if "more_shots" in found else "none needed", "–"]
        shots, faults = found["more_shots"]["shots"], f"gate_scale={FAR_WORSE}"
        run.resume(shots=shots, faults=faults, **TERMS)
        more = run.status().spent_usd - spent
        return [*cells, f"${more:.2f}", f"{kernel_error(run.export()):.4f}"]
