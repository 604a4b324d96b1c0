"""The bytes of real clients, and of stalled ones, on a real server's sockets."""

import contextlib
import http.client
import json
import select
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import f3nb as f3
from tests.serving.helpers import NOON, Server, click, clicks_flags, export, week

# As Java 17's HttpClient sends them.
OFFER = (
    b"Connection: Upgrade, HTTP2-Settings\r\nHost: 127.0.0.1\r\n"
    b"HTTP2-Settings: AAEAAEAAAAIAAAAAAAMAAAAAAAQBAAAAAAUAAEAAAAYABgAA\r\n"
    b"Upgrade: h2c\r\nUser-Agent: Java-http-client/17.0.15\r\nContent-Type: application/json\r\n"
)
# Once the server has seen it, it is answered without a task.
QUICK = {"request": {"user_id": 7, "ts": NOON}, "features": ["n"]}
HEALTH = b"GET /healthz HTTP/1.1\r\n\r\n"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("connections")
    export(folder / "export", {"n": week.count(), "echo": f3.request("text", str)})
    flags = [*clicks_flags(folder), "--stall-timeout", 1, "--keep-alive", 7]
    server = Server(folder / "export", *flags, log=folder / "log")
    server.http.post("/score", json=QUICK).raise_for_status()
    yield server
    server.close()
    assert "Traceback" not in server.log.read_text()


def post(path, content, headers=b"", chunked=False):
    body = json.dumps(content).encode()
    if chunked:
        rest = b"Transfer-encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\n\r\n" % (len(body), body)
    else:
        rest = b"Content-Length: %d\r\n\r\n%s" % (len(body), body)
    return b"POST %s HTTP/1.1\r\n%s%s" % (path.encode(), headers, rest)


def reply(connection):
    response = http.client.HTTPResponse(connection)
    response.begin()
    return response.status, json.loads(response.read())


def until_closed(connection):
    received = bytearray()
    with contextlib.suppress(ConnectionResetError):
        while more := connection.recv(2**20):
            received += more
    return received


@pytest.mark.parametrize(("user", "chunked", "piece"), [(1, False, 2**20), (2, True, 2**20), (3, True, 40)])
def test_calls_that_offer_http_2_keep_their_bodies(server, user, chunked, piece):
    events = post("/events/clicks", {"rows": [click(user)]}, OFFER, chunked)
    score = post("/score", {"request": {"user_id": user, "ts": NOON}}, OFFER, chunked)
    with server.connect() as connection:
        for call in (events, b"GET /healthz HTTP/1.1\r\n" + OFFER + b"\r\n", events, score):
            for start in range(0, len(call), piece):
                connection.sendall(call[start : start + piece])
                time.sleep(0.001)
            status, content = reply(connection)
            assert status == 200, content
    assert content["features"]["n"] == [2]
    assert "pgrade" not in server.log.read_text()


def test_pipelined_offers_and_one_that_ends_the_connection(server):
    last = OFFER.replace(b"Connection: ", b"Connection: close, ")
    with server.connect() as connection:
        connection.sendall(b"".join(post("/events/clicks", {"rows": [click(4)]}, each) for each in (OFFER, last)))
        assert until_closed(connection).count(b'"rows":1') == 2


