from collections import Counter
from itertools import combinations

import pytest

from qjobs.errors import InputError
from qjobs.strategies.basis_design import design_bases

SMALL = [(qubits, count) for qubits in (2, 3, 4) for count in range(4, min(12, 3**qubits))]


@pytest.mark.parametrize(("qubits", "count"), [(1, 3), *SMALL, (3, 26), (4, 13), (4, 81), (50, 24)])
def test_bases_are_distinct_and_share_each_qubit_evenly(qubits, count):
    bases = design_bases(qubits, count)
    assert len(set(bases)) == count
    assert {len(basis) for basis in bases} == {qubits}
    for column in zip(*bases, strict=True):
        assert all(abs(column.count(axis) - count / 3) < 1 for axis in "XYZ")


def test_nine_bases_on_four_qubits_are_an_orthogonal_array():
    for first, second in combinations(range(4), 2):
        assert len({basis[first] + basis[second] for basis in design_bases(4, 9)}) == 9


def test_neighbours_are_covered_evenly_along_a_wide_chain():
    bases = design_bases(30, 27)
    for q in range(28):
        pairs = Counter(basis[q : q + 2] for basis in bases)
        assert len(pairs) == 9
        assert max(pairs.values()) <= 4
        # Random bases would show about 17 of the 27 triples.
        assert len({basis[q : q + 3] for basis in bases}) >= 20


def test_a_design_is_the_same_every_time():
    assert design_bases.__wrapped__(6, 14) == design_bases(6, 14)


def test_more_bases_than_exist_are_refused():
    with pytest.raises(InputError, match="only 9 Pauli bases"):
        design_bases(2, 10)
