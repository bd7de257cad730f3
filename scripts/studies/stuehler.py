"""Redo the study of Stühler et al. (2024) on car prices, on the local simulator."""

from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from common import measure, panels, read_table, save, show, study
from matplotlib.figure import Figure

FILE = "automobile.csv"
REPEATS = range(5)
LARGEST_LATENT = 10
# Two numbers, a category of two values and one of many, as in the paper's table of machines.
BASIC = ["horsepower", "engine-size"]
FEATURE_SETS = {
    "basic": BASIC,
    "+ aspiration": [*BASIC, "aspiration"],
    "+ make": [*BASIC, "make"],
    "complete": [*BASIC, "aspiration", "make"],
}
COLUMNS = [*FEATURE_SETS["complete"], "price"]
METHODS: dict[str, dict[str, Any]] = {
    "product": {"feature_map": "product"},
    "ring": {"feature_map": "ring"},
    "reupload": {"feature_map": "reupload"},
    "projected": {"feature_map": "dense", "kernel": "projected", "shots": "exact"},
}
PROTOCOL = {
    "target": "price",
    "split_seed": 0,
    "impute": "stochastic",
    "outlier_columns": ["horsepower", "price"],
}


def comparison(cars: pd.DataFrame) -> Iterator[dict[str, Any]]:
    """Figures 8 and 9. As in the paper, every repeat has the same split."""
    # Dropped here, not by qjobs for each feature set, so that all sets share their test rows.
    cars = cars.drop_duplicates(COLUMNS)
    for reduce, (name, features), seed in product(
        ("autoencoder", "none"), FEATURE_SETS.items(), REPEATS
    ):
        setting = {"reduce": reduce, "features": name, "seed": seed}
        inputs = sum(1 if column in BASIC else cars[column].nunique() for column in features)
        for method, circuit in METHODS.items():
            options = PROTOCOL | circuit | setting | {"features": features}
            if reduce == "autoencoder":
                angles_per_qubit = 2 if method == "projected" else 1
                options["qubits"] = min(inputs, LARGEST_LATENT) // angles_per_qubit
            fit = measure(cars, **options).fit().to_dict()
            yield setting | {"method": method, "mape": fit["test"]["mape"]}
        # Every method has the same angles, and so the same classical baseline.
        yield setting | {"method": "SVR", "mape": fit["classical"]["mape"]}


def all_columns(cars: pd.DataFrame) -> Iterator[dict[str, Any]]:
    """`suzuki` on principal components with a tuned bandwidth, over five different splits."""
    for seed in REPEATS:
        exact, sampled = (
            measure(cars, target="price", bandwidth="auto", seed=seed, shots=shots).fit().to_dict()
            for shots in ("exact", 500)
        )
        yield {
            "seed": seed,
            "QSVR, exact": exact["test"]["mape"],
            "QSVR, 500 shots": sampled["test"]["mape"],
            "SVR": exact["classical"]["mape"],
        }


def plot(results: pd.DataFrame) -> Figure:
    figure, axes = panels(2, 1, "Car prices: single repeats and their mean", sharey=True)
    titles = {"autoencoder": "With the autoencoder", "none": "Without"}
    for axis, (reduce, title) in zip(axes[:, 0], titles.items(), strict=True):
        methods = results[results["reduce"] == reduce].groupby("method", sort=False)
        for index, (method, rows) in enumerate(methods):
            mape = rows.pivot(index="features", columns="seed", values="mape").loc[[*FEATURE_SETS]]
            places = np.arange(len(mape)) + 0.13 * (index - 2)
            axis.plot(places, mape, ".", color=f"C{index}", alpha=0.5)
            axis.plot(places, mape.mean(axis=1), "D", color=f"C{index}", label=method)
        axis.set_xticks(range(len(FEATURE_SETS)), FEATURE_SETS)
        axis.set(title=title, ylabel="Test MAPE")
    figure.legend(*axis.get_legend_handles_labels(), loc="outside right center")
    return figure


def main(data: Path, out: Path) -> None:
    cars = read_table(data / FILE, COLUMNS)

    results = pd.DataFrame(comparison(cars))
    mape = results.groupby(["reduce", "features", "method"], sort=False)["mape"]
    show("Test MAPE over five repeats", mape.agg(["mean", "std"]))
    save(out / "stuehler-mape", results, plot(results))

    results = pd.DataFrame(all_columns(cars))
    summary = results.drop(columns="seed").agg(["mean", "std"])
    show("Test MAPE over five splits, all columns, bandwidth='auto'", summary)
    save(out / "stuehler-all-columns", results)


if __name__ == "__main__":
    with study(__doc__, [FILE]) as folders:
        main(*folders)
