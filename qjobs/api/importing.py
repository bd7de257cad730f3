"""`import`: a run from counts that were measured elsewhere."""

from pathlib import Path

import numpy as np

from qjobs import limits
from qjobs.api.handle import Run
from qjobs.data.imported import read_counts, read_labels
from qjobs.digest import digest
from qjobs.errors import InputError
from qjobs.keywords import subset, takes
from qjobs.options import DataOptions, ImportOptions
from qjobs.orders.plan import Plan, Sharding
from qjobs.simulate import Noise
from qjobs.store.manifest import Manifest
from qjobs.store.rows import StoredRows, rows_state
from qjobs.store.run import StoredRun, run_folder
from qjobs.store.schema import Part, SamplesPart, ZeroCounts


@takes(ImportOptions)
def import_counts(options: ImportOptions) -> Run:
    """Make a run from a table of `i,j,zeros,shots`, where row `i` of `labels` is sample `i`.

    Both triangles, repeats and gaps are allowed. The last `test` samples become test rows.
    """
    reading, test = subset(options, DataOptions), options.test
    first, second, zeros, shots = read_counts(options.counts, reading)
    targets, target = read_labels(options.labels, options.task, reading)
    size = len(targets)
    limits.require_at_most(size, limits.SAMPLES, "labels", "Import fewer samples.")
    if (highest := max(first.max(), second.max())) >= size:
        raise InputError(
            f"The counts name sample {highest}, but there are {size} labels, for samples 0 to "
            f"{size - 1}. Number the samples from 0, with a label for each."
        )
    if test > size - 2:
        raise InputError(f"test must be from 0 to {size - 2}, leaving two samples to train on.")
    if run_folder(options.name, options.store).exists():
        raise InputError(f"There is already a run {options.name!r}. Choose another name.")
    cells = np.stack([first, second, shots, np.zeros_like(first)]).astype(np.uint32)
    everyone = StoredRows(np.arange(size), targets, np.zeros((size, 16), np.uint8), np.arange(size))
    manifest = Manifest(
        identity={"backend": "imported", "data": digest(cells.tobytes(), zeros.tobytes())},
        backend="imported",
        qubits=options.qubits,
        seed=0,
        plan=Plan("pairs", int(np.median(shots))),
        sharding=Sharding(1, limits.SHOTS),
        noise=Noise(readout=options.readout_error).state(),
        table={
            "name": Path(options.counts).stem,
            "target": target.state(),
            "columns": [],
            "options": {},
            "notes": [],
        },
    )
    is_test = everyone.samples >= size - test
    segments: dict[str, Part] = {
        "samples": SamplesPart(angles=np.empty((size, 0))),
        "rows": rows_state(everyone.take(~is_test), everyone.take(is_test)),
        "counts": ZeroCounts(cells=cells, zeros=zeros.astype(np.uint32)),
    }
    with StoredRun.draft(options.name, options.store, manifest) as run:
        for group, state in segments.items():
            run.ledger.seal(*run.write_segment(group, state))
        run.ledger.set_facts(imported_circuits=len(first))
    return Run(run)
