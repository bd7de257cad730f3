"""Per-sample counts, drawn by Qiskit, through `import` and the commands after it."""

import itertools
import json
import shutil

import numpy as np
import pandas as pd
import pytest
from qiskit import QuantumCircuit
from qiskit.quantum_info import partial_trace, random_statevector

import qjobs
from qjobs.data.imported import open_counts
from qjobs.data.tomography import read_outcomes
from qjobs.errors import InputError
from qjobs.store.run import StoredRun

HEADER = "sample,basis,bitstring,count\n"
BASES = ["".join(axes) for axes in itertools.product("XYZ", repeat=3)]
STATES = [random_statevector(8, seed=seed) for seed in range(10)]
VECTORS = np.array([state.reverse_qargs().data for state in STATES])  # Qubit 0 the highest.
OVERLAPS = np.abs(VECTORS.conj() @ VECTORS.T) ** 2


def measured(sample, bases, shots, misread=0.0):
    """Rows whose bases have qubit 0 first, and whose bitstrings have it last, as Qiskit's do."""
    rng, flip = np.random.default_rng(sample), [[1 - misread, misread], [misread, 1 - misread]]
    for basis in bases:
        turn = QuantumCircuit(3)
        for qubit, axis in enumerate(basis):
            if axis == "Y":
                turn.sdg(qubit)
            if axis != "Z":
                turn.h(qubit)
        chances = np.kron(np.kron(flip, flip), flip) @ STATES[sample].evolve(turn).probabilities()
        for outcome, count in enumerate(rng.multinomial(shots, chances)):
            yield f"{sample},{basis},{outcome:03b},{count}\n"


@pytest.fixture
def imported(tmp_path):
    def make(rows, name="r", **options):
        (tmp_path / "counts.csv").write_text(HEADER + "".join(rows))
        return qjobs.import_counts(tmp_path / "counts.csv", name=name, store=tmp_path, **options)

    return make


@pytest.fixture
def intended(tmp_path):
    path = tmp_path / "states.json"
    path.write_text(json.dumps(np.stack([VECTORS.real, VECTORS.imag], axis=2).tolist()))
    return path


@pytest.fixture(scope="module")
def ragged():
    """Each sample has its own twenty bases and its own shots."""
    picks = [np.random.default_rng(sample).permutation(BASES)[:20] for sample in range(10)]
    return [row for n, bases in enumerate(picks) for row in measured(n, bases, 2_000 + 100 * n)]


def projected_kernel(gamma):
    others = ([1, 2], [0, 2], [0, 1])
    reduced = np.array([[partial_trace(state, rest).data for rest in others] for state in STATES])
    return np.exp(-gamma * (np.abs(reduced[:, None] - reduced) ** 2).sum(axis=(2, 3, 4)))


def test_unlabelled_counts_give_both_kernels_and_a_report(imported, ragged, tmp_path):
    run = imported(ragged, reverse_bits=True)
    status = run.status()
    assert (status.strategy, status.done, status.next.split()[1]) == ("states", 200, "export")
    assert run.export()["K_train"] == pytest.approx(OVERLAPS, abs=0.02)
    projected = run.export(kernel="projected", gamma=0.5)["K_train"]
    assert projected == pytest.approx(projected_kernel(0.5), abs=0.02)
    with pytest.raises(InputError, match="--labels"):
        run.fit()
    page = run.report(out=tmp_path / "r.html").read_text()
    assert "has no labels" in page
    assert "--reverse-bits" in page
    assert "Heat maps of the kernel" in page
    assert "Grey cells" not in page
    assert StoredRun.open("r", tmp_path).intended_states() is None


def test_intended_states_give_fit_its_noiseless_kernel(imported, ragged, intended, tmp_path):
    labels = tmp_path / "labels.csv"
    labels.write_text("label\n" + "a\nb\n" * 5)
    run = imported(ragged, reverse_bits=True, intended=intended, labels=labels, test=2)
    assert StoredRun.open("r", tmp_path).intended_states() == pytest.approx(VECTORS)
    fit, arrays = run.fit(), run.export()
    assert arrays["K_test"] == pytest.approx(OVERLAPS[8:, :8], abs=0.02)
    error = np.sqrt(np.mean((arrays["K_train"] - OVERLAPS[:8, :8]) ** 2))
    assert fit.diagnostics["rmse"] == pytest.approx(error)
    assert fit.noiseless is not None
    assert run.fit(kernel="projected").diagnostics["rmse"] < 0.02


def test_a_readout_error_is_allowed_for(imported):
    rows = [row for sample in range(10) for row in measured(sample, BASES, 10**6, misread=0.1)]
    runs = (imported(rows, f"r{e}", readout_error=e, reverse_bits=True) for e in (0, 0.1))
    plain, told = (np.abs(run.export()["K_train"] - OVERLAPS).max() for run in runs)
    assert told < 0.002 < plain / 5


@pytest.mark.parametrize("misread", [0, 0.02])
def test_a_readout_error_is_estimated_from_the_training_samples(imported, tmp_path, misread):
    errors = [misread] * 8 + [0.2] * 2
    rows = [row for n, error in enumerate(errors) for row in measured(n, BASES, 10**5, error)]
    assert "estimated" in imported(rows, reverse_bits=True, test=2).status().reason
    assert StoredRun.open("r", tmp_path).noise.readout == pytest.approx(misread, abs=0.004)


