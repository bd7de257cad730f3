"""Whole commands, beside the same command in release 0.1.0."""

import io
import os
import subprocess
import tarfile
from functools import cache
from pathlib import Path

from timing import best_of, command, finish, row, start, table, watched

import qjobs

RELEASE = "cb053a9"
ROOT = Path(__file__).resolve().parents[2]
DIGITS = "digits --train 300 --test 100"


@cache
def _released():
    """The environment in which `qjobs` is the release, with a store of its own."""
    archive = subprocess.check_output(["git", "-C", ROOT, "archive", RELEASE, "qjobs"])
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall("released", filter="data")
    environment = os.environ | {"PYTHONPATH": "released", "QJOBS_STORE": "released/store"}
    finish(start("submit iris --train 20 --test 5 --fit", environment))  # Compiles it.
    return environment


def released_seconds(line, repeats=1):
    return command(line, repeats, _released()).seconds


def _beside(work, line):
    ours, theirs = command(line, 2).seconds, released_seconds(line, 2)
    row(work, f"{ours:.1f} s", f"0.1.0, {theirs:.1f} s", f"{theirs / ours:.1f}×", "3×")


def planning():
    for qubits in (8, 12):
        line = f"estimate {DIGITS} --backend forte-1 --qubits {qubits}"
        _beside(f"`estimate`, 400 digits, {qubits} qubits", line)
    _beside("`compare digits`", "compare digits")
    line = f"submit {DIGITS} --backend emulator:forte-1 --budget 9000 --yes --repeat --name r{{n}}"
    _beside("A rehearsal of 400 digits on Forte-1", line)


def deep_noisy():
    line = "submit digits --qubits 10 --feature-map zz --train 100 --test 20 --noise 0.001,0.005"
    figures = [watched(line, environment) for environment in (None, _released())]
    ours, theirs = (f"{seconds:.1f} s, {memory:,.0f} MB" for seconds, memory, _ in figures)
    ratio = figures[1][0] / figures[0][0]
    row("Noisy `zz`, 10 qubits, 120 digits", ours, f"0.1.0, {theirs}", f"{ratio:.1f}×", "5×; 1 GB")


def predicting():
    import pandas as pd

    run = qjobs.submit(table(200, 10), target="y", noise="0.001,0.005", fit=True, quiet=True)
    new = pd.read_csv(table(102, 10))
    times = [
        best_of(1, lambda at=at: run.predict(new[at : at + 1], quiet=True))[0] for at in new.index
    ]
    early, late = (sorted(times[at - 1 : at + 2])[1] for at in (2, 100))  # Medians of three.
    row(
        "The hundredth one-row `predict`",
        f"{late:.3f} s",
        f"The second, {early:.3f} s",
        target="No slower",
    )


def crowded():
    """The main commands, with three busy processes for each core."""
    data = f"{table(200, 10)} --target y"
    lines = {
        "submit --fit": f"submit {data} --noise 0.001,0.005 --fit --name crowded{{n}}",
        "estimate": f"estimate {data} --backend forte-1",
        "compare": f"compare {data}",
    }
    alone = {work: command(line).seconds for work, line in lines.items()}
    spin = ["sh", "-c", "while :; do :; done"]
    busy = [subprocess.Popen(spin) for _ in range(3 * os.cpu_count())]
    try:
        for work, line in lines.items():
            seconds = command(line.replace("{n}", "")).seconds
            row(f"`{work}`, 200 rows, crowded", f"{seconds:.1f} s", f"Alone, {alone[work]:.1f} s")
    finally:
        for process in busy:
            process.kill()
