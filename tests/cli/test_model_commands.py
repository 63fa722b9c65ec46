import numpy as np
import pandas as pd
import pytest

import mmlseq as m
from tests.cli_runner import run
from tests.model_builder import drawn, stated

TRUTH = stated("x", "symbol")
TABLE = drawn(TRUTH, [60, 40]).round(2).assign(note="007")


@pytest.fixture
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TABLE.to_csv("rows.csv", index=False)
    model = TRUTH.refit(TABLE)
    model.save("model.json")
    return model


def test_filter_forecast_paths_and_residuals_are_the_models(model):
    files = "model.json", "rows.csv"
    assert np.allclose(run("filter", *files).table[["p(0)", "p(1)"]], model.filter(TABLE), atol=1e-6)
    forecast = run("forecast", *files, "--steps", 2).table.set_index(["id", "step"])
    assert np.allclose(forecast["p(1)"], model.forecast(TABLE, 2)[1], atol=1e-6)
    assert np.allclose(forecast["x high"], model.forecast_attributes(TABLE, 2)["x high"])
    assert run("paths", *files, "-n", 2).table["path 1"].equals(model.sample_paths(TABLE, 2, 0)[1])
    assert np.allclose(run("residuals", *files).table["x residual"], model.residuals(TABLE)["x"], 0, 1e-6, True)


def test_impute_keeps_the_other_columns(model):
    result = run("impute", "model.json", "rows.csv")
    assert result.out.splitlines()[1].endswith(",007")
    pd.testing.assert_frame_equal(result.table[["x", "symbol"]], model.impute(TABLE)[["x", "symbol"]])


def test_models_made_from_a_file_compare_with_those_made_from_a_table(model):
    run("revise", "model.json", "rows.csv", "--merge", "0,1", "-o", "one.json")
    run("revise", "one.json", "rows.csv", "--split", "0", "-o", "two.json")
    rows = run("compare", "one.json", "two.json", "model.json", "--json").json
    assert [row["n_classes"] for row in rows] == [2, 2, 1]
    assert "bic" in run("compare", "one.json", "model.json", "--data", "rows.csv").out
    model.refit(TABLE.head(50)).save("half.json")
    assert "different data" in run("compare", "model.json", "half.json", status=2).err


def test_counts_saves_each_model(model):
    rows = run("counts", "model.json", "rows.csv", "--counts", "1,3", "-o", "rivals", "--json").json
    assert [row["n_classes"] for row in rows] == [1, 3]
    assert m.load("rivals/3-classes.json").message_length.total == pytest.approx(rows[1]["total"])


def test_standard_errors_dwell_times_and_the_figure(model, tmp_path):
    files = "model.json", "rows.csv"
    rows = run("standard-errors", *files, "--level", 0.5, "--replicates", 3, "--json").json
    assert [row["se"] for row in rows] == pytest.approx(model.standard_errors(TABLE, 0.5, replicates=3)["se"].tolist())
    assert run("dwell-times", *files, "--json").json[0]["mean"] == pytest.approx(1 / model.transitions[0, 1])
    run("residuals", *files, "--plot", "checks.svg")
    assert "Residual seen" in (tmp_path / "checks.svg").read_text()


@pytest.mark.parametrize("command", ["filter", "forecast", "impute", "residuals", "revise", "standard-errors"])
def test_a_bad_value_is_reported_by_line(model, command):
    error = run(command, "model.json", "-", stdin="x,symbol,id\n1,a,0\n2,z,0\n", status=2).err
    assert "line 3, column 'symbol'" in error


def test_dwell_times_explain_a_missing_duration(model):
    TABLE[:1].to_csv("one.csv", index=False)
    result = run("dwell-times", "model.json", "one.csv")
    assert "no visit to the class ends" in result.err
    assert "inf" not in result.out and "nan" not in result.out


@pytest.mark.parametrize("is_open", [False, True])
def test_truth_values_and_whole_numbers_match_however_a_file_spells_them(model, is_open):
    table = TABLE.assign(wet=TABLE["x"] > 1, code=(TABLE.index % 3).where(TABLE.index > 0))
    table["seen"] = table["wet"][::5] * 1
    attributes = {"wet": m.Categorical(open=is_open), "code": m.Categorical(open=is_open)}
    fitted = m.fit(table, attributes, sequence="id", labels="seen", n_classes=2)
    fitted.save("truths.json")
    table.to_parquet("rows.parquet")
    table.assign(wet=table["wet"].astype(str).str.upper()).to_csv("rows.csv", index=False)
    for file in ("rows.csv", "rows.parquet"):
        length = run("revise", "truths.json", file, "--max-iter", 0, "--json").json["message_length"]
        assert length["total"] == pytest.approx(fitted.message_length.total)
    assert ",FALSE,1.0," in run("classify", "truths.json", "rows.csv").out


def test_parquet_columns_pass_through_with_their_types(model):
    times = pd.date_range("2024", periods=len(TABLE), freq="h", tz="Europe/Oslo", unit="ms")
    table = TABLE.assign(time=times, depth=0.5, wet=True, tag=2**60 + 1)
    table.to_parquet("rows.parquet")
    run("classify", "model.json", "rows.parquet", "-o", "classes.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet("classes.parquet")[table.columns], table, check_dtype=False)


def test_a_forecast_names_the_files_that_are_its_sequences(model):
    m.fit(TABLE, {"x": m.Gaussian()}, n_classes=1).save("plain.json")
    TABLE.head(9).to_csv("more.csv", index=False)
    assert list(run("forecast", "plain.json", "rows.csv", "more.csv").table["sequence"]) == ["rows.csv", "more.csv"]
    TABLE.rename(columns={"id": "step"}).to_csv("more.csv", index=False)
    assert run("forecast", "plain.json", "more.csv", "--sequence", "step").out.startswith("input step,step,")
    assert "--sequence 'sequence'" in run("simulate", "plain.json", "-n", 2, "--sequences", 2).err


@pytest.mark.parametrize(
    ("command", "problem"),
    [
        ("revise model.json rows.csv -o -", "give -o a file"),
        ("chains rows.csv -o -", "give -o a file"),
        ("surprises rows.csv --save-model -", "a file's name"),
        ("fit rows.csv --start model.json -o model.json", "also an input"),
        ("residuals model.json rows.csv --plot a.png -o a.png", "both --plot and -o"),
    ],
)
def test_an_output_that_would_be_lost_or_lose_an_input_is_refused(model, command, problem):
    assert problem in run(*command.split(), status=2).err