@pytest.mark.parametrize("reverse_bits", [False, True])
def test_bits_in_the_wrong_order_are_noticed(imported, ragged, reverse_bits):
    reason = imported(ragged, reverse_bits=reverse_bits).status().reason
    assert ("--reverse-bits" in reason) != reverse_bits


def test_three_bases_give_the_projected_kernel_alone(imported):
    rows = [row for n in range(10) for row in measured(n, ["XXX", "YYY", "ZZZ"], 20_000)]
    run = imported(rows, reverse_bits=True)
    assert "only the projected kernel" in run.status().reason
    assert run.export(gamma=1)["K_train"] == pytest.approx(projected_kernel(1), abs=0.03)
    with pytest.raises(InputError, match=r"fidelity kernel.*takes 5 bases"):
        run.export(kernel="fidelity")


def test_wide_states_give_the_projected_kernel_alone(imported):
    rows = [f"{n},{axis * 70},{'0' * 69}{n},5\n" for n in (0, 1) for axis in "XYZ"]
    run = imported(rows)
    assert "these have 70" in run.status().reason
    assert run.export(gamma=1)["K_train"][0, 1] == pytest.approx(np.exp(-6))


def test_lost_counts_are_rebuilt(imported, ragged, tmp_path):
    run = imported(ragged)
    before = run.export()["K_train"]
    shutil.rmtree(tmp_path / "r/data.zarr/counts/b000000")
    assert not qjobs.verify("r", store=tmp_path).ok
    assert qjobs.verify("r", store=tmp_path, rebuild=True).ok
    assert np.array_equal(run.export()["K_train"], before)


@pytest.mark.parametrize(
    "content",
    [
        HEADER + "0,XZY,001,5\n0,XZY,110,2\n",
        HEADER + "0,xzy,110,2\n0,XZY,001,4\n0,ZZZ,000,0\n0, Xzy ,0 01,1\n",
        "Count;Bitstring;Basis;Sample\n5;1;XZY;0\n2;110;XZY;0\n",
        "0,XZY,001,5\n0,XZY,110,2\n",
        pd.DataFrame({"sample": 0, "basis": "XZY", "bitstring": [1, 110], "count": [5, 2]}),
    ],
)
def test_spellings_of_the_same_counts(tmp_path, content):
    if isinstance(content, str):
        (tmp_path / "counts.csv").write_text(content)
        content = tmp_path / "counts.csv"
    seen = read_outcomes(open_counts(content))
    assert (seen.bases, seen.count.tolist()) == (("XZY",), [5, 2])
    assert seen.bits.tolist() == [[0, 0, 1], [1, 1, 0]]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("0,XI,00,1", "one of X, Y and Z"),
        ("0,XX,00,1\n0,XXX,000,1", "The first has 2"),
        ("0,XX,02,1", "a 0 or a 1"),
        ("0,XX,,1", "a 0 or a 1"),
        ("0,XX,000,1", "each of the 2 letters"),
        ("0,XXX,001,1\n0,XXX,11,1", "each of the 3 letters"),
        (f"0,{'X' * 12},1.01E+11,1", "spreadsheet"),
        (f"0,{'X' * 17},{'1' * 15}0,1", "spreadsheet"),
        ("0,XX,00,0.5", "whole number"),
        ("1,XX,00,1", "sample 0 has no counts"),
        ("0,XX,00,1\n0,YY,00,1\n0,ZY,00,1", "no basis with Z on qubit 1"),
        ("0,X,0,1\n0,Y,0,1\n0,Z,0,1", "two samples"),
    ],
)
def test_bad_counts_make_no_run(imported, tmp_path, rows, cause):
    with pytest.raises(InputError, match=cause):
        imported(rows)
    assert not (tmp_path / "r").exists()


@pytest.mark.parametrize(
    ("option", "content", "cause"),
    [
        ("intended", "{", "must be JSON"),
        ("intended", "[[1, 0], [0, 1]]", "must be JSON"),
        ("intended", "[[[1, 0], [0, 0]]]", "need 2 states"),
        ("intended", "[[[1, 0], [0, 0]], [[1, 0], [0, 1]]]", "state 1 has norm 1.41"),
        ("intended", "[[[1, 0], [0, 0]], [[1, 0], [0, null]]]", "state 1 has norm nan"),
        ("labels", "label\na\nb\na\n", "labels for samples 0 to 2"),
    ],
)
def test_files_that_do_not_match_the_counts(imported, tmp_path, option, content, cause):
    (tmp_path / "other.txt").write_text(content)
    with pytest.raises(InputError, match=cause):
        imported(
            [f"{n},{axis},0,1\n" for n in (0, 1) for axis in "XYZ"],
            **{option: tmp_path / "other.txt"},
        )


def test_pairs_need_qubits_but_no_labels(tmp_path):
    path = tmp_path / "pairs.csv"
    path.write_text("i,j,zeros,shots\n0,1,25,100\n")
    with pytest.raises(InputError, match="--qubits"):
        qjobs.import_counts(path, name="r", store=tmp_path)
    run = qjobs.import_counts(path, name="r", store=tmp_path, qubits=2)
    assert run.export(repair="none")["K_train"][0, 1] == 0.25
