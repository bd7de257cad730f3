import bz2
import gzip
import re
import subprocess
import sys
from datetime import date

import numpy as np
import openpyxl
import pandas as pd
import pytest
import xlwt
from hypothesis import given
from hypothesis import strategies as st
from sklearn import datasets

from qjobs import limits
from qjobs.data.columns import read_column
from qjobs.data.prepare import prepare
from qjobs.data.read.delimited import read_delimited
from qjobs.data.read.sources import read_table
from qjobs.errors import InputError
from qjobs.options import DataOptions

CLEAN = """\
mass,body type,depth,label
1250.5,van,-0.25,yes
980.25,coupe,1.5,no
2100,van,0.75,no
1430.75,coupe,2,yes
"""
EXPECTED = [[1250.5, 0, 1, -0.25], [980.25, 1, 0, 1.5], [2100, 0, 1, 0.75], [1430.75, 1, 0, 2]]
AS_GIVEN = {"reduce": "none", "scale": "none", "split": "ordered", "test": 0}


def load(source, **given):
    options = DataOptions(**{"target": "label"} | AS_GIVEN | given)
    return prepare(read_table(source, options), options, width=4, fixed_width=False)


@pytest.fixture
def saved(tmp_path):
    def save(content, name="cars.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


def numbered(header):
    lines = CLEAN.splitlines()
    return "\n".join([header + lines[0], *(f"{n},{line}" for n, line in enumerate(lines[1:]))])


SPELLINGS = {
    "byte-order mark": "\ufeff" + CLEAN,
    "windows lines": CLEAN.replace("\n", "\r\n"),
    "old mac lines": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "thousands points": CLEAN.replace(",", ";").replace(".", ",").replace("1250", "1.250"),
    "thousands commas": CLEAN.replace("1250.5", '"1,250.5"'),
    "thousands spaces": CLEAN.replace("1250", "1\u00a0250"),
    "exponent and minus sign": CLEAN.replace("2100", "2.1E+03").replace("-", "−"),
    "padded quotes": CLEAN.replace(",van,", ',\t"van"  ,').replace("no\n", '"no" \n'),
    "repeated tabs": CLEAN.replace(",", "\t").replace("van\t0", "van\t\t0"),
    "runs of spaces and tabs": CLEAN.replace("body type", '"body type"').replace(",", " \t\t "),
    "index saved thrice": re.sub(r"(?m)^(\d),", r"\1,\1,\1,", numbered(",Unnamed: 0,Unnamed: 0,")),
    "spaces": CLEAN.replace(",", " , "),
    "letter case": CLEAN.replace("label", "LABEL").replace("van,0", "Van,0"),
    "empty rows": CLEAN.replace("no\n", "no\n\n,,,\n  \n"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "title": "Cars, March 2024\n\n" + CLEAN,
    "padded details": "Cars,,,\nRows,4,,\n,,,\n" + CLEAN,
    "group names": "size,shape,,result\n" + CLEAN,
    "saved index": numbered(","),
    "index saved twice": numbered("Unnamed: 0,"),
    "row names from R": numbered(""),
    "identifier": numbered("CarID,"),
}


@pytest.mark.parametrize("content", SPELLINGS.values(), ids=SPELLINGS)
def test_spelling_changes_nothing(saved, content):
    data = load(saved(content))
    assert data.train.angles.tolist() == EXPECTED
    assert data.train.targets.tolist() == [1, 0, 0, 1]
    assert np.array_equal(data.train.keys, load(saved(CLEAN)).train.keys)


def test_every_container_gives_the_same_rows(saved, tmp_path):
    frame = pd.read_csv(saved(CLEAN))
    frame.to_excel(tmp_path / "cars.xlsx", startrow=2)
    frame.to_parquet(tmp_path / "cars.parquet")
    packed = saved(gzip.compress(CLEAN.encode()), "cars.csv.gz")
    for source in (frame, tmp_path / "cars.xlsx", tmp_path / "cars.parquet", packed):
        assert load(source).train.angles.tolist() == EXPECTED
    assert read_table(packed).name == "cars"


def test_a_workbook_names_its_other_sheets(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["About"])
    book.active.append(["Cars of 2024"])
    sheet = book.create_sheet("Data")
    for row in [["x", "label"], [1.5, "a"], ["2.5", "b"]]:
        sheet.append(row)
    book.save(tmp_path / "cars.xlsx")
    with pytest.raises(InputError, match="--sheet chooses from 'Data'"):
        load(tmp_path / "cars.xlsx")
    assert load(tmp_path / "cars.xlsx", sheet="data").train.angles.tolist() == [[1.5], [2.5]]


@pytest.mark.parametrize("content", ["1.5,2,a\n3,4,b\n5,6,a\n", "1.5  2 0\n 3 4 1\n5 6  0\n"])
def test_without_a_header_no_row_is_lost(saved, content):
    data = load(saved(content), target="column3")
    assert data.train.angles.tolist() == [[1.5, 2], [3, 4], [5, 6]]


def test_spaces_then_a_tab_before_a_quoted_name(saved):
    table = read_table(
        saved('18.0   8  307.\t"big red one"\n15.5   ?  98.\t"small one"\n'),
        DataOptions(target="column1"),
    )
    assert [cells.tolist() for cells in table.cells] == [
        ["18.0", "15.5"],
        ["8", "?"],
        ["307.", "98."],
        ["big red one", "small one"],
    ]


def test_a_late_repeated_tab_is_padding_but_one_in_a_full_row_is_a_gap(saved):
    table = read_table(saved("a\tb\tc\n" + "1\t2\t3\n" * 200 + "4\t\t5\t6\n7\t\t9\n"))
    assert [cells[-2:].tolist() for cells in table.cells] == [["4", "7"], ["5", ""], ["6", "9"]]


def test_no_header_drops_no_row_as_a_title(saved):
    path = saved("seven,,,\n" + "one,2,3,4\ntwo,5,6,8\n" * 2)
    assert read_table(path, DataOptions(header=False)).cells[0][0] == "seven"
    with pytest.raises(InputError, match="line 1 has 1 cell"):
        read_table(saved("Title\n1,2\n3,5\n6,7\n"), DataOptions(header=False))


@pytest.mark.parametrize(
    ("last", "is_summary"),
    [
        ("5,41,average", False),
        ("21,41,total", False),
        ("4,55,fair", False),  # One mean alone may be chance.
        ("21,220,", True),
        ("5.25,55,overall", True),
        ("5.3,220,whatever", True),
        (",220,", True),
    ],
)
def test_a_summary_is_known_by_its_numbers(saved, last, is_summary):
    path = saved(f"age,price,state\n1,10,good\n3,40,poor\n8,70,good\n9,100,poor\n{last}\n")
    if is_summary:
        with pytest.raises(InputError, match=r"line 6\) sums up"):
            read_table(path)
    else:
        assert len(read_table(path)) == 5


def test_padding_does_not_hide_an_unclosed_quote(saved):
    with pytest.raises(InputError, match="unclosed quote"):
        read_table(saved('x,label\n1,"a"  \n2,"b\n3,c\n'))


def test_arff(saved):
    head = "% Cars\n@relation cars\n@attribute mass numeric\n@attribute 'body type' {van,coupé}\n"
    head += "@attribute depth real\n@attribute label {yes,no}\n@data\n"
    data = load(saved(head + CLEAN.partition("\n")[2].replace("coupe", "coupé"), "cars.arff"))
    assert data.train.angles.tolist() == EXPECTED
    assert data.preprocessor.encodings[1].categories == ("coupé", "van")
    assert data.target.classes == ("no", "yes")


@pytest.mark.parametrize("name", ["heart.libsvm", "heart_scale"])
def test_libsvm_columns_keep_their_index_in_new_rows(saved, name):
    data = load(saved("+1 1:0.5 3:2 \n-1 2:7 3:4\n", name), target=None)
    assert data.train.angles.tolist() == [[0.5, 0, 2], [0, 7, 4]]
    assert (data.target.name, data.target.classes) == ("column1", ("-1", "1"))
    rows, _ = data.preprocessor.transform(read_table(saved("0 2:3\n", "new.libsvm")))
    assert rows.angles.tolist() == [[0, 3, 0]]


def test_xls_gives_its_first_visible_sheet(tmp_path):
    book = xlwt.Workbook()
    book.add_sheet("Hidden").visibility = 1
    sheet, as_date = book.add_sheet("Data"), xlwt.easyxf(num_format_str="DD/MM/YY")
    for row, cells in enumerate([["Cars"], [], ["x", "label", "day"], [1.125, "a"], [2, "b"]]):
        for column, cell in enumerate(cells):
            sheet.write(row, column, cell)
    sheet.write(3, 2, date(1970, 2, 1), as_date)
    sheet.write(4, 2, date(1970, 1, 3), as_date)
    book.save(tmp_path / "cars.xls")
    assert load(tmp_path / "cars.xls").train.angles.tolist() == [[1.125, 31], [2, 2]]


@pytest.mark.parametrize(
    ("name", "kind"),
    [("a.qpy", "QPY"), ("a.pkl.gz", "pickle"), ("a.SAV", "SPSS"), ("a.dta", "Stata")],
)
def test_other_formats_are_named(saved, name, kind):
    with pytest.raises(InputError, match=f"{kind} format, which qjobs does not read"):
        read_table(saved(b"\x80\x04", name))


def test_a_file_from_savetxt(tmp_path):
    np.savetxt(tmp_path / "saved.txt", [[0.1, 0], [0.2, 1]], header="x label")
    assert load(tmp_path / "saved.txt").train.angles.tolist() == [[0.1], [0.2]]


@pytest.mark.parametrize("header", ["400,410,label", "0,1,2"])
def test_numbers_can_be_headers(saved, header):
    table = read_table(saved(header + "\n1,2,0\n3,4,1\n"))
    assert (table.headers, len(table)) == (tuple(header.split(",")), 2)


@given(st.lists(st.floats(-1e100, 1e100), min_size=1, max_size=5), st.sampled_from(["1", "word"]))
def test_floats_are_read_exactly(values, other):
    content = "x,other\n" + "".join(f"{value!r},{other}\n" for value in values)
    table = read_delimited("floats", content.encode(), DataOptions())
    assert read_column(table, 0).values.tolist() == values


@pytest.mark.parametrize("cell", ["about 2", "#DIV/0!", "2_0", "$21", "inf", "1e999"])
def test_a_bad_cell_is_named(saved, cell):
    with pytest.raises(InputError) as refusal:
        load(saved(CLEAN.replace("2100", cell)))
    assert f"row 3 (line 4), column 'mass' holds {cell!r}" in str(refusal.value)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("x,label\n", "no data rows"),
        (CLEAN.replace("van,0.75", "0.75"), "line 4 has 3 cells"),
        (CLEAN.replace("2100", "2,100"), "line 4 has 5 cells"),
        (CLEAN.replace(",no", ',"no', 1), "line 3 .* unclosed quote"),
        (CLEAN.replace("depth", "mass"), "several columns named 'mass'"),
        (CLEAN + "5761.5,Total,4,\n", r"line 6\) sums up"),
        (CLEAN.encode("utf-16"), "--encoding"),
        ('x,label\n"1,250",a\n980,b\n', "'1,250'. That could mark decimals or thousands"),
        ("x;label\n1.250;a\n980;b\n", "'1.250'. That could .* Pass --decimal"),
        ("x,label\n1.250 €,a\n980 €,b\n", "'1.250 €'. That could mark decimals"),
        ("x,label\n5 kg,a\n7 lb,b\n6 kg,b\n", "'7 lb'. The column needs numbers in 'kg'"),
        ("day,label\n01/02/2024,a\n03/02/2024,b\n", "'01/02/2024'. Pass --dates day-first"),
        ("day,label\n2024-02-30,a\n2024-02-01,b\n", "not a valid date"),
    ],
)
def test_refusals_name_the_cause(saved, content, cause):
    with pytest.raises(InputError, match=cause):
        load(saved(content))


