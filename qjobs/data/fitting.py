"""Fits a preprocessor. Only training rows ever reach this module."""

import numpy as np

from qjobs.data.columns import Column
from qjobs.data.encode import Encoding, encode
from qjobs.data.features import without_empty
from qjobs.data.impute import fit_imputer
from qjobs.data.keys import by_name, row_keys
from qjobs.data.preprocessor import Preprocessor
from qjobs.data.reduce import fit_autoencoder, fit_pca
from qjobs.data.rows import Target
from qjobs.data.spelling import counted, listing
from qjobs.errors import InputError
from qjobs.options import DataOptions


def fit_preprocessor(
    columns: list[Column],
    target: Target,
    options: DataOptions,
    notes: list[str],
    *,
    width: int,
    fixed_width: bool,
) -> Preprocessor:
    """Fit every step, and add to `notes` what was done. `prepare` explains the widths."""
    columns = without_empty(columns, notes)
    encoding_of = {column.name: Encoding.fit(column) for column in columns}

    def encoded_width(some: list[Column]) -> int:
        return sum(encoding_of[column.name].width for column in some)

    # A constant column should not cost a qubit, unless the columns are meant as the angles.
    varying = [column for column in columns if np.ptp(column.known) > 0]
    as_given = options.reduce == "none" or (
        options.scale == "none" and encoded_width(columns) <= width
    )
    enough = encoded_width(varying) >= (width if fixed_width else 1)
    if len(varying) < len(columns) and enough and not as_given:
        constant = [column.name for column in columns if np.ptp(column.known) == 0]
        notes.append(f"Left out as constant in the training rows: {listing(constant)}.")
        columns = varying
    for kind, how in (("category", "One-hot encoded"), ("date", "Read as days since 1970")):
        if names := [column.name for column in columns if column.kind == kind]:
            notes.append(f"{how}: {listing(names)}.")

    available = encoded_width(columns)
    method = options.reduce or ("pca" if available > width else "none")
    if fixed_width:
        _require_width(available, width, method)
    if method != "none":
        columns = by_name(columns)
    encodings = tuple(encoding_of[column.name] for column in columns)
    matrix, gaps = encode(encodings, columns)

    imputer = projection = None
    if options.impute == "stochastic":
        imputer = fit_imputer(matrix, gaps, options.seed)
        imputer.fill(matrix, gaps, row_keys(columns))
    if method != "none":
        width = min(width, available)
        if method == "pca":
            projection, share = fit_pca(matrix, width)
        else:
            projection, share = fit_autoencoder(matrix, width, options.seed)
        matrix = projection.apply(matrix)
        notes.append(
            f"{'PCA' if method == 'pca' else 'An autoencoder'} reduces "
            f"{counted(available, 'column')} to {width}, keeping {share:.0%} of the variance."
        )
    low, high, rescale = matrix.min(axis=0), matrix.max(axis=0), options.scale == "minmax"
    return Preprocessor(
        target, encodings, imputer, projection, low, high, rescale, options.bandwidth
    )


def _require_width(available: int, width: int, method: str) -> None:
    if available < width:
        advice = "Use fewer qubits, or more columns."
    elif available > width and method == "none":
        advice = "Choose columns with --features, or allow --reduce pca."
    else:
        return
    raise InputError(
        f"The feature map takes {counted(width, 'input')}, but the table gives "
        f"{counted(available, 'column')}. {advice}"
    )
