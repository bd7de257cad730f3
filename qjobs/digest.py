"""Identity by content."""

import hashlib
import json
from typing import Any


def digest(*values: Any) -> str:
    """SHA-256, in hexadecimal, of bytes and JSON values."""
    hashed = hashlib.sha256()
    for value in values:
        data = value if isinstance(value, bytes) else json.dumps(value, sort_keys=True).encode()
        hashed.update(data)
    return hashed.hexdigest()