def test_options_settle_what_is_ambiguous(saved):
    path = saved("x;day;label\n1.250;01/02/1970;é\n980;02/01/1970;b\n".encode("cp1252"))
    data = load(path, decimal=",", dates="day-first", encoding="cp1252")
    assert data.train.angles.tolist() == [[1250, 31], [980, 1]]
    assert data.target.classes == ("b", "é")


@pytest.mark.parametrize(
    "days",
    [
        ("1970-02-01", "1970-01-13T14:00+02:00"),
        ("01.02.1970", "13.01.1970 12:00"),
        ("2/1/70", "1/13/70 12:00 PM"),
        ("1 Feb 1970", '"January 13, 1970 12:00"'),
    ],
)
def test_dates_become_days(saved, days):
    data = load(saved("day,label\n{},a\n{},b\n".format(*days)))
    assert data.train.angles.tolist() == [[31], [12.5]]


@pytest.mark.parametrize("suffix", ["none", "csv.gz", "xlsx", "parquet", "xls", "arff", "libsvm"])
def test_unreadable_files_are_input_errors(saved, tmp_path, suffix):
    name = "none.csv" if suffix == "none" else f"bad.{suffix}"
    if name.startswith("bad"):
        saved("not what the name says", name)
    with pytest.raises(InputError, match=name):
        read_table(tmp_path / name)


