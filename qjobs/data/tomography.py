"""Reads per-sample counts in Pauli bases, and the states that the samples were meant to be."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from qjobs import limits
from qjobs.arrays import Array, Bools, Ints
from qjobs.data.imported import BASIS_COLUMNS, read_whole
from qjobs.data.table import TABLE_CELLS, TEXT, Table, require_size
from qjobs.errors import InputError
from qjobs.files import user_path

_SPREADSHEET_DIGITS = 15  # Excel and Calc turn any further digits of a number into zeros.
_NORM_TOLERANCE = 0.01  # Lets amplitudes that were rounded to three decimals pass.
_AS_TEXT = "Save the counts again from their source, keeping this column as text."


@dataclass(frozen=True)
class Outcomes:
    """One record for each outcome that was seen, sorted by sample, basis and bits.

    Attributes:
        bases: The distinct bases, in capitals. `basis` indexes them.
        bits: Shape (records, qubits), uint8.
    """

    bases: tuple[str, ...]
    sample: Ints
    basis: Ints
    bits: Array
    count: Ints


def read_outcomes(table: Table, *, reverse_bits: bool = False) -> Outcomes:
    """Read the columns `sample`, `basis`, `bitstring` and `count`, adding up repeated lines."""
    form = f"the form {','.join(BASIS_COLUMNS)}"
    indices = [table.index(name, form) for name in BASIS_COLUMNS]
    sample = read_whole(table, indices[0], 0, limits.SAMPLES - 1)
    letters = _read_bases(table, indices[1])
    bits = _read_bits(table, indices[2], len(letters[0]))
    count = read_whole(table, indices[3], 0, limits.SHOTS)

    shots = np.bincount(sample, count)
    if not shots.all():
        raise InputError(
            f"In {table.name!r}, sample {shots.argmin()} has no counts. Number the samples from 0, "
            "leaving none out."
        )
    limits.require_at_most(int(shots.max()), limits.SHOTS, "shots of one sample", "Import fewer.")
    seen = count > 0
    bases, basis = np.unique(letters[seen], return_inverse=True)
    advice = "Import fewer samples or bases."
    limits.require_at_most(len(bases), limits.IMPORTED_BASES, "distinct bases", advice)
    cells = len(shots) * len(bases) * bits.shape[1]
    limits.require_at_most(cells, TABLE_CELLS, "samples × distinct bases × qubits", advice)

    sample, bits = sample[seen], bits[seen, :: -1 if reverse_bits else 1]
    packed = np.packbits(bits, axis=1)
    order = np.lexsort((*packed.T[::-1], basis, sample))
    is_new = np.diff(sample[order] * len(bases) + basis[order]) != 0
    is_new |= np.diff(packed[order], axis=0).any(axis=1)
    starts = np.flatnonzero(np.r_[True, is_new])
    first, totals = order[starts], np.add.reduceat(count[seen][order], starts)
    return Outcomes(tuple(bases.tolist()), sample[first], basis[first], bits[first], totals)


def read_states(path: str | Path, samples: int, qubits: int) -> Array:
    """Read JSON that lists each sample's amplitudes as [re, im]. Returns complex unit vectors."""
    file = user_path(path)
    form = "a list with, for each sample, a list of its amplitudes as [re, im]"
    try:
        require_size(size=file.stat().st_size)
        content = file.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {str(path)!r}: {error.strerror}.") from None
    try:
        parts = np.array(json.loads(content), dtype=float)
    except (ValueError, TypeError, OverflowError, RecursionError):
        parts = np.empty(0)
    if parts.ndim != 3 or parts.shape[2] != 2:
        raise InputError(f"{file.name!r} must be JSON: {form}.")
    if parts.shape[:2] != (samples, 2**qubits):
        raise InputError(
            f"{file.name!r} holds {len(parts):,} states of {parts.shape[1]:,} amplitudes, but the "
            f"counts need {samples:,} states of 2^{qubits}."
        )
    norms = np.hypot.reduce(parts.reshape(samples, -1), axis=1)
    if (is_off := ~(np.abs(norms - 1) <= _NORM_TOLERANCE)).any():
        sample = is_off.argmax()
        raise InputError(f"In {file.name!r}, state {sample} has norm {norms[sample]:.3g}, not 1.")
    states: Array = parts @ [1, 1j] / norms[:, None]
    return states


def _read_bases(table: Table, index: int) -> Array:
    bases = np.strings.upper(np.strings.strip(table.cells[index].astype(TEXT)))
    advice = "A basis has one of X, Y and Z for each qubit."
    table.refuse_cells(index, ~_is_made_of(bases, "XYZ"), advice)
    widths = np.strings.str_len(bases)
    table.refuse_cells(index, widths != widths[0], f"{advice} The first has {widths[0]}.")
    limits.require_at_most(int(widths[0]), limits.QUBITS, "qubits", "Import fewer.")
    return bases


def _read_bits(table: Table, index: int, qubits: int) -> Array:
    """Each row's bits. Leading zeros that were lost by reading them as numbers are put back."""
    cells = table.cells[index]
    if cells.dtype.kind == "f":
        cells = np.strings.mod("%.15g", cells)
    texts = np.strings.replace(cells.astype(TEXT), " ", "")  # Qiskit puts one between registers.
    mangled = f"It was read as a number, probably by a spreadsheet, and has lost bits. {_AS_TEXT}"
    table.refuse_cells(index, np.strings.find(np.strings.upper(texts), "E+") > 0, mangled)
    advice = f"A bitstring has a 0 or a 1 for each of the {qubits} letters of its basis."
    widths = np.strings.str_len(texts)
    table.refuse_cells(index, ~_is_made_of(texts, "01") | (widths > qubits), advice)
    if (is_short := widths < qubits).any():
        kept_zeros = (np.strings.startswith(texts, "0") & (widths > 1)).any()
        table.refuse_cells(index, is_short & kept_zeros, advice)
        table.refuse_cells(index, is_short & (widths.max() > _SPREADSHEET_DIGITS), mangled)
    characters = np.strings.zfill(texts, qubits).astype(f"S{qubits}")
    bits: Array = characters.view(np.uint8).reshape(-1, qubits) - ord("0")
    return bits


def _is_made_of(texts: Array, characters: str) -> Bools:
    is_made: Bools = (texts != "") & (np.strings.strip(texts, characters) == "")
    return is_made
