"""Print the benchmark's figures as Markdown. Arguments name the sections to run; by default all."""

import contextlib
import os
import sys
import tempfile
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[2]))

import conftest  # noqa: F401  Sets dummy AWS keys and a loopback endpoint, before boto3 loads.

# isort: split
import released
import scale
import service
import simulation
import training

SECTIONS = {
    section.__name__: section
    for section in (
        *(simulation.noisy, simulation.wide, simulation.exact, simulation.deep),
        *(simulation.aer, released.deep_noisy, released.planning, released.predicting),
        *(training.training, scale.fit, scale.large, scale.many_rows, released.crowded),
        *(service.braket, scale.commands),
    )
}

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(SECTIONS):
        sys.exit(f"No section {', '.join(unknown)}. There are: {', '.join(SECTIONS)}.")
    print(f"{os.cpu_count()} cores, Python {sys.version.split()[0]}\n")
    print("| Work | qjobs | Against | Result | Target |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for name in sys.argv[1:] or SECTIONS:
            SECTIONS[name]()