@pytest.mark.parametrize("start", [b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", b"CONNECT x:1 HTTP/1.1\r\n\r\n", b"\x16\x03"])
def test_other_protocols_are_refused(server, start):
    with server.connect() as connection:
        connection.sendall(start)
        assert until_closed(connection).startswith(b"HTTP/1.1 400")


def test_endless_headers_are_refused(server):
    with server.connect() as connection:
        with contextlib.suppress(ConnectionError):
            connection.sendall(b"GET /healthz HTTP/1.1\r\nCookie: " + b"x" * 2**21)
        assert until_closed(connection).startswith(b"HTTP/1.1 431")


def test_stalled_calls_are_ended(server):
    batch = {"rows": [click(5)]}
    statuses = {
        b"": [],
        b"POST /sco": [b"408"],
        b"POST /score HTTP/1.1\r\nHost: x\r\n": [b"408"],
        post("/events/clicks", batch)[:-1]: [b"408"],
        post("/events/clicks", batch, OFFER, chunked=True)[:-5]: [b"408"],
        HEALTH + b"GET /hea": [b"200", b"408"],
        post("/score", QUICK)[:-1]: [b"408"],
        post("/score", QUICK) + post("/score", QUICK)[:-1]: [b"200", b"408"],
        post("/nowhere", batch)[:-1]: [b"404"],
    }
    with contextlib.ExitStack() as stack:
        connections = {sent: stack.enter_context(server.connect()) for sent in statuses}
        for sent, connection in connections.items():
            connection.sendall(sent)
        for sent, connection in connections.items():
            assert [part[:3] for part in until_closed(connection).split(b"HTTP/1.1 ")[1:]] == statuses[sent], sent
    assert server.score(5)["features"]["n"] == [0]


@pytest.mark.slow
def test_a_slow_upload_goes_on_but_one_that_drips_does_not(server):
    call = post("/events/clicks", {"rows": [click(6)] * 600})
    with server.connect() as slow, server.connect() as dripping:
        for number, start in enumerate(range(0, len(call), 1000)):
            slow.sendall(call[start : start + 1000])
            if not select.select([dripping], [], [], 0)[0]:
                dripping.sendall(call[number : number + 1])
            time.sleep(0.05)
        assert select.select([dripping], [], [], 0)[0]
        assert (reply(slow)[0], reply(dripping)[0]) == (200, 408)


@pytest.mark.slow
def test_a_reply_that_nobody_reads_is_dropped(server):
    call = {"request": {"ts": NOON, "text": "x" * 10_000}, "candidates": {"user_id": [1] * 5000}}
    with server.connect() as connection:
        connection.sendall(post("/score", call))
        assert connection.recv(12) == b"HTTP/1.1 200"
        time.sleep(4)
        assert len(until_closed(connection)) < 50_000_000


@pytest.mark.slow
def test_an_idle_connection_lasts_as_long_as_the_keep_alive(server):
    def idle_seconds(call):
        with server.connect() as connection:
            start = time.monotonic()
            connection.sendall(call)
            assert reply(connection)[0] == 200
            assert until_closed(connection) == b""
            return time.monotonic() - start

    with ThreadPoolExecutor(2) as pool:
        assert min(pool.map(idle_seconds, [HEALTH, post("/score", QUICK)])) > 6.9


def test_pipelined_scores_are_answered_in_order_and_counted_once(server):
    def counts():
        names = ['requests_total{route="/score",status="200"}', 'request_seconds_count{route="/score"}']
        return np.array([server.metric(f"f3nb_{name}") for name in [*names, "scored_rows_total"]])

    calls = [post("/score", QUICK | {"candidates": {"x": [1] * rows}}) for rows in range(1, 6)]
    calls.insert(2, post("/score", QUICK | {"request": {}}))
    before = counts()
    with server.connect() as connection:
        connection.sendall(b"".join(calls) + post("/score", QUICK, b"Connection: close\r\n"))
        replies = until_closed(connection).split(b"HTTP/1.1 ")[1:]
    bodies = [json.loads(each.partition(b"\r\n\r\n")[2]) for each in replies]
    assert [len(body.get("features", {}).get("n", [])) for body in bodies] == [1, 2, 0, 3, 4, 5, 1]
    assert (counts() - before).tolist() == [6, 7, 16]


@pytest.mark.parametrize("pause", [0.01, 0.3])
def test_a_score_may_come_in_pieces(server, pause):
    call = post("/score", QUICK)
    with server.connect() as connection:
        connection.sendall(call[:-9])
        time.sleep(pause)
        connection.sendall(call[-9:])
        assert reply(connection) == (200, server.score(features=["n"]))


def test_a_score_that_asks_first_is_told_to_go_on(server):
    head, _, body = post("/score", QUICK, b"Expect: 100-continue\r\n").partition(b"\r\n\r\n")
    with server.connect() as connection:
        connection.sendall(head + b"\r\n\r\n")
        assert connection.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
        connection.sendall(body)
        assert reply(connection)[0] == 200


@pytest.mark.parametrize(("header", "status"), [(b"Origin: http://127.0.0.1:1", 403), (b"Content-Encoding: br", 415)])
def test_a_quick_score_is_refused_for_its_headers_as_any_other(server, header, status):
    with server.connect() as connection:
        connection.sendall(post("/score", QUICK, header + b"\r\n"))
        assert reply(connection)[0] == status


@pytest.mark.slow
def test_each_quick_score_needs_the_token_and_keeps_to_the_limits(start, tmp_path):
    export(tmp_path / "export", {"n": week.count()})
    flags = [*clicks_flags(tmp_path), "--max-body", 200, "--max-candidates", 2]
    server, token = start(tmp_path / "export", *flags, env={"F3NB_TOKEN": "right"}), b"Authorization: Bearer right\r\n"
    with server.connect() as connection:
        for call, headers, status in [
            *[(QUICK, token, 200)] * 2,
            (QUICK, b"", 401),
            (QUICK, token.replace(b"right", b"wrong"), 401),
            (QUICK | {"candidates": {"x": [1] * 3}}, token, 413),
            (QUICK | {"candidates": {"x": [" " * 200]}}, token, 413),
            (QUICK, token, 200),
        ]:
            connection.sendall(post("/score", call, headers))
            assert reply(connection)[0] == status


@pytest.mark.slow
def test_a_client_that_sends_quick_scores_and_reads_none_is_held_up(server):
    call, before = post("/score", QUICK | {"candidates": {"x": [1] * 4000}}), server.metric("f3nb_scored_rows_total")
    with server.connect() as connection, contextlib.suppress(ConnectionError):
        for _ in range(20_000):
            connection.sendall(call)
            time.sleep(0.0002)
    assert 0 < server.metric("f3nb_scored_rows_total") - before < 4000 * 10_000


@pytest.mark.slow
def test_a_score_that_has_begun_is_answered_after_sigterm(start, tmp_path):
    export(tmp_path / "export", {"n": week.count()})
    server, call = start(tmp_path / "export", *clicks_flags(tmp_path)), post("/score", QUICK)
    with server.connect() as connection, server.connect() as idle:
        connection.sendall(call[:-9])
        idle.sendall(HEALTH)
        assert reply(idle)[0] == 200
        server.process.terminate()
        assert until_closed(idle) == b""
        connection.sendall(call[-9:])
        assert reply(connection)[1]["features"] == {"n": [2]}


@pytest.mark.parametrize("path", ["/healthz", "/metrics", "/docs", "/openapi.json"])
def test_head_is_get_without_the_body(server, path):
    head, get = server.http.head(path), server.http.get(path)
    assert (head.status_code, head.content, head.headers["Content-Type"]) == (200, b"", get.headers["Content-Type"])


@pytest.mark.parametrize("hosts", [b"", b"Host: a\r\nHost: b\r\n"])
@pytest.mark.parametrize(("path", "content"), [("/score", QUICK), ("/events/clicks", {"rows": [click(9)]})])
def test_a_call_needs_no_single_host(server, hosts, path, content):
    with server.connect() as connection:
        connection.sendall(post(path, content, hosts))
        assert reply(connection)[0] == 200
