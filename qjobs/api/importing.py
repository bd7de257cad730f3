"""`import`: a run from counts that were measured elsewhere."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from qjobs import limits
from qjobs.api.handle import Run
from qjobs.arrays import Floats
from qjobs.data.imported import is_per_sample, open_counts, read_labels, read_pairs
from qjobs.data.rows import Target
from qjobs.data.table import Table
from qjobs.data.tomography import Outcomes, read_outcomes, read_states
from qjobs.digest import digest
from qjobs.errors import InputError
from qjobs.kernels.evidence import Histograms
from qjobs.kernels.states.readout import estimate_readout, looks_reversed
from qjobs.keywords import subset, takes
from qjobs.options import DataOptions, ImportOptions
from qjobs.orders.plan import Plan, Sharding
from qjobs.simulate import Noise
from qjobs.store.manifest import Manifest
from qjobs.store.rows import StoredRows, rows_state
from qjobs.store.run import StoredRun, run_folder
from qjobs.store.schema import BasisCounts, CountsPart, SamplesPart, StoredTable, ZeroCounts
from qjobs.strategies import strategy_named
from qjobs.strategies.given_bases import plan_for_bases

_COIN_TOSS = 0.5  # A readout error at which a bit says nothing.
# How much is examined on the way in, so that it takes a few seconds at most.
_MOST_EXAMINED, _EXAMINED_AMPLITUDES = 200, 8_192


@dataclass(frozen=True)
class _Imported:
    """Counts of either form, ready to be stored. `identity` adds to the manifest's."""

    part: CountsPart
    plan: Plan
    samples: int
    qubits: int
    readout: float
    identity: dict[str, str]
    notes: list[str]


@takes(ImportOptions)
def import_counts(options: ImportOptions) -> Run:
    """Make a run from a table of `i,j,zeros,shots` or of `sample,basis,bitstring,count`.

    Row `i` of `labels` is sample `i`, and the last `test` samples become test rows.
    """
    source = open_counts(options.counts, subset(options, DataOptions))
    counts = _per_sample(source, options) if is_per_sample(source) else _pairs(source, options)
    targets, target = _labels(options, counts)
    size = len(targets)
    if size < 2:
        raise InputError("A kernel needs at least two samples, and these counts have one.")
    if options.test > size - 2:
        raise InputError(f"test must be from 0 to {size - 2}, leaving two samples to train on.")
    samples = SamplesPart(angles=np.empty((size, 0)))
    if options.intended is not None:
        states = read_states(options.intended, size, counts.qubits)
        samples["intended"] = np.stack([states.real, states.imag], axis=2)
    if run_folder(options.name, options.store).exists():
        raise InputError(f"There is already a run {options.name!r}. Choose another name.")

    table = StoredTable(
        name=Path(options.counts).stem,
        target=target.state(),
        columns=[],
        options={"reverse_bits": True} if options.reverse_bits else {},
        notes=counts.notes,
    )
    if options.labels is None:
        table["unlabelled"] = True
    manifest = Manifest(
        identity={"backend": "imported"} | counts.identity,
        backend="imported",
        qubits=counts.qubits,
        seed=0,
        plan=counts.plan,
        sharding=Sharding(1, limits.SHOTS),
        noise=Noise(readout=counts.readout).state(),
        table=table,
    )
    everyone = StoredRows(np.arange(size), targets, np.zeros((size, 16), np.uint8), np.arange(size))
    is_test = everyone.samples >= size - options.test
    rows = rows_state(everyone.take(~is_test), everyone.take(is_test))
    with StoredRun.draft(options.name, options.store, manifest) as run:
        run.ledger.seal(*run.write_segment("samples", samples))
        run.ledger.seal(*run.write_segment("rows", rows))
        run.ledger.seal(*run.write_segment("counts", counts.part, "b" if run.plan.bases else ""))
        run.ledger.set_facts(imported_circuits=counts.part["cells"].shape[1])
    return Run(run)


