"""A store in a bucket, behind a proxy that answers 503 and loses replies."""

import errno
import os
import threading
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from clickrank import buckets
from clickrank.errors import TransientError
from clickrank.store import local, open_store


class Relay(BaseHTTPRequestHandler):
    def relay(self):
        proxy, body = self.server, self.rfile.read(int(self.headers.get("Content-Length", 0)))
        is_swap = self.command == "PUT" and self.path.endswith("live.json")
        if proxy.refusals or (is_swap and proxy.refuses_swaps):
            proxy.refusals = max(proxy.refusals - 1, 0)
            return self.send_error(503)
        if is_swap and proxy.before_swap:
            proxy.before_swap.pop()()
        upstream = HTTPConnection("127.0.0.1", proxy.upstream)
        upstream.request(self.command, self.path, body, dict(self.headers))
        reply = upstream.getresponse()
        content = reply.read()
        upstream.close()
        if is_swap and proxy.instead_of_reply:
            return proxy.instead_of_reply.pop()()
        self.send_response_only(reply.status)
        for header in reply.getheaders():
            self.send_header(*header)
        self.end_headers()
        return self.wfile.write(content)

    do_GET = do_PUT = do_POST = do_DELETE = relay

    def log_message(self, *_):
        pass


@pytest.fixture
def proxy(bucket, s3_server, monkeypatch):
    """Stores opened from now on go through it. `bucket.store` does not."""
    bucket.publish("v1", "v2", "v3")
    bucket.publish("v4", promote=False)
    bucket.store.check_writable()
    with ThreadingHTTPServer(("127.0.0.1", 0), Relay) as proxy:
        proxy.upstream, proxy.refusals, proxy.refuses_swaps = s3_server.port, 0, False
        proxy.before_swap, proxy.instead_of_reply = [], []
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{proxy.server_port}")
        threading.Thread(target=proxy.serve_forever, args=[0.02], daemon=True).start()
        yield proxy
        proxy.shutdown()


@pytest.mark.parametrize(
    ("meanwhile", "live"),
    [
        (lambda store: None, "v2"),
        (lambda store: store.prune(keep=1), "v2"),
        (lambda store: store.promote("v4"), "v4"),
        (lambda store: store.rollback(), "v1"),
    ],
)
def test_a_rollback_whose_reply_is_lost_goes_back_once(bucket, proxy, meanwhile, live):
    proxy.instead_of_reply.append(lambda: meanwhile(bucket.store))
    assert open_store(bucket.location).rollback() == bucket.store.live() == live
    assert not proxy.instead_of_reply


def test_a_rollback_that_loses_a_race_is_made_again(bucket, proxy):
    proxy.before_swap.append(lambda: bucket.store.prune(keep=0))
    assert open_store(bucket.location).rollback() == bucket.store.live() == "v2"


def test_a_promotion_whose_reply_is_lost_does_not_undo_its_own_rollback(bucket, proxy):
    proxy.instead_of_reply.append(bucket.store.rollback)
    assert not open_store(bucket.location).promote_if("v4", "v3")
    assert (bucket.store.live(), bucket.store.is_rolled_back()) == ("v3", True)


def test_a_writer_outlasts_503s_that_a_reader_gives_up_on(bucket, proxy):
    proxy.refusals = 9
    with pytest.raises(TransientError):
        open_store(bucket.location).live()
    assert proxy.refusals == 6
    bucket.publish("v5")
    assert (bucket.store.live(), proxy.refusals) == ("v5", 0)


def test_a_rollback_in_doubt_says_so(cli, bucket, proxy, monkeypatch):
    monkeypatch.setattr(buckets, "OUTAGE_SECONDS", 0)
    proxy.refuses_swaps = True
    ended = cli("rollback", "--store", bucket.location)
    assert ended.code == 1 and "may or may not" in ended.err


@pytest.mark.parametrize(("fault", "code"), [(errno.ENOSPC, 1), (errno.EIO, 1), (errno.EACCES, 2)])
def test_a_failing_disk_is_worth_a_retry_and_a_forbidden_one_is_not(
    cli, folder, monkeypatch, fault, code
):
    def fail(*_):
        raise OSError(fault, os.strerror(fault))

    folder.publish("v1", "v2")
    monkeypatch.setattr(local, "replace_file", fail)
    assert cli("rollback", "--store", folder.location).code == code
