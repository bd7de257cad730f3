"""Estimates, to the digits that they deserve."""

import math


def round_up(estimate: float) -> int:
    """To two significant digits, and at least to a whole number.

    >>> round_up(1_234.5), round_up(7.2)
    (1300, 8)
    """
    step = 10 ** max(int(math.log10(estimate)) - 1, 0)
    return int(math.ceil(estimate / step) * step)
