"""Web server logs, cut into visits."""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pyarrow as pa

from mmlseq.base.errors import InputError, notify
from mmlseq.base.files import PathLike
from mmlseq.base.symbols import END
from mmlseq.readers.cells import matches
from mmlseq.readers.log_lines import REQUEST, parse_log
from mmlseq.readers.text import decode, file_name, quoted, read_start, read_text

# Apache writes \xhh, \" and \\ for the bytes that it escapes, and nginx \xHH for all of them.
_ESCAPE = re.compile(r'\\(?:x([0-9A-Fa-f]{2})|(["\\]))')
_PAGE = re.compile(r".+\.(?:[sx]?html?|php\d?|aspx?|jsp|cfm|cgi|do)", re.IGNORECASE)
_HOME_PAGE = re.compile(r"(?:index|default)\.\w+", re.IGNORECASE)
_START_BYTES = 2**16
_MOST_FIELDS = 100
_NEARLY_ALL = 0.9
_FEWEST_TO_JUDGE = 10  # requests


def is_log(path: PathLike) -> bool:
    """Whether most of a file's first lines are requests in Common or Combined Log Format, whatever its name.

    False for what cannot be read, and for standard input and pipes, which a look would use up.
    """
    if path == "-" or not Path(path).is_file():
        return False
    try:
        start = decode(read_start(path, _START_BYTES))
    except InputError:
        return False
    lines = [line.strip() for line in start.split("\n") if line.strip() and not line.startswith("#")]
    n_requests = matches(pa.array(lines, pa.large_string()), REQUEST).sum()
    return bool(lines) and bool(2 * n_requests >= len(lines))


def read_sessions(
    paths: PathLike | Iterable[PathLike],
    *,
    gap_minutes: float = 30,
    depth: int = 1,
    clients: bool = False,
    forwarded_field: int | None = None,
) -> pd.DataFrame:
    """Read logs in Common or Combined Log Format, and cut each client's requests into visits.

    Parameters
    ----------
    paths : path-like, or several
        The logs, gzipped or not, in any order. A visit may run from one into another. A copy is read once.
    gap_minutes : float
        A pause of this length or more ends a visit.
    depth : int
        How many folders of the path make the symbol: ``/a/b/c.html`` is ``/a`` at depth 1 and ``/a/b`` at depth 2.
        A last name with no extension, as in ``/pricing``, counts as a folder. A page outside any folder, such as
        ``/about.html``, is its own symbol; ``/index.html`` and other files there are ``/``.
    clients : bool
        Add a ``client`` column, with each visit's host or address.
    forwarded_field : int, optional
        For a server behind a proxy, the field that holds the client's address (X-Forwarded-For), counted from 1 after
        the response's size. It is 3 if it follows the referrer and the agent. A line without it keeps its own client.

    Returns
    -------
    DataFrame
        ``session`` (from 1, in order of starting time), ``time`` (UTC) and ``symbol``. Each visit is closed by a row
        with the symbol ``"<end>"`` and the time of its last request. Malformed lines are skipped, shown in a notice
        and counted in ``attrs["malformed"]``.

    Notes
    -----
    A line may have a virtual host or a syslog prefix before it, and further fields after it. The client is the field
    before the identity, less any port. Every request counts, whatever its method or status, and escapes in its path are
    undone. A line with no request, such as ``"-" 408``, is malformed.
    """
    if not gap_minutes > 0:
        raise InputError(f"the gap must be a positive number of minutes, not {gap_minutes}")
    if depth < 1:
        raise InputError(f"the depth must be 1 or more, not {depth}")
    if forwarded_field is not None and forwarded_field not in range(1, _MOST_FIELDS + 1):
        raise InputError(f"the forwarded field must be a number from 1 to {_MOST_FIELDS}, not {forwarded_field!r}")
    files = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    logs = [parse_log(text, name, forwarded_field) for name, text in _distinct_logs(files)]
    if not any(len(requests) for requests, _ in logs):
        raise InputError(f"{', '.join(map(file_name, files)) or 'no log was given'}: there are no requests")
    requests = pa.concat_tables([requests for requests, _ in logs])
    client = requests["client"].combine_chunks().dictionary_encode()
    path = requests["path"].combine_chunks().dictionary_encode()
    seconds = np.asarray(requests["seconds"])
    _note_one_client(client)

    rows, session, is_end = _visits(np.asarray(client.indices), seconds, 60 * gap_minutes)
    symbols = [_symbol(each, depth) for each in path.dictionary.to_pylist()]
    codes = np.where(is_end, len(symbols), np.asarray(path.indices)[rows])
    visits = pd.DataFrame(
        {
            "session": session,
            "time": pd.to_datetime(seconds[rows], unit="s", utc=True),
            "symbol": pa.array([*symbols, END], pa.large_string()).take(codes).to_pandas(),
        }
    )
    if clients:
        visits["client"] = client.take(rows).dictionary_decode().to_pandas()
    visits.attrs["malformed"] = sum(malformed for _, malformed in logs)
    return visits


