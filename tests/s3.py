"""An S3 server on loopback, with dummy keys. Import both fixtures to use `s3_bucket`."""

import logging
import os
import threading
import uuid
from contextlib import contextmanager

import httpx
import pytest


class S3Server:
    """Keeps its port and its objects when it is stopped and started again."""

    def __init__(self):
        self.port = self.writes = self.reads = 0
        self.start()

    def start(self):
        from moto.server import DomainDispatcherApplication, create_backend_app
        from werkzeug.serving import make_server

        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        moto = DomainDispatcherApplication(create_backend_app)
        turn = threading.Lock()

        def one_at_a_time(environment, respond):
            """moto's conditional puts are not atomic, as S3's are."""
            with turn:
                self.writes += environment["REQUEST_METHOD"] not in ("GET", "HEAD")
                self.reads += environment["REQUEST_METHOD"] == "GET"
                return moto(environment, respond)

        self._server = make_server("127.0.0.1", self.port, one_at_a_time, threaded=True)
        self.port = self._server.port
        self._thread = threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True)
        self._thread.start()

    def stop(self):
        self._server.shutdown()
        self._thread.join()

    @contextmanager
    def stopped(self):
        self.stop()
        try:
            yield
        finally:
            self.start()

    def new_bucket(self):
        name = f"test-{uuid.uuid4().hex}"
        httpx.put(f"http://127.0.0.1:{self.port}/{name}", trust_env=False).raise_for_status()
        return f"s3://{name}"


@pytest.fixture(scope="session")
def s3_server():
    server = S3Server()
    yield server
    server.stop()


@pytest.fixture
def s3_bucket(s3_server, monkeypatch):
    """The URL of an empty bucket, with the environment set to reach it."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{s3_server.port}")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "dummy")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "dummy")
    monkeypatch.setenv("AWS_REGION", "us-east-1")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    return s3_server.new_bucket()
