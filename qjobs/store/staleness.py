"""Whether a saved model still belongs to its run: the one rule that every command uses.

A model names its samples by id, and ids are handed out in turn. Put back an older ledger, and the
next rows take the ids of others, whose answers the model would then give. So a model records the
seals of the parts that it learnt from, and how far the run had got.

    current    Fitting again would use the same rows and counts.
    outdated   The run has more or fewer of them now. The model still answers rightly.
    invalid    The ledger lacks the rows or angles that it learnt from. It must not be used.

`status` asks too, so this reads only the ledger and JSON, without NumPy or Zarr.
"""

import json
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Literal, TypeAlias

from qjobs.errors import DamagedRunError
from qjobs.store.run import StoredRun, typed_command
from qjobs.store.schema import DISPLACED, ROLES, Extent, SavedModel

Standing: TypeAlias = Literal["current", "outdated", "invalid"]

EXPLANATIONS = {
    "outdated": "the run has grown or changed since it was fitted",
    "invalid": "the run no longer holds the rows that it was fitted on",
    "unreadable": "it, or the rows that it was fitted on, cannot be read",
}


def learnt_from(run: StoredRun, highest_sample: int) -> dict[str, str]:
    """The seals of the parts that hold the training rows, and the samples up to this id."""
    rows = [name for name, size in _sizes(run, "rows/", "train.samples").items() if size]
    samples = _first_parts(_sizes(run, "samples/", "angles"), highest_sample + 1)
    seals = _first_seals(run)
    return {name: seals[name] for name in (*rows, *samples)}


def extent(run: StoredRun, orders: Iterable[str]) -> Extent:
    """How far the run has got: its rows, its shots, and the circuits measured for these orders."""
    ledger = run.ledger
    measured = "SELECT total(measured_count) FROM attempts WHERE batch GLOB ?"
    with ledger.transaction():
        seals = _first_seals(run)
        return {
            "rows": [seals[name] for name in ledger.parts("rows/")],
            "dropped_rows": ledger.facts()["dropped_rows"],
            "shots": run.shots(),
            "circuits": {key: int(ledger.query(measured, f"{key}-*")[0][0]) for key in orders},
        }


def standing(run: StoredRun, saved: SavedModel) -> Standing:
    """Judge a saved model, of which only the JSON is needed."""
    if "contents" not in saved:
        return _standing_by_size(run, saved["fit"])
    then = saved["contents"]
    if not then["learnt_from"].items() <= _first_seals(run).items():
        return "invalid"
    return "current" if then["extent"] == extent(run, then["extent"]["circuits"]) else "outdated"


def standings(run: StoredRun) -> dict[str, str]:
    """Each saved model's standing, or `unreadable`, by its name."""
    return {name: found for name, found, _ in judged_models(run)}


def judged_models(run: StoredRun) -> Iterator[tuple[str, str, SavedModel | None]]:
    """Each saved model's name, its standing or `unreadable`, and its JSON if that can be read."""
    for path in sorted(run.folder.glob("models/[!.]*.npz")) if run.folder else ():
        try:
            saved = _json_of(path)
            yield path.stem, standing(run, saved), saved
        except DamagedRunError:
            yield path.stem, "unreadable", None


def reseal(run: StoredRun, name: str, digest: str) -> None:
    """Seal the same rows or angles in other bytes, as another version of Zarr may write them."""
    ledger = run.ledger
    with ledger.transaction():
        resealed = ledger.facts()["first_seals"] or {}
        ledger.set_facts(first_seals={name: ledger.parts()[name]} | resealed)
        ledger.seal(name, digest)


def _first_seals(run: StoredRun) -> dict[str, str]:
    """The digest that each part of rows or samples had before any `reseal`."""
    ledger = run.ledger
    with ledger.transaction():
        resealed = ledger.facts()["first_seals"] or {}
        return ledger.parts("rows/") | ledger.parts("samples/") | resealed


def _standing_by_size(run: StoredRun, fit: dict[str, Any]) -> Standing:
    """The rule for a model that recorded no contents, only how many rows and shots it had."""
    if run.manifest.source == "imported":
        return "current"  # Such a run never changes.
    train, test = (_sizes(run, "rows/", f"{role}.samples") for role in ROLES)
    seals = _first_seals(run)
    replaced = any(
        displaced.name != seals[name]
        for name in _first_parts(train, fit["train_rows"])
        for displaced in (run.path / DISPLACED / name).glob("[!.]*")
    )
    if replaced or fit["train_rows"] > sum(train.values()):
        return "invalid"
    now = extent(run, ())
    held = (sum(train.values()), sum(test.values()), now["shots"], 1)
    used = (fit["train_rows"], fit["test_rows"], fit["shots"], fit["measured_share"])
    return "current" if used == held and not now["dropped_rows"] else "outdated"


def _sizes(run: StoredRun, prefix: str, array: str) -> dict[str, int]:
    """The length of one array in each sealed part of a group."""
    sizes = {}
    for name in run.ledger.parts(prefix):
        path = run.path / "data.zarr" / name / array / "zarr.json"
        try:
            sizes[name] = int(json.loads(path.read_bytes())["shape"][0])
        except (OSError, ValueError, LookupError, TypeError) as error:
            raise DamagedRunError(
                f"{path} is missing or damaged. Restore it with: "
                + typed_command(run.path, "verify", "--rebuild")
            ) from error
    return sizes


def _first_parts(sizes: dict[str, int], count: int) -> list[str]:
    """The parts that hold the first `count` items."""
    names = []
    for name, size in sizes.items():
        if count > 0:
            names.append(name)
        count -= size
    return names


def _json_of(path: Path) -> SavedModel:
    """A saved model without its arrays."""
    try:
        with zipfile.ZipFile(path) as members:
            # The header of a `.npy` file ends with a newline, after ten bytes of any value.
            text = members.read("json.npy")[10:].partition(b"\n")[2]
        document: SavedModel = json.loads(text)
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise DamagedRunError(f"{path} is missing or damaged ({error}).") from error
    return document