def _distinct_logs(files: list[PathLike]) -> Iterator[tuple[str, str]]:
    """The name and text of each log. Content tells a repeat, since a rotated log may also be there gzipped."""
    seen: dict[bytes, str] = {}
    for file in files:
        text = read_text(file)
        digest = hashlib.sha256(text.encode()).digest()
        if digest not in seen:
            seen[digest] = file_name(file)
            yield file_name(file), text
        elif text:
            notify(f"{file_name(file)}: holds the same requests as {seen[digest]}, so they are read once")


def _note_one_client(client: pa.DictionaryArray) -> None:
    counts = np.bincount(client.indices)
    if len(client) >= _FEWEST_TO_JUDGE and counts.max() >= _NEARLY_ALL * len(client):
        busiest = client.dictionary[counts.argmax()].as_py()
        notify(
            f"the client {quoted(busiest)} makes {counts.max():,} of {len(client):,} requests; if it is a proxy, its "
            "visitors are mixed together, so give the number of the forwarded field"
        )


def _visits(client: np.ndarray, seconds: np.ndarray, gap: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each row of the result: the request behind it, its visit's number, and whether it closes the visit."""
    order = np.lexsort((seconds, client))  # stable, so requests in one second keep the log's order
    starts = np.append(True, (np.diff(client[order]) != 0) | (np.diff(seconds[order]) >= gap))
    openers = order[starts]
    numbers = np.argsort(np.lexsort((openers, seconds[openers]))) + 1
    session = numbers[np.cumsum(starts) - 1]
    by_session = np.argsort(session, kind="stable")
    order = order[by_session]
    session = session[by_session]
    copies = 1 + np.append(np.diff(session) != 0, True)  # the last request also dates the end symbol
    is_end = np.zeros(copies.sum(), dtype=bool)
    is_end[np.cumsum(copies)[copies == 2] - 1] = True
    return order.repeat(copies), session.repeat(copies), is_end


def _symbol(path: str, depth: int) -> str:
    symbol = "/" + "/".join(_levels(path)[:depth])
    # %7Eann and ~ann are one folder, but escapes stay where they hide a control character or are not UTF-8.
    plain = unquote(_ESCAPE.sub(lambda escape: escape[2] or f"%{escape[1]}", symbol))
    return symbol if re.search(r"[\x00-\x1f\x7f-\x9f\ufffd]", plain) else plain.strip()


def _levels(path: str) -> list[str]:
    """The names in a path that say where in the site it leads."""
    *names, last = path.split("/")
    last = last.partition(";")[0]  # Java's servers put a visitor's id there
    is_file = "." in last.strip(".")
    if not is_file:
        names.append(last)
    levels: list[str] = []
    for name in names:
        if unquote(name) == "..":
            del levels[-1:]
        elif unquote(name) not in ("", "."):
            levels.append(name)
    if not levels and _PAGE.fullmatch(last) and not _HOME_PAGE.fullmatch(last):
        return [last]
    return levels
