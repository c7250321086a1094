"""Raw HTTP to a server on a thread, whose limits are short."""

import gzip
import json
import re
import socket
import threading
import time
from contextlib import ExitStack

import pytest
import uvicorn

from clickrank.api import server
from clickrank.api.connections import Connections, Limits
from clickrank.serving.settings import Settings
from tests.servers import ROW, eventually, samples

BODY = json.dumps({"features": ROW}).encode()
POST = b"POST /predict HTTP/1.1\r\nHost: x\r\n"
SIZED = b"Content-Length: %d\r\n\r\n%s" % (len(BODY), BODY)
CHUNKED = b"Transfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\n" % (len(BODY), BODY)
HEALTH = b"GET /health HTTP/1.1\r\n\r\n"
LAST = b"GET /health HTTP/1.1\r\nConnection: close\r\n\r\n"
SHORT = Limits(head_seconds=0.3, body_seconds=0.3, sweep_seconds=0.02)
USUAL = Limits()


@pytest.fixture
def start(client):
    """Starts a server, and returns a function that connects to it."""
    with ExitStack() as stack:

        def start(limits=USUAL, capacity=1000):
            settings = Settings("", port=0)
            listener = stack.enter_context(server.listen(settings))
            address = listener.getsockname()
            config = server.configure(settings, lambda: client.app, Connections(limits, capacity))
            config.timeout_lame_duck = 0
            running = uvicorn.Server(config)
            thread = threading.Thread(target=running.run, args=[[listener]])
            thread.start()
            stack.callback(thread.join)
            stack.callback(setattr, running, "should_exit", True)
            return lambda: stack.enter_context(socket.create_connection(address, 20))

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("clickrank.api.logs.CONFIGURATION", None)
            yield start


def statuses(connection, *packets):
    """Of all the replies until the server hangs up."""
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    for packet in packets:
        connection.sendall(packet)
        time.sleep(0.001)
    replies = b"".join(iter(lambda: connection.recv(1 << 16), b""))
    return [int(status) for status in re.findall(rb"HTTP/1.1 (\d+)", replies)]


def test_an_offer_to_upgrade_is_ignored(start):
    connect = start()
    for protocol in (b"h2c", b"websocket"):
        offer = POST + b"Connection: Upgrade, HTTP2-Settings\r\nUpgrade: %s\r\n" % protocol
        stream = offer + SIZED + offer + CHUNKED + b"\r\n" + POST + SIZED + LAST
        for size in (len(stream), 100, 7):
            packets = [stream[at : at + size] for at in range(0, len(stream), size)]
            assert statuses(connect(), *packets) == [200] * 4
    assert statuses(connect(), offer + b"Connection: close\r\n" + SIZED) == [200]
    assert statuses(connect(), b"CONNECT /health HTTP/1.1\r\n\r\n") == [400]


def test_a_client_that_ends_its_side_after_the_request_gets_the_reply(start):
    connection = start()()
    connection.sendall(POST + SIZED)
    connection.shutdown(socket.SHUT_WR)
    assert statuses(connection) == [200]


def test_replies_of_any_size_keep_their_order(start):
    batch = json.dumps({"instances": [ROW] * 3000}).encode()
    large = b"POST /predict/batch HTTP/1.1\r\nContent-Length: %d\r\n\r\n%s" % (len(batch), batch)
    wrong = POST + b"Content-Length: 2\r\n\r\n{}"
    stream = (POST + SIZED + wrong + large) * 2 + LAST
    assert statuses(start()(), stream) == [200, 422, 200] * 2 + [200]


def test_headers_have_a_limit_that_bodies_do_not_count_towards(start):
    connect, header = start(), b"X: " + b"x" * 1000 + b"\r\n"
    assert statuses(connect(), POST + header * 60 + SIZED + LAST) == [200, 200]
    assert statuses(connect(), POST + header * 70 + SIZED) == [431]
    assert statuses(connect(), POST + b"X: " + b"x" * 3_000_000) == [431]
    assert statuses(connect(), b"GET /" + b"x" * 300_000) == [431]
    assert statuses(connect(), POST + CHUNKED + header * 1000) == [431]
    large = POST + b"Content-Length: 200000\r\n\r\n" + BODY.ljust(200_000)
    assert statuses(connect(), large + LAST[:9], LAST[9:]) == [200, 200]
    assert statuses(connect(), HEALTH + b"nonsense\r\n") == [200]


def test_only_an_idle_connection_may_wait_long(start, client):
    connect = start(SHORT)
    idle = connect()
    idle.sendall(HEALTH)
    expected = {
        b"": [],
        POST: [408],
        POST + SIZED[: -len(BODY)]: [408],
        POST + SIZED[:-1]: [408],
        HEALTH + POST: [200, 408],
        POST + b"Content-Length: 999999999\r\n\r\n": [413],
    }
    connections = {sent: connect() for sent in expected}
    for sent, connection in connections.items():
        connection.sendall(sent)
    assert {sent: statuses(each) for sent, each in connections.items()} == expected
    assert statuses(idle, LAST) == [200, 200]
    eventually(lambda: samples(client).get(("requests_total", "/predict", "408")) == 2, 5)


def test_an_idle_connection_is_closed_in_the_end(start):
    assert USUAL.idle_seconds > 600
    assert statuses(start(Limits(idle_seconds=0.1, sweep_seconds=0.02))(), HEALTH) == [200]


def test_the_oldest_silent_connections_make_room(start):
    connect = start(capacity=20)
    idle = connect()
    idle.sendall(HEALTH)
    idle.recv(1, socket.MSG_PEEK)
    silent = [connect() for _ in range(50)]
    assert statuses(connect(), LAST) == [200]
    assert statuses(silent[0]) == []
    assert statuses(silent[-1], LAST) == [200]
    assert statuses(idle, LAST) == [200, 200]


def test_a_compressed_body_is_refused_and_statuses_are_counted_as_they_are(client):
    def post(body, encoding):
        return client.post("/predict", content=body, headers={"Content-Encoding": encoding})

    assert post(gzip.compress(BODY), "gzip").status_code == 415
    assert post(BODY, "Identity").status_code == 200
    event = {"request_id": "r", "id": "7", "type": "click"}
    assert client.post("/feedback", json={"events": [event]}).status_code == 409
    counted = {key[1:] for key in samples(client) if key[0] == "requests_total"}
    assert counted == {("/predict", "415"), ("/predict", "200"), ("/feedback", "409")}


@pytest.mark.skipif(not socket.has_dualstack_ipv6(), reason="this machine has no IPv6")
def test_the_address_of_all_ipv6_takes_ipv4_too():
    with server.listen(Settings("", host="::", port=0, api_key="secret")) as listener:
        assert not listener.getsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY)
