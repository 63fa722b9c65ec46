import gzip
from datetime import UTC, datetime, timedelta, timezone

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mmlseq.base.errors import InputError, Notice
from mmlseq.base.symbols import END
from mmlseq.readers.logs import is_log, read_sessions

pytestmark = pytest.mark.filterwarnings("ignore:the client .* makes")
START = datetime(2020, 2, 29, 23, 30, tzinfo=UTC)


def request(client="a", minute=0, target="/x/a.html", zone_minutes=0):
    time = (START + timedelta(minutes=minute)).astimezone(timezone(timedelta(minutes=zone_minutes)))
    return f'{client} - - [{time:%d/%b/%Y:%H:%M:%S %z}] "GET {target} HTTP/1.1" 200 12'


def read(folder, lines, **options):
    (folder / "access.log").write_text("\n".join(lines), encoding="utf-8")
    return read_sessions(folder / "access.log", **options)


@given(st.lists(st.tuples(st.sampled_from("abc"), st.integers(0, 15), st.sampled_from([0, -210, 345])), min_size=1))
def test_visits_equal_a_plain_loop(tmp_path_factory, events):
    lines = [request(client, 10 * step, f"/{at}/f", zone) for at, (client, step, zone) in enumerate(events)]
    visits, latest = [], {}
    for at, (client, step, _) in sorted(enumerate(events), key=lambda event: event[1][1]):
        time = START + timedelta(minutes=10 * step)
        if client not in latest or time - latest[client][-1][0] >= timedelta(minutes=30):
            latest[client] = []
            visits.append(latest[client])
        latest[client].append((time, f"/{at}"))
    expected = [(number, *row) for number, visit in enumerate(visits, 1) for row in [*visit, (visit[-1][0], END)]]
    assert list(read(tmp_path_factory.getbasetemp(), lines).itertuples(index=False, name=None)) == expected


@pytest.mark.parametrize(
    ("target", "depth", "symbol"),
    [
        ("/index.html", 1, "/"),
        ("/a/b/c.html", 1, "/a"),
        ("/a/b/c.html", 3, "/a/b"),
        ("/find?to=/a/b", 1, "/find"),
        ("/pricing", 1, "/pricing"),
        ("/contact", 1, "/contact"),
        ("/contact/", 1, "/contact"),
        ("/cart;jsessionid=1A.node2", 1, "/cart"),
        ("/docs/install", 2, "/docs/install"),
        ("/about.php", 1, "/about.php"),
        ("/favicon.ico", 1, "/"),
        ("http://site.example//a/b", 1, "/a"),
        ("/%7Eann/", 1, "/~ann"),
        ("/a/../b/c", 1, "/b"),
        ("/%00/c", 1, "/%00"),
        ("/a/%2E%2e/b/c", 1, "/b"),
        ("http://site.example?to=/a/b", 1, "/"),
        ("/caf%C3%A9/", 1, "/café"),
        (r"/caf\xc3\xa9/", 1, "/café"),
        (r"/a\"b/c", 1, '/a"b'),
        (r"/a\x22b/c", 1, '/a"b'),
        (r"/a\\x41/c", 1, r"/a\x41"),
        (r"/\x1b/c", 1, r"/\x1b"),
    ],
)
def test_symbols(tmp_path, target, depth, symbol):
    assert list(read(tmp_path, [request(target=target)], depth=depth)["symbol"]) == [symbol, END]


@pytest.mark.parametrize("client", ["192.0.2.7", "2001:db8::7", "::ffff:192.0.2.7", "pc.example", "localhost"])
def test_the_client_is_found_whatever_surrounds_it(tmp_path, client):
    prefixes = ["", "site.example ", "site.example:443 ", "192.0.2.1:80 ", "Feb 29 23:30:00 web nginx[12]: "]
    prefixes += ["10.0.0.5 ", "Feb 29 23:30:00 10.0.0.5 nginx: ", "<134>1 2020-02-29T23:30:00Z 10.0.0.5 nginx 12 - - "]
    senders = [f"{prefix}{client} - {user}" for prefix in prefixes for user in ["-", '""', "Ann Lee", "ann[2]"]]
    senders += [f"{client} ident -", f"{client} ident Ann Lee", f"site.example:80 {client} ident ann"]
    visits = read(tmp_path, [request().replace("a - -", sender) for sender in senders], clients=True)
    assert list(visits["client"]) == [client] * (len(senders) + 1)


@pytest.mark.parametrize("form", ["192.0.2.{}:{}", "[2001:db8::{}]:{}", "::ffff:192.0.2.{}:{}", "pc{}.example:{}"])
def test_a_port_makes_no_new_client(tmp_path, form):
    lines = [request(form.format(at % 2, 50007 + at), at) for at in range(10)]
    assert read(tmp_path, lines)["session"].nunique() == 2


