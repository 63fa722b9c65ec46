import gzip
import io
import sys
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mmlseq.base.errors import InputError, Notice
from mmlseq.base.limits import MAX_COLUMNS, MAX_LINE_BYTES
from mmlseq.readers import delimited
from mmlseq.readers.tables import read_table
from mmlseq.readers.text import decode, read_text

pytestmark = pytest.mark.filterwarnings("ignore::mmlseq.base.errors.Notice")

CLEAN = "id,x,n\ncafé,1.5,3\ncafé,-2.25,\nb,1234.5,7\n"
EXPECTED = {"id": ["café", "café", "b"], "x": [1.5, -2.25, 1234.5], "n": [3, None, 7]}


@pytest.fixture
def read(tmp_path):
    def write_and_read(content, **options):
        path = tmp_path / "t.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, **options)

    return write_and_read


def plain(table):
    return {name: [None if pd.isna(value) else value for value in column] for name, column in table.items()}


SAVED = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned": "  id     x  n\ncafé   1.5  3\ncafé -2.25 NA\n   b 1234.5 7\n",
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "thousands points": "id;x;n\ncafé;1,5;3\ncafé;-2,25;\nb;1.234,5;7\n",
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "minus sign": CLEAN.replace("-", "−"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-32", "cp1252")},
    "separate accent": CLEAN.replace("é", "e\u0301", 1),
    "gzip": gzip.compress(CLEAN.encode()),
    "title": "My results\n\n" + CLEAN,
    "padded title": "Results,,\nExported,2024,\n,,\n" + CLEAN,
    "comments": "# a, b, c\n" + CLEAN.replace("\nb", "\n#checked\n# x, y, z\nb"),
    "excel hint": "sep=,\n" + CLEAN,
    "empty rows": CLEAN.replace("\nb", "\n\n  \n,,\nb") + ",,\n\n",
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "spaces": CLEAN.replace(",", " , "),
    "n/a": CLEAN.replace(",\n", ",#N/A\n"),
    "dashes": CLEAN.replace("n\n", "n\n,-,---\n"),
    "totals": CLEAN + "Total,1233.75,10\n",
    "pandas index": ",id,x,n\n0,café,1.5,3\n1,café,-2.25,\n2,b,1234.5,7\n",
    "r": '"id" "x" "n"\n"1" "café" 1.5 3\n"2" "café" -2.25 NA\n"3" "b" 1234.5 7\n',
}