def test_size_limits_count_what_is_unpacked(saved, tmp_path, monkeypatch):
    pd.DataFrame({"x": ["long " * 100] * 100}).to_parquet(tmp_path / "big.parquet")
    monkeypatch.setattr(limits, "TABLE_BYTES", 10_000)
    for path in (saved(bz2.compress(b"1,2\n" * 9999), "big.csv.bz2"), tmp_path / "big.parquet"):
        with pytest.raises(InputError, match="uncompressed bytes are more than the limit"):
            read_table(path)


@pytest.mark.parametrize("what", ["rows", "columns"])
def test_shape_limits(saved, monkeypatch, what):
    monkeypatch.setattr(limits, f"TABLE_{what.upper()}", 3)
    with pytest.raises(InputError, match=f"4 {what} are more than the limit of 3"):
        read_table(saved(CLEAN))


@pytest.mark.parametrize("name", ["iris", "wine", "breast-cancer", "digits", "diabetes"])
def test_bundled_sets_match_scikit_learn(name):
    reference = getattr(datasets, "load_" + name.replace("-", "_"))()
    data = load(name, target=None)
    assert data.columns == tuple(reference.feature_names)
    np.testing.assert_allclose(data.train.angles, reference.data, rtol=0, atol=1e-15)
    assert np.array_equal(data.train.targets, reference.target)
    assert data.target.task == ("regress" if name == "diabetes" else "classify")


def test_text_imports_nothing_heavy(saved):
    script = """
import sys
from qjobs.options import DataOptions
from qjobs.data.prepare import prepare
from qjobs.data.read.sources import read_table
prepare(read_table(sys.argv[1]), DataOptions(target="label"), width=2, fixed_width=True)
assert not {"pandas", "scipy", "sklearn"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script, saved(CLEAN)], check=True)
