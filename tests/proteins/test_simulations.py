import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from numpy.testing import assert_allclose
from scipy.stats import poisson

import mmlseq
from mmlseq import proteins
from tests.cli_runner import run
from tests.structure_builder import HELIX, STRAND
from tests.trajectory_builder import simulation

mdtraj = pytest.importorskip("mdtraj")
# Residue 2 is a helix for 60 frames and then a strand for 30, four times over.
TRUTH = np.tile(np.repeat([0, 1], [60, 30]), 4)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("simulation")
    angles = np.random.default_rng(0).normal(HELIX, 8, (len(TRUTH), 4, 2))
    angles[TRUTH == 1, 1] += np.subtract(STRAND, HELIX)
    frames = mdtraj.load(simulation(folder / "models.pdb", angles))
    frames.time = np.arange(len(frames)) * 10.0
    frames[0].save(str(folder / "top.pdb"))
    frames.save(str(folder / "<run>.xtc"))
    frames[:50].save(str(folder / "still.dcd"))
    return folder


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_one_command_gives_the_regimes_their_rates_and_their_structures(files, tmp_path):
    arguments = [files / "<run>.xtc", "--topology", files / "top.pdb", "--visit", 4]
    found = run("trajectory", *arguments, "-o", "out", "--json").json
    regimes = pd.DataFrame(found["regimes"])
    assert_allclose(regimes[["population", "visits", "mean visit"]], [[2 / 3, 4, 0.6], [1 / 3, 4, 0.3]])
    assert_allclose(regimes["free energy"], [0, np.log(2)])
    assert (regimes["low"] < regimes["population"]).all() and (regimes["population"] < regimes["high"]).all()
    rates = pd.DataFrame(found["rates"])
    time = np.array([2.4, 1.19])
    assert_allclose(rates[["passages", "rate"]].T, [[4, 3], [4, 3] / time])
    assert_allclose(poisson.cdf(rates["passages"], rates["high"] * time), 0.025)
    assert_allclose(poisson.sf(rates["passages"] - 1, rates["low"] * time), 0.025)
    assert_allclose(rates["first passage"], 1 / rates["rate"])

    for path, expected in zip(found["structures"], [HELIX, STRAND], strict=True):
        assert_allclose(mmlseq.read_dihedrals(path).loc[1, ["phi", "psi"]].astype(float), expected, atol=10)
    table = pd.read_csv("out/report_frames.csv")
    assert (table["regime"] == TRUTH).all()
    assert (mmlseq.load("out/report_regimes.json").decode(table) == TRUTH).all()
    page = BeautifulSoup((tmp_path / "out/report.html").read_text("utf-8"), "html.parser")
    assert page.h1.text == "Regimes of <run>.xtc" and "3.6 ns" in page.text and "Few visits" in page.text


def test_the_angles_that_switch_are_the_telling_ones_and_no_passage_joins_two_files(files):
    frames = mmlseq.read_trajectory(files / "models.pdb")
    frames["trajectory"] = frames.index // 90
    regimes = mmlseq.fit_regimes(frames, proteins.angle_attributes(frames), "trajectory", 2)
    found = proteins.Simulation(regimes, frames)
    shares = found.telling_angles()
    assert set(shares.index[:2]) == {"phi_2", "psi_2"} and shares.iloc[1] > 0.95 and shares.iloc[2] < 0.05
    assert found.unit == "rows" and found.rates()["passages"].tolist() == [4, 0]


def test_a_molecule_that_stays_put_has_one_regime_and_a_given_time_step(files, tmp_path):
    arguments = ["--topology", files / "top.pdb", "--time-step", 5, "--stride", 2]
    assert "100.0%" in run("trajectory", files / "still.dcd", *arguments).out
    assert "0.25 ns" in (tmp_path / "report.html").read_text("utf-8")
    assert [path.name for path in tmp_path.glob("*.pdb")] == ["report_regime_0.pdb"]


def test_the_other_commands_take_trajectories(files):
    arguments = [files / "<run>.xtc", "--topology", files / "top.pdb"]
    assert_allclose(run("dihedrals", *arguments).table, mmlseq.read_trajectory(*arguments[::2]), atol=1e-3)
    fitted = run("fit", *arguments, "--n-classes", 2, "-o", "model.json", "--json").json
    assert list(fitted["attributes"]) == ["phi_2", "phi_3", "phi_4", "psi_1", "psi_2", "psi_3"]
    assert (run("classify", "model.json", *arguments).table["class"] == TRUTH).all()
    assert run("regimes", *arguments, "--n-regimes", 2, "--json").json["n_regimes"] == 2
    assert "chi1_2" in run("fit", *arguments, "--chi", "--n-classes", 1, "--json").json["attributes"]


@pytest.mark.parametrize(
    ("command", "flags", "words"),
    [
        ("trajectory", [], "give its topology"),
        ("fit", [], "give its topology"),
        ("trajectory", ["-o", "x.csv"], "report.html"),
        ("trajectory", ["--time-step", 0], "positive"),
        ("dihedrals", ["--min-plddt", 70], "does not apply to trajectories"),
    ],
)
def test_mistakes_get_one_line_and_write_nothing(files, tmp_path, command, flags, words):
    assert words in run(command, files / "still.dcd", *flags, status=2).err
    assert not list(tmp_path.iterdir())
