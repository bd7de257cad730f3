"""Parts: groups of arrays in `data.zarr`, each written once and then sealed in the ledger.

Zarr reads a missing chunk as its fill value and never calls fsync. So a part counts only once the
ledger holds the digest of its synced files, and every read checks that digest first.
"""

import math
import shlex
import shutil
from pathlib import Path
from typing import Any

import zarr
from zarr.codecs import BloscCodec, Crc32cCodec

from qjobs.arrays import Array
from qjobs.digest import digest
from qjobs.errors import DamagedRunError
from qjobs.files import sync
from qjobs.store.schema import DISPLACED, Part
from qjobs.store.states import join_state, split_state

GROUPS = ("samples", "rows", "preprocessing", "counts")
LATER_GROUPS = ("columns",)  # The first runs had none of these.
# At most 32 MB of float64 in a chunk, which is compressed whole in memory.
CHUNK_VALUES = 2**22


class ZarrParts:
    def __init__(self, root: Path) -> None:
        self.root = root

    def make_groups(self) -> None:
        for folder in self._group_folders(LATER_GROUPS):
            (folder / "zarr.json").unlink(missing_ok=True)
            zarr.open_group(folder, mode="a", zarr_format=3)
            sync(folder / "zarr.json")
            sync(folder)
        sync(self.root)

    def groups_open(self) -> bool:
        try:
            present = tuple(group for group in LATER_GROUPS if (self.root / group).exists())
            for folder in self._group_folders(present):
                zarr.open_group(folder, mode="r", zarr_format=3)
        except (OSError, ValueError, TypeError, KeyError):
            return False
        return True

    def write(self, name: str, state: Part) -> str:
        """Store a part durably, in place of any unsealed one, and return its digest."""
        if not name.startswith("counts/"):  # Counts are named by their content, not in turn.
            self._displace(name)
        return self.rewrite(name, state)

    def rewrite(self, name: str, state: Part) -> str:
        """Write over whatever has this name, and return the digest."""
        folder = self.root / name
        shutil.rmtree(folder, ignore_errors=True)
        document, arrays = split_state(state)
        group = zarr.create_group(folder, zarr_format=3, attributes=document)
        for key, array in arrays.items():
            group.create_array(
                key,
                data=array,
                chunks=_chunks(array),
                compressors=(BloscCodec(cname="lz4", shuffle="shuffle"), Crc32cCodec()),
                dimension_names=[f"{key}_{axis}" for axis in range(array.ndim)],
                config={"write_empty_chunks": True},
            )
        for path in (*folder.rglob("*"), folder, folder.parent):
            sync(path)
        return self._digest(name)

    def read(self, name: str, sealed: str) -> Any:
        """A part, whose name tells the caller its type in the schema."""
        if not self.intact(name, sealed):
            raise DamagedRunError(
                f"{self.root / name} is damaged or incomplete. Nothing was computed from it. "
                f"Restore it with: qjobs verify {shlex.quote(str(self.root.parent))} --rebuild"
            )
        group = zarr.open_group(self.root / name, mode="r", zarr_format=3, use_consolidated=False)
        return join_state(dict(group.attrs), group)

    def intact(self, name: str, sealed: str) -> bool:
        return self._digest(name) == sealed

    def damaged(self, seals: dict[str, str]) -> list[str]:
        return [name for name, sealed in seals.items() if not self.intact(name, sealed)]

    def bring_back(self, name: str, sealed: str) -> bool:
        """Restore a part that was displaced. Returns whether it is now intact."""
        kept = self.root.parent / DISPLACED / name / sealed
        if not kept.is_dir():
            return False
        self._displace(name)
        _move(kept, self.root / name)
        return self.intact(name, sealed)

    def _displace(self, name: str) -> None:
        if (self.root / name).is_dir():
            kept = self.root.parent / DISPLACED / name / self._digest(name)
            shutil.rmtree(kept, ignore_errors=True)  # An earlier copy of the same bytes.
            _move(self.root / name, kept)

    def _digest(self, name: str) -> str:
        folder = self.root / name
        files = {
            path.relative_to(folder).as_posix(): digest(path.read_bytes())
            for path in folder.rglob("*")
            # File managers leave files of their own in folders that were only looked at.
            if path.is_file() and (path.name in ("zarr.json", "c") or path.name.isdigit())
        }
        return digest(files)

    def _group_folders(self, later: tuple[str, ...]) -> list[Path]:
        return [self.root, *(self.root / group for group in GROUPS + later)]


class MemoryParts:
    """Parts of a run that is never written anywhere."""

    def __init__(self) -> None:
        self._states: dict[str, Part] = {}

    def write(self, name: str, state: Part) -> str:
        self._states[name] = state
        return ""

    def read(self, name: str, sealed: str) -> Any:
        return self._states[name]


def _move(folder: Path, target: Path) -> None:
    made = [parent for parent in target.parents if not parent.exists()]
    target.parent.mkdir(parents=True, exist_ok=True)
    folder.rename(target)
    for path in (target, *made, folder):
        sync(path.parent)


def _chunks(array: Array) -> tuple[int, ...]:
    """Whole rows, as many as fit. Zarr needs every side to be at least 1."""
    sides = [max(1, side) for side in array.shape]
    if sides:
        sides[0] = min(sides[0], max(1, CHUNK_VALUES // math.prod(sides[1:])))
    return tuple(sides)
