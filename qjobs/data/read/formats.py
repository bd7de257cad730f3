"""Reads Parquet, ARFF and LIBSVM, each by its library, and names formats that we do not read."""

import html
import io
import re
from typing import BinaryIO, TextIO

from qjobs.data.read.frames import from_frame
from qjobs.data.table import Table, require_size
from qjobs.errors import InputError
from qjobs.options import DataOptions

_UNREAD = {
    "Qiskit's QPY": ".qpy",
    "pickle": ".pkl .pickle .joblib",
    "NumPy": ".npy .npz",
    "SPSS": ".sav .zsav .por",
    "Stata": ".dta",
    "SAS": ".sas7bdat .xpt",
    "HDF5": ".h5 .hdf .hdf5",
    "MATLAB": ".mat",
    "R's own": ".rds .rda .rdata",
    "OpenDocument": ".ods",
    "binary Excel": ".xlsb",
    "Arrow": ".feather .arrow",
    "SQLite": ".sqlite .sqlite3",
    "JSON": ".json .jsonl .ndjson",
    "markup": ".xml .html",
    "archive": ".zip .tar .tgz .7z .rar .zst",
}
_LIBSVM_LINE = re.compile(rb"[-+]?[\d.]+([ \t]+\d+:[-+.\deE]+){2,}[ \t]*\r?\n")


def refuse_unread(name: str, suffix: str) -> None:
    for kind, suffixes in _UNREAD.items():
        if suffix in suffixes.split():
            raise InputError(
                f"{name!r} is in {kind} format, which qjobs does not read. Give a table as CSV, "
                "Excel, Parquet, ARFF or LIBSVM, or in Python as a DataFrame."
            )


def read_parquet(name: str, stream: BinaryIO, options: DataOptions) -> Table:
    import pyarrow.parquet

    about = pyarrow.parquet.read_metadata(stream)
    size = sum(about.row_group(i).total_byte_size for i in range(about.num_row_groups))
    require_size(rows=about.num_rows, columns=about.num_columns, size=size)
    # As dictionaries, repeated texts stay small until their full size has been checked.
    file = pyarrow.parquet.ParquetFile(stream, read_dictionary=range(about.num_columns))
    return from_frame(name, file.read().to_pandas(), options)


def read_arff(name: str, text: TextIO, options: DataOptions) -> Table:
    import pandas as pd
    from scipy.io.arff import loadarff

    # SciPy holds categories as ASCII, so other letters pass through it as character references.
    escaped = text.read().encode("ascii", "xmlcharrefreplace").decode()
    frame = pd.DataFrame(loadarff(io.StringIO(escaped, newline=None))[0])
    frame = frame.map(lambda cell: html.unescape(cell.decode()) if type(cell) is bytes else cell)
    return from_frame(name, frame.rename(columns=html.unescape), options)


def is_libsvm(suffix: str, content: bytes) -> bool:
    """Most published LIBSVM files have no suffix, so their first line must tell."""
    return suffix in (".libsvm", ".svm", ".svmlight") or bool(_LIBSVM_LINE.match(content))


def read_libsvm(name: str, content: bytes) -> Table:
    """The label is `column1` and index k is column k + 1, whichever indices a file holds."""
    from sklearn.datasets import load_svmlight_file

    rows, labels = load_svmlight_file(io.BytesIO(content), zero_based=True)
    require_size(rows=rows.shape[0], columns=rows.shape[1])
    columns = {f"column{k + 1 if k else 0}": cells for k, cells in enumerate(rows.toarray().T)}
    if 0 not in rows.indices:
        del columns["column0"]
    cells = (labels, *columns.values())
    return Table(name, ("column1", *columns), cells, default_target="column1", is_sparse=True)
