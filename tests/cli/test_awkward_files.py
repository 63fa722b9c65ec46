import errno
import json
import unicodedata
from pathlib import Path

import pandas as pd
import pytest

import mmlseq
from mmlseq.base.files import replacing
from tests.cli_runner import run


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("command", ["fit", "sessions", "chains", "show"])
def test_an_empty_file_gives_one_line(command, encoding, caplog):
    Path("empty").write_bytes("".encode(encoding))
    assert len(run(command, "empty", status=2).err.splitlines()) == 1
    assert not caplog.records


@pytest.mark.parametrize("name", ["t.csv", "t.xlsx"])
def test_a_no_break_space_makes_no_new_symbol(name):
    mmlseq.write_table(pd.DataFrame({"place": ["open field", "open\u00a0field"], "x": [1, 2]}), name)
    assert list(mmlseq.read_table(name)["place"]) == ["open field"] * 2


def test_symbols_fitted_in_python_are_recognised_in_a_text_file():
    table = pd.DataFrame({"place": [unicodedata.normalize("NFD", "forêt"), "open\u00a0field", "sea", "sea"]})
    model = mmlseq.fit(table, {"place": mmlseq.Categorical(open=True)}, n_classes=1)
    model.save("m.json")
    mmlseq.write_table(table, "t.csv")
    assert run("score", "m.json", "t.csv", "--json").json["log_likelihood"] == pytest.approx(
        model.log_likelihood(table)
    )


@pytest.mark.parametrize("flags", [[], ["--real", "y"], ["--auto", "x,y"]])
def test_an_accuracy_needs_no_family(flags):
    Path("t.csv").write_text("x,y\n1.5,2.1\n4.5,3.3\n2.5,0.2\n")
    run("fit", "t.csv", *flags, "--accuracy", "x=0.25", "--n-classes", 1, "-o", "m.json")
    attributes = mmlseq.load("m.json").attributes
    assert (list(attributes), attributes["x"].accuracy) == (["x", "y"], 0.25)


def test_counts_too_large_to_draw_are_refused():
    mmlseq.Model.from_parameters({"n": mmlseq.Poisson()}, {"n": {"rate": [1e19]}}).save("m.json")
    assert "cannot be drawn" in run("simulate", "m.json", status=2).err


@pytest.mark.parametrize(
    ("keys", "value"),
    [(("columns", 0), []), (("fitting", "parts", "data"), None), (("visits", "means", 0), None)],
)
def test_an_edited_mixture_of_chains_is_refused(keys, value):
    mmlseq.fit_chains([list("abab"), list("ba")], n_classes=1).save("m.json")
    entry = document = json.loads(Path("m.json").read_text())
    for key in keys[:-1]:
        entry = entry[key]
    entry[keys[-1]] = value
    Path("m.json").write_text(json.dumps(document))
    assert "m.json: " in run("simulate", "m.json", status=2).err


def test_a_full_disk_names_the_file_and_leaves_the_earlier_one():
    Path("m.json").write_text("earlier")
    with pytest.raises(OSError, match=r"m\.json"), replacing("m.json") as scratch:
        scratch.write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert [path.read_text() for path in Path().iterdir()] == ["earlier"]


def test_a_mixture_of_chains_recognises_its_symbols_however_accents_are_stored():
    walks = [[unicodedata.normalize("NFD", "café"), "home"], ["home"]]
    model = mmlseq.fit_chains(walks, n_classes=1)
    model.save("m.json")
    Path("walks.txt").write_text("café home\nhome\n", encoding="utf-8")
    assert run("score", "m.json", "walks.txt", "--json").json["nits"] == pytest.approx(-model.log_likelihood(walks))
    found = run("surprises", "walks.txt", "--lines", "--model", "m.json", "-o", "-").table
    assert list(found["expected"]) == pytest.approx(list(mmlseq.surprising_prefixes(model, walks)["expected"]))


def test_an_id_in_full_width_digits_is_pointed_out():
    Path("t.csv").write_text("id,x\n\uff11,2.5\n1,3.5\n1,0.5\n", encoding="utf-8")
    assert "column 'id' has both" in run("fit", "t.csv", "--sequence", "id", "--n-classes", 1).err


def test_angles_are_kept_whatever_their_header_and_decimal_mark():
    Path("t.csv").write_text("segment;PHI;psi\n1;57,5;NA\n1;-60,5;-45\n")
    filled = run("predict-angles", "protein", "t.csv").table
    assert list(filled["phi"]) == [57.5, -60.5]
    assert filled["psi"].notna().all()
