import pandas as pd
import pytest

import mmlseq
from tests.cli_runner import run


@pytest.fixture(autouse=True)
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    parameters = {"x": {"mean": [0, 50, 100], "sd": [1, 1, 1]}}
    mmlseq.Model.from_parameters({"x": mmlseq.Gaussian(0.1)}, parameters).save("model.json")
    (tmp_path / "rows.csv").write_text("x\n0.1\n50.2\n0.3\n")


def test_classify_counts_the_rows_of_each_class():
    assert run("classify", "model.json", "rows.csv", "--json").json["counts"] == [2, 1, 0]
    assert run("classify", "model.json", "rows.csv", "--json", "-o", "out.csv").json["output"] == "out.csv"
    assert pd.read_csv("out.csv")["class"].tolist() == [0, 1, 0]


def test_a_mixture_of_chains_is_summarised_too():
    mmlseq.fit_chains([list("abab"), list("ba")] * 3, n_classes=1).save("chains.json")
    assert run("simulate", "chains.json", "--sequences", 4, "-o", "drawn.csv", "--json").json["n_sequences"] == 4
    assert run("classify", "chains.json", "drawn.csv", "--json").json["counts"] == [4]


@pytest.mark.parametrize(
    "command", [["simulate", "model.json", "-n", 7], ["dihedrals", mmlseq.example_structures() / "4cup.cif.gz"]]
)
def test_the_summary_counts_the_rows_written(command):
    assert run(*command, "-o", "out.csv", "--json").json["n_rows"] == len(pd.read_csv("out.csv"))
    assert "share standard output" in run(*command, "-o", "-", "--json", status=2).err


def test_a_report_needs_a_file_beside_its_summary():
    assert run("report", "model.json", "-o", "page.html", "--json").json["n_classes"] == 3
    assert "give -o a file" in run("report", "model.json", "--json", status=2).err
