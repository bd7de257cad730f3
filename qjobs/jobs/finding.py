"""Which run a `submit` means. Repeating a command finds its run, whatever the defaults now are."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from qjobs.digest import digest
from qjobs.errors import QjobsError
from qjobs.options import Location, Source
from qjobs.plan.design import Design
from qjobs.plan.setup import Setup
from qjobs.store.run import StoredRun, run_folder, run_names


def find_design(
    data: Source, keywords: Mapping[str, Any], name: str | None, store: Location
) -> tuple[str, Design]:
    """The run's name and design: under the defaults it was made with, if it exists."""
    if name is not None:
        exists = run_folder(name, store).exists()
        defaults = _defaults_of(name, store) if exists else None
        return name, Design.of_table(data, Setup.of(keywords, defaults))

    design = Design.of_table(data, Setup.of(keywords))
    if not run_folder(_default_name(design), store).exists():
        for defaults in _other_defaults(design, store):
            with suppress(QjobsError):  # Those defaults do not suit this command.
                earlier = Design.of_table(data, Setup.of(keywords, defaults))
                if run_folder(_default_name(earlier), store).exists():
                    return _default_name(earlier), earlier
    return _default_name(design), design


def _default_name(design: Design) -> str:
    stem = re.sub(r"[^A-Za-z0-9_]+", "-", design.data_name).strip("-")[:60] or "run"
    return f"{stem}-{digest(design.identity())[:8]}"


def _defaults_of(name: str, store: Location) -> dict[str, Any]:
    table = StoredRun.open(name, store).manifest.table or {}
    return dict(table.get("defaults", {}))


def _other_defaults(design: Design, store: Location) -> list[dict[str, Any]]:
    """The other sets of defaults that unnamed runs of this table were made with."""
    stem, found = _default_name(design).rpartition("-")[0], []
    for name in run_names(store):
        with suppress(QjobsError):
            if name.rpartition("-")[0] == stem:
                found.append(_defaults_of(name, store))
    return [
        defaults
        for at, defaults in enumerate(found)
        if defaults != design.setup.defaults and defaults not in found[:at]
    ]
