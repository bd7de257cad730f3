"""Choosing a design's plan, and turning it into orders and a manifest."""

import functools
import math
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import TYPE_CHECKING

import numpy as np

from qjobs import limits
from qjobs.devices import Device
from qjobs.digest import digest
from qjobs.errors import InputError
from qjobs.keywords import declarations
from qjobs.options import DataOptions
from qjobs.orders.blocks import Blocks
from qjobs.orders.controls import (
    CONTROL_SHARE,
    FEWEST_CHECK_PAIRS,
    MOST_CHECK_PAIRS,
    control_orders,
    quote_controls,
)
from qjobs.orders.orders import Kind, Order
from qjobs.orders.plan import Plan, Sharding
from qjobs.orders.pricing import Quote, device_sharding, quote_order
from qjobs.plan.design import Design
from qjobs.plan.ladder import fewest_shots
from qjobs.store.manifest import Manifest
from qjobs.store.schema import StoredTable
from qjobs.strategies import free_plan, open_strategies, strategy_named, table_order
from qjobs.text import counted

if TYPE_CHECKING:
    from qjobs.plan.scoring import Scorer, Scores
    from qjobs.plan.search import PlanSearch

# Shots that are simulated one by one are drawn in rounds of this many, to bound the memory.
ROUND_SHOTS = 100_000
# Aer's time for a circuit doubles with each qubit. This keeps a batch to a few seconds.
AER_BATCH_AMPLITUDES = 2**15


class PlanPricer:
    """Packs and prices one design's plans on one device, or on a free backend without one."""

    def __init__(self, design: Design, device: Device | None) -> None:
        self.design = design
        self.device = device
        self.blocks = Blocks.for_device(design.feature_map, device) if device else None
        self._train = np.unique(design.train)
        self._table_orders: dict[Plan, Order] = {}

    def packed(self, plan: Plan) -> Plan:
        """The plan as the device runs it."""
        if self.blocks is None:
            return plan
        options, device = self.design.setup.options, self.blocks.device
        plan = replace(plan, check_pairs=options.check_pairs or 0)
        most = self.blocks.most_packed(_longest_kind(plan), int(options.pack or 0) or None)
        if most == 0:
            raise InputError(
                f"One circuit of this map has more gates than the {self.blocks.gate_limit:,} "
                f"that {device.name} takes. Use fewer qubits or repetitions."
            )
        pack = int(options.pack or most)
        if pack > most:
            raise InputError(
                f"At most {counted(most, 'block')} can fit on {device.name}, not {pack}."
            )
        plan = replace(plan, pack=pack, controls=options.controls)
        return self._with_check_pairs(plan) if self._may_add_check_pairs(plan) else plan

    def _may_add_check_pairs(self, plan: Plan) -> bool:
        options = self.design.setup.options
        # Only `fit` shows them, and that needs a table.
        if options.check_pairs is not None or not plan.controls or self.design.dataset is None:
            return False
        estimator = strategy_named(plan.strategy).estimators.get(options.kernel)
        blocks = self.blocks
        is_as_packed = blocks is not None and blocks.most_packed("pairs", plan.pack) >= plan.pack
        return estimator is not None and estimator.uses_check_pairs and is_as_packed

    def _with_check_pairs(self, plan: Plan) -> Plan:
        """Add whole circuits of check pairs, as far as the controls leave some of their share."""
        work = self.quote(replace(plan, controls=False)).cost(self.device)
        most = min(MOST_CHECK_PAIRS, math.comb(len(self._train), 2))
        checked = plan
        for count in range(FEWEST_CHECK_PAIRS, most + 1):
            if count % plan.pack == 0:
                more = replace(plan, check_pairs=count)
                if self.quote(more).cost(self.device) > work * (1 + CONTROL_SHARE):
                    break
                checked = more
        return checked

    def sharding(self, plan: Plan) -> Sharding:
        if self.blocks:
            gates = self.blocks.most_gates(_longest_kind(plan), "bases" if plan.bases else "pairs")
            return device_sharding(self.blocks.device, plan.pack, gates)
        if self.design.setup.backend == "aer":
            circuits = max(8, min(2048, AER_BATCH_AMPLITUDES >> self.design.feature_map.qubits))
            return Sharding(1, ROUND_SHOTS, circuits)
        return Sharding(1, ROUND_SHOTS if plan.bases else limits.SHOTS)

    def orders(self, plan: Plan) -> list[Order]:
        design, unpacked = self.design, replace(plan, pack=1, controls=False, check_pairs=0)
        if unpacked not in self._table_orders:  # Each count of check pairs is priced with it.
            order = table_order(plan, plan.shots, design.train, design.test)
            self._table_orders = {unpacked: order}
        seed = design.setup.options.seed
        extra = strategy_named(plan.strategy).extra_orders(plan, self._train, seed)
        return [self._table_orders[unpacked], *extra]

    def quote(self, plan: Plan) -> Quote:
        """All the work of a packed plan, with its canary."""
        sharding = self.sharding(plan)
        quote = sum((quote_order(order, [], sharding) for order in self.orders(plan)), Quote())
        if self.device and self.blocks and plan.controls:
            qubits, cost = self.design.feature_map.qubits, quote.cost(self.device)
            controls = control_orders(self.blocks.device, qubits, sharding, cost)
            quote += quote_controls(controls, self.device, sharding)
        return quote

    def machine_seconds(self, plan: Plan) -> float | None:
        """A packed plan's gate times added up; None unless the device publishes them."""
        kind: Kind = "bases" if plan.bases else "pairs"
        seconds = self.blocks and self.blocks.shot_seconds(kind, plan.pack)
        return seconds * self.quote(plan).shots if seconds else None

    def cost(self, plan: Plan) -> Decimal:
        """What the planner minimises: dollars, or shots where they are free."""
        try:
            quote = self.quote(self.packed(plan))
        except InputError:
            return Decimal(math.inf)
        return quote.cost(self.device) if self.device else Decimal(quote.shots)