def _pairs(table: Table, options: ImportOptions) -> _Imported:
    first, second, zeros, shots = read_pairs(table)
    if options.qubits is None:
        raise InputError("Counts of pairs do not show the width of the circuits. Give --qubits.")
    if options.reverse_bits:
        raise InputError("Counts of pairs have no bitstrings. Leave out --reverse-bits.")
    cells = np.stack([first, second, shots, np.zeros_like(first)]).astype(np.uint32)
    return _Imported(
        part=ZeroCounts(cells=cells, zeros=zeros.astype(np.uint32)),
        plan=Plan("pairs", int(np.median(shots))),
        samples=int(cells[:2].max()) + 1,
        qubits=options.qubits,
        readout=options.readout_error or 0.0,
        identity={"data": digest(cells.tobytes(), zeros.tobytes())},
        notes=[],
    )


def _per_sample(table: Table, options: ImportOptions) -> _Imported:
    seen = read_outcomes(table, reverse_bits=options.reverse_bits)
    qubits = len(seen.bases[0])
    if options.qubits not in (None, qubits):
        raise InputError(
            f"--qubits is {options.qubits}, but the bases are of {qubits}. Leave it out."
        )
    if (options.readout_error or 0) >= _COIN_TOSS:
        raise InputError(f"--readout-error must be below {_COIN_TOSS}: 2% is written 0.02.")
    samples, part = int(seen.sample[-1]) + 1, _basis_counts(seen)
    is_measured = np.zeros((samples, len(seen.bases)), bool)
    is_measured[seen.sample, seen.basis] = True
    plan, kernel, notes = plan_for_bases(seen.bases, is_measured, int(np.median(part["cells"][2])))

    training, readout = max(samples - options.test, 1), options.readout_error
    if looks_reversed(_first_samples(seen, min(training, _MOST_EXAMINED)).marginals()):
        notes.append(
            "The bitstrings seem to run the other way from the bases, which spoils the kernel. "
            f"Import them again {'without' if options.reverse_bits else 'with'} --reverse-bits."
        )
    if readout is None and strategy_named(plan.strategy).keeps_outcomes:
        fitted = min(training, _MOST_EXAMINED, _EXAMINED_AMPLITUDES >> qubits)
        readout = round(estimate_readout(_first_samples(seen, fitted)), 4)
        notes.append(f"The readout error, {readout:g}, was estimated from the counts.")
    arrays = (part["cells"], part["cell"], part["outcome"], part["count"])
    identity = {"data": digest(seen.bases, *(each.tobytes() for each in arrays)), "kernel": kernel}
    return _Imported(part, plan, samples, qubits, readout or 0.0, identity, notes)


def _basis_counts(seen: Outcomes) -> BasisCounts:
    _, starts, cell = np.unique(
        seen.sample * len(seen.bases) + seen.basis, return_index=True, return_inverse=True
    )
    sample, basis = seen.sample[starts], seen.basis[starts]
    shots = np.add.reduceat(seen.count, starts)
    ones = [np.add.reduceat(seen.count * bits, starts) for bits in seen.bits.T]
    return BasisCounts(
        cells=np.stack([sample, basis, shots, np.zeros_like(shots)]).astype(np.uint32),
        ones=np.stack(ones, axis=1).astype(np.uint32),
        cell=cell.astype(np.uint32),
        outcome=np.packbits(seen.bits, axis=1),
        count=seen.count.astype(np.uint32),
    )


def _first_samples(seen: Outcomes, samples: int) -> Histograms:
    own = seen.sample < samples
    records = (seen.sample[own], seen.basis[own], seen.bits[own], seen.count[own].astype(float))
    return Histograms(samples, seen.bases, *records)


def _labels(options: ImportOptions, counts: _Imported) -> tuple[Floats, Target]:
    """Each sample's target, which is NaN without labels."""
    if options.labels is None:
        return np.full(counts.samples, np.nan), Target("", "regress")
    targets, target = read_labels(options.labels, options.task, subset(options, DataOptions))
    size = len(targets)
    limits.require_at_most(size, limits.SAMPLES, "labels", "Import fewer samples.")
    # Pairs may have gaps, so their last samples need no counts.
    if size < counts.samples or (size > counts.samples and counts.plan.bases):
        raise InputError(
            f"The counts name sample {counts.samples - 1} last, but there are labels for samples 0 "
            f"to {size - 1}. Number the samples from 0, with a label for each."
        )
    return targets, target
