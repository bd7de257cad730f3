"""Where a kernel found its files, so that it finds them again from any working directory."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from qjobs.circuits import MAP_NAMES, FeatureMap, custom_map
from qjobs.errors import InputError
from qjobs.options import Location
from qjobs.store.run import store_folder


@dataclass
class Locations:
    """What a kernel's `store` and `feature_map` stood for. The arguments stay as they were given.

    Attributes:
        stores: The folder for each `store` and `name`.
        files: The full path for each feature-map file. A pickle has none, and uses `circuits`.
        circuits: What each feature-map file held when it was last read.
    """

    stores: dict[str, Path] = field(default_factory=dict)
    files: dict[str, Path] = field(default_factory=dict)
    circuits: dict[str, FeatureMap] = field(default_factory=dict)

    def store(self, given: Location, name: str | None) -> Path:
        """The folder that held the run before, if it still does, or else the one meant here."""
        key = f"{name} in {given}"
        if key not in self.stores or not (self.stores[key] / str(name or "")).exists():
            self.stores[key] = store_folder(given)
        return self.stores[key]

    def feature_map(self, given: Any) -> Any:
        """The circuit, if `given` is a feature-map file. Anything else is returned as it is."""
        built_in = isinstance(given, str) and given.lower() in MAP_NAMES
        if built_in or not isinstance(given, str | Path):
            return given
        key = str(given)
        if key not in self.circuits:
            self.files[key] = Path(given).absolute()
        if key in self.files and self.files[key].is_file():
            self.circuits[key] = custom_map(self.files[key])
        return self.circuits.get(key, given)

    def pack(self, feature_map: Any, store: Location, name: str | None) -> None:
        """Settle everything for a pickle, which carries its circuit and needs no file for it."""
        with suppress(InputError):  # A bad argument is reported when the kernel is used.
            if store is not None or name is not None:
                self.store(store, name)
            if isinstance(feature_map, str | Path) and str(feature_map) not in self.circuits:
                self.feature_map(feature_map)
        self.files.clear()