@pytest.mark.parametrize(
    ("ending", "field"),
    [(' "-" "Chrome/1.0.0.0 x" "192.0.2.{}, 10.0.0.2"', 3), (' rt=0.1 xff="2001:db8::{}"', 2), (" 192.0.2.{}:443", 1)],
)
def test_clients_behind_a_proxy(tmp_path, ending, field):
    lines = [request("10.0.0.1", at) + ending.format(at) for at in range(12)]
    with pytest.warns(Notice, match="'10.0.0.1' makes 12 of 12 requests.* forwarded field"):
        assert read(tmp_path, lines)["session"].nunique() == 1
    visits = read(tmp_path, [*lines, request("direct", 20)], forwarded_field=field, clients=True)
    assert visits["session"].nunique() == 13
    assert visits["client"].iloc[-1] == "direct"
    with pytest.raises(InputError, match="no line has an address in field 4"):
        read(tmp_path, lines, forwarded_field=4)


@pytest.mark.parametrize("second", ["access.log", "access.log.1.gz"])
def test_a_log_given_twice_is_read_once(tmp_path, second):
    once = read(tmp_path, [request(), request(), request(minute=1)])
    (tmp_path / "access.log.1.gz").write_bytes(gzip.compress((tmp_path / "access.log").read_bytes()))
    with pytest.warns(Notice, match="read once"):
        assert read_sessions([tmp_path / "access.log", tmp_path / second]).equals(once)
    assert len(once) == 4


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("access_log", request().encode(), True),
        ("access.log-20250303", gzip.compress(("junk\n" + f"{request()}\n" * 5000).encode()), True),
        ("visits.txt", f"{request()}\r\n".encode("utf-16"), True),
        ("walks.log", b"home docs home\nhome\n", False),
        ("table.log", b"PAR1\x15\0\0", False),
        ("empty.log", b"", False),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_log_is_known_by_its_content(tmp_path, name, content, expected):
    (tmp_path / name).write_bytes(content)
    assert is_log(tmp_path / name) is expected


def test_what_cannot_be_looked_at_is_no_log(tmp_path):
    assert not any(map(is_log, ["-", tmp_path, tmp_path / "absent.log"]))


def test_proxies_are_not_clients(tmp_path):
    lines = [request("192.0.2.7" + proxies) for proxies in ["", ", 10.0.0.1", ",10.0.0.2, 10.0.0.1"]]
    assert list(read(tmp_path, lines, clients=True)["client"]) == ["192.0.2.7"] * 4


@pytest.mark.parametrize(
    ("usual", "other"),
    [
        (" HTTP/1.1", ""),
        (" 12", " -"),
        (" 12", r' 12 "-" "ends in \\" "10.0.0.1, 10.0.0.2" 517'),
        (" 12", ' 12 "-" "-" rt=0.002 uct="0.001" urt="0.001, 0.002"'),
        (":00 +", ":00.250 +"),
    ],
)
def test_variants_of_a_line(tmp_path, usual, other):
    assert usual in request()
    assert read(tmp_path, [request().replace(usual, other)]).equals(read(tmp_path, [request()]))


def test_a_visit_spans_files_and_formats(tmp_path):
    (tmp_path / "new.log").write_text("site.example:80 " + request(minute=5, target="/y/") + r' "-" "A \"b\" c"')
    (tmp_path / "old.gz").write_bytes(gzip.compress(request().encode()))
    (tmp_path / "empty.log").touch()
    visits = read_sessions(sorted(tmp_path.iterdir()), clients=True)
    assert (list(visits["symbol"]), set(visits["client"])) == (["/x", "/y", END], {"a"})


def test_malformed_lines_are_counted_and_shown(tmp_path):
    lines = [request(), "", "junk", request().replace("29/Feb", "30/Feb"), request() + ' "-" "cut']
    with pytest.warns(Notice, match="3 malformed line.* of 4; line 3: 'junk'; line 4"):
        assert read(tmp_path, lines).attrs["malformed"] == 3
    with pytest.raises(InputError, match="no line is in Common or Combined"):
        read(tmp_path, ["x,y"])


@pytest.mark.filterwarnings("ignore::mmlseq.base.errors.Notice")
@settings(max_examples=150)
@given(st.integers(0, 75), st.integers(0, 4), st.binary(max_size=4) | st.text('09/ "[+٣', max_size=4).map(str.encode))
def test_any_edit_gives_visits_or_one_line(tmp_path_factory, at, length, insert):
    path, line = tmp_path_factory.getbasetemp() / "fuzz.log", request().encode()
    path.write_bytes(line[:at] + insert + line[at + length :])
    try:
        assert read_sessions(path)["symbol"].iloc[-1] == END
    except InputError as error:
        assert len(str(error).splitlines()) == 1


def test_real_logs(real_data):
    visits = read_sessions(real_data / "logs/nasa_19950801.log")
    assert (visits["session"].nunique(), len(visits)) == (2_989, 30_969 + 2_989)
    with pytest.warns(Notice, match="1 malformed.*line 8899"):
        read_sessions(real_data / "logs/semicomplete_combined.log")
