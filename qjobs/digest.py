"""Identity by content."""

import hashlib
import json
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from qjobs.arrays import Floats


def digest(*values: Any) -> str:
    """SHA-256, in hexadecimal, of bytes and JSON values."""
    hashed = hashlib.sha256()
    for value in values:
        data = value if isinstance(value, bytes) else json.dumps(value, sort_keys=True).encode()
        hashed.update(data)
    return hashed.hexdigest()


def rounded(values: "Floats") -> "Floats":
    """`values` without the last bits, which differ between machines."""
    return values.round(6) + 0.0  # Adding 0 turns -0 into 0.
