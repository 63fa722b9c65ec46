"""Cells and lines that have two readings: NA, a leading hash, a point, and a second header."""

import io

import numpy as np
import pandas as pd
import pytest

import mmlseq
from mmlseq import InputError, Notice, read_sequences, read_table, write_table
from tests.cli_runner import run

pytestmark = pytest.mark.filterwarnings("ignore::mmlseq.Notice")


@pytest.fixture
def saved(tmp_path):
    def save(text):
        path = tmp_path / "t.csv"
        path.write_text(text, encoding="utf-8")
        return path

    return save


def listed(column):
    return [None if pd.isna(cell) else cell for cell in column]


@pytest.mark.parametrize("options", [{}, {"all_text": True}])
@pytest.mark.parametrize(
    "text",
    [
        '"","s","x"\n"1","a",1.5\n"2",NA,2.5\n"3","NA",NA\n',
        '"s";"x"\n"a";1,5\nNA;2,5\n"NA";NA\n',
        '"s" "x"\n"1" "a" 1.5\n"2" NA 2.5\n"3" "NA" NA\n',
        '"s"\n"a"\nNA\n"NA"\n',
        '"s","note"\n"a","two\nlines"\nNA,NA\n"NA",""\n',
    ],
    ids=["write.csv", "write.csv2", "write.table", "one column", "a row of NA"],
)
def test_a_bare_na_is_missing_where_text_is_quoted(saved, text, options):
    assert listed(read_table(saved(text), **options)["s"]) == ["a", None, "NA"]


def test_na_inside_a_quoted_cell_stays_as_written(saved):
    table = read_table(saved('"s","n"\n"a,NA,b",1\n"say ""NA"" now",NA\n'))
    assert list(table["s"]) == ["a,NA,b", 'say "NA" now']


@pytest.mark.parametrize(
    "text",
    ['name,code\n"Korea, South",KR\nNamibia,NA\n', "from,code\nNA,KR\nKR,NA\n"],
    ids=["quotes only where needed", "not only at the end"],
)
def test_a_bare_na_is_otherwise_a_symbol(saved, text):
    assert list(read_table(saved(text), all_text=True)["code"]) == ["KR", "NA"]


@pytest.mark.parametrize(
    ("text", "symbols"),
    [
        ('"t1","t2","t3"\n"a","b","a"\n"b",NA,NA\n"a","b",NA\n', {"a", "b"}),
        ("t1,t2,t3\na,b,a\nb,NA,NA\na,b,NA\n", {"a", "b"}),
        ("t1\tt2\tt3\n1\t2\t1\n2\t1\tNA\n", {"1", "2"}),
        ('"t1","t2","t3"\n"a","b","NA"\n"b","a",NA\n', {"a", "b", "NA"}),
    ],
)
def test_na_that_pads_a_wide_table_is_no_symbol(saved, tmp_path, text, symbols):
    run("chains", saved(text), "--wide", "--n-classes", 1, "-o", tmp_path / "m.json")
    assert set(mmlseq.load(tmp_path / "m.json").symbols) - {"<end>"} == symbols


def test_padding_may_be_followed_by_other_columns(saved):
    table = read_table(saved("t1,t2,t3,sex\na,b,a,f\nb,NA,NA,m\n"), all_text=True)
    assert listed(table.iloc[1]) == ["b", None, None, "m"]


@pytest.mark.parametrize("text", ['"a","b","c"\n"b",NA,NA\n', "a b c\nb NA NA\n"])
def test_na_that_pads_lines_is_no_symbol(saved, text):
    assert read_sequences(saved(text)).tolist() == [["a", "b", "c"], ["b"]]


@pytest.mark.parametrize(
    "columns", [{"from": ["EU", "SA"], "to": ["SA", "NA"]}, {"home region": ["EU", "NA"]}, {"s": ["a", "NA"], "a;b": 1}]
)
def test_the_symbol_na_survives_writing(tmp_path, columns):
    table = pd.DataFrame(columns)
    write_table(table, tmp_path / "t.csv")
    assert read_table(tmp_path / "t.csv").to_dict("list") == table.to_dict("list")


