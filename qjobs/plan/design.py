"""From a table and options to samples and a circuit: everything that comes before the plan."""

import json
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from qjobs.arrays import Floats, Ints
from qjobs.circuits import FeatureMap
from qjobs.devices import Device
from qjobs.digest import digest
from qjobs.errors import InputError
from qjobs.keywords import identifying
from qjobs.options import DataOptions, Source
from qjobs.plan.device_noise import planning_noise
from qjobs.plan.setup import Setup
from qjobs.simulate import Noise
from qjobs.store.run import StoredRun
from qjobs.store.samples import identify
from qjobs.strategies.strategy import Problem

if TYPE_CHECKING:
    from qjobs.data.prepare import Dataset
    from qjobs.data.table import Table

FEWEST_QUBITS = 2  # One qubit entangles nothing, and has no canary.


@dataclass(frozen=True)
class Design:
    """Distinct samples and their circuit.

    Attributes:
        train, test: The sample id of each row.
        dataset: The table's rows and preprocessing; None when angles were given directly.
        table: What the rows were prepared from.
    """

    setup: Setup
    feature_map: FeatureMap
    angles: Floats
    train: Ints
    test: Ints
    dataset: "Dataset | None" = None
    table: "Table | None" = None

    @property
    def data_name(self) -> str:
        return "kernel" if self.table is None else self.table.name

    @property
    def problem(self) -> Problem:
        return Problem(self.feature_map, self.angles, np.unique(self.train), self.setup.options)

    def noise_on(self, device: Device | None) -> Noise:
        """The noise to rehearse with on `device`, or without one on the design's free backend."""
        if device is None:
            return self.setup.noise
        return planning_noise(device, self.feature_map, int(self.setup.options.pack or 0) or None)

    @property
    def noise(self) -> Noise:
        return self.noise_on(self.setup.device)

    @classmethod
    def of_angles(cls, setup: Setup, train: Floats, test: Floats) -> "Design":
        width = train.shape[1]
        return cls(setup, setup.circuit(width), *number_samples(np.empty((0, width)), train, test))

    @classmethod
    def of_table(cls, source: Source, setup: Setup) -> "Design":
        from qjobs.data.read.sources import read_table

        return cls.prepared(read_table(source, setup.options), setup)

    @classmethod
    def prepared(cls, table: "Table", setup: Setup) -> "Design":
        """The design for a table that has been read."""
        dataset = setup.prepare(table)
        if setup.options.bandwidth == "auto" and setup.options.reduce != "learned":
            from qjobs.plan.screening import with_best_bandwidth

            dataset = with_best_bandwidth(dataset, setup)
        design = cls.of_angles(setup, dataset.train.angles, dataset.test.angles)
        if len(design.angles) == 1:
            dataset.notes.append(
                "Every row gives the same angles, so no model can tell them apart."
            )
        return replace(design, dataset=dataset, table=table)

    def with_options(self, **changes: Any) -> "Design":
        """The same table's design under other options. Learned angles are trained again."""
        assert self.table is not None
        setup = Setup.of({**self.setup.options.given, **changes}, self.setup.defaults)
        return self.prepared(self.table, setup)

    def fewer_qubits(self) -> range:
        """The narrower widths that the options leave open, widest first."""
        options = self.setup.options
        is_open = isinstance(self.setup.feature_map, str) and options.reduce != "none"
        widest = self.feature_map.qubits - 1 if is_open and options.qubits is None else 0
        return range(widest, FEWEST_QUBITS - 1, -1)

    def with_first(self, samples: Ints) -> "Design":
        """The same design, renumbered so that `samples` become 0, 1, 2 and so on."""
        order = np.r_[samples, np.setdiff1d(np.arange(len(self.angles)), samples)].astype(int)
        new_id = np.argsort(order)
        return replace(
            self, angles=self.angles[order], train=new_id[self.train], test=new_id[self.test]
        )

    def identity(self) -> dict[str, Any]:
        """What the fingerprint covers, as JSON values, so that a difference can be named."""
        identity = self.setup.identity(self.feature_map)
        if self.dataset:
            rows = (self.dataset.train, self.dataset.test)
            identity |= identifying(self.setup.options, DataOptions)
            # Rows rather than angles, whose last bits differ between machines.
            identity["data"] = digest(*(c.tobytes() for r in rows for c in (r.keys, r.targets)))
        as_stored: dict[str, Any] = json.loads(json.dumps(identity))
        return as_stored

    def identity_for(self, run: StoredRun) -> dict[str, Any]:
        """`identity`, at the width that planning for a score chose for `run`.

        So repeating the command resumes the run without choosing again.
        """
        setup, qubits = self.setup, run.manifest.qubits
        if setup.options.plan_for != "score" or qubits not in self.fewer_qubits():
            return self.identity()
        narrower = replace(setup, options=replace(setup.options, qubits=qubits))
        return replace(self, feature_map=narrower.circuit(narrower.width()[0])).identity()


def number_samples(
    held: Floats, train: Floats, test: Floats, *, limited: bool = True
) -> tuple[Floats, Ints, Ints]:
    """The new samples' angles, and the ids of the training and the test rows.

    Work goes in order of id, and the two kinds of row are numbered in turn. So a run that stops
    early has both, in proportion.
    """
    turn = np.r_[
        np.arange(len(train)) / max(len(train), 1), (np.arange(len(test)) + 1) / max(len(test), 1)
    ]
    order = np.argsort(turn, kind="stable")
    ids, new = identify(held, np.concatenate([train, test])[order], limited=limited)
    ids = ids[np.argsort(order)]
    return new, ids[: len(train)], ids[len(train) :]


def require_same(run: StoredRun, identity: dict[str, Any]) -> None:
    """Refuse to use a run for another experiment, naming what differs."""
    held = run.manifest.identity
    if run.manifest.source == "imported":
        raise InputError(f"The run {run.name!r} holds imported counts. Choose another name.")
    # A kernel's identity leaves out the options of a table, and may use a table's run.
    names = identity | held if "data" in identity else identity
    differences = [
        f"the {name} differs"
        if name in ("data", "circuit", "noise")
        else f"{name.replace('_', '-')} was {_shown(held, name)} "
        f"and is now {_shown(identity, name)}"
        for name in names
        if held.get(name) != identity.get(name)
    ]
    if differences:
        raise InputError(
            f"The run {run.name!r} holds another experiment: {'; '.join(differences)}. "
            "Nothing was changed. Choose another name, or resume or extend that run."
        )


def _shown(values: dict[str, Any], name: str) -> str:
    return "not set" if values.get(name) in (None, []) else json.dumps(values[name])
