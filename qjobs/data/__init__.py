"""From a table to angles: read, choose columns, split, encode, reduce, scale.

Start at `read.sources.read_table` and `prepare.prepare`. Delimited text needs numpy alone, because
importing pandas or scikit-learn takes longer than a small job does.
"""
