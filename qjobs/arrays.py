"""Names for the types that every layer passes around."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]

# Something fitted, as it is stored: JSON values and numeric arrays, nested in dicts and lists.
State: TypeAlias = dict[str, Any]
