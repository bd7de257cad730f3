"""The largest inputs that qjobs accepts. `docs/limits.md` gives the reasons."""

from qjobs.errors import InputError
from qjobs.machine import memory

TABLE_BYTES = 2**30
TABLE_ROWS = 2_000_000
TABLE_COLUMNS = 20_000
CATEGORIES = 1_000
CLASSES = 100
SAMPLES = 50_000
QUBITS = 2_048
GATES = 100_000
SHOTS = 1_000_000_000
DOLLARS = 1_000_000_000
BASES = 243
IMPORTED_BASES = 6_561
CHECK_PAIRS = 100_000
REPEATS = 1_000
POWER = 5.0  # Of Box-Cox: well beyond the usual -2 to 2.
# Matrices that repairing and fitting hold at once.
WORKING_COPIES = 5


def require_at_most(amount: int, limit: int, what: str, advice: str) -> None:
    """Refuse `amount` of `what` (a plural noun) when it is past `limit`."""
    if amount > limit:
        raise InputError(f"{amount:,} {what} are more than the limit of {limit:,}. {advice}")


def require_memory(
    rows: int, columns: int, copies: int, advice: str = "Use fewer rows or a larger machine."
) -> None:
    """Refuse work that holds `copies` kernel matrices of this shape, if they cannot fit."""
    needed = 8 * copies * rows * columns
    if needed < 2**28:
        return
    if needed > (total := memory()):
        raise InputError(
            f"A kernel of {rows:,} × {columns:,} rows needs about {needed / 2**30:,.0f} GiB here, "
            f"and this process may use {total / 2**30:,.0f}. {advice}"
        )
