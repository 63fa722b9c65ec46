"""Web server logs, cut into visits."""

import os
import re
from collections.abc import Iterable
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mmlseq.base.errors import InputError, notify
from mmlseq.base.files import PathLike
from mmlseq.base.symbols import END
from mmlseq.readers.text import file_name, quoted, read_text

_QUOTED = r'"(?:[^"\\]|\\.)*"'
_REQUEST = (
    r"^(?P<sender>\S+\s+\S+\s+\S.*?)"  # any prefix, then the client, identity and user
    r"\[(?P<stamp>\d\d?/\w{3}/\d{4}:\d\d:\d\d:\d\d(?:\.\d+)? [-+]\d{4})\]\s+"
    r'"[A-Za-z-]+ +(?:[A-Za-z]+://[^/\s"?#]*)?(?P<folder>/(?:(?:[^\s"?#]|\\")*/)?)?.*?"\s+'
    rf'\d{{3}}\s+(?:\d+|-)(?:\s(?:{_QUOTED}|[^"])*)?$'  # status, size, then referrer, agent and any others
)
_ADDRESS = r"\d+\.\d+\.\d+\.\d+|[[:xdigit:]:]*::[[:xdigit:]:.]*|(?:[[:xdigit:]]+:){7}[[:xdigit:]]+"
# A virtual host may come before the client, and a user's name may hold spaces, so counting fields will not do.
_CLIENTS = (
    rf"(?:^|\s)(?P<client>{_ADDRESS})(?:,\S*)?\s+\S+\s+\S",
    r"(?P<client>\S+)\s+-\s+\S",  # the identity is a dash unless the server asks identd
    r"^(?:[\w.-]+:\d+\s+)?(?P<client>\S+)",
)
# Apache writes \xhh, \" and \\ for the bytes that it escapes, and nginx \xHH for all of them.
_ESCAPE = re.compile(r'\\(?:x([0-9A-Fa-f]{2})|(["\\]))')
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_STAMP = r"(?P<day>\d+)/(?P<month>\w+)/(?P<year>\d+):(?P<hour>..):(?P<minute>..):(?P<second>..)\S* (?P<zone>.*)"
_SHOWN = 3


def read_sessions(
    paths: PathLike | Iterable[PathLike], *, gap_minutes: float = 30, depth: int = 1, clients: bool = False
) -> pd.DataFrame:
    """Read logs in Common or Combined Log Format, and cut each client's requests into visits.

    Parameters
    ----------
    paths : path-like, or several
        The logs, gzipped or not, in any order. A visit may run from one into another.
    gap_minutes : float
        A pause of this length or more ends a visit.
    depth : int
        How many folders of the path make the symbol: ``/a/b/c.html`` is ``/a`` at depth 1 and ``/a/b`` at depth 2.
        A file outside any folder is ``/``.
    clients : bool
        Add a ``client`` column, with each visit's host or address.

    Returns
    -------
    DataFrame
        ``session`` (from 1, in order of starting time), ``time`` (UTC) and ``symbol``. Each visit is closed by a row
        with the symbol ``"<end>"`` and the time of its last request. Malformed lines are skipped, shown in a notice
        and counted in ``attrs["malformed"]``.
    """
    if not gap_minutes > 0:
        raise InputError(f"the gap must be a positive number of minutes, not {gap_minutes}")
    if depth < 1:
        raise InputError(f"the depth must be 1 or more, not {depth}")
    files = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    logs = [_read_requests(path) for path in files]
    if not any(len(requests) for requests, _ in logs):
        raise InputError(f"{', '.join(map(file_name, files)) or 'no log was given'}: there are no requests")
    requests = pa.concat_tables([requests for requests, _ in logs])
    client = requests["client"].combine_chunks().dictionary_encode()
    folder = requests["folder"].combine_chunks().dictionary_encode()
    seconds = np.asarray(requests["seconds"])

    rows, session, is_end = _visits(np.asarray(client.indices), seconds, 60 * gap_minutes)
    symbols = [_symbol(each, depth) for each in folder.dictionary.to_pylist()]
    codes = np.where(is_end, len(symbols), np.asarray(folder.indices)[rows])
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


