import numpy as np
import pandas as pd
import pytest

import mmlseq
from tests.cli_runner import run


@pytest.fixture
def files(recording, tmp_path):
    table, _, regimes = recording
    table.assign(date=pd.date_range("2020", periods=len(table))).to_csv(tmp_path / "rows.csv", index=False)
    regimes.save(tmp_path / "regimes.json")
    return tmp_path / "regimes.json", tmp_path / "rows.csv"


def test_one_command_finds_saves_lists_and_draws(recording, files, tmp_path):
    table, _, regimes = recording
    outputs = ["-o", tmp_path / "new.json", "--segments", tmp_path / "visits.csv", "--plot", tmp_path / "rows.png"]
    summary = run("regimes", files[1], "--sequence", "run", "--time", "date", *outputs, "--json").json
    assert summary["n_regimes"] == regimes.n_regimes
    assert mmlseq.load(tmp_path / "new.json").decode(table).equals(regimes.decode(table))
    assert pd.read_csv(tmp_path / "visits.csv")["first"][0] == "2020-01-01"
    assert (tmp_path / "rows.png").read_bytes().startswith(b"\x89PNG")


def test_saved_regimes_are_applied_as_in_python(recording, files):
    table, _, regimes = recording
    classified = run("classify", *files, "--memberships").table
    assert classified["regime"].equals(regimes.decode(table))
    assert np.allclose(classified["p(1)"], regimes.memberships(table)[1], atol=1e-6)
    assert np.allclose(run("filter", *files).table["p(1)"], regimes.filter(table)[1], atol=1e-6)
    assert [row["last"] for row in run("segments", *files, "--json").json] == regimes.segments(table)["last"].tolist()
    slowest = run("kinetics", *files, "--lags", "2", "--steps", "1", "--json").json["timescales"][0]
    assert slowest["timescale"] == pytest.approx(regimes.timescales(table, [2]).loc[2, 1])
    assert "Chapman-Kolmogorov" in run("kinetics", *files, "--lags", "2", "--steps", "1").out
    assert "set apart by" in run("show", files[0]).out


def test_a_file_of_the_wrong_kind_or_a_clash_of_outputs_is_refused(recording, files, tmp_path):
    recording[2].model.save(model := tmp_path / "model.json")
    assert "holds no regimes" in run("segments", model, files[1], status=2).err
    assert "holds regimes" in run("score", *files, status=2).err
    assert "also an input" in run("regimes", files[1], "--segments", files[1], status=2).err
    assert run("regimes", files[1], "--start", model, "--n-regimes", "1", "--json").json["n_regimes"] == 1
