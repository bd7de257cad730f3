"""Sets of whole numbers as short text that is safe in an AWS tag, an S3 key and a file name."""

import numpy as np

from qjobs.arrays import Ints


def to_ranges(numbers: Ints) -> str:
    """Write ascending numbers as inclusive ranges.

    >>> to_ranges(np.array([0, 1, 2, 3, 7]))
    '0-3.7'
    """
    runs = np.split(numbers, np.flatnonzero(np.diff(numbers) != 1) + 1) if len(numbers) else []
    return ".".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


def from_ranges(text: str) -> Ints:
    """Read what `to_ranges` wrote."""
    ends = [part.split("-") for part in text.split(".") if part]
    runs = [np.arange(int(end[0]), int(end[-1]) + 1) for end in ends]
    return np.concatenate(runs) if runs else np.arange(0)
