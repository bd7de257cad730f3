"""Choosing a design's plan, and turning it into orders and a manifest."""

import functools
import math
from dataclasses import asdict, dataclass, replace
from decimal import Decimal
from typing import TYPE_CHECKING

import numpy as np

from qjobs import limits
from qjobs.arrays import State
from qjobs.devices import Device
from qjobs.errors import InputError
from qjobs.orders.batches import Sharding
from qjobs.orders.blocks import Blocks
from qjobs.orders.control_orders import control_orders, quote_controls
from qjobs.orders.orders import Kind, Order, check_order, order_for
from qjobs.orders.plan import Plan
from qjobs.orders.pricing import Quote, device_sharding, quote_order
from qjobs.plan.design import Design
from qjobs.plan.search import free_plan
from qjobs.simulate import Noise
from qjobs.store.manifest import Manifest

if TYPE_CHECKING:
    from qjobs.plan.choosing import PlanSearch

# Shots that are simulated one by one are drawn in rounds of this many, to bound the memory.
ROUND_SHOTS = 100_000
# Aer's time for a circuit doubles with each qubit. This keeps a batch to a few seconds.
AER_BATCH_AMPLITUDES = 2**15


class PlanPricer:
    """Fits plans for one design to one device, or to a free backend when `device` is None."""

    def __init__(self, design: Design, device: Device | None) -> None:
        self.design = design
        self.device = device
        self.blocks = Blocks.for_device(design.feature_map, device) if device else None

    def packed(self, plan: Plan) -> Plan:
        """The plan as the device runs it."""
        if self.blocks is None:
            return plan
        options, device = self.design.options, self.blocks.device
        most = self.blocks.most_packed(_longest_kind(plan))
        if most == 0:
            raise InputError(
                f"One circuit of this map has more gates than the {device.max_gates:,} that "
                f"{device.name} takes. Use fewer qubits or repetitions."
            )
        if (options.pack or 0) > most:
            raise InputError(f"At most {most} blocks fit on {device.name}, not {options.pack}.")
        return replace(plan, pack=options.pack or most, controls=options.controls)

    def sharding(self, plan: Plan) -> Sharding:
        if self.blocks:
            gates = self.blocks.most_gates(_longest_kind(plan), "bases" if plan.bases else "pairs")
            return device_sharding(self.blocks.device, plan.pack, gates)
        if self.design.options.backend == "aer":
            circuits = max(8, min(2048, AER_BATCH_AMPLITUDES >> self.design.feature_map.qubits))
            return Sharding(1, ROUND_SHOTS, circuits)
        return Sharding(1, ROUND_SHOTS if plan.bases else limits.SHOTS)

    def orders(self, plan: Plan) -> list[Order]:
        design = self.design
        orders = [order_for(plan, plan.shots, np.r_[design.train, design.test], design.train)]
        if plan.check_pairs:
            train, seed = np.unique(design.train), design.options.data.seed
            orders.append(check_order(plan, plan.shots, train, seed))
        return orders

    def quote(self, plan: Plan) -> Quote:
        """All the work of a packed plan, with its canary."""
        sharding = self.sharding(plan)
        quote = sum((quote_order(order, [], sharding) for order in self.orders(plan)), Quote())
        if self.device and plan.controls:
            qubits, cost = self.design.feature_map.qubits, quote.cost(self.device)
            controls = control_orders(self.device, qubits, sharding, cost)
            quote += quote_controls(controls, self.device, sharding)
        return quote

    def cost(self, plan: Plan) -> Decimal:
        """What the planner minimises: dollars, or shots where they are free."""
        try:
            quote = self.quote(self.packed(plan))
        except InputError:
            return Decimal(math.inf)
        return quote.cost(self.device) if self.device else Decimal(quote.shots)


@dataclass(frozen=True)
class Planned:
    """A design with its plan, and the search that chose it if there was one."""

    design: Design
    plan: Plan
    search: "PlanSearch | None"

    @functools.cached_property
    def pricer(self) -> PlanPricer:
        return PlanPricer(self.design, self.design.options.device)

    def ready(self) -> "Planned":
        """Numbered for measuring: landmarks go first, since nothing is usable without them."""
        landmarks = np.sort(self.plan.landmarks).astype(int)
        plan = replace(self.plan, landmarks=tuple(range(len(landmarks))))
        return Planned(self.design.with_first(landmarks), plan, None)

    def manifest(self, command: str | None = None) -> Manifest:
        design, options, dataset = self.design, self.design.options, self.design.dataset
        table = (
            None
            if dataset is None
            else {
                "name": design.data_name,
                "target": dataset.target.state(),
                "columns": dataset.columns,
                "options": asdict(options.data),
                "notes": dataset.notes,
                "defaults": options.defaults,
            }
        )
        return Manifest(
            identity=design.identity(),
            backend=options.backend,
            qubits=design.feature_map.qubits,
            seed=options.data.seed,
            plan=asdict(self.plan),
            sharding=asdict(self.pricer.sharding(self.plan)),
            feature_map={"name": design.feature_map.name, "qasm": design.feature_map.qasm()},
            noise=options.noise.state(),
            device=options.device.state() if options.device else None,
            table=table,
            command=command,
        )


def make_plan(design: Design, *, explain: bool) -> Planned:
    """Plan, rehearsing if there is anything to choose, or to `explain` a paid plan's error."""
    options, wishes, device = design.options, design.options.wishes, design.options.device
    pricer, train = PlanPricer(design, device), np.unique(design.train)
    _require_feasible(design, len(train))
    fixed = wishes.shots is not None and (
        wishes.strategies == ("pairs",) or wishes.landmarks or wishes.bases
    )
    rehearse = (explain or not fixed) if device else wishes.error and wishes.shots != "exact"
    if not rehearse:
        plan = free_plan(design.feature_map, design.angles, train, wishes, options.data.seed)
        return Planned(design, pricer.packed(plan), None)
    from qjobs.plan.search import search_plans

    noise: Noise | None = options.noise
    if device:
        rates: State = device.calibration.noise_parameters() if device.calibration else {}
        noise = Noise(**rates) if rates else None
    search = search_plans(
        design.feature_map,
        noise,
        design.angles,
        train,
        wishes,
        min_shots=device.min_shots if device else 1,
        cost=pricer.cost,
        seed=options.data.seed,
    )
    return Planned(design, pricer.packed(search.chosen), search)


def _require_feasible(design: Design, train: int) -> None:
    wishes, device = design.options.wishes, design.options.device
    if device and isinstance(wishes.shots, int) and wishes.shots < device.min_shots:
        raise InputError(
            f"{device.name} runs no fewer than {device.min_shots:,} shots a circuit, "
            f"not {wishes.shots:,}. Raise --shots, or leave it out."
        )
    if wishes.check_pairs > train * (train - 1) // 2:
        raise InputError(
            f"{train} training samples do not make {wishes.check_pairs} pairs to check."
        )


def _longest_kind(plan: Plan) -> Kind:
    return "bases" if plan.bases and not plan.check_pairs else "pairs"
