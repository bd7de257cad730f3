"""Feature maps as plain lists of gates. Importing this package loads numpy alone."""

from qjobs.circuits.custom import custom_map, translate
from qjobs.circuits.feature_map import FeatureMap
from qjobs.circuits.gates import Gate, basis_gates
from qjobs.circuits.named import ENTANGLEMENTS, MAP_NAMES, most_inputs, named_map

__all__ = [
    "ENTANGLEMENTS",
    "MAP_NAMES",
    "FeatureMap",
    "Gate",
    "basis_gates",
    "custom_map",
    "most_inputs",
    "named_map",
    "translate",
]
