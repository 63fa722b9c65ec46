"""The client, time and path in each line of a web server's log."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mmlseq.base.errors import InputError, notify
from mmlseq.readers.text import quoted

_QUOTED = r'"(?:[^"\\]|\\.)*"'
_FIELD = rf'(?:{_QUOTED}|[^\s"])+'
REQUEST = (
    r"^(?P<sender>\S+\s+\S+\s+\S.*?)"  # any prefix, then the client, identity and user
    r"\[(?P<stamp>\d\d?/\w{3}/\d{4}:\d\d:\d\d:\d\d(?:\.\d+)? [-+]\d{4})\]\s+"
    r'"[A-Za-z-]+ +(?:[A-Za-z]+://[^/\s"?#]*)?(?P<path>/(?:\\"|[^\s"?#])*)?.*?"\s+'
    rf'\d{{3}}\s+(?:\d+|-)(?P<rest>\s(?:{_QUOTED}|[^"])*)?$'  # status, size, then referrer, agent and any others
)
_ADDRESS = r"\d+\.\d+\.\d+\.\d+|[[:xdigit:]:]*::[[:xdigit:]:.]*|(?:[[:xdigit:]]+:){7}[[:xdigit:]]+"
_WITH_PORT = rf"\[?(?:{_ADDRESS})\]?(?::\d+)?"
# The client is the field before the identity. A prefix and a user's name may hold spaces, so counting will not do.
_CLIENTS = (
    r"^(?:.*\s)?(?P<client>[^\s-]\S*)\s+-\s+\S",  # the identity is a dash unless the server asks identd
    rf"^(?:.*\s)?(?P<client>{_WITH_PORT})\s+\S+\s+\S",
    r"^(?:[\w.-]+:\d+\s+)?(?P<client>\S+)",
)
_PROXIES = r",\s*[^\s,]+"
_PORT = r"^(?:\[(.*)\](?::\d+)?|([^:]*|.*\.\d+):\d+)$"  # the end of a bare IPv6 address is no port
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_STAMP = r"(?P<day>\d+)/(?P<month>\w+)/(?P<year>\d+):(?P<clock>..:..:..)\S* (?P<zone>.*)"
_SHOWN = 3


def parse_log(text: str, name: str, forwarded_field: int | None) -> tuple[pa.Table, int]:
    """The client, seconds and path of each request, and the number of malformed lines. Messages give the ``name``."""
    lines = pc.ascii_trim_whitespace(pc.split_pattern(pa.array([text], pa.large_string()), "\n").flatten())
    sender, stamp, path, rest = pc.extract_regex(lines, REQUEST).flatten()
    seconds = _seconds(stamp)
    ignored = np.asarray(pc.or_(pc.equal(lines, ""), pc.starts_with(lines, "#")))
    good = ~np.isnan(seconds) & ~ignored
    malformed = np.flatnonzero(~good & ~ignored)
    if len(malformed):
        shown = "; ".join(f"line {at + 1}: {quoted(lines[at].as_py(), 90)}" for at in malformed[:_SHOWN])
        if not good.any():
            raise InputError(f"{name}: no line is in Common or Combined Log Format; {shown}")
        notify(f"{name}: skipped {len(malformed):,} malformed line(s) of {(~ignored).sum():,}; {shown}")
    client = _clients(sender.filter(good))
    if forwarded_field is not None and good.any():
        forwarded = _forwarded_clients(rest.filter(good), forwarded_field)
        if forwarded.null_count == len(forwarded):
            raise InputError(f"{name}: no line has an address in field {forwarded_field} after the response's size")
        client = pc.coalesce(forwarded, client)
    requests = pa.table({"client": client, "path": path.filter(good), "seconds": seconds[good].astype(np.int64)})
    return requests, len(malformed)


def _clients(senders: pa.Array) -> pa.Array:
    encoded = senders.dictionary_encode()
    distinct = pc.replace_substring_regex(encoded.dictionary, _PROXIES, "")
    candidates = [pc.extract_regex(distinct, pattern).flatten()[0] for pattern in _CLIENTS]
    return _without_port(pc.coalesce(*candidates)).take(encoded.indices)


def _forwarded_clients(rests: pa.Array, field: int) -> pa.Array:
    """The first address in a field, which may be quoted or labelled as in xff="...". Null where it has none."""
    pattern = rf'^(?:\s+{_FIELD}){{{field - 1}}}\s+(?:[\w-]+=)?"?(?P<client>{_WITH_PORT})(?:[\s,"]|$)'
    return _without_port(pc.extract_regex(rests, pattern).flatten()[0])


def _without_port(clients: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(clients, _PORT, r"\1\2")


def _seconds(stamps: pa.Array) -> np.ndarray:
    """Seconds since 1970 in UTC, or NaN where there is no such time. Months are English whatever the locale."""
    encoded = stamps.dictionary_encode()
    day, month, year, clock, zone = pc.extract_regex(encoded.dictionary, _STAMP).flatten()
    month_number = pc.add(pc.index_in(pc.ascii_lower(month), pa.array(_MONTHS)), 1).cast(stamps.type)
    dash, space, nothing = pa.array(["-", " ", ""], stamps.type)
    iso = pc.binary_join_element_wise(year, dash, month_number, dash, day, space, clock, zone, nothing)
    times = pd.to_datetime(iso.to_pandas(), format="ISO8601", errors="coerce", utc=True)
    seconds = pa.array((times - pd.Timestamp(0, tz="UTC")).dt.total_seconds())
    return seconds.take(encoded.indices).to_numpy(zero_copy_only=False)
