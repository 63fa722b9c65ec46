import shutil

import numpy as np
import pytest

import mmlseq
from mmlseq.cli.commands import demo
from mmlseq.search.record import Record
from tests.cli_runner import run
from tests.walk import SYMBOLS, fitted_walk, walk_rows

FLAGS = ["--sequence", "id", "--real", "speed", "--degrees", "turn", "--count", "calls", "--categorical", "mark"]
ONE = ["--n-classes", 1, "--json"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    mmlseq.write_table(walk_rows(), "walk.csv")
    return tmp_path


def test_the_command_gives_the_python_result():
    summary = run("fit", "walk.csv", *FLAGS, "--accuracy", "speed=0.01,turn=0.01", "-o", "m.json", "--json").json
    assert (summary["n_classes"], summary["order"], summary["n_sequences"]) == (2, 1, 3)
    assert sorted(summary["levels"]["mark"]) == sorted(SYMBOLS)
    assert summary["message_length"]["total"] == pytest.approx(fitted_walk().message_length.total, abs=0.05)
    assert mmlseq.load("m.json").message_length.total == summary["message_length"]["total"]
    assert "2 classes, order 1" in run("show", "m.json").out


@pytest.mark.parametrize(
    ("flags", "families"),
    [
        ("--gamma calls", {"calls": "Gamma"}),
        ("--lognormal calls", {"calls": "LogNormal"}),
        ("--negative-binomial calls --open mark", {"calls": "NegativeBinomial", "mark": "Categorical"}),
        ("--joint speed,calls --accuracy speed=0.1,calls=1", {"speed, calls": "MultivariateGaussian"}),
        ("--degrees speed,turn --joint speed,turn", {"speed, turn": "BivariateVonMises"}),
        ("--ignore mark,class,calls,id --degrees turn", {"speed": "Gaussian", "turn": "VonMises"}),
        ("--auto SPEED", {"SPEED": "Gaussian"}),
    ],
)
def test_flags_give_families(flags, families):
    assert run("fit", "walk.csv", *flags.split(), *ONE).json["attributes"] == families


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--real sped", "walk.csv: there is no column 'sped'; did you mean 'speed'?"),
        ("--count speed", "walk.csv: line 2, column 'speed'"),
        ("--real speed --count speed", "both --real and --count"),
        ("--count calls --accuracy calls=1", "--accuracy needs column 'calls'"),
        ("--real speed --accuracy speed=fine", "positive number"),
        ("--degrees turn --joint turn,speed", "two angles in one unit"),
        ("--real speed --lengths 100,100", "add up to 200"),
        ("--real speed --order 2", "order must be"),
    ],
)
def test_mistakes_are_named(flags, words):
    assert words in run("fit", "walk.csv", *flags.split(), status=2).err


@pytest.mark.parametrize(
    ("output", "words"), [("./walk.csv", "also an input"), (".", "is a folder"), ("walk.csv/m.json", "not a folder")]
)
def test_a_bad_output_is_found_before_the_fit(output, words, folder, monkeypatch):
    before = (folder / "walk.csv").read_bytes()
    monkeypatch.setattr(mmlseq, "fit", lambda *a, **k: pytest.fail("the fit began"))
    assert words in run("fit", "walk.csv", *FLAGS, "-o", output, status=2).err
    assert (folder / "walk.csv").read_bytes() == before


def test_a_structure_in_an_input_folder_is_not_overwritten():
    shutil.copytree(mmlseq.example_structures(), "entries")
    assert "also an input" in run("fit", "entries", "-o", "entries/1a7g.cif.gz", status=2).err


def test_no_sequence_spans_two_files():
    shutil.copy("walk.csv", "more.csv")
    assert run("fit", "walk.csv", "more.csv", "--real", "speed", *ONE).json["n_sequences"] == 2
    result = run("fit", "walk.csv", "more.csv", *FLAGS, *ONE)
    assert result.json["n_sequences"] == 6 and "separate sequences" in result.err


