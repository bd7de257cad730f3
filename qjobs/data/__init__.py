"""From a table to angles: read, choose columns, split, encode, reduce, scale.

Start at `table.read_table` and `prepare.prepare`. Delimited text and the bundled sets need numpy
alone, because importing pandas or scikit-learn takes longer than a small job does.
"""
