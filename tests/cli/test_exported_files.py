"""Files as R, pandas and data loggers write them, and as other commands do."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mmlseq
from tests.cli_runner import run

KIND = np.arange(90) // 10 % 3
TABLE = pd.DataFrame({"id": np.repeat(["Ann", "Bob"], 45), "x": (KIND * 9 + np.sin(np.arange(90))).round(2)})
TIMES = pd.date_range("2024-01-30 22:00", periods=45, freq="7h").repeat(2)[np.r_[0:90:2, 1:90:2]]
FIT = "fit", "t.csv", "--sequence", "id", "--real", "x"


@pytest.fixture(autouse=True)
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    parameters = {"x": {"mean": [0, 9], "sd": [5, 5]}}
    chain = [[0.9, 0.1], [0.1, 0.9]]
    mmlseq.Model.from_parameters({"x": mmlseq.Gaussian()}, parameters, chain, sequence="id").save("m.json")


@pytest.mark.parametrize("unknown", ["", "NA"])
def test_labels_saved_as_floats_with_a_mark_for_unknown(unknown):
    labels = np.where((KIND < 2) & (TABLE.index % 3 == 0), KIND, np.nan)
    TABLE.assign(seen=labels).to_csv("t.csv", index=False, na_rep=unknown)
    run(*FIT, "--labels", "seen", "-o", "1.json")
    run("revise", "1.json", "t.csv", "-o", "2.json")
    for model in map(mmlseq.load, ["1.json", "2.json"]):
        assert list(model.classes) == [0, 1, 2] and "labels" in model.message_length.parts
        assert model.parameters["x"]["mean"] == pytest.approx([0, 9, 18], abs=0.3)


def test_a_listed_class_may_be_called_na():
    TABLE.assign(seen=np.array(["EU", "NA", "SA"])[KIND]).to_csv("t.csv", index=False)
    assert "list it in --classes" in run(*FIT, "--labels", "seen").err
    assert "--classes" not in run(*FIT, "--labels", "seen", "--classes", "EU,NA,SA").err


@pytest.mark.parametrize("form", ["%Y-%m-%d %H:%M:%S.000", "%d/%m/%Y %H:%M", "%m/%d/%Y", "%d-%b-%Y %H:%M:%S", None])
def test_rows_out_of_time_order_are_pointed_out(form):
    table = TABLE.assign(born="2020-05-01", when=TIMES.strftime(form) if form else TIMES)
    name = "t.csv" if form else "t.parquet"
    mmlseq.write_table(table, name)
    assert not run("score", "m.json", name).err
    mmlseq.write_table(table[::-1], name)
    assert "column 'when' goes back at line" in run("score", "m.json", name).err


def test_the_end_of_summer_time_is_no_disorder():
    local = pd.date_range("2024-10-26 20:00", periods=90, freq="10min", tz="Europe/London")
    TABLE.assign(when=local.tz_localize(None)).to_csv("t.csv", index=False)
    assert not run("score", "m.json", "t.csv").err


def test_an_id_in_two_cases_is_pointed_out():
    TABLE.assign(id=TABLE["id"].mask(TABLE.index == 5, "ann")).to_csv("t.csv", index=False)
    assert "both 'Ann' and 'ann'" in run("score", "m.json", "t.csv").err


def test_names_may_differ_in_case_between_files():
    TABLE[:45].assign(note="a").to_csv("a.csv", index=False)
    TABLE[45:].assign(note="b").rename(columns=str.upper).to_csv("b.csv", index=False)
    assert list(run("classify", "m.json", "a.csv", "b.csv").table["note"]) == ["a"] * 45 + ["b"] * 45


def test_imputed_counts_can_be_scored():
    mmlseq.Model.from_parameters({"k": mmlseq.Poisson()}, {"k": {"rate": [2.7]}}).save("k.json")
    Path("t.csv").write_text("k\n1\nNA\n")
    run("impute", "k.json", "t.csv", "-o", "filled.csv")
    assert Path("filled.csv").read_text() == "k\n1\n3\n"
    run("score", "k.json", "filled.csv")


@pytest.mark.filterwarnings("ignore::mmlseq.Notice")
@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ('"TOA5","hut","CR1000"\n"RECORD","x"\n"RN","degC"\n"","Avg"\n0,1.5\n1,"NAN"\n', [5, 6]),
        ("id x\n1 a 1.5\n2 a NA\n", [2, 3]),
    ],
)
def test_tables_of_a_logger_and_of_r(text, lines):
    Path("t.dat").write_text(text)
    table = mmlseq.read_table("t.dat", numeric="x")
    assert list(table.index) == lines and list(table["x"].fillna(0)) == [1.5, 0]


def test_refusals_name_their_cause():
    Path("t.mat").write_bytes(b"MATLAB 5.0 MAT-file\0\x81")
    assert "MATLAB .mat file" in run("fit", "t.mat", status=2).err
    Path("t.csv").write_text('"mass, kg",b\n1,2\n')
    assert '"mass, kg"' in run("fit", "t.csv", "--real", "mass, kg", status=2).err
