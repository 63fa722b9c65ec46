import gzip
import itertools

import numpy as np
import pandas as pd
import pytest

import mmlseq
from mmlseq.base.symbols import END
from mmlseq.plots.chains import plot_chain, write_chain_dot
from mmlseq.plots.style import new_axes
from tests.cli_runner import run

LISTS = [["1", "2", "3"], ["4", "2", "5", "5"]] * 15 + [["1"]]
LONG = pd.DataFrame([(i, s) for i, each in enumerate(LISTS) for s in each], columns=["id", "page"])
WIDE = pd.DataFrame([each + [None] * (4 - len(each)) for each in LISTS])
LINES = "".join(" ".join(each) + "\n" for each in LISTS)


@pytest.fixture(scope="module")
def model():
    return mmlseq.fit_chains(LISTS)


@pytest.mark.parametrize(
    ("data", "keywords"),
    [
        (LONG, {"symbol": "page", "sequence": "id"}),
        (LONG, {"sequence": "id"}),
        (LONG.iloc[np.argsort(LONG.groupby("id").cumcount().to_numpy(), kind="stable")], {"sequence": "id"}),
        (LONG.set_axis(["session", "symbol"], axis=1).astype("category"), {}),
        (WIDE, {}),
        (WIDE.astype(float).to_numpy(), {}),
        (WIDE.reset_index(), {"sequence": "index"}),
        ([(*each, END) for each in LISTS], {}),
        (LINES.splitlines(), {}),
    ],
)
def test_every_form_gives_one_model(model, data, keywords):
    other = mmlseq.fit_chains(data, **keywords)
    assert other.message_length.total == pytest.approx(model.message_length.total)
    assert other.sequences_of(data) == [(*each, END) for each in LISTS]


@pytest.mark.parametrize(
    ("data", "keywords", "message"),
    [
        ([], {}, "no sequences"),
        ([[], []], {}, "every sequence is empty"),
        (["ACGT", "GGA"], {}, "list of symbols"),
        ([1, 2], {}, "list of sequences"),
        ("visits.txt", {}, "read_sequences"),
        ([["a"], ["a", None]], {}, "sequence 1 has a missing"),
        ([["a"], ["a", END, "b"]], {}, "sequence 1 goes on"),
        (pd.DataFrame([["a", None, "b"]]), {}, "row 0, column 1"),
        (LONG, {"symbol": "page"}, "needs sequence="),
        (LONG, {"symbol": "pages", "sequence": "id"}, "did you mean 'page'"),
        (LONG.assign(more=0), {"sequence": "id"}, "name its symbol column"),
        (LISTS, {"threads": 0}, "threads"),
    ],
)
def test_mistakes_are_named(data, keywords, message):
    with pytest.raises(mmlseq.InputError, match=message):
        mmlseq.fit_chains(data, **keywords)


@pytest.mark.parametrize(
    "content",
    [
        b"a b c\nNA\nb  a\n",
        b"\xef\xbb\xbf# visits\r\n a b c \r\n\r\nNA\r\nb a",
        b"a,b,c\nNA,,\nb, a,\n,,\n",
        b'"a";"b";"c"\nNA\nb;a\n',
        "a\tb\tc\nNA\nb\ta\n".encode("utf-16"),
        gzip.compress(b"a b c\nNA\nb a\n", mtime=0),
    ],
)
def test_lines_as_people_save_them(tmp_path, content):
    (path := tmp_path / "visits.txt").write_bytes(content)
    assert mmlseq.read_sequences(path).tolist() == [["a", "b", "c"], ["NA"], ["b", "a"]]


@pytest.mark.parametrize("fit", [mmlseq.fit_chains, mmlseq.fit_state_graph])
@pytest.mark.parametrize("clock", [pd.date_range("2025-03-03", periods=len(LONG), freq="min"), np.arange(len(LONG))])
def test_a_long_table_with_its_newest_row_first_is_pointed_out(fit, clock, recwarn):
    table = LONG.assign(when=clock)
    graph = ["all: *; all -> all"] if fit is mmlseq.fit_state_graph else []
    fit(table, *graph, symbol="page", sequence="id")
    assert not recwarn.list
    with pytest.warns(mmlseq.Notice, match="column 'when' goes back"):
        fit(table[::-1].reset_index(drop=True), *graph, symbol="page", sequence="id")


def log_lines(n):
    pages = itertools.cycle(["/", "/news"])
    return [
        f'192.0.2.{i % 3} - - [03/Mar/2025:10:{i // 60:02}:{i % 60:02} +0000] "GET {next(pages)}" 200 5'
        for i in range(n)
    ]


