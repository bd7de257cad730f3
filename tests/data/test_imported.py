import numpy as np
import pytest

from qjobs.data.imported import open_counts, read_labels, read_pairs
from qjobs.errors import InputError


@pytest.fixture
def path(tmp_path):
    return tmp_path / "measured.csv"


@pytest.mark.parametrize(
    "content",
    [
        "i,j,zeros,shots\n0,1,25,100\n1,0,30,200\n",
        "0,1,25,100\n1,0,30,200\n",
        "Run 7\n\nShots; Zeros; J; I; note\n100;25;1;0;a\n200.0;30;0;1;b\n",
    ],
)
def test_counts(path, content):
    path.write_text(content)
    columns = read_pairs(open_counts(path))
    assert np.transpose(columns).tolist() == [
        [0, 1, 25, 100],
        [1, 0, 30, 200],
    ]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("0,1,101,100", "more than the row's shots"),
        ("0,1,0.25,100", "'zeros' holds '0.25'"),
        ("-1,1,5,100", "'i' holds '-1"),
        ("0,1000000000,5,100", "'j' holds"),
        ("0,1,0,0", "'shots' holds '0"),
        ("0,1,,100", "'zeros' holds ''"),
    ],
)
def test_impossible_counts(path, row, cause):
    path.write_text(f"i,j,zeros,shots\n0,0,9,10\n{row}\n")
    with pytest.raises(InputError, match=cause):
        read_pairs(open_counts(path))


@pytest.mark.parametrize(
    "content",
    [
        "label\n1\n-1\n1\n",
        "1\n-1\n+1\n",
        "yes\nno\nYes\n",
        ",species\n0,b\n1,a\n2,b\n",
        "i,label,note\n1,-1,x\n2,1,y\n0,1,z\n",
    ],
)
def test_labels(path, content):
    path.write_text(content)
    targets, target = read_labels(path)
    assert (targets.tolist(), target.task) == ([1, 0, 1], "classify")


def test_labels_can_be_values(path):
    path.write_text("y\n1\n2\n1\n")
    assert read_labels(path, "regress")[0].tolist() == [1, 2, 1]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("label\n1\n?\n0\n", "needs a label"),
        ("a,b\n1,2\n3,4\n", "which column"),
        ("i,label\n1,a\n2,b\n3,a\n", "from 0 to 2"),
    ],
)
def test_unusable_labels(path, content, cause):
    path.write_text(content)
    with pytest.raises(InputError, match=cause):
        read_labels(path)
