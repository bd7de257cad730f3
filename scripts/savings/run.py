"""Measure what qjobs saves on emulated devices, and print it as Markdown.

python scripts/savings/run.py DATA_FOLDER [SECTION ...]

See docs/results/savings.md for the data that the folder must hold.
"""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[2]))

import conftest  # noqa: F401  Sets dummy AWS keys and a loopback endpoint, before boto3 loads.

# isort: split
import canary
import curves
import device
import lattices
import planned
import scores

SECTIONS = {
    section.__name__: section
    for section in (
        *(planned.superconductors, planned.cards, planned.wide, scores.scores),
        *(canary.alarms, canary.faults, device.warning, curves.plot),
        *(lattices.cepheus, lattices.emerald, lattices.garnet, lattices.top_ups),
    )
}

if __name__ == "__main__":
    if len(sys.argv) < 2 or not Path(sys.argv[1]).is_dir() or set(sys.argv[2:]) - set(SECTIONS):
        sys.exit(f"Give the data folder, and then any of: {', '.join(SECTIONS)}.")
    for name in sys.argv[2:] or SECTIONS:
        print(f"\n## {name}\n")
        SECTIONS[name](Path(sys.argv[1]))