@pytest.mark.parametrize("options", [{}, {"text": ["id"], "numeric": ["x"]}])
@pytest.mark.parametrize("form", SAVED)
def test_saved_forms_give_the_clean_table(read, form, options):
    assert plain(read(SAVED[form], **options)) == EXPECTED


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("1 2.5\n3 4\n", {0: [1, 3], 1: [2.5, 4]}),
        ("1,,3\n4,5,6\n", {0: [1, 4], 1: [None, 5], 2: [3, 6]}),
        ("0,1\n1,1\n", {0: [0, 1], 1: [1, 1]}),
        ("0,1\n.5,1\n", {"0": [0.5], "1": [1]}),
        ("a,1.5\na,2.5\n", {0: ["a", "a"], 1: [1.5, 2.5]}),
        ("id,2001,2002\na,1,2\n", {"id": ["a"], "2001": [1], "2002": [2]}),
        ("# x y\n1 2\n3 4\n", {"x": [1, 3], "y": [2, 4]}),
        ("1.5\n2\n", {0: [1.5, 2]}),
        ("x\n1,5\n2,25\n3\n", {"x": [1.5, 2.25, 3]}),
        ("x\n1,5\n2\n3\n", {"x": [1.5, 2, 3]}),
        ("wind speed\n1\n2\n", {"wind speed": [1, 2]}),
        ("page\nhome page\nabout us\n", {"page": ["home page", "about us"]}),
        ("room\nroom 1\nroom 2\n", {"room": ["room 1", "room 2"]}),
        ("a b\nx y\nz w\n", {"a": ["x", "z"], "b": ["y", "w"]}),
        ("Two words\nx y z\n1 2 3\n4 5 6\n", {"x": [1, 4], "y": [2, 5], "z": [3, 6]}),
        ("Title\nx y\n1 2\n4 5\n", {"x": [1, 4], "y": [2, 5]}),
        ('x\n1\n""\nNA\n2\n\n', {"x": [1, None, None, 2]}),
        ("x,y\n1,2\n,\n3,4\n,\n", {"x": [1, None, 3], "y": [2, None, 4]}),
        ("tag,n\n#a,1\nNA,2\n", {"tag": ["#a", "NA"], "n": [1, 2]}),
        ("code,n\n010,1\n10,2\n", {"code": ["010", "10"], "n": [1, 2]}),
        ("x,y\n1,2\n", {"x": [1], "y": [2]}),
        ("day,ip\n15.01.2024,10.0.0.1\n", {"day": ["15.01.2024"], "ip": ["10.0.0.1"]}),
        ("x,y\n", {"x": [], "y": []}),
    ],
)
def test_layouts(read, content, expected):
    assert plain(read(content)) == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("x,y\n1,2\n\n3,oops\n5,6\n", r"t.csv: line 4, column 'y': 'oops' is not a number"),
        ("x,y\nm,s\n1,2\n3,4\n", "line 2, column 'x'"),
        ("x,y\n1,5%\n2,6%\n", "line 2, column 'y': '5%'"),
        ("x;y\n1,5;1\n2.5;2\n3,5;3\n", "line 3, column 'x'"),
        ("x;y\n1,5;1.234\n2,5;2.000\n", "line 2, column 'y'.*thousands"),
        ('x,y\n1,"1,234"\n2,"2,500"\n', "line 2, column 'y'.*thousands"),
        ("x\n1\n\n2\n", "line 3 is empty"),
        ("x,y\n1,2\n3\n4,5\n", "line 3 has 1 cell"),
        ("x,y\n1,5,2,5\n3,5,4,5\n", "line 2 has 4 cell"),
        ("x,y\na,b,c\nd,e,f\n", "line 2 has 3 cell"),
        ('x,y\n1,2\n3,"4\n5,6\n', "line 3 has a quotation mark"),
        ("x,x\n1,2\n", "two columns are named 'x'"),
        ("\n \n", "no table"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "cut short"),
        (b"PK\x03\x04junk", "xlsx"),
        (CLEAN.encode("utf-16-le"), "NUL"),
    ],
)
def test_ambiguous_or_damaged_files_name_the_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_declared_columns(read):
    content = " Sym ,X,other\nNA,1,2\n010,NA,oops\n,3,4\n1.0,4,5\n"
    table = read(content, text=["sym"], numeric=["x"], only=True)
    assert plain(table) == {"sym": ["NA", "010", None, "1.0"], "x": [1, None, 3, 4]}
    assert plain(read(content, all_text=True))["X"] == ["1", "NA", "3", "4"]
    with pytest.raises(InputError, match="no column 'othr'; did you mean 'other'"):
        read(content, columns=["othr"])
    with pytest.raises(InputError, match="no column 'b'; the columns are 'id', 'x', 'n'"):
        read(CLEAN, text=["b"])
    with pytest.raises(InputError, match="line 2, column 'id'"):
        read(CLEAN, numeric=["id"])


def test_the_index_is_the_line_in_the_file(read):
    with pytest.warns(Notice, match="above the header"):
        table = read('Title\n\ns,x\na,1\n\n"b\nc",2\n# note\nd,3\n')
    assert (table.index.name, list(table.index)) == ("line", [4, 6, 9])
    assert list(read("# note\nx,y\n1,2\n3,4\n").index) == [3, 4]


def test_binary_formats(tmp_path):
    frame = pd.DataFrame(EXPECTED)
    frame.replace("café", "cafe\u0301").to_excel(tmp_path / "t.xlsx", index=False, startrow=2, startcol=1)
    frame.astype({"id": "category"}).to_parquet(tmp_path / "t.parquet")
    for name, first_line in [("t.xlsx", 4), ("t.parquet", 1)]:
        table = read_table(tmp_path / name)
        assert (plain(table), table.index[0]) == (EXPECTED, first_line)
        assert plain(read_table(tmp_path / name, text=["n"]))["n"] == ["3", None, "7"]
    np.save(tmp_path / "t.npy", np.array([[1.5, 2], [np.nan, 4]], dtype=">f8"))
    assert plain(read_table(tmp_path / "t.npy", numeric=["1"])) == {0: [1.5, None], "1": [2, 4]}
    np.save(tmp_path / "t.npy", np.array([{}], dtype=object))
    with pytest.raises(InputError, match="npy"):
        read_table(tmp_path / "t.npy")


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(SAVED["gzip"])))
    assert plain(read_table("-")) == EXPECTED


