"""The text in which an analyst names a model's states, what each may emit, and which may follow which."""

import difflib
import itertools
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from mmlseq.base.errors import InputError
from mmlseq.base.files import PathLike, write_text
from mmlseq.base.limits import MAX_CLASSES, MAX_LINE_BYTES, refuse_above
from mmlseq.base.symbols import END
from mmlseq.readers.text import naming, quoted, read_text

ANY = "<any>"
REST = "<rest>"
START = "start"
_ARROW = r"[-=–—]{1,3}>|→"
_TOKEN = re.compile(
    rf"""(?P<skip>\s+|\#.*)|(?P<comma>,)|(?P<end>;)|(?P<arrow>{_ARROW})|(?P<colon>:)
    |(?P<exact>"(?:[^"\\]|\\.)*")|(?P<quoted>'[^']*'|“[^”]*”|‘[^’]*’)|(?P<word>(?!["'“‘])(?:(?!{_ARROW})[^\s,;:])+)""",
    re.VERBOSE,
)
_KEYWORDS = {ANY: ANY, REST: REST, END: END}
_OrderedSet = dict[str, None]


class _Statement(NamedTuple):
    line: int
    groups: list[list[str]]  # of names
    marks: list[str]  # between the groups


class _Arrow(NamedTuple):
    line: int
    sources: list[str]
    targets: list[str]


@dataclass(frozen=True)
class StateGraph:
    """The shape of a hidden Markov model of symbols, without its probabilities.

    Attributes
    ----------
    emits : dict of state to tuple of symbols
        ``"<any>"`` is every symbol but the end. ``"<rest>"`` is those that no state lists.
    follows : dict of state to tuple of states
    starts : tuple of states
    """

    emits: dict[str, tuple[str, ...]]
    follows: dict[str, tuple[str, ...]]
    starts: tuple[str, ...]

    @classmethod
    def starting(cls) -> "StateGraph":
        """Wandering at random: one state that emits anything, and one that ends the sequence."""
        return cls.parse("all: <rest>\nquit: <end>\nstart -> all\nall -> all, quit")

    @classmethod
    def parse(cls, text: str) -> "StateGraph":
        """From lines such as ``home: /, /index``, ``start -> home`` and ``home -> home, quit``. ``#`` is a comment.

        Commas or spaces separate names. A list may go on to the next line after a comma, and ``;`` ends a statement.
        ``*`` is any symbol but the end or, after an arrow, any state. It and ``<rest>`` include symbols not yet seen.
        With no ``start`` line, any state may start. A state that emits only ``<end>`` needs no arrow. Quote a name
        that holds a space, comma, colon, semicolon or arrow, or that begins with ``#``.
        """
        emits, arrows = _declarations(text)
        follows = _followers(arrows, list(emits))
        starts = tuple(follows.pop(START) or emits)
        for state, symbols in emits.items():
            if tuple(symbols) == (END,):
                follows[state] = {}  # nothing follows the end
            elif not follows[state]:
                raise InputError(f"nothing may follow the state {quoted(state)}; give it an arrow")
        return cls({s: tuple(e) for s, e in emits.items()}, {s: tuple(f) for s, f in follows.items()}, starts)

    def __str__(self) -> str:
        def listed(names: tuple[str, ...]) -> str:
            return ", ".join(map(_written, names))

        states = [f"{_written(state)}: {listed(symbols)}" for state, symbols in self.emits.items()]
        arrows = [f"{_written(state)} -> {listed(targets)}" for state, targets in self.follows.items() if targets]
        return "\n".join([*states, "", f"{START} -> {listed(self.starts)}", *arrows, ""])

    def save(self, path: PathLike) -> None:
        """Write the text that `read_state_graph` reads."""
        write_text(path, str(self))


def read_state_graph(path: PathLike) -> StateGraph:
    """Read a file of the lines that `StateGraph.parse` describes."""
    text = read_text(path, max_bytes=MAX_LINE_BYTES)
    with naming(path):
        return StateGraph.parse(text)


