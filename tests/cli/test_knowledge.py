import pytest

import mmlseq
from tests.cli_runner import run
from tests.model.test_known import CYCLE, chain, rows


@pytest.fixture
def table(tmp_path):
    table = rows(chain([0, 4, 8], CYCLE, [1, 0, 0]))
    table["class"] = table["class"].where(table.index % 7 == 0)
    table.to_csv(tmp_path / "t.csv", index=False)
    return tmp_path / "t.csv"


def test_labels_rules_and_a_start(table, tmp_path):
    first, second = tmp_path / "1.json", tmp_path / "2.json"
    rules = "--forbid", "a:c, b->a, c", "--fix", "a:x:mean=0,b:b=0.8"
    run("fit", table, "--sequence", "id", "--real", "x", "--labels", "class", *rules, "-o", first)
    model = mmlseq.load(first)
    assert list(model.classes) == ["a", "b", "c"] and model.transitions[1, 1] == 0.8
    assert (
        model.transitions[0, 2] == model.transitions[1, 0] == model.initial[2] == model.parameters["x"]["mean"][0] == 0
    )
    assert set(run("classify", first, table).table["class"]) == {"a", "b", "c"}
    run("fit", table, "--start", first, "--freeze", "x:sd,transitions", "-o", second)
    assert (mmlseq.load(second).transitions == model.transitions).all()


def test_slips(table):
    common = "fit", table, "--sequence", "id", "--real", "x", "--labels", "class"
    assert "--fix takes" in run(*common, "--fix", "a:x:mean", status=2).err
    assert "no class 'd'" in run(*common, "--forbid", "a:d", status=2).err
    assert "row 2 of sequence 0 is impossible" in run(*common, "--forbid", "a", status=2).err
    assert "t.csv: line " in run(*common, "--classes", "a,b", status=2).err
