import numpy as np
import pandas as pd
import pytest

import mmlseq
from tests.cli_runner import run
from tests.walk import fitted_walk, walk_rows


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    mmlseq.write_table(walk_rows().assign(note=["007", "1e3", "x"] * 100), "walk.csv")
    fitted_walk().save("m.json")
    return tmp_path


def test_classify_keeps_the_input_as_written():
    run("classify", "m.json", "walk.csv", "--memberships", "-o", "out.csv")
    given, written = (mmlseq.read_table(name, all_text=True) for name in ("walk.csv", "out.csv"))
    pd.testing.assert_frame_equal(written.iloc[:, : given.shape[1]], given.rename(columns={"class": "input class"}))
    path, shares = fitted_walk().decode(walk_rows()), fitted_walk().memberships(walk_rows()).to_numpy()
    assert list(written["class"].astype(int)) == list(path)
    np.testing.assert_allclose(written["probability"].astype(float), shares[np.arange(300), path], atol=1e-6)
    np.testing.assert_allclose(written[["p(0)", "p(1)"]].astype(float), shares, atol=1e-6)


def test_classify_says_which_file_each_row_came_from():
    mmlseq.write_table(walk_rows().head(5), "more.csv")
    table = run("classify", "m.json", "walk.csv", "more.csv", "--marginal").table
    assert table["file"].value_counts().to_dict() == {"walk.csv": 300, "more.csv": 5}
    assert table["id"].eq(1).all() and table["probability"].ge(0.5).all()


def test_a_new_symbol_is_located():
    mmlseq.write_table(walk_rows().head(3).assign(mark=["NA", "10", "NA"]), "new.csv")
    assert "new.csv: line 3, column 'mark'" in run("classify", "m.json", "new.csv", status=2).err


@pytest.mark.parametrize("command", ["classify", "score", "report"])
@pytest.mark.parametrize("output", ["m.json", "walk.csv"])
def test_no_input_is_overwritten(command, output):
    assert "also an input" in run(command, "m.json", "walk.csv", "-o", output, status=2).err


def test_scores_add_up_to_the_second_part():
    data = pytest.approx(fitted_walk().message_length.data)
    summary = run("score", "m.json", "walk.csv", "--json").json
    assert summary["nits"] == data
    assert summary["log_likelihood"] == pytest.approx(fitted_walk().log_likelihood(walk_rows()))
    assert run("score", "m.json", "walk.csv", "-o", "-").table["nits"].sum() == data


def test_interleaved_sequences_are_scored_apart():
    rows = walk_rows()
    mmlseq.write_table(rows.iloc[np.arange(300).reshape(3, 100).T.ravel()], "mixed.csv")
    scored = run("score", "m.json", "mixed.csv", "--per-sequence", "--json").json["sequences"]
    expected = fitted_walk().code_lengths(rows).groupby(rows["id"]).sum().to_dict()
    assert {row["sequence"]: row["nits"] for row in scored} == pytest.approx(expected)


def test_simulated_rows_are_seeded_and_can_be_classified():
    arguments = ["simulate", "m.json", "-n", 50, "--sequences", 4]
    assert run(*arguments).out == run(*arguments).out != run(*arguments, "--seed", 1).out
    table = run("classify", "m.json", "-", stdin=run(*arguments).out).table
    assert table["id"].value_counts().tolist() == [50] * 4
    assert (table["class"] == table["input class"]).mean() > 0.95
    assert "limit" in run("simulate", "m.json", "-n", 10**13, status=2).err


def test_report_is_titled_after_the_model(folder):
    mmlseq.Model.from_parameters({"calls": mmlseq.Poisson()}, {"calls": {"rate": [2]}}, initial=[1]).save("one.json")
    run("report", "one.json", "walk.csv", "-o", "page.html")
    assert "<h1>one.json</h1>" in (folder / "page.html").read_text()


def test_associations_finds_a_circle_and_what_a_model_misses():
    random = np.random.default_rng(0)
    angle = random.uniform(0, 2 * np.pi, 500)
    circle = pd.DataFrame({"x": np.cos(angle), "y": np.sin(angle), "z": random.random(500)})
    mmlseq.write_table(circle + random.normal(0, 0.02, (500, 3)), "circle.csv")
    assert run("associations", "circle.csv", "--json").json[0]["attributes"] == ["x", "y"]
    assert "x, y" in run("associations", "circle.csv", "--real", "x,y").out
    against_itself = run("associations", "circle.csv", "--reference", "circle.csv", "--json").json
    assert not any(row["significant"] for row in against_itself)

    rows = walk_rows()
    mmlseq.write_table(rows.assign(speed=rows["calls"] * 1.5 + random.normal(0, 0.05, 300)), "tied.csv")
    best = run("associations", "tied.csv", "--model", "m.json", "--lags", 0, "--json").json[0]
    assert best["significant"] and set(best["attributes"]) == {"speed", "calls"}
