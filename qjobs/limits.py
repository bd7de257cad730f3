"""The largest inputs that qjobs accepts. `docs/limits.md` gives the reasons."""

from qjobs.errors import InputError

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


def require_at_most(amount: int, limit: int, what: str, advice: str) -> None:
    """Refuse `amount` of `what` (a plural noun) when it is past `limit`."""
    if amount > limit:
        raise InputError(f"{amount:,} {what} are more than the limit of {limit:,}. {advice}")
