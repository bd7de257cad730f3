"""Which inputs of a user's circuit are weights, to be trained and not filled with columns."""

import re
from collections.abc import Sequence
from typing import Any

from qjobs.circuits.feature_map import FeatureMap
from qjobs.errors import InputError
from qjobs.text import listing
from qjobs.values import split_list

# A weight that multiplies an input leaves it as it is at 1, and would switch it off at 0.
FIRST_WEIGHT = 1.0


def weight_names(given: Any) -> tuple[str, ...]:
    """Names from text with commas, Qiskit parameters or vectors, or a list of any of those."""
    return tuple(str(getattr(each, "name", each)) for each in split_list(given))


def weight_places(feature_map: FeatureMap, names: Sequence[str]) -> tuple[int, ...]:
    """The inputs that `names` mean, ascending. A vector's name means all its elements."""
    known, places = feature_map.input_names, set()
    for name in names:
        meant = {at for at, each in enumerate(known) if name in (each, _vector(each))}
        if not meant:
            raise InputError(
                f"The circuit has no parameter {name!r} to train. Its parameters are "
                f"{listing(known)}."
            )
        places |= meant
    if len(places) == len(known):
        raise InputError("Every parameter of the circuit is a weight: none is left for the data.")
    return tuple(sorted(places))


def _vector(element: str) -> str:
    """θ for Qiskit's θ[0], which it writes to a file as _θ_0_."""
    return re.sub(r"^_(.+)_\d+_$", r"\1", element).partition("[")[0]