def _declarations(text: str) -> tuple[dict[str, _OrderedSet], list[_Arrow]]:
    """What each state emits, and the arrows."""
    emits: dict[str, _OrderedSet] = {}
    arrows = []
    for line, groups, marks in _statements(text):
        if not marks or not all(groups) or ("colon" in marks and len(marks) > 1):
            raise InputError(
                f"line {line}: expected 'state: symbols' or 'state -> states'; put quotes round a name with a colon"
            )
        if marks == ["colon"] and not any(map(_is_start, groups[0])):
            states, symbols = groups
            emitted = dict.fromkeys(_KEYWORDS.get(symbol.lower(), symbol) for symbol in symbols)
            for state in states:
                emits.setdefault(state, {}).update(emitted)
                refuse_above(MAX_CLASSES, len(emits), "states")
        else:
            arrows += [_Arrow(line, sources, targets) for sources, targets in itertools.pairwise(groups)]
    if not emits:
        raise InputError("there are no states; declare one with a line such as 'all: <rest>'")
    return emits, arrows


def _followers(arrows: list[_Arrow], states: list[str]) -> dict[str, _OrderedSet]:
    """The states that may follow each state, and the start."""
    follows: dict[str, _OrderedSet] = {state: {} for state in (*states, START)}
    declared = set(states)
    for line, sources, targets in arrows:
        named = [source for source in sources if not _is_start(source)]
        named += [target for target in targets if target != ANY]
        if undeclared := [state for state in named if state not in declared]:
            raise InputError(f"line {line}: {_undeclared(undeclared[0], states)}")
        reached = dict.fromkeys(states if ANY in targets else targets)
        for source in set(sources):
            follows[START if _is_start(source) else source] |= reached
    return follows


def _statements(text: str) -> list[_Statement]:
    """A line with no colon or arrow carries on a list that ended in a comma, colon or arrow."""
    statements: list[_Statement] = []
    unfinished = False
    for line, content in enumerate(text.split("\n"), 1):
        tokens = list(_tokens(content, line))
        for is_end, run in itertools.groupby(tokens, lambda token: token[0] == "end"):
            part = [] if is_end else list(run)
            marks = [kind for kind, _ in part if kind in ("arrow", "colon")]
            if part and (marks or not unfinished):
                statements.append(_Statement(line, [[]], marks))
            for kind, name in part:
                if kind == "name":
                    statements[-1].groups[-1].append(name)
                elif kind != "comma":
                    statements[-1].groups.append([])
            unfinished = bool(part) and part[-1][0] != "name"
    return statements


def _tokens(content: str, line: int) -> Iterator[tuple[str, str]]:
    at = 0
    while at < len(content):
        if not (token := _TOKEN.match(content, at)):
            raise InputError(f"line {line}: a quotation mark is not closed")
        kind = str(token.lastgroup)
        at = token.end()
        if kind in ("exact", "quoted", "word"):
            yield "name", _unquoted(kind, token[0], line)
        elif kind != "skip":
            yield kind, token[0]


def _unquoted(kind: str, token: str, line: int) -> str:
    if kind == "word":
        return ANY if token == "*" else token
    if kind == "quoted":
        return token[1:-1]
    try:
        return json.loads(token, strict=False)
    except ValueError:
        raise InputError(f"line {line}: between double quotes, write a backslash twice") from None


def _is_start(name: str) -> bool:
    return name.lower() == START


def _undeclared(state: str, states: list[str]) -> str:
    if _is_start(state):
        return "'start' is not a state, so no arrow can lead to it"
    close = difflib.get_close_matches(state[:100], states, 1)
    hint = f"did you mean {quoted(close[0])}?" if close else "say what it emits on a line 'state: symbols'"
    return f"the state {quoted(state)} is not declared; {hint}"


def _written(name: str) -> str:
    token = _TOKEN.match(name)
    is_plain = token is not None and token.lastgroup == "word" and token[0] == name != "*" and name.isprintable()
    return name if is_plain else json.dumps(name, ensure_ascii=not name.isprintable())