@dataclass(frozen=True)
class Planned:
    """A design with its plan, and the search that chose it if there was one.

    Attributes:
        instead_of: The default plan, if this one was chosen for its score.
        score_lost: How much lower than that plan's its score is expected to be.
    """

    design: Design
    plan: Plan
    search: "PlanSearch | None"
    instead_of: "Planned | None" = None
    score_lost: float = 0.0

    @functools.cached_property
    def pricer(self) -> PlanPricer:
        return PlanPricer(self.design, self.design.setup.device)

    @property
    def cost(self) -> Decimal:
        return self.pricer.cost(self.plan)

    @functools.cached_property
    def scorer(self) -> "Scorer | None":
        """What scores this design's plans; None without targets or rehearsals."""
        if self.search is None or not self.search.rehearsed:
            return None
        from qjobs.plan.scoring import scorer_for

        return scorer_for(self.design, self.search)

    @property
    def score(self) -> float | None:
        """The rehearsed, cross-validated accuracy or R², if there is one."""
        if self.instead_of:
            full = self.instead_of.score
            return None if full is None else full - self.score_lost
        return self.scorer.score(self.search.chosen) if self.scorer and self.search else None

    def scores(self) -> "Scores | None":
        """`score`, with the figures that are shown beside it."""
        if self.scorer is None or self.search is None:
            return None
        scores = self.scorer.scores(self.search.chosen)
        return replace(scores, quantum=self.score) if self.instead_of else scores

    def ready(self) -> "Planned":
        """Numbered for measuring: landmarks go first, since nothing is usable without them."""
        landmarks = np.sort(self.plan.landmarks).astype(int)
        plan = replace(self.plan, landmarks=tuple(range(len(landmarks))))
        return Planned(self.design.with_first(landmarks), plan, None)

    def manifest(self, command: str | None = None) -> Manifest:
        design, setup, dataset = self.design, self.design.setup, self.design.dataset
        table, blocks = None, self.pricer.blocks
        if dataset:
            table = StoredTable(
                name=design.data_name,
                target=dataset.target.state(),
                columns=list(dataset.columns),
                options={name: getattr(setup.options, name) for name in declarations(DataOptions)},
                notes=dataset.notes,
                defaults=setup.defaults,
            )
            if trained := dataset.preprocessor.trained:
                table["training"] = digest(trained.origin(), design.feature_map.qasm())
        return Manifest(
            identity=design.identity(),
            backend=setup.backend,
            qubits=design.feature_map.qubits,
            seed=setup.options.seed,
            plan=self.plan,
            sharding=self.pricer.sharding(self.plan),
            feature_map={"name": design.feature_map.name, "qasm": design.feature_map.qasm()},
            noise=setup.noise.state(),
            device=blocks.device.state() if blocks else None,
            table=table,
            command=command,
        )


def make_plan(design: Design, *, explain: bool) -> Planned:
    """Plan, rehearsing if there is anything to choose, or to `explain` a paid plan's error."""
    options, device = design.setup.options, design.setup.device
    if device and isinstance(options.shots, int) and options.shots < device.min_shots:
        raise InputError(
            f"{device.name} runs no fewer than {device.min_shots:,} shots a circuit, "
            f"not {options.shots:,}. Raise --shots, or leave it out."
        )
    first, *others = open_strategies(options)
    has_size = first.size_option is None or first.given_size(options) is not None
    is_fixed = options.shots is not None and has_size and not others
    has_goal = options.plan_for == "score" or (options.error and options.shots != "exact")
    rehearse = (explain or not is_fixed) if device else has_goal
    if rehearse:
        return search_plan(design)
    return Planned(design, PlanPricer(design, device).packed(free_plan(design.problem)), None)


def search_plan(design: Design) -> Planned:
    """The cheapest plan that the options allow within the kernel error, by rehearsal."""
    from qjobs.plan.search import PlanSearch
    from qjobs.plan.simulated_counts import Hardware

    device = design.setup.device
    pricer, fewest = PlanPricer(design, device), fewest_shots(device)
    search = PlanSearch(design.problem, design.noise, pricer.cost, fewest, Hardware.of(device))
    return Planned(design, pricer.packed(search.chosen), search)


def _longest_kind(plan: Plan) -> Kind:
    return "bases" if plan.bases and not plan.check_pairs else "pairs"