def _read_requests(path: PathLike) -> tuple[pa.Table, int]:
    """The client, time and folder of each request, and the number of malformed lines."""
    text = pa.array([read_text(path)], pa.large_string())
    lines = pc.ascii_trim_whitespace(pc.split_pattern(text, "\n").flatten())
    fields = pc.extract_regex(lines, _REQUEST)
    sender, stamp, folder = fields.flatten()
    seconds = _seconds(stamp)
    good = ~np.isnan(seconds)
    ignored = np.asarray(pc.or_(pc.equal(lines, ""), pc.starts_with(lines, "#")))
    good &= ~ignored
    malformed = np.flatnonzero(~good & ~ignored)
    if len(malformed):
        shown = "; ".join(f"line {at + 1}: {quoted(lines[at].as_py(), 90)}" for at in malformed[:_SHOWN])
        if not good.any():
            raise InputError(f"{file_name(path)}: no line is in Common or Combined Log Format; {shown}")
        notify(f"{file_name(path)}: skipped {len(malformed):,} malformed line(s) of {(~ignored).sum():,}; {shown}")
    client, folder = _clients(sender.filter(good)), folder.filter(good)
    return pa.table({"client": client, "folder": folder, "seconds": seconds[good].astype(np.int64)}), len(malformed)


def _clients(senders: pa.Array) -> pa.Array:
    encoded = senders.dictionary_encode()
    candidates = [pc.extract_regex(encoded.dictionary, pattern).flatten()[0] for pattern in _CLIENTS]
    return pc.coalesce(*candidates).take(encoded.indices)


def _seconds(stamps: pa.Array) -> np.ndarray:
    """Seconds since 1970 in UTC, or NaN where there is no such time. Months are English whatever the locale."""
    encoded = stamps.dictionary_encode()
    day, month, year, *clock = pc.extract_regex(encoded.dictionary, _STAMP).flatten()
    month = pc.index_in(pc.ascii_lower(month), pa.array(_MONTHS))
    day, month, year, hour, minute, second, zone = (
        each.cast(pa.float64()).to_numpy(zero_copy_only=False) for each in (day, month, year, *clock)
    )
    months = np.nan_to_num(12 * (year - 1970) + month).astype(np.int64).astype("datetime64[M]")
    first, following = (
        each.astype("datetime64[D]").astype(np.int64) for each in (months, months + np.timedelta64(1, "M"))
    )
    exists = (month >= 0) & (day >= 1) & (day <= following - first) & (year >= 1970) & (year < 2262)
    exists &= (hour < 24) & (minute < 60) & (second <= 60)
    offset = 60 * np.trunc(zone / 100) + np.fmod(zone, 100)
    seconds = 86400 * (first + day - 1) + 3600 * hour + 60 * (minute - offset) + second
    return np.append(np.where(exists, seconds, np.nan), np.nan)[np.asarray(encoded.indices.fill_null(-1))]


def _visits(client: np.ndarray, seconds: np.ndarray, gap: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each row of the result: the request behind it, its visit's number, and whether it closes the visit."""
    order = np.lexsort((seconds, client))  # stable, so requests in one second keep the log's order
    starts = np.append(True, (np.diff(client[order]) != 0) | (np.diff(seconds[order]) >= gap))
    openers = order[starts]
    numbers = np.argsort(np.lexsort((openers, seconds[openers]))) + 1
    session = numbers[np.cumsum(starts) - 1]
    by_session = np.argsort(session, kind="stable")
    order, session = order[by_session], session[by_session]
    copies = 1 + np.append(np.diff(session) != 0, True)  # the last request also dates the end symbol
    is_end = np.zeros(copies.sum(), dtype=bool)
    is_end[np.cumsum(copies)[copies == 2] - 1] = True
    return order.repeat(copies), session.repeat(copies), is_end


def _symbol(folder: str, depth: int) -> str:
    names: list[str] = []
    for name in folder.split("/"):
        if unquote(name) == "..":
            del names[-1:]
        elif unquote(name) not in ("", "."):
            names.append(name)
    # %7Eann and ~ann are one folder, but escapes stay where they hide a control character or are not UTF-8.
    path = "/" + "/".join(names[:depth])
    plain = unquote(_ESCAPE.sub(lambda escape: escape[2] or f"%{escape[1]}", path))
    return path if re.search(r"[\x00-\x1f\x7f-\x9f\ufffd]", plain) else plain.strip()
