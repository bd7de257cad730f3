"""What orders cost on a device, and how they are fitted into its limits."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import TypeAlias

from qjobs.devices import TASK_GATES, Device
from qjobs.orders.orders import Order, missing_counts
from qjobs.orders.plan import Sharding

BASELINE_SHOTS = 500  # For each entry, in Suzuki's protocol.
# A failed task may be billed whole. This caps the loss, for about 0.1% more in task fees.
TASK_DOLLARS = Decimal(250)

# From a circuit's shots to the most circuits in one task, or None for any number.
TaskLimit: TypeAlias = Callable[[int], int | None]


@dataclass(frozen=True)
class Quote:
    """An amount of work. `shots` is the total over all circuits."""

    circuits: int = 0
    tasks: int = 0
    shots: int = 0

    def __add__(self, other: "Quote") -> "Quote":
        return Quote(
            self.circuits + other.circuits, self.tasks + other.tasks, self.shots + other.shots
        )

    def cost(self, device: Device | None) -> Decimal:
        if device is None:
            return Decimal(0)
        return self.tasks * device.task_price + self.shots * device.shot_price


def quote_order(
    order: Order, earlier: Sequence[Order], sharding: Sharding, task_limit: TaskLimit | None = None
) -> Quote:
    """The work that `order` adds. A backend that takes whole tiles has no tasks to count.

    Args:
        task_limit: The most circuits in a task today, if that may be fewer than in a batch.
    """
    total = Quote()
    for owed, cells in missing_counts(order, earlier).items():
        circuits = math.ceil(cells / sharding.pack)
        for shots in sharding.rounds(owed):
            tasks = 0
            if size := sharding.circuits_per_batch(shots):
                full, rest = divmod(circuits, size)
                most = task_limit(shots) if task_limit else None
                tasks = full * tasks_for(size, most) + tasks_for(rest, most)
            total += Quote(circuits, tasks, circuits * shots)
    return total


def tasks_for(circuits: int, task_limit: int | None) -> int:
    """Tasks that it takes to send this many circuits of one batch."""
    return math.ceil(circuits / task_limit) if task_limit else min(circuits, 1)


def baseline_quote(train: int, test: int) -> Quote:
    """Suzuki's protocol: the upper triangle and test × train, a task of 500 shots for each.

    >>> baseline_quote(40, 40).tasks
    2420
    """
    entries = train * (train + 1) // 2 + test * train
    return Quote(entries, entries, entries * BASELINE_SHOTS)


def device_sharding(device: Device, pack: int, block_gates: int) -> Sharding:
    """Batches that each fit in one task, at any shots, if no block has more than `block_gates`."""
    gates = pack * block_gates
    circuits = max(1, min(device.max_programs, TASK_GATES // gates))
    task_shots = device.task_shots(gates)
    batch_shots = min(task_shots, int(TASK_DOLLARS / device.shot_price))
    return Sharding(pack, min(device.max_shots, task_shots), circuits, batch_shots)