def test_rows_that_start_with_a_hash_are_not_dropped(saved):
    table = pd.DataFrame({"site": np.repeat(["north", "# 2", "south"], 200), "x": np.arange(600) / 4})
    with pytest.raises(InputError, match=r"line 202: '# 2,50.0' \(and 199 more\) may be a comment or a row"):
        read_table(saved(table.to_csv(index=False)))
    remedied = table.to_csv(index=False).replace("# 2", '"# 2"')
    assert list(read_table(saved(remedied))["site"]) == list(table["site"])


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("s\tt\na\tb\n# of legs\tc\n", 3),
        ("tag n\nplain 1\n#news 2\n", 3),
        ("s\na\n# 5\nb\n", 3),
        ("s,x\n# 1,2.5\n# 2,3.5\n", 2),
        ("# 1,2.5\na,3.5\na,4.5\n", 1),
        ('s,x\n"two\nlines",1\n# 2,3\n', 4),
    ],
)
def test_a_comment_that_could_be_a_row_is_named(saved, text, line):
    with pytest.raises(InputError, match=f"line {line}: .* may be a comment or a row"):
        read_table(saved(text))


def test_a_row_of_numbers_may_be_commented_out(saved):
    with pytest.warns(Notice, match="1 comment.* from line 3"):
        assert list(read_table(saved("x,y\n1,2\n# 3,4\n5,6\n"))["x"]) == [1, 5]


def test_comments_among_sequences_are_pointed_out(saved):
    with pytest.warns(Notice, match="from line 3"):
        assert len(read_sequences(saved("# visits\na b\n# b a\nb\n"))) == 2


@pytest.mark.parametrize(
    "text",
    [
        "site;n\na;869\nb;1.228\n",
        "site;n\na;2.051\nb;1.228\n",
        "site\tn\na\t869\nb\t1.228\nc\tNA\n",
        "n\n-512\n1.228\n",
    ],
)
def test_a_point_that_may_group_thousands_is_refused(saved, text):
    with pytest.raises(InputError, match=r"line \d, column 'n': '\d.\d{3}'.* thousands separator"):
        read_table(saved(text))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x;n\n0.5;869\n1.5;1.228\n", [869, 1.228]),
        ("x,n\na,869\nb,1.228\n", [869, 1.228]),
        ("x\tn\na\t2.051\nb\t1.228\n", [2.051, 1.228]),
        ("n\n3\n9\n5.987\n", [3, 9, 5.987]),
        ("x;n\na;1.228\nb;1.228.000\n", [1228, 1228000]),
        ("x;n\n" + "a;1.228\n" * 300 + "b;0.5\n", [1.228] * 300 + [0.5]),
    ],
)
def test_other_cells_settle_what_a_point_means(saved, text, expected):
    assert list(read_table(saved(text))["n"]) == expected


def test_a_workbook_typed_with_decimal_commas_may_group_thousands(tmp_path):
    pd.DataFrame({"x": ["1,5", "2,25"], "n": ["869", "1.228"]}).to_excel(tmp_path / "t.xlsx", index=False)
    with pytest.raises(InputError, match="line 3, column 'n'"):
        read_table(tmp_path / "t.xlsx")


@pytest.mark.parametrize("options", [{}, {"numeric": ["x"]}])
@pytest.mark.parametrize("name", ["t.csv", "t.xlsx"])
@pytest.mark.parametrize(
    "levels", [[["left", "right"], ["x", "y"]], [["tracker"], ["nose", "tail"], ["x", "y"]]], ids=["two", "three"]
)
def test_a_header_of_several_rows_is_named_as_the_cause(tmp_path, levels, name, options):
    table = pd.DataFrame(np.arange(40).reshape(10, 4) / 4, columns=pd.MultiIndex.from_product(levels))
    (table.to_csv if name == "t.csv" else table.to_excel)(tmp_path / name)
    with pytest.raises(InputError, match="one header row"):
        read_table(tmp_path / name, **options)


def test_a_row_of_units_is_named_as_the_cause(saved):
    with pytest.raises(InputError, match="line 2 looks like a second header row"):
        read_table(saved("depth,speed\nm,m/s\n1,2\n3,4\n5,6\n"))


PLUMED = "#! FIELDS time phi psi\n#! SET min_phi -pi\n#! SET max_phi pi\n 0.000000 -1.5 2.25\n 1.000000 -1.25 2.5\n"


@pytest.mark.filterwarnings("error::mmlseq.Notice")
@pytest.mark.parametrize("runs", [1, 2])
def test_plumed_names_its_fields_in_a_comment(saved, runs):
    table = read_table(saved(PLUMED * runs), numeric=["phi"])
    assert list(table) == ["time", "phi", "psi"]
    np.testing.assert_array_equal(table, np.loadtxt(io.StringIO(PLUMED * runs)))


def test_a_plumed_restart_with_other_fields_is_refused(saved):
    with pytest.raises(InputError, match="line 6 names other fields"):
        read_table(saved(PLUMED + PLUMED.replace("phi psi", "psi phi")))
