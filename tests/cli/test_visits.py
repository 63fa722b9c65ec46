import pandas as pd
import pytest

import mmlseq
from experiments.surprises import simulated_visits
from tests.cli_runner import run


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    requests = simulated_visits(400, 0).query("symbol != '<end>'").to_numpy()
    path = tmp_path_factory.mktemp("visits") / "access.log"
    line = 'h{} - - [01/Aug/1995:00:00:01 -0400] "GET {}/x HTTP/1.0" 200 1\n'
    path.write_text("".join(line.format(*request) for request in requests) + "rubbish\n")
    return path


def test_sessions(log):
    result = run("sessions", log)
    assert result.table["session"].nunique() == 400 and "rubbish" in result.err
    assert run("sessions", log, "--json").json["malformed"] == 1


def test_the_loop_from_log_to_drawing(log, tmp_path):
    visits, model, graph = tmp_path / "v.csv", tmp_path / "m.json", tmp_path / "g.txt"
    run("sessions", log, "-o", visits)
    assert run("surprises", log).out == run("surprises", visits).out
    assert run("surprises", visits, "--json").json["surprises"][0]["prefix"] == ["/updates", "/updates"]
    saving = "--save-model", model, "--save-graph", graph, "--draw", tmp_path / "g.png"
    grown = run("surprises", visits, "--target", 0.02, "--json", *saving).json
    assert grown["surprises"] == [] and grown["n_classes"] > 2 and (tmp_path / "g.png").stat().st_size
    assert run("surprises", log, "--model", model, "--epsilon", 0.02, "--json").json["surprises"] == []
    assert run("surprises", visits, "--graph", graph, "--json").json["n_classes"] == grown["n_classes"]
    assert "also an input" in run("surprises", visits, "--graph", graph, "--save-graph", graph, status=2).err
    run("surprises", visits, "--model", model, "--grow", status=2)
    drawn = run("simulate", model, "--sequences", 9, "-n", 500).table
    assert (drawn["symbol"] == "<end>").sum() == (drawn.groupby("session")["symbol"].last() == "<end>").sum() == 9


def test_chains_and_lines(log, tmp_path):
    visits = simulated_visits(400, 0)
    chains = mmlseq.fit_chains(visits, symbol="symbol", sequence="session")
    chains.save(tmp_path / "c.json")
    run("surprises", log, "--model", tmp_path / "c.json", "-o", tmp_path / "s.csv")
    found = pd.read_csv(tmp_path / "s.csv").set_index("prefix")
    whole = found[found.index.str.endswith("<end>")]
    assert len(whole)
    expected = 2.718281828 ** -chains.code_lengths([prefix.split() for prefix in whole.index])
    assert whole["expected"].tolist() == pytest.approx(expected.tolist())
    (tmp_path / "lines.txt").write_text("a a\nb\n" * 50)
    assert run("surprises", tmp_path / "lines.txt", "--lines", "--json").json["surprises"][0]["prefix"] == [
        "a",
        "<end>",
    ]
