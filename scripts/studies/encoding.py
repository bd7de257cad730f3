"""Score the default model on real tables, beside classical models, and print Markdown.

python scripts/studies/encoding.py FOLDER [ROWS ...]    # every CSV file there, with a `target`
python scripts/studies/encoding.py automobile.csv       # MAPE of `price`, with default options

docs/results/quality.md describes the protocol. The noise is simulated.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor
from sklearn.metrics import accuracy_score, r2_score
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

import qjobs
from qjobs.jobs.growing import read_more
from qjobs.options import ReadingOptions
from qjobs.store.run import StoredRun

NOISE = {"noise": "forte-1", "strategy": "states", "bases": 12, "shots": 100}
SEEDS, TEST_ROWS = range(3), 200


def scores(path: Path, rows: int, seed: int) -> dict[str, float]:
    table = pd.read_csv(path).sample(frac=1, random_state=seed)
    train, test = table[:rows], table[rows : rows + TEST_ROWS]
    X, X_new = (part.drop(columns="target") for part in (train, test))
    with tempfile.TemporaryDirectory() as store:
        options = NOISE | {"target": "target", "test": 0, "store": store, "quiet": True}
        default = qjobs.submit(train, **options)
        classify = default.fit().task == "classify"
        guesses = {"qjobs": default.predict(X_new, quiet=True).predictions}
        by_hand = qjobs.submit(train, **options, feature_map="suzuki", fit=True)
        guesses["PCA and `suzuki`"] = by_hand.predict(X_new, quiet=True).predictions
        angles = [_angles(default, part) for part in (X, X_new)]

    y, truth = (part["target"].astype(str if classify else float) for part in (train, test))
    scaler, forest = (
        StandardScaler().fit(X),
        ExtraTreesClassifier if classify else ExtraTreesRegressor,
    )
    guesses |= {
        "RBF on our angles": _svm(angles[0], y, angles[1], classify),
        "SVM": _svm(scaler.transform(X), y, scaler.transform(X_new), classify),
        "Extra trees": forest(random_state=0).fit(X, y).predict(X_new),
    }
    metric = accuracy_score if classify else r2_score
    return {name: metric(truth, guess) for name, guess in guesses.items()}


def _angles(run: qjobs.Run, rows: pd.DataFrame) -> np.ndarray:
    table, _, preprocessor = read_more(StoredRun.open(run.name, run.store), rows, ReadingOptions())
    return preprocessor.transform(table)[0].angles


def _svm(X: np.ndarray, y: pd.Series, X_new: np.ndarray, classify: bool) -> np.ndarray:
    grid = {"C": [0.3, 3, 30, 300], "gamma": np.array([0.03, 0.1, 0.3, 1, 3]) / X.var(axis=0).sum()}
    search = GridSearchCV(SVC() if classify else SVR(), grid, cv=3)
    model = search if classify else TransformedTargetRegressor(search, transformer=StandardScaler())
    return model.fit(X, y).predict(X_new)


def panel(folder: Path, rows: int) -> None:
    table = pd.DataFrame(
        {
            path.stem: pd.DataFrame(scores(path, rows, seed) for seed in SEEDS).mean()
            for path in sorted(folder.glob("*.csv"))
        }
    ).T
    table.loc["**Mean**"] = table.mean()
    print(f"\n| {rows} training rows | {' | '.join(table.columns)} |\n{'|---' * 6}|")
    for name, row in table.iterrows():
        print(f"| {name} | {' | '.join(f'{value:.3f}' for value in row)} |", flush=True)


def prices(path: Path) -> None:
    with tempfile.TemporaryDirectory() as store:
        runs = (
            qjobs.submit(path, target="price", seed=s, store=store, quiet=True) for s in range(5)
        )
        errors = [run.fit().test["mape"] for run in runs]
    print(f"MAPE {np.mean(errors):.3f}, from {', '.join(f'{error:.3f}' for error in errors)}")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    source = Path(sys.argv[1])
    if source.is_dir():
        for count in map(int, sys.argv[2:] or (200, 40)):
            panel(source, count)
    else:
        prices(source)
