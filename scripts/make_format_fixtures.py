"""Write small runs of each kind into tests/format/vN, for the present format version.

Run this once when the version number rises. Fixtures of a released version are never rewritten.
"""

import sys
import tempfile
import zipfile
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))

import conftest  # noqa: E402, F401  Sets dummy AWS keys and a loopback endpoint.
import qjobs  # noqa: E402
from qjobs.store.manifest import FORMAT_VERSION  # noqa: E402
from tests.crash.harness import submit_in_a_process  # noqa: E402
from tests.support import angle_table  # noqa: E402

TABLE = angle_table(16, qubits=3)
SMALL = {"target": "y", "train": 8, "test": 4, "quiet": True}
PAID = SMALL | {"backend": "emulator:forte-1", "budget": 9000, "yes": True, "repeat": True}
FINISHED = {
    "pairs": SMALL | {"noise": "0.001,0.005"},
    "exact": SMALL | {"shots": "exact", "feature_map": "zz", "reduce": "pca", "qubits": 2},
    "landmarks": SMALL | {"landmarks": 5},
    "projected": SMALL | {"kernel": "projected"},
    "states": PAID | {"bases": 9, "shots": 300, "check_pairs": 4, "faults": "fail_program=0.2"},
}


def make(store: Path) -> None:
    for name, options in FINISHED.items():
        run = qjobs.submit(TABLE, **options, name=name, store=store)
        if name == "pairs":
            run.resume(shots=800, quiet=True).extend(TABLE, quiet=True)
        run.fit()
        predictions = run.predict(TABLE[:3], yes=True, quiet=True).predictions
        np.savez(
            store / name / "expected.npz", predictions=predictions, **run.export(repair="none")
        )

    (store / "counts.csv").write_text(
        "i,j,zeros,shots\n0,1,70,100\n2,1,20,100\n2,3,65,100\n0,3,9,100"
    )
    (store / "labels.csv").write_text("label\na\na\nb\nb")
    files = {"counts": store / "counts.csv", "labels": store / "labels.csv"}
    run = qjobs.import_counts(**files, qubits=2, name="imported", store=store)
    np.savez(store / "imported" / "expected.npz", **run.export(repair="none"))

    kernel = qjobs.QuantumKernel(shots=200, name="kernel", store=store)
    np.savez(store / "kernel" / "expected.npz", K=kernel.evaluate(np.eye(3)))

    options = PAID | {"strategy": "pairs", "shots": 1000, "pack": 4, "faults": "queue_seconds=1"}
    submit_in_a_process(
        TABLE, options | {"name": "interrupted", "store": store}, ("send", "after", 4)
    )


if __name__ == "__main__":
    folder = ROOT / "tests" / "format" / f"v{FORMAT_VERSION}"
    folder.mkdir()
    with tempfile.TemporaryDirectory() as scratch:
        make(Path(scratch))
        for run in filter(Path.is_dir, Path(scratch).iterdir()):
            with zipfile.ZipFile(folder / f"{run.name}.zip", "w", zipfile.ZIP_DEFLATED) as archive:
                for path in sorted(filter(Path.is_file, run.rglob("*"))):
                    archive.write(path, path.relative_to(scratch))
