"""A run's folder: finding it, making it whole or not at all, and its one writer."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self, TypeAlias

from filelock import FileLock, Timeout

from qjobs.digest import digest
from qjobs.errors import DamagedRunError, InputError, QjobsError, RunBusyError
from qjobs.store.files import sync, user_path, write_whole
from qjobs.store.ledger import Ledger
from qjobs.store.manifest import Manifest

if TYPE_CHECKING:
    from qjobs.store.parts import Parts

Location: TypeAlias = str | Path | None


def store_folder(store: Location) -> Path:
    return user_path(store or os.environ.get("QJOBS_STORE") or "store").absolute()


def checked_name(name: str, what: str = "run") -> str:
    if not isinstance(name, str) or not re.fullmatch(r"\w[\w.-]{0,79}(?<!\.)", name, re.ASCII):
        raise InputError(
            f"{name!r} cannot name a {what}. Use up to 80 letters, digits, '_', '-' and '.', "
            "starting with a letter or digit."
        )
    return name


def run_folder(name: str, store: Location) -> Path:
    return store_folder(store) / checked_name(name)


def run_names(store: Location) -> list[str]:
    manifests = store_folder(store).glob("[!.]*/run.json")
    return sorted(path.parent.name for path in manifests)


class StoredRun:
    """A manifest, a ledger and arrays. With no `folder` they live in memory."""

    def __init__(self, name: str, folder: Path | None, manifest: Manifest, ledger: Ledger) -> None:
        self.name = name
        self.folder = folder
        self.manifest = manifest
        self.ledger = ledger

    @classmethod
    def open(cls, name: str, store: Location) -> Self:
        folder = run_folder(name, store)
        if not folder.is_dir():
            held = ", ".join(run_names(store)[:20]) or "none"
            raise InputError(f"There is no run {name!r} in {folder.parent}. Runs there: {held}.")
        if not (folder / "run.json").is_file():
            raise InputError(f"{folder} is not a run, or has lost its run.json.")
        content = (folder / "run.json").read_bytes()
        manifest = Manifest.from_bytes(content, name)
        ledger = Ledger(folder / "ledger.sqlite")
        if ledger.fact("manifest") != digest(content):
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
    def draft(cls, name: str, store: Location, manifest: Manifest) -> Iterator[Self]:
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
    def parts(self) -> "Parts":
        # Imported here so that `status` never waits for Zarr.
        from qjobs.store.parts import MemoryParts, ZarrParts

        return ZarrParts(self.folder / "data.zarr") if self.folder else MemoryParts()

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
                f"follow it with: qjobs status {self.name} --watch"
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
