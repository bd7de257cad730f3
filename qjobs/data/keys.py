"""A row's identity: a digest of its cleaned values, however a file ordered or spelled them."""

from collections.abc import Sequence
from hashlib import blake2b

import numpy as np

from qjobs.arrays import Array, Floats, Ints
from qjobs.data.columns import Column
from qjobs.data.spelling import fold_label, fold_name

KEY_BYTES = 16


def by_name(columns: Sequence[Column]) -> list[Column]:
    """The columns in an order that does not depend on the file's."""
    return sorted(columns, key=lambda column: (fold_name(column.name), column.name))


def row_keys(columns: Sequence[Column]) -> Array:
    """(rows, 16) uint8: a digest of each row's values."""
    values = np.column_stack([_identities(column) for column in by_name(columns)])
    values[np.isnan(values)] = np.inf  # NaN has many bit patterns, and no cell is infinite.
    rows = np.ascontiguousarray(values, dtype="<f8")
    digests = (blake2b(row, digest_size=KEY_BYTES).digest() for row in rows)
    return np.fromiter(digests, f"V{KEY_BYTES}", len(rows)).view(np.uint8).reshape(-1, KEY_BYTES)


def distinct(keys: Array) -> tuple[Ints, Ints]:
    """The first row with each key, and which of those each row repeats."""
    packed = np.ascontiguousarray(keys).view(f"V{keys.shape[1]}").ravel()
    _, first, which = np.unique(packed, return_index=True, return_inverse=True)
    return first, which


def with_targets(keys: Array, targets: Floats) -> Array:
    """(rows, 24) uint8: longer keys, which also tell rows apart by their target."""
    return np.hstack([keys, targets.astype("<f8").reshape(-1, 1).view(np.uint8)])


def _identities(column: Column) -> Floats:
    if column.kind != "category":
        return column.values
    digests = (blake2b(fold_label(label).encode(), digest_size=8) for label in column.labels)
    # A float holds 53 bits exactly.
    return column.mapped([int.from_bytes(digest.digest()) >> 11 for digest in digests])


def random_ranks(keys: Array, seed: int) -> Array:
    """(rows,) numbers that order rows at random, but alike in every table that holds them."""
    mask = np.random.default_rng(seed).integers(2**64, dtype=np.uint64)
    return np.asarray(keys.view("<u8")[:, 0] ^ mask)
