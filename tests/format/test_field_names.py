"""Some classes are stored under their fields' names. Those may be added to, but never renamed."""

import json
import shutil
import sqlite3
from contextlib import closing
from dataclasses import fields, is_dataclass
from pathlib import Path

import pytest

from qjobs.analysis.fit import Fit
from qjobs.data.preprocessor import Preprocessor
from qjobs.devices import Calibration, Device
from qjobs.kernels.repair.method import Repair
from qjobs.kernels.repair.rows import RowModel
from qjobs.models.machines import DualMachine
from qjobs.options import DataOptions
from qjobs.orders.orders import Order, OrderDocument
from qjobs.orders.plan import Plan, Sharding
from qjobs.simulate import Noise
from qjobs.store import schema
from qjobs.store.states import load_state

PLACES = {
    Plan: "plan",
    Sharding: "sharding",
    Noise: "noise",
    Device: "device",
    Calibration: "device.calibration",
    schema.Site: "site",
    schema.StoredTable: "table",
    DataOptions: "table.options",
    Preprocessor: "preprocessor",
    Order: "order",
    OrderDocument: "order",
    schema.Facts: "facts",
    schema.SavedModel: "saved",
    schema.SavedKernel: "saved.kernel",
    Repair: "saved.kernel.fitted",
    RowModel: "saved.kernel.fitted.rows",
    DualMachine: "saved.model.machine",
    Fit: "saved.fit",
}


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """The documents of a paid run, with the model of a run of pairs."""
    folder = tmp_path_factory.mktemp("v1")
    for name in ("states", "pairs"):
        shutil.unpack_archive(Path(__file__).parent / "v1" / f"{name}.zip", folder)
    paid = folder / "states"
    with closing(sqlite3.connect(paid / "ledger.sqlite")) as ledger:
        facts = dict(ledger.execute("SELECT * FROM facts"))
        (order,) = ledger.execute("SELECT document FROM orders").fetchone()
    return json.loads((paid / "run.json").read_bytes()) | {
        "facts": facts,
        "order": json.loads(order),
        "preprocessor": load_state(paid / "results" / "preprocessing-000000.npz"),
        "saved": load_state(folder / "pairs" / "models" / "default.npz"),
    }


@pytest.mark.parametrize(("kind", "place"), PLACES.items())
def test_every_stored_name_is_still_a_field(stored, kind, place):
    for key in place.split("."):
        stored = stored[key]
    names = [field.name for field in fields(kind)] if is_dataclass(kind) else kind.__annotations__
    assert stored
    assert set(stored) <= set(names)