def paths(separator, length):
    return [separator.join(each) for each in itertools.product(["school", "work", "home"], repeat=length)]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (log_lines(70), "lines of a web log"),
        ([f"www.example.org:443 {line}" for line in log_lines(3)] * 50, "lines of a web log"),
        (paths("-", 4), "separator"),
        (paths(">", 3) * 20, "separator"),
        ([f"user{i} open read close" for i in range(60)], "60 of the 63 symbols occur only once, such as 'user0'"),
        ([f"open {i}.5 read {i}.75 close" for i in range(40)], "ids or times"),
    ],
)
def test_lines_that_were_split_in_the_wrong_way_are_refused(tmp_path, lines, message):
    (path := tmp_path / "lines.txt").write_text("\n".join(lines))
    with pytest.raises(mmlseq.InputError, match=message):
        mmlseq.fit_chains(mmlseq.read_sequences(path))


@pytest.mark.parametrize("name", ["access_log", "access.log-20250303"])
def test_the_command_never_takes_the_words_of_a_log_for_symbols(tmp_path, name):
    (path := tmp_path / name).write_text("\n".join(log_lines(70)))
    assert set(run("chains", path, "--json").json["symbols"]) == set(mmlseq.read_sessions(path)["symbol"])


def test_the_advice_reads_joined_symbols(tmp_path):
    (path := tmp_path / "lines.txt").write_text("\n".join(paths("-", 4)))
    assert "--separator" in run("chains", path, status=2).err
    assert run("chains", path, "--separator", "-", "--json").json["symbols"] == ["home", "school", "work", END]


def test_stray_symbols_among_many_sequences_are_accepted():
    assert mmlseq.fit_chains(LISTS * 10 + [["1", f"typo {i}"] for i in range(60)]).n_classes > 1


def test_every_library_of_api_calls_is_accepted(real_data):
    table = mmlseq.read_table(real_data / "sequences/java_api_calls.csv.gz")
    for calls in [table["calls"], *[rows["calls"] for _, rows in table.groupby("library")]]:
        assert mmlseq.fit_chains(calls, n_classes=1).n_classes == 1


def test_separators(tmp_path):
    (path := tmp_path / "lines.txt").write_text("add item,pay\n\nAC,,G\n")
    assert mmlseq.read_sequences(path, separator="")[3] == list("AC,,G")
    with pytest.raises(mmlseq.InputError, match="lines.txt: line 3: symbol 2 is empty"):
        mmlseq.read_sequences(path)


@pytest.mark.parametrize(
    ("name", "content", "flags"),
    [
        ("lines.txt", LINES, []),
        ("lines.csv", LINES.replace(" ", ","), ["--lines"]),
        ("long.csv", LONG.to_csv(index=False), ["--symbol", "page", "--sequence", "id"]),
        ("piped", LONG.to_csv(index=False, header=["session", "symbol"]), []),
        ("wide.csv", WIDE.add_prefix("t").assign(sex="f").to_csv(index=False), ["--ignore", "sex"]),
        ("cells.csv", "kind,calls\n" + "".join(f"x,{line}\n" for line in LINES.splitlines()), ["--column", "calls"]),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 12 else "",
)
def test_the_commands_read_every_form(model, tmp_path, name, content, flags):
    (path := tmp_path / name).write_text(content)
    fitted = run("chains", path, *flags, "-o", saved := tmp_path / "model.json", "--json").json
    assert fitted["message_length"]["total"] == pytest.approx(model.message_length.total)
    assert run("score", saved, path, "--json").json["nits"] == pytest.approx(model.message_length.data)
    assert run("classify", saved, path, "--memberships").table["class"].tolist() == model.decode(LISTS).tolist()
    run("simulate", saved, "--sequences", 7, "-o", drawn := tmp_path / "drawn.csv")
    assert len(run("score", saved, drawn, "--per-sequence").table) == 7


def test_the_command_shows_draws_and_explains(tmp_path):
    (path := tmp_path / "calls.csv").write_text(
        "kind,calls\ny,other\n" + "".join(f"x,{line}\n" for line in LINES.splitlines())
    )
    assert "--wide" in run("chains", path, status=2).err
    assert "no row has 'z'" in run("chains", path, "--column", "calls", "--where", "kind=z", status=2).err
    saved, graph = tmp_path / "model.json", tmp_path / "graph.svg"
    shown = run("chains", path, "--column", "calls", "--where", "kind=x", "-o", saved, "--graph", graph).out
    assert "typical  1 2 3 <end>" in shown and "over 5 symbols" in shown and "<svg" in graph.read_text()
    assert run("show", saved).out == shown
    assert "mixture of chains" in run("report", saved, status=2).err


def test_symbols_stay_text_in_graphs(tmp_path):
    model = mmlseq.fit_chains([['say "hi"', r"$\frac$"]] * 9)
    write_chain_dot(model, 0, tmp_path / "graph.dot")
    assert r'label="say \"hi\""' in (tmp_path / "graph.dot").read_text()
    ax = plot_chain(model, 0, new_axes((6, 3)))
    ax.figure.savefig(tmp_path / "graph.png")
    assert len(ax.patches) == 3
    with pytest.raises(mmlseq.InputError, match="no class 1"):
        plot_chain(model, 1)
