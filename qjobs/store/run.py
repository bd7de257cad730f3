"""A run's folder: finding it, making it whole or not at all, and its one writer.

Arrays, circuits and Zarr are imported on first use, so that `status` never waits for them.
"""

import os
import re
import shlex
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, overload

from filelock import FileLock, Timeout

from qjobs.digest import digest
from qjobs.errors import DamagedRunError, InputError, QjobsError, RunBusyError
from qjobs.files import sync, user_path, write_whole
from qjobs.store.ledger import Ledger
from qjobs.store.manifest import Manifest
from qjobs.store.schema import ROLES, ColumnsPart, Part, RowsPart, SamplesPart, StoredTable

if TYPE_CHECKING:
    from qjobs.arrays import Array, Floats, State
    from qjobs.circuits import FeatureMap
    from qjobs.data.rows import Target
    from qjobs.devices import Chip, Device
    from qjobs.options import Location
    from qjobs.orders.orders import Order
    from qjobs.simulate import Noise
    from qjobs.store.parts import MemoryParts, ZarrParts
    from qjobs.store.rows import StoredRows


def store_folder(store: "Location") -> Path:
    return user_path(store or os.environ.get("QJOBS_STORE") or "store").absolute()


def checked_name(name: object, what: str = "run") -> str:
    if not isinstance(name, str) or not re.fullmatch(r"\w[\w.-]{0,79}(?<!\.)", name, re.ASCII):
        raise InputError(
            f"{name!r} cannot name a {what}. Use up to 80 letters, digits, '_', '-' and '.', "
            "starting with a letter or digit."
        )
    return name


def run_folder(name: str | Path, store: "Location") -> Path:
    """The folder of the run that has this name or path, or else of a new run of this name."""
    found = find_run(name, store)
    # A new run's bare name means the store, whatever the current folder holds.
    if found and (_is_path(name) or found.parent == store_folder(store)):
        return found
    return store_folder(store) / checked_name(str(name) if _is_path(name) else name)


def find_run(name: str | Path, store: "Location") -> Path | None:
    """The folder of the run that `name` means: one in the store, or else one at that path."""
    if not isinstance(name, str | os.PathLike) or name == "":
        return None
    if not _is_path(name) and _holds_run(store_folder(store) / name):
        return store_folder(store) / name
    return user_path(name).resolve() if _holds_run(user_path(name)) else None


def _is_path(name: object) -> bool:
    if isinstance(name, str):
        return name in (".", "..") or "/" in name or os.sep in name
    return isinstance(name, os.PathLike)


def _holds_run(folder: Path) -> bool:
    return os.path.isfile(folder / "run.json")  # noqa: PTH113  Path's own raises on a long name.


def _not_found(name: str | Path, store: "Location") -> InputError:
    folder = user_path(name) if _is_path(name) else run_folder(name, store)
    if not os.path.exists(folder):  # noqa: PTH110
        held = ", ".join(run_names(folder.parent)[:20]) or "none"
        return InputError(
            f"There is no run {folder.name!r} in {folder.parent}. Runs there: {held}."
        )
    if held := ", ".join(run_names(folder)[:20]):
        return InputError(f"{folder} is a store, not a run. Runs there: {held}.")
    if folder.is_dir() and not os.access(folder, os.X_OK):
        return InputError(f"You have no permission to read {folder}.")
    return InputError(f"{folder} is not a run, or has lost its run.json.")


def typed_command(folder: Path, verb: str, options: str = "") -> str:
    """A command for the run in `folder` that works as typed, from the current folder."""
    is_named = folder.parent == store_folder(None) and not folder.name.startswith("-")
    return f"qjobs {verb} {shlex.quote(folder.name if is_named else str(folder))} {options}".strip()


def run_names(store: "Location") -> list[str]:
    manifests = store_folder(store).glob("[!.]*/run.json")
    return sorted(path.parent.name for path in manifests)


