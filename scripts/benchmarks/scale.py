"""Large runs, fitting, and every command at three sizes."""

from functools import partial

import numpy as np
from released import released_seconds
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVR
from timing import Finished, best_of, command, row, table, watched

import qjobs
from qjobs.models.tuning import C_GRID, EPSILON_GRID

NOISY = "--target y --feature-map suzuki --noise 0.001,0.005 --json"
STATES = "--strategy states --bases 12 --shots 200"


def large():
    for samples in (5000, 20_000):
        line = f"submit {table(samples, 4)} --name large{samples} {NOISY}"
        seconds, memory, output = watched(line)
        ours = Finished(seconds, output)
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


def many_rows():
    for kernel, plan in (("`states`", STATES), ("projected", "--kernel projected")):
        name = kernel.strip("`")
        command(f"submit {table(50_000, 4)} {NOISY} {plan} --test 1000 --name {name}")
        seconds, memory, _ = watched(f"fit {name}")
        work, ours = f"`fit`, {kernel}, 49,000 + 1,000 rows", f"{seconds:.0f} s, {memory:.0f} MB"
        row(work, ours, target="120 s; 2 GB")
    for line in ("fit states", "report states --out report.html"):
        row(f"Then `{line.split()[0]}` of those states", f"{command(line).seconds:.1f} s")


def commands():
    """Seconds for each command, for the same call with its imports done, and in the release."""
    times = {}
    for samples in (20, 20, 200, 2000, 20_000):  # The first round does this process's imports.
        data, new = table(samples, 10), table(samples // 5, 10)
        name, is_large = f"sweep{len(times) and samples}", samples > 2000
        planned = {"target": "y", "noise": "0.001,0.005", "name": name}
        planned |= {"strategy": "states", "bases": 12} if is_large else {}
        calls = {
            "compare": ((data,), {"target": "y"}),
            "estimate": ((data,), {"target": "y", "backend": "forte-1"}),
            "submit": ((data,), planned),
            "resume": ((name,), {"shots": 1000}),
            "verify": ((name,), {}),
            "export": ((name,), {"out": "kernel.npz"}),
            "fit": ((name,), {}),
            "report": ((name,), {"out": "report.html"}),
            "predict --backend local": ((name, new), {"backend": "local", "out": "local.csv"}),
            "predict": ((name, new), {"out": "predictions.csv"}),
            "fit --model gp": ((name,), {"model": "gp"}),
            "extend": ((name, new), {}),
        }
        for work, (arguments, options) in calls.items():
            verb = work.split()[0]
            if is_large and verb == "export":  # The matrix alone would take 2 GB.
                times[work][samples] = "–"
                continue
            flags = " ".join(f"--{key} {value}" for key, value in options.items())
            line = f"{verb} {' '.join(arguments)} {flags}"
            whole = command(f"{line} --store typed").seconds
            options |= {"quiet": True} if verb in ("submit", "resume", "predict", "extend") else {}
            call, _ = best_of(1, partial(getattr(qjobs, verb), *arguments, **options))
            was = f"; {released_seconds(line):.1f}" if work == verb and not is_large else ""
            times.setdefault(work, {})[samples] = f"{whole:.1f} ({call:.2f}){was}"
    print("\n| Command | 20 samples | 200 | 2,000 | 20,000 |\n|---|---|---|---|---|")
    for work, by_size in times.items():
        print(f"| `{work}` | {' | '.join(by_size.values())} |")
