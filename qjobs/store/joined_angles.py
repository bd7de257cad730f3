"""`angles.npz`: the angles of all of a run's parts of samples, in one file.

Each prediction adds a part, and reading hundreds of them would slow every later command. The file
is only a copy. It names the seals that it was made from, and is ignored unless they are the
ledger's, so it may be missing, damaged or another ledger's.
"""

from contextlib import suppress
from pathlib import Path

from qjobs.arrays import Floats
from qjobs.digest import digest
from qjobs.errors import DamagedRunError
from qjobs.store.states import load_state, save_state

_FILE = "angles.npz"
_FEWEST_PARTS = 3  # Fewer are read about as quickly as the copy is written.


def load_angles(folder: Path, seals: dict[str, str]) -> Floats | None:
    """The angles of just these parts, if the copy holds them."""
    if len(seals) >= _FEWEST_PARTS:
        with suppress(DamagedRunError, KeyError):
            copy = load_state(folder / _FILE)
            if copy["seals"] == digest(seals):
                angles: Floats = copy["angles"]
                return angles
    return None


def save_angles(folder: Path, seals: dict[str, str], angles: Floats) -> None:
    if len(seals) >= _FEWEST_PARTS:
        with suppress(OSError):  # The run is whole without it.
            save_state(folder / _FILE, {"seals": digest(seals), "angles": angles})
