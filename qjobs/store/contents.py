"""What a run holds, as objects rather than as JSON and parts."""

from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np

from qjobs.arrays import Array, Floats, Ints, State
from qjobs.circuits import FeatureMap
from qjobs.data.rows import Rows, Target
from qjobs.devices import Device
from qjobs.errors import InputError
from qjobs.orders.batches import Sharding
from qjobs.orders.orders import Order, order_for
from qjobs.orders.plan import Plan
from qjobs.ranges import from_ranges
from qjobs.simulate import Noise
from qjobs.store.run import StoredRun
from qjobs.store.states import save_state


@dataclass(frozen=True)
class StoredRows:
    """Training or test rows: the fields of `Rows`, with sample ids in place of angles."""

    samples: Ints
    targets: Floats
    keys: Array
    positions: Ints

    @classmethod
    def of(cls, rows: Rows, samples: Ints) -> "StoredRows":
        return cls(samples, rows.targets, rows.keys, rows.positions)

    def rows(self, angles: Floats) -> Rows:
        return Rows(angles[self.samples], self.targets, self.keys, self.positions)

    def take(self, which: Array) -> "StoredRows":
        return StoredRows(*(column[which] for column in vars(self).values()))

    def __len__(self) -> int:
        return len(self.samples)


def plan(run: StoredRun) -> Plan:
    stored = run.manifest.plan
    lists: State = {key: tuple(value) for key, value in stored.items() if isinstance(value, list)}
    return Plan(**stored | lists)


def shots(run: StoredRun) -> int | None:
    """The shots that each cell is to have in all, which `resume` may raise. None is exact."""
    total: int | None = run.ledger.fact("shots", run.manifest.plan["shots"])
    return total


def sharding(run: StoredRun) -> Sharding:
    return Sharding(**run.manifest.sharding)


def device(run: StoredRun) -> Device | None:
    return Device.from_state(run.manifest.device) if run.manifest.device else None


def noise(run: StoredRun) -> Noise:
    return Noise.from_state(run.manifest.noise) if run.manifest.noise else Noise()


def feature_map(run: StoredRun) -> FeatureMap:
    stored = run.manifest.feature_map
    if stored is None:
        raise InputError(f"{run.name!r} was imported, so it has no circuit to measure or simulate.")
    return FeatureMap.from_canonical(stored["qasm"], stored["name"])


def table(run: StoredRun) -> State:
    if run.manifest.table is None:
        raise InputError(
            f"{run.name!r} was made by a QuantumKernel and has no table or targets. "
            "Use it through that kernel."
        )
    return run.manifest.table


def target(run: StoredRun) -> Target:
    return Target.from_state(table(run)["target"])


def orders(run: StoredRun) -> list[Order]:
    return [Order.from_state(order) for order in run.ledger.orders()]


def angles(run: StoredRun) -> Floats:
    """Every sample's angles, by id."""
    segments = [part["angles"] for part in read_parts(run, "samples/")]
    return np.concatenate(segments) if segments else np.empty((0, feature_map(run).features))


def splits(run: StoredRun) -> tuple[StoredRows, StoredRows]:
    """The training rows and the test rows, without those that were dropped unmeasured."""
    table(run)
    segments, dropped = read_parts(run, "rows/"), run.ledger.fact("dropped_rows", {})

    def rows(role: str) -> StoredRows:
        columns = (
            np.concatenate([each[role][f.name] for each in segments]) for f in fields(StoredRows)
        )
        whole = StoredRows(*columns)
        return whole.take(np.delete(np.arange(len(whole)), from_ranges(dropped.get(role, ""))))

    return rows("train"), rows("test")


def table_order(run: StoredRun, total_shots: int | None) -> Order:
    """All that the kernel of the run's table needs."""
    train, test = splits(run)
    return order_for(plan(run), total_shots, np.r_[train.samples, test.samples], train.samples)


def read_parts(run: StoredRun, prefix: str) -> list[State]:
    return [run.parts.read(name, digest) for name, digest in run.ledger.parts(prefix).items()]


def write_segment(run: StoredRun, group: str, state: State) -> tuple[str, str]:
    """Write the next part of `group`. Returns its name and digest, for the ledger to seal."""
    name = f"{group}/{len(run.ledger.parts(f'{group}/')):06}"
    if run.manifest.source != "simulated":
        # Counts that cost money are worthless without their angles and targets.
        save_state(spare_path(run, name), state)
    return name, run.parts.write(name, state)


def spare_path(run: StoredRun, part: str) -> Path:
    return run.path / "results" / f"{part.replace('/', '-')}.npz"