def test_limits_and_absent_files(read, tmp_path):
    with pytest.raises(InputError, match="line is longer"):
        read(gzip.compress(b"a" * (MAX_LINE_BYTES + 1), 1))
    assert len(read_text(tmp_path / "t.csv", max_bytes=2 * MAX_LINE_BYTES)) == MAX_LINE_BYTES + 1
    with pytest.raises(InputError, match="larger than the limit"):
        read_text(tmp_path / "t.csv", max_bytes=100)
    with pytest.raises(InputError, match="columns is more than the limit"):
        read("1," * MAX_COLUMNS + "1\n")
    with pytest.raises(InputError, match="absent.csv: No such file"):
        read_table(tmp_path / "absent.csv")


@given(st.text("aé€Дя表👩\x1b<>\n", min_size=1), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
def test_unicode_is_never_mistaken(text, encoding):
    assert decode(text.encode(encoding)) == text


@pytest.mark.parametrize("name", ["series/elk.csv", "series/occupancy.csv", "sequences/java_api_calls.csv.gz"])
def test_real_tables_agree_with_pandas(real_data, name):
    pd.testing.assert_frame_equal(read_table(real_data / name).reset_index(drop=True), pd.read_csv(real_data / name))


PIECES = [*",,;\t \n\n\n\"#'-.|=é٣\x1f\x85", "x", "y", "1", "0", "2.5", "1,234", "NA", "1e999", "inf", "Total"]
MARKS = st.sampled_from([b"", b"\x1f\x8b", b"PK\x03\x04", b"PAR1\x15", b"\x93NUMPY", b"\xff\xfe"])


@settings(max_examples=300)
@given(
    st.lists(st.sampled_from(PIECES), max_size=40).map("".join).map(str.encode)
    | st.builds(bytes.__add__, MARKS, st.binary()),
    st.sampled_from([{}, {"text": ["x"]}, {"numeric": ["y"], "only": True}]),
)
def test_any_bytes_give_a_table_or_one_line(tmp_path_factory, data, options):
    path = tmp_path_factory.getbasetemp() / "fuzz.csv"
    path.write_bytes(data)
    try:
        assert read_table(path, **options).index.is_unique
    except InputError as error:
        assert len(str(error).splitlines()) == 1


@pytest.mark.parametrize("gap", ["", "# a note, with, commas", "#"])
def test_rows_below_gaps_keep_their_line_numbers(tmp_path, gap):
    (path := tmp_path / "gaps.csv").write_text(f"x,s\n1.5,a\n{gap}\n{gap}\n2.5,#b\n\n#4,c\n{gap}")
    table = read_table(path, text=["x"])
    assert table.to_dict("index") == {2: {"x": "1.5", "s": "a"}, 5: {"x": "2.5", "s": "#b"}, 7: {"x": "#4", "s": "c"}}


@pytest.mark.parametrize("cells", [["0x10", "0x1F"], ["7", "010"], ["nan", "03"], ["12345678901234567", "1"]])
def test_codes_that_only_look_like_numbers_stay_text(tmp_path, cells):
    (path := tmp_path / "codes.csv").write_text("code,x\n" + "".join(f"{cell},1.5\n" for cell in cells))
    assert read_table(path)["code"].tolist() == cells


CELLS = st.sampled_from(["1.5", "-2.25", "3", "1e3", "", "NA", "?", " 4.5", "007", "a", '"x,y"', '"p\nq"', "Total"])


@settings(max_examples=300)
@given(
    rows=st.lists(st.lists(CELLS, min_size=2, max_size=2).map(",".join) | st.sampled_from(["", "# note"]), max_size=6),
    options=st.sampled_from([{}, {"text": ["x"]}, {"numeric": ["y"]}]),
)
def test_arrow_reads_what_pythons_reader_does(tmp_path_factory, rows, options):
    path = tmp_path_factory.getbasetemp() / "pieces.csv"
    path.write_text("\n".join(["x,y", "0.5,1.5", "2.50,3.5", *rows]))

    def outcome():
        try:
            return read_table(path, **options).pipe(lambda table: (table.to_csv(), list(table.dtypes)))
        except InputError as error:
            return str(error)

    with mock.patch.object(delimited, "split_regular", return_value=None):
        expected = outcome()
    assert outcome() == expected
