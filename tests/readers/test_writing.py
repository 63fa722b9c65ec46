import csv

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mmlseq.base.errors import InputError
from mmlseq.readers.tables import read_table
from mmlseq.readers.writing import write_table

SYMBOLS = ["=1+1", "+a", "-a", "@x", "'=b", "'c", "-", "-5", "NA", "010", 'a,"b"', "a;=1", "# c", "é\nf", None]


@pytest.mark.parametrize("suffix", ["csv", "tsv", "csv.gz", "parquet", "xlsx"])
def test_our_output_reads_back(tmp_path, suffix):
    table = pd.DataFrame({"=name": SYMBOLS, "x": np.arange(len(SYMBOLS)) / 8 - 1, "n": range(len(SYMBOLS))})
    write_table(table, tmp_path / f"t.{suffix}")
    result = read_table(tmp_path / f"t.{suffix}", text=["=name"])
    pd.testing.assert_frame_equal(result.reset_index(drop=True), table)


@settings(max_examples=150)
@given(st.lists(st.text("a1=-'\",;#| .\t\n", min_size=1).map(str.strip).filter(bool), min_size=1), st.booleans())
def test_any_symbols_read_back(tmp_path_factory, symbols, alone):
    path = tmp_path_factory.getbasetemp() / "symbols.csv"
    write_table(pd.DataFrame({"s": symbols} | ({} if alone else {"n": 1})), path)
    assert list(read_table(path, text=["s"])["s"]) == symbols


@pytest.mark.parametrize("width", [1, 2])
def test_numbers_are_exact_and_missing_rows_survive(tmp_path, width):
    values = np.random.default_rng(0).normal(size=(6, width))
    values[[0, 3, 5]] = np.nan
    write_table(pd.DataFrame(values), tmp_path / "t.csv")
    np.testing.assert_array_equal(read_table(tmp_path / "t.csv"), values)


def test_a_spreadsheet_finds_no_formula(tmp_path):
    table = pd.DataFrame({"=h": ["=1+1", "\t=2", "@a", "-a"], "c": pd.Categorical(["+a"] * 4), "m": ["=a", 1, (), 2]})
    write_table(table, tmp_path / "t.csv")
    cells = [cell for row in csv.reader((tmp_path / "t.csv").read_text().splitlines()) for cell in row]
    assert len(cells) == 15
    assert not any(cell.startswith(tuple("=+-@\t")) for cell in cells)
    write_table(table, tmp_path / "t.xlsx")
    assert {cell.data_type for row in openpyxl.load_workbook(tmp_path / "t.xlsx").active for cell in row} == {"s"}


def test_standard_output(capsys):
    times = pd.to_datetime([0, 60], unit="s", utc=True)
    write_table(pd.DataFrame({"s": ["a", None], "x": [-0.5, np.nan], "t": times}, index=[7, 8]))
    assert capsys.readouterr().out == "s,x,t\na,-0.5,1970-01-01 00:00:00Z\n,,1970-01-01 00:01:00Z\n"


def test_a_failed_write_leaves_the_earlier_file(tmp_path):
    path = tmp_path / "t.xlsx"
    path.write_text("earlier")
    with pytest.raises(InputError, match="Excel cannot hold"):
        write_table(pd.DataFrame({"s": ["\x01"]}), path)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["earlier"]
