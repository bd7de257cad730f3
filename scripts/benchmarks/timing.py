"""Timing calls and whole commands, and the tables that they run on."""

import json
import os
import shlex
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

QJOBS = str(Path(sys.executable).with_name("qjobs"))


@dataclass
class Finished:
    seconds: float
    megabytes: float
    output: str

    @property
    def json(self):
        return json.loads(self.output)


def best_of(repeats, call):
    """The shortest time of `call`, and its last result."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    return min(times), result


def start(line):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
    return subprocess.Popen([QJOBS, *shlex.split(line)], **pipes)


def finish(process, started, statuses=(0,)):
    output = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    seconds, process.returncode = time.perf_counter() - started, os.waitstatus_to_exitcode(status)
    if process.returncode not in statuses:
        raise RuntimeError(f"{shlex.join(process.args)} exited with {process.returncode}")
    return Finished(
        seconds, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10), output
    )


def command(line, repeats=1):
    """The fastest of some runs of a whole `qjobs` command. `{n}` in it is the run's number."""
    runs = []
    for number in range(repeats):
        started = time.perf_counter()
        runs.append(finish(start(line.replace("{n}", str(number))), started))
    return min(runs, key=lambda run: run.seconds)


def table(rows, columns):
    """A CSV file of correlated columns and a noisy, curved target `y`."""
    import numpy as np

    rng, path = np.random.default_rng(rows + columns), f"table-{rows}-{columns}.csv"
    inputs = rng.normal(size=(rows, columns)) + rng.normal(size=(rows, 1))
    target = 5 + np.sin(inputs[:, 0]) + inputs[:, 1] * inputs[:, 2] / 4 + rng.normal(0, 0.2, rows)
    header = ",".join([*(f"c{index}" for index in range(columns)), "y"])
    np.savetxt(path, np.c_[inputs, target], "%.6f", ",", header=header, comments="")
    return path


def row(work, ours, against="", result="", target=""):
    print(f"| {work} | {ours} | {against} | {result} | {target} |", flush=True)
