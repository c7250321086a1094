"""The real process, on loopback."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil
import pytest

from clickrank.store import open_store
from tests.api.test_predict import predict
from tests.servers import ROW, eventually, publish, running, samples


@contextmanager
def load(server, request, threads=3):
    """Makes this request over and over, and yields the list of its results."""
    results, done = [], threading.Event()

    def work():
        with server.client() as client:
            while not done.wait(0.002):
                results.append(request(client))

    with ThreadPoolExecutor(threads) as pool:
        futures = [pool.submit(work) for _ in range(threads)]
        try:
            yield results
        finally:
            done.set()
    for future in futures:
        future.result()


def live_versions(server):
    with server.client() as client:
        return {key[1]: count for key, count in samples(client).items() if key[0] == "live_version"}


def test_two_workers_swap_lose_their_folder_and_a_worker_and_drain(tmp_path):
    publish(publish(tmp_path, "v2", shift=1), "v1")
    with running(tmp_path, workers=2) as server:
        with load(server, lambda client: predict(client).raise_for_status().json()) as replies:
            for version in ("v1", "v2", "v1", "v2"):
                open_store(tmp_path).promote(version)
                eventually(lambda version=version: live_versions(server) == {version: 2})
        assert len({tuple(reply.values()) for reply in replies}) == 2

        temporary = Path(psutil.Process(server.process.pid).environ()["TMPDIR"])
        (shared,) = temporary.glob("clickrank-serve-*")
        shutil.rmtree(shared, ignore_errors=True)
        eventually(lambda: live_versions(server) == {"v2": 2})

        os.kill(server.workers()[0], signal.SIGKILL)
        eventually(lambda: len(server.workers()) == 3)
        with server.client() as client:
            assert samples(client)["requests_total", "/predict", "200"] == len(replies)
        assert live_versions(server) == {"v2": 2}

        body = json.dumps({"features": ROW}).encode()
        head = f"POST /predict HTTP/1.1\r\nHost: x\r\nContent-Length: {len(body)}\r\n"
        with socket.create_connection(("127.0.0.1", httpx.URL(server.url).port)) as slow:
            slow.sendall(f"{head}Expect: 100-continue\r\n\r\n".encode())
            assert b"100 Continue" in slow.recv(1000)
            server.process.terminate()
            with pytest.raises(subprocess.TimeoutExpired):
                server.process.wait(2)
            slow.sendall(body)
            assert slow.recv(1000).startswith(b"HTTP/1.1 200")
        assert server.process.wait(60) == 0
        assert "news" not in json.dumps(server.log())


def test_workers_end_with_their_supervisor(store):
    with running(store, workers=2) as server:
        workers = [psutil.Process(pid) for pid in server.workers()]
        server.process.kill()
        eventually(lambda: all(map(has_ended, workers)), seconds=30)


def has_ended(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def test_sigkill_loses_no_acknowledged_event(store, tmp_path):
    def send(client):
        event = {"request_id": uuid.uuid4().hex, "id": "7", "type": "impression"}
        with suppress(httpx.TransportError):
            client.post("/feedback", json={"events": [event]}).raise_for_status()
            return event["request_id"]

    with running(store, "--log-dir", tmp_path) as server, load(server, send) as acknowledged:
        eventually(lambda: len(acknowledged) > 100)
        server.process.kill()
    recorded = "".join(path.read_text() for path in tmp_path.rglob("*.jsonl"))
    assert all(request_id in recorded for request_id in filter(None, acknowledged))


def test_schemathesis_finds_no_failure_and_no_departure_from_the_schema(store, ads, tmp_path):
    checks = "not_a_server_error,status_code_conformance,content_type_conformance"
    with running(store, "--ads", ads, "--log-dir", tmp_path / "log") as server:
        command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/openapi.json"]
        command += ["--checks", f"{checks},response_schema_conformance", "--seed", "1"]
        command += ["--phases", "examples,fuzzing", "--max-examples", "15"]
        command += ["--suppress-health-check", "all"]
        environment = os.environ | {"NO_PROXY": "127.0.0.1"}
        ended = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True)
    assert ended.returncode == 0, ended.stdout.decode()


def test_a_reply_without_a_body_is_not_held_back(store):
    with running(store) as server, server.client() as client:
        assert client.head("/health").status_code == 200
        assert client.get("/health", headers={"Connection": "close"}).json() == {"status": "ok"}
        assert client.head("/health", headers={"Connection": "close"}).status_code == 200


def test_workers_that_cannot_start_are_one_line(store):
    command = [sys.executable, "-m", "clickrank", "serve", "--store", store, "--port", "0"]
    ended = subprocess.run([*command, "--workers", "2", "--version", "nope"], capture_output=True)
    assert ended.returncode == 2 and ended.stderr.count(b"\n") == 1 and b"nope" in ended.stderr


def test_a_port_in_use_is_one_line(cli, store):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for command in (["serve", "--store", store], ["demo"]):
            ended = cli(*command, "--port", taken.getsockname()[1])
            assert ended.code == 2 and ended.err.count("\n") == 1 and "--port" in ended.err


def test_an_address_beyond_loopback_needs_a_key(cli, store, monkeypatch):
    monkeypatch.delenv("CLICKRANK_API_KEY", raising=False)
    monkeypatch.setattr("socket.create_server", lambda *_, **__: pytest.fail("it would listen"))
    ended = cli("serve", "--store", store, "--host", "0.0.0.0")
    assert ended.code == 2 and "CLICKRANK_API_KEY" in ended.err and "--no-auth" in ended.err


def test_serving_imports_no_training_code(store, tmp_path):
    script = f"""
import pathlib, sys
from clickrank.api.app import Service, Settings
Service(Settings({str(store)!r}), pathlib.Path({str(tmp_path)!r})).reloader.current()
heavy = "clickrank.training clickrank.solvers clickrank.logs sklearn pandas pyarrow polars".split()
sys.exit(" ".join(name for name in heavy if name in sys.modules) or None)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
