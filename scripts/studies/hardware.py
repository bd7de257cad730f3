"""Counts from real devices, measured and published by others, through `import` and `export`.

Prints the kernel's RMSE against the ideal overlaps. docs/results/quality.md has the results.
"""

import itertools
import json
from functools import reduce
from pathlib import Path

import numpy as np
import pandas as pd
from common import save, show, study

import qjobs

STATE_SETS = ("innsbruck", "jakarta")
PAIR_SETS, PAIR_QUBITS = ("fez", "fez_twirled"), 4
SHOTS_A_STATE, THINNINGS = 1_200, 20
FILES = [
    *(f"{name}_{part}" for name in STATE_SETS for part in ("counts.csv", "ideal.json")),
    *(f"{name}_counts.csv" for name in PAIR_SETS),
    "fez_noiseless.csv",
]
PAULIS = {"X": [[0, 1], [1, 0]], "Y": [[0, -1j], [1j, 0]], "Z": [[1, 0], [0, -1]]}

_run_numbers = itertools.count()


def rmse(kernel: np.ndarray, ideal: np.ndarray) -> float:
    """Over distinct pairs, since a fitted state's overlap with itself is always 1."""
    return float(np.sqrt(np.mean((kernel - ideal)[np.triu_indices(len(ideal), 1)] ** 2)))


def thinned(counts: pd.DataFrame, seed: int) -> pd.DataFrame:
    """About `SHOTS_A_STATE` of each sample's shots, drawn without replacement, evenly by basis."""
    rng, shots = np.random.default_rng(seed), SHOTS_A_STATE // counts["basis"].nunique()
    cells = counts.groupby(["sample", "basis"])["count"]
    kept = cells.transform(lambda cell: rng.multivariate_hypergeometric(cell.to_numpy(), shots))
    return counts.assign(count=kept)


def linear_inversion(counts: pd.DataFrame) -> np.ndarray:
    """Tr(ρσ) of the unbiased, unmitigated density matrices. It needs every Pauli basis."""
    outcomes = list(zip(counts["basis"], counts["bitstring"], strict=True))
    snapshots = {outcome: _snapshot(*outcome) for outcome in set(outcomes)}
    shares = counts["count"] / counts.groupby(["sample", "basis"])["count"].transform("sum")
    terms = np.array([snapshots[outcome] for outcome in outcomes]) * shares.to_numpy()[:, None]
    matrices = pd.DataFrame(terms).groupby(counts["sample"]).sum().to_numpy()
    return (matrices.conj() @ matrices.T).real


def _snapshot(basis: str, bitstring: str) -> np.ndarray:
    """What one outcome adds to the density matrix, flattened."""
    factors = [
        np.eye(2) / 6 + (-1) ** int(bit) * np.array(PAULIS[axis]) / 2
        for axis, bit in zip(basis, bitstring, strict=True)
    ]
    return reduce(np.kron, factors).ravel()


def imported(path: Path, **options: float) -> qjobs.Run:
    return qjobs.import_counts(path, name=f"run-{next(_run_numbers)}", **options)


def states(data: Path, scratch: Path, name: str) -> list[dict[str, object]]:
    counts = pd.read_csv(data / f"{name}_counts.csv", dtype={"bitstring": str})
    vectors = np.array(json.loads((data / f"{name}_ideal.json").read_text())) @ [1, 1j]
    ideal, results = np.abs(vectors.conj() @ vectors.T) ** 2, []
    for some in [*(thinned(counts, seed) for seed in range(THINNINGS)), counts]:
        some.to_csv(scratch, index=False)
        run, plain = imported(scratch), imported(scratch, readout_error=0)
        results.append(
            {
                "set": name,
                "shots a state": some["count"].sum() // len(ideal),
                "states": rmse(run.export()["K_train"], ideal),
                "no readout error": rmse(plain.export()["K_train"], ideal),
                "linear inversion": rmse(linear_inversion(some), ideal),
            }
        )
    scratch.unlink()
    return results


def pairs(data: Path, name: str) -> dict[str, object]:
    run = imported(data / f"{name}_counts.csv", qubits=PAIR_QUBITS)
    ideal = np.loadtxt(data / "fez_noiseless.csv", delimiter=",")
    errors = {each: rmse(run.export(repair=each)["K_train"], ideal) for each in ("none", "auto")}
    return {"set": name, **errors}


def main() -> None:
    with study(__doc__, FILES) as (data, out):
        scratch = out / "thinned.csv"
        fitted = pd.DataFrame(row for name in STATE_SETS for row in states(data, scratch, name))
        summary = fitted.groupby(["set", "shots a state"]).agg(["mean", "std"])
        show("RMSE from per-sample counts, over the thinnings", summary)
        save(out / "hardware-states", fitted)
        direct = pd.DataFrame(pairs(data, name) for name in PAIR_SETS)
        show("RMSE from pair counts, by repair", direct.set_index("set"))
        save(out / "hardware-pairs", direct)


if __name__ == "__main__":
    main()
