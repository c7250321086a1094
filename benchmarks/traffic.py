"""Servers on loopback, and two ways to load them: flat out with wrk, or at a fixed rate."""

import http.client
import os
import re
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path

import numpy as np
import psutil

CORES = sorted(os.sched_getaffinity(0))
SERVER_CORE, CLIENT_CORE = CORES[0], CORES[-1]
CONNECTIONS = 8
HEADERS = {"Content-Type": "application/json"}
START_SECONDS = 120

WRK_SCRIPT = """
local requests, turn = {}, 0
init = function(arguments)
  for body in io.lines(arguments[1]) do
    table.insert(requests, wrk.format("POST", nil, {["Content-Type"] = "application/json"}, body))
  end
end
request = function()
  turn = turn % #requests + 1
  return requests[turn]
end
"""


@dataclass(frozen=True)
class Server:
    port: int
    process: psutil.Process
    ready_seconds: float


@dataclass(frozen=True)
class Target:
    """A route of a running server, and a file of bodies for it, one a line."""

    server: Server
    path: str
    bodies: Path


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def started(
    command: Sequence[object],
    port: int,
    log: Path,
    environment: Mapping[str, object] = {},
    ready_path: str = "/ready",
    one_core: bool = True,
) -> Iterator[Server]:
    """Runs a server until the block ends. Its output goes to `log`."""
    words = [str(word) for word in (*(_on(SERVER_CORE) if one_core else ()), *command)]
    variables = os.environ | {name: str(value) for name, value in environment.items()}
    began = time.monotonic()
    with (
        log.open("a") as output,
        subprocess.Popen(words, stdout=output, stderr=output, env=variables, cwd=log.parent) as run,
    ):
        try:
            while not _is_ready(port, ready_path):
                if run.poll() is not None or time.monotonic() > began + START_SECONDS:
                    raise SystemExit(f"did not start: {' '.join(words)}\nSee {log}")
                time.sleep(0.01)
            yield Server(port, psutil.Process(run.pid), time.monotonic() - began)
        finally:
            run.terminate()


def clickrank_server(store: Path, *options: object, workers: int = 1, **starting: object):
    port = free_port()
    command = [sys.executable, "-m", "clickrank", "serve", "--store", store, "--port", port]
    command += ["--workers", workers, *options]
    return started(command, port, store.with_name("clickrank.log"), **starting)


def connect(port: int) -> closing[http.client.HTTPConnection]:
    return closing(http.client.HTTPConnection("127.0.0.1", port, timeout=START_SECONDS))


def ask(connection: http.client.HTTPConnection, path: str, body: bytes | None = None) -> bytes:
    """The reply's body. Any status but 200 is an OSError."""
    connection.request("GET" if body is None else "POST", path, body, HEADERS)
    reply = connection.getresponse()
    content = reply.read()
    if reply.status != 200:
        raise OSError(f"{path} gave {reply.status}: {content[:300]!r}")
    return content


def requests_a_second(target: Target, seconds: int) -> float:
    script = target.bodies.with_name("bodies.lua")
    script.write_text(WRK_SCRIPT)
    url = f"http://127.0.0.1:{target.server.port}{target.path}"
    options = ["-t1", f"-c{CONNECTIONS}", f"-d{seconds}s", "-s", script, url, "--", target.bodies]
    report = subprocess.check_output([*_on(CLIENT_CORE), "wrk", *options], text=True)
    if "Non-2xx" in report or "Socket errors" in report:
        raise SystemExit(f"some requests failed:\n{report}")
    return float(re.findall(r"Requests/sec:\s*(\S+)", report)[0])


def latencies(target: Target, rate: float, seconds: float) -> np.ndarray:
    """Seconds from when each request was due, so that a stall counts against those behind it."""
    bodies, waits = cycle(target.bodies.read_bytes().splitlines()), []
    with connect(target.server.port) as connection, _pinned(CLIENT_CORE):
        ask(connection, target.path, next(bodies))
        for due in time.perf_counter() + np.arange(0, seconds, 1 / rate):
            while time.perf_counter() < due:
                pass  # Sleeping would add the timer's lateness to every figure.
            ask(connection, target.path, next(bodies))
            waits.append(time.perf_counter() - due)
    return np.array(waits)


def _is_ready(port: int, path: str) -> bool:
    with suppress(OSError), connect(port) as connection:
        ask(connection, path)
        return True
    return False


def _on(core: int) -> list[str]:
    return ["taskset", "-c", str(core)]


@contextmanager
def _pinned(core: int) -> Iterator[None]:
    os.sched_setaffinity(0, {core})
    try:
        yield
    finally:
        os.sched_setaffinity(0, CORES)
