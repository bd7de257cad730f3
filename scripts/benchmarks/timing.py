"""Timing calls and whole commands, and the tables that they run on."""

import json
import math
import shlex
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

QJOBS = str(Path(sys.executable).with_name("qjobs"))


@dataclass
class Finished:
    seconds: float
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


def start(line, environment=None):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
    return subprocess.Popen([QJOBS, *shlex.split(line)], env=environment, **pipes)


def finish(process, statuses=(0,)):
    output = process.communicate()[0]
    if process.returncode not in statuses:
        raise RuntimeError(f"{shlex.join(process.args)} exited with {process.returncode}")
    return output


def command(line, repeats=1, environment=None):
    """The fastest of some runs of a whole `qjobs` command. `{n}` in it is the run's number."""
    lines = (line.replace("{n}", str(number)) for number in range(repeats))
    return Finished(*best_of(repeats, lambda: finish(start(next(lines), environment))))


def peak_megabytes(process, seconds=math.inf):
    """Watch a process until it ends, or for `seconds`. `ru_maxrss` would count its parent's."""
    import psutil  # Not in the peers' environment.

    peak, deadline = 0, time.perf_counter() + seconds
    with suppress(psutil.NoSuchProcess):
        while process.poll() is None and time.perf_counter() < deadline:
            peak = max(peak, psutil.Process(process.pid).memory_info().rss)
            time.sleep(0.05)
    return peak / 2**20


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


def watched(line, environment=None):
    """The seconds, the peak megabytes and the output of one command."""
    started, process = time.perf_counter(), start(line, environment)
    memory, output = peak_megabytes(process), finish(process)
    return time.perf_counter() - started, memory, output
