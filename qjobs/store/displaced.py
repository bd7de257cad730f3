"""`results/displaced/`: parts that made way for another of the same name.

Rows and samples are numbered in turn, so an older ledger uses a newer one's numbers again. The
newer one's paid counts are worthless without its parts, so those are moved here, under their seals.
"""

from pathlib import Path


def displaced_folder(run_folder: Path, part: str) -> Path:
    return run_folder / "results" / "displaced" / part


def displaced_seals(run_folder: Path, part: str) -> set[str]:
    """The digests of the parts that had this name before."""
    return {path.name for path in displaced_folder(run_folder, part).glob("[!.]*")}