def test_the_file_at_fault_is_named(folder):
    (folder / "a.csv").write_text("n,x\n1,2\n2,3\n")
    (folder / "b.csv").write_text("n,x\n1,low\n-2,high\n")
    (folder / "c.csv").write_text("n,y\n1,2\n2,3\n")
    assert "b.csv: line 3, column 'n'" in run("fit", "a.csv", "b.csv", "--count", "n", status=2).err
    assert "b.csv: column 'x' holds text" in run("fit", "a.csv", "b.csv", status=2).err
    assert "c.csv: there is no column 'x'" in run("fit", "a.csv", "c.csv", status=2).err


def test_symbols_that_look_alike_are_pointed_out():
    assert "both 'rest' and 'Rest.'" in run("fit", "-", *ONE, stdin="n,s\n1,rest\n2,run\n3,Rest.\n").err
    assert not run("fit", "-", *ONE, stdin="n,s\n1,a\n2,A\n3,b\n").err


def test_standard_input_without_a_header():
    summary = run("fit", "-", "--real", "1", *ONE, stdin="5,1.5\n6,2.5\n7,3.5\n").json
    assert summary["parameters"]["1"]["mean"] == [pytest.approx(2.5)]


def test_a_snob_sample_needs_no_flags(folder):
    (folder / "tiny.v").write_text("tiny 3  length 1  turn 4  colour 2 3")
    cases = "1 2.5 170 1\n2 == -175 2\n-3 99.9 20 3\n4 3.5 178 1\n"
    (folder / "tiny.s").write_text(f"sample tiny  0.1  1 0.5  4\n{cases}")
    summary = run("fit", "tiny.s", "-o", "m.json", *ONE).json
    model = mmlseq.load("m.json")
    assert summary["n_rows"] == 3 and model.parameters["length"]["mean"] == pytest.approx([3.0])
    assert model.attributes["turn"] == mmlseq.VonMises("degrees", 0.5)
    assert model.attributes["colour"].levels == ("1", "2", "3")
    assert mmlseq.fit_snob("tiny.s", n_classes=1).message_length.total == pytest.approx(model.message_length.total)
    assert "name only the sample" in run("fit", "tiny.v", status=2).err
    assert list(run("classify", "m.json", "tiny.s").table["case"]) == [1, 2, 3, 4]


def test_structures_need_no_flags():
    entry = mmlseq.example_structures() / "1a7g.cif.gz"
    summary = run("fit", entry, *ONE).json
    assert summary["n_rows"] == len(mmlseq.read_dihedrals(entry))
    assert set(", ".join(summary["attributes"]).split(", ")) == {"phi", "psi"}


def test_ctrl_c_saves_the_best_model_so_far(monkeypatch):
    def interrupt(record):
        if record.shortest and record.best.n_classes > 1:
            raise KeyboardInterrupt

    monkeypatch.setattr(Record, "check_time", interrupt)
    assert "m.json" in run("fit", "walk.csv", *FLAGS, "-o", "m.json", status=130).err
    model = mmlseq.load("m.json")
    assert (model.stopped, model.n_classes) == ("interrupted", 2)


def test_the_demo_compares_three_messages(folder, monkeypatch):
    few = mmlseq.example_proteins().head(600)
    monkeypatch.setattr(mmlseq, "example_proteins", lambda: few)
    summary = run("demo", "-o", "out", "--max-classes", 2, "--json").json
    assert np.all(np.diff([row["total"] for row in summary["lengths"]]) < 0)
    assert all((folder / name).stat().st_size > 1000 for name in summary["files"])


def test_the_demo_fits_one_screen(folder, monkeypatch):
    monkeypatch.setattr(demo, "_illustrate", lambda *_: None)
    lines = run("demo").out.splitlines()
    assert len(lines) <= 28 and max(map(len, lines)) <= 80
    assert {"H: helix", "E: strand"} <= {line.split("  ")[0] for line in lines}
