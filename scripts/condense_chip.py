"""Print a file for qjobs/devices/chips/ from a device's capabilities.

python scripts/condense_chip.py CAPABILITIES.json "its source" > qjobs/devices/chips/NAME.json
"""

import json
import sys
from pathlib import Path

from qjobs.devices.capabilities import read_chip, updated_on

DIGITS = 5  # Finer than the standard error of any published figure.


def condensed(capabilities, source):
    """The text of the file, with one qubit or edge on each line."""
    chip = read_chip(capabilities)
    if chip is None:
        sys.exit("These capabilities describe no lattice with figures for each qubit.")
    state = {"source": source, "calibrated_on": updated_on(capabilities)} | chip.state()
    text = json.dumps(state)
    text = json.dumps(json.loads(text, parse_float=lambda x: float(f"{float(x):.{DIGITS}g}")))
    for row_break, broken in (("], [", "],\n["), ("[[", "[\n["), ('], "', '],\n"')):
        text = text.replace(row_break, broken)
    return text


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    document = json.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))
    if isinstance(document, str):  # GetDevice gives the capabilities as JSON within JSON.
        document = json.loads(document)
    print(condensed(document, sys.argv[2]))
