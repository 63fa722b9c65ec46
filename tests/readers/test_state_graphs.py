import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mmlseq import InputError, StateGraph, read_state_graph

CLEAN = "home: /, /index\nall: <rest>\nquit: <end>\nstart -> home\nhome -> all\nall -> all, quit\n"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace("\n", "\r\n"),
        "\ufeff# mine\n" + CLEAN.replace("\n", "  # a, b -> c\n\n"),
        CLEAN.replace(" -> ", "→").replace(", ", " ").replace(": ", "\t:"),
        CLEAN.replace("\n", "; ").replace("->", "-->"),
        CLEAN.replace(", ", ",\n    ").replace("all: ", "all:\n  "),
        CLEAN.replace("home", "“home”").replace("/index", "'/index',").replace("<end>", "<END>"),
        "Start => home => all => all\nall -> quit -> quit\nhome: /\nall: <rest>\nhome: /index\nquit: <end>",
        CLEAN.replace("start ->", "start:"),
    ],
)
def test_ways_of_typing_give_one_graph(text, tmp_path):
    (tmp_path / "g.txt").write_bytes(text.encode())
    emits = {"home": ("/", "/index"), "all": ("<rest>",), "quit": ("<end>",)}
    follows = {"home": ("all",), "all": ("all", "quit"), "quit": ()}
    assert read_state_graph(tmp_path / "g.txt") == StateGraph(emits, follows, ("home",))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no states"),
        (CLEAN + "home -> qiut", "line 7: the state 'qiut' is not declared; did you mean 'quit'"),
        (CLEAN + "home all", "line 7: expected"),
        (CLEAN + "home ->", "line 7: expected"),
        (CLEAN + "all -> start", "no arrow can lead"),
        (CLEAN + 'x: "a', "line 7: a quotation mark"),
        (CLEAN + "x: a", "nothing may follow the state 'x'"),
    ],
)
def test_slips_name_the_file_and_line(text, message, tmp_path):
    (tmp_path / "g.txt").write_text(text)
    with pytest.raises(InputError, match=f"g.txt: .*{message}"):
        read_state_graph(tmp_path / "g.txt")


@settings(max_examples=300)
@given(st.lists(st.sampled_from([*"ab:,;#*\"'\\\n \0", "->", "start", "<end>", "a: b\n", "a -> a\n"]), max_size=12))
def test_any_text_is_read_or_refused(pieces):
    graph = None
    with contextlib.suppress(InputError):
        graph = StateGraph.parse("".join(pieces))
    assert graph is None or StateGraph.parse(str(graph)) == graph


@given(st.text(), st.text())
def test_any_names_survive_writing(state, symbol):
    graph = StateGraph({state: (symbol, "*")}, {state: (state,)}, (state,))
    assert StateGraph.parse(str(graph)) == graph
