"""Runs the service under uvicorn, in this process or in supervised workers."""

import gc
import ipaddress
import logging
import multiprocessing
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import uvicorn
from uvicorn.config import STARTUP_FAILURE
from uvicorn.supervisors import Multiprocess

from clickrank.api import logs
from clickrank.api.connections import Connections, Limits, make_room
from clickrank.api.protocol import Protocol
from clickrank.api.shared_folder import SharedFolder, temporary_folder
from clickrank.errors import ClickrankError, NoModelError, OptionError, TransientError, is_transient
from clickrank.serving.reloading.announcements import announce, announced
from clickrank.serving.settings import Settings

BACKLOG = 2048
LAME_DUCK_SECONDS = 1
"""After SIGTERM, replies close their connections for this long, so that no client is cut off."""
DRAIN_SECONDS = 20
RESTORE_SECONDS = 1
HUNG_SECONDS = 15
SWITCH_SECONDS = 0.0005
"""How long a large request may keep the interpreter from the event loop at a time."""
STARTED = "started"
MISTAKE, FAULT = "mistake", "fault"
"""Files in which a first worker says why it could not start."""

log = logging.getLogger(__name__)


def listen(settings: Settings) -> socket.socket:
    """The server's socket. An address beyond loopback needs a key, or leave to go without."""
    family, *_, address = _resolve(settings)
    if not (settings.api_key or settings.no_auth or ipaddress.ip_address(address[0]).is_loopback):
        raise OptionError(
            f"other machines can reach {address[0]}: set CLICKRANK_API_KEY to a secret, "
            "or pass --no-auth to serve without one."
        )
    takes_both = address[0] == "::" and socket.has_dualstack_ipv6()
    try:
        return socket.create_server(
            address, family=family, backlog=BACKLOG, dualstack_ipv6=takes_both
        )
    except OSError as error:
        raise OptionError(
            f"cannot listen on port {settings.port} of {settings.host} "
            f"({os.strerror(error.errno or 0)}): use another --port or --host."
        ) from None


def url_of(listener: socket.socket) -> str:
    host, port, *_ = listener.getsockname()
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def run(settings: Settings, listener: socket.socket) -> None:
    """Serve until SIGTERM or Ctrl-C, then drain."""
    with temporary_folder() as folder:
        factory = partial(_worker, settings, folder, url_of(listener))
        config = configure(settings, factory, Connections(Limits(), make_room()))
        if settings.workers > 1:
            Multiprocess(config, [listener]).run()
        else:
            config.load()
            for number in (signal.SIGTERM, signal.SIGINT):
                signal.signal(number, signal.SIG_IGN)  # uvicorn raises them again once drained.
            uvicorn.Server(config).run([listener])
        for name, error_type in ((MISTAKE, ClickrankError), (FAULT, TransientError)):
            if (folder.path / name).exists():
                raise error_type((folder.path / name).read_text())


def _resolve(settings: Settings) -> tuple[Any, ...]:
    """IPv4 first, which is what most clients try for `localhost`."""
    try:
        found = socket.getaddrinfo(settings.host, settings.port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise OptionError(f"--host {settings.host!r} is no address: try 127.0.0.1.") from None
    return min(found, key=lambda entry: entry[0] != socket.AF_INET)


def configure(settings: Settings, factory: Any, connections: Connections) -> uvicorn.Config:
    """Each worker gets its own copy of `connections`."""
    protocol: Any = partial(Protocol, connections)
    return uvicorn.Config(
        factory,
        factory=True,
        workers=settings.workers,
        log_config=logs.CONFIGURATION,
        access_log=False,
        http=protocol,
        ws="none",
        lifespan="on",
        interface="asgi3",
        proxy_headers=False,
        server_header=False,
        date_header=False,
        timeout_lame_duck=LAME_DUCK_SECONDS,
        timeout_graceful_shutdown=DRAIN_SECONDS,
        timeout_worker_healthcheck=HUNG_SECONDS,
    )


def _worker(settings: Settings, folder: SharedFolder, url: str) -> Any:
    """Makes a worker's application. It takes no connection until this returns."""
    gc.disable()  # Importing and loading make many objects and no garbage.
    from clickrank.api.app import Service  # The supervisor needs none of it.

    folder.restore()
    with _reporting_failure(settings, folder.path):
        service = Service(settings, folder)
    (folder.path / STARTED).touch()
    threading.Thread(target=_keep_folder, args=[folder, service], daemon=True).start()
    if supervisor := multiprocessing.parent_process():
        threading.Thread(target=_stop_after, args=[supervisor], daemon=True).start()
    gc.freeze()
    gc.enable()
    sys.setswitchinterval(SWITCH_SECONDS)
    log.info("listening", extra={"url": url, "needs_key": bool(settings.api_key)})
    return service


@contextmanager
def _reporting_failure(settings: Settings, folder: Path) -> Iterator[None]:
    """A first worker's mistake stops the server. A later worker is just replaced again."""
    try:
        yield
    except (ClickrankError, OSError) as error:
        if settings.workers == 1:
            raise
        if (folder / STARTED).exists():
            log.error("a worker could not start: %s", error)
            os._exit(1)
        (folder / (FAULT if is_transient(error) else MISTAKE)).write_text(str(error))
        os._exit(STARTUP_FAILURE)  # At once: the supervisor takes a slow exit for a hung worker.


def _keep_folder(folder: SharedFolder, service: Any) -> None:
    """Put back what a cleaner of temporary files removes."""
    while True:
        time.sleep(RESTORE_SECONDS)
        with suppress(OSError, NoModelError):
            folder.restore()
            (folder.path / STARTED).touch()
            version = service.reloader.current().model.version
            if announced(folder.path).get(os.getpid()) != version:
                announce(folder.path, version)


def _stop_after(supervisor: Any) -> None:
    """Workers whose supervisor was killed must not keep the port."""
    supervisor.join()
    os.kill(os.getpid(), signal.SIGTERM)
