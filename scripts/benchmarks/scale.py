"""Large runs, fitting, and every command at three sizes."""

import time

import numpy as np
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVR
from timing import Finished, best_of, command, finish, peak_megabytes, row, start, table

import qjobs
from qjobs.models.tuning import C_GRID, EPSILON_GRID

NOISY = "--target y --feature-map suzuki --noise 0.001,0.005 --json"


def large():
    for samples in (5000, 20_000):
        line = f"submit {table(samples, 4)} --name large{samples} {NOISY}"
        started, process = time.perf_counter(), start(line)
        memory = peak_megabytes(process)
        ours = Finished(time.perf_counter() - started, finish(process))
        each = f"{ours.seconds / ours.json['total'] * 1e9:.0f} ns an entry"
        row(
            f"Noisy `submit`, {samples:,} samples",
            f"{ours.seconds:.1f} s, {memory:.0f} MB",
            "",
            each,
            "2 GB",
        )
    row("`--help`", f"{command('--help', 5).seconds:.2f} s", target="0.2 s")
    row(
        "`status` of 20,000 samples",
        f"{command('status large20000', 5).seconds:.2f} s",
        target="0.5 s",
    )


def fit():
    command(f"submit {table(2000, 4)} --name fit {NOISY}")
    ours, arrays = command("fit fit --name fresh{n} --json", 2), qjobs.export("fit", repair="none")

    def by_hand():
        values, vectors = np.linalg.eigh(arrays["K_train"])
        kept = values > -values.min()
        targets = (arrays["y_train"] - arrays["y_train"].mean()) / arrays["y_train"].std()
        grid = {"C": C_GRID, "epsilon": EPSILON_GRID}
        search = GridSearchCV(SVR(kernel="precomputed"), grid, n_jobs=-1)
        return search.fit(vectors[:, kept] * values[kept] @ vectors[:, kept].T, targets).best_score_

    seconds, score = best_of(1, by_hand)
    row(
        "`fit`, 2,000 samples, with its rivals",
        f"{ours.seconds:.1f} s, CV R² {ours.json['cv_score']:.3f}",
        f"`eigh` and `GridSearchCV`, {seconds:.1f} s, CV R² {score:.3f}",
        f"{seconds / ours.seconds:.1f}×",
        "2×",
    )


def commands():
    """Seconds for each command, and in brackets for the same call with its imports done."""
    times = {}
    for samples in (20, 20, 200, 2000):  # The first round does this process's imports.
        data, new, name = (
            table(samples, 10),
            table(samples // 5, 10),
            f"sweep{len(times) and samples}",
        )
        planned, priced = (
            {"target": "y", "noise": "0.001,0.005"},
            {"target": "y", "backend": "forte-1"},
        )
        calls = {
            "compare": ((data,), {"target": "y"}),
            "estimate": ((data,), priced),
            "submit": ((data,), planned | {"name": name}),
            "resume": ((name,), {"shots": 1000}),
            "verify": ((name,), {}),
            "export": ((name,), {"out": "kernel.npz"}),
            "fit": ((name,), {}),
            "report": ((name,), {"out": "report.html"}),
            "predict": ((name, new), {"out": "predictions.csv"}),
            "extend": ((name, new), {}),
        }
        for verb, (arguments, options) in calls.items():
            flags = " ".join(f"--{key} {value}" for key, value in options.items())
            whole = command(f"{verb} {' '.join(arguments)} {flags} --store typed").seconds
            options |= {"quiet": True} if verb in ("submit", "resume", "predict", "extend") else {}
            call, _ = best_of(1, lambda v=verb, a=arguments, o=options: getattr(qjobs, v)(*a, **o))
            times.setdefault(verb, {})[samples] = f"{whole:.1f} ({call:.2f})"
    print("\n| Command | 20 samples | 200 | 2,000 |\n|---|---|---|---|")
    for verb, by_size in times.items():
        print(f"| `{verb}` | {' | '.join(by_size.values())} |")