class StoredRun:
    """A manifest, a ledger and arrays. With no `folder` they live in memory."""

    def __init__(self, name: str, folder: Path | None, manifest: Manifest, ledger: Ledger) -> None:
        self.name = name
        self.folder = folder
        self.manifest = manifest
        self.plan = manifest.plan
        self.sharding = manifest.sharding
        self.ledger = ledger

    @classmethod
    def open(cls, given: str | Path, store: "Location") -> Self:
        """Open the run that has this name in `store`, or this folder."""
        folder = find_run(given, store)
        if folder is None:
            raise _not_found(given, store)
        try:
            name, content = folder.name, (folder / "run.json").read_bytes()
        except OSError as error:
            raise InputError(f"Cannot read the run in {folder}: {error.strerror}.") from error
        manifest = Manifest.from_bytes(content, name)
        ledger = Ledger(folder / "ledger.sqlite")
        if ledger.facts()["manifest"] != digest(content):
            raise DamagedRunError(
                f"run.json of {name!r} was changed, or does not belong with its ledger. "
                "Put back a copy of it."
            )
        return cls(name, folder, manifest, ledger)

    @classmethod
    def in_memory(cls, manifest: Manifest) -> Self:
        return cls("in-memory", None, manifest, Ledger(None, create=True))

    @classmethod
    @contextmanager
    def draft(cls, name: str, store: "Location", manifest: Manifest) -> Iterator[Self]:
        """Build a run in a hidden folder, which takes its name only if the block succeeds."""
        from qjobs.store.parts import ZarrParts

        final = run_folder(name, store)
        folder = final.with_name(f".draft-{manifest.uuid}")
        try:
            folder.mkdir(parents=True)
        except OSError as error:
            raise InputError(
                f"Cannot make a run in {final.parent}: {error.strerror}. Give another --store."
            ) from error
        try:
            ZarrParts(folder / "data.zarr").make_groups()
            run = cls(name, folder, manifest, Ledger(folder / "ledger.sqlite", create=True))
            yield run
            run._publish(folder, final)
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def _publish(self, folder: Path, final: Path) -> None:
        content = self.manifest.to_bytes()
        self.ledger.set_facts(manifest=digest(content))
        self.ledger.close()
        write_whole(folder / "run.json", content)
        try:
            folder.rename(final)
        except OSError as error:
            if final.exists():
                raise RunBusyError(f"Another process has just made {final}.") from error
            raise
        sync(final.parent)
        self.folder, self.ledger = final, Ledger(final / "ledger.sqlite")
        vars(self).pop("parts", None)

    @property
    def path(self) -> Path:
        if self.folder is None:
            raise InputError("This run is held in memory. Give it a name and a store to keep it.")
        return self.folder

    @cached_property
    def parts(self) -> "ZarrParts | MemoryParts":
        from qjobs.store.parts import MemoryParts, ZarrParts

        return ZarrParts(self.folder / "data.zarr") if self.folder else MemoryParts()

    @cached_property
    def device(self) -> "Device | None":
        from qjobs.devices import Device

        return Device.from_state(self.manifest.device) if self.manifest.device else None

    @property
    def chip(self) -> "Chip | None":
        """The lattice that the run was planned for, if it places its own blocks."""
        return self.device.chip if self.device else None

    @cached_property
    def noise(self) -> "Noise":
        from qjobs.simulate import Noise

        return Noise.from_state(self.manifest.noise) if self.manifest.noise else Noise()

    @cached_property
    def feature_map(self) -> "FeatureMap":
        from qjobs.circuits import FeatureMap

        stored = self.manifest.feature_map
        if stored is None:
            raise InputError(
                f"{self.name!r} was imported, so it has no circuit to measure or simulate."
            )
        return FeatureMap.from_canonical(stored["qasm"], stored["name"])

    @property
    def table(self) -> StoredTable:
        if self.manifest.table is None:
            raise InputError(
                f"{self.name!r} was made by a QuantumKernel and has no table or targets. "
                "Use it through that kernel."
            )
        return self.manifest.table

    @property
    def target(self) -> "Target":
        from qjobs.data.rows import Target

        return Target.from_state(self.table["target"])

    def shots(self) -> int | None:
        """The shots that each cell is to have in all, which `resume` may raise. None is exact."""
        return self.ledger.facts()["shots"] or self.plan.shots

    def orders(self) -> "list[Order]":
        from qjobs.orders.orders import Order

        return [Order.from_state(order) for order in self.ledger.orders()]

    def angles(self) -> "Floats":
        """Every sample's angles, by id."""
        import numpy as np

        segments = [part["angles"] for part in self.read_parts("samples/")]
        return np.concatenate(segments) if segments else np.empty((0, self.feature_map.features))

    def intended_states(self) -> "Array | None":
        """The states given to `import`, if any: shape (samples, 2**qubits), qubit 0 the highest."""
        parts = self.read_parts("samples/") if self.manifest.source == "imported" else []
        return parts[0]["intended"] @ [1, 1j] if parts and "intended" in parts[0] else None

    def splits(self) -> "tuple[StoredRows, StoredRows]":
        """The training rows and the test rows, without those that were dropped unmeasured."""
        from qjobs.store.rows import StoredRows

        _ = self.table  # Raises for a run without one.
        segments, dropped = self.read_parts("rows/"), self.ledger.facts()["dropped_rows"] or {}
        train, test = (
            StoredRows.joined([each[role] for each in segments], dropped.get(role, ""))
            for role in ROLES
        )
        return train, test

    def table_order(self, shots: int | None) -> "Order":
        """All that the kernel of the run's table needs."""
        from qjobs.strategies import table_order

        return table_order(self.plan, shots, *(rows.samples for rows in self.splits()))

    @overload
    def read_parts(self, prefix: Literal["samples/"]) -> list[SamplesPart]: ...
    @overload
    def read_parts(self, prefix: Literal["rows/"]) -> list[RowsPart]: ...
    @overload
    def read_parts(self, prefix: Literal["columns/"]) -> list[ColumnsPart]: ...
    @overload
    def read_parts(self, prefix: Literal["preprocessing/"]) -> "list[State]": ...
    def read_parts(self, prefix: str) -> list[Any]:
        return [self.parts.read(*sealed) for sealed in self.ledger.parts(prefix).items()]

    def write_segment(self, group: str, state: "Part", letter: str = "") -> tuple[str, str]:
        """Write the next part of `group`. Returns its name and digest, for the ledger to seal."""
        from qjobs.store.states import save_state

        name = f"{group}/{letter}{len(self.ledger.parts(f'{group}/')):06}"
        if self.manifest.source != "simulated":
            # Counts that cost money are worthless without their angles and targets.
            save_state(self.spare_path(name), state)
        return name, self.parts.write(name, state)

    def spare_path(self, part: str) -> Path:
        return self.path / "results" / f"{part.replace('/', '-')}.npz"

    @contextmanager
    def writing(self, *, patience: float = 1) -> Iterator[None]:
        """Be the run's one writer. The operating system frees the lock if the process dies."""
        if self.folder is None:
            yield
            return
        lock = self._lock()
        try:
            lock.acquire(timeout=patience)  # `has_writer` may hold the lock for a moment.
        except Timeout:
            raise RunBusyError(
                f"Another process is writing to {self.name!r}. Wait for it or stop it; "
                f"follow it with: {typed_command(self.folder, 'status', '--watch')}"
            ) from None
        except OSError as error:
            raise QjobsError(
                f"This needs to write to {self.folder}, and cannot: {error.strerror}. "
                "Nothing was changed or spent. Work on a copy of the run that can be written."
            ) from error
        try:
            yield
        finally:
            lock.release()

    def has_writer(self) -> bool:
        if not (self.path / "writer.lock").exists():
            return False  # Trying the lock would make its file.
        try:
            with self._lock().acquire(timeout=0.05, poll_interval=0.01):
                return False
        except Timeout:
            return True
        except OSError:
            return False  # A read-only copy.

    def _lock(self) -> FileLock:
        return FileLock(self.path / "writer.lock", thread_local=False)
