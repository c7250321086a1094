"""`clickrank serve`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from clickrank.cli.common import DEFAULT_STORE, StorePath
from clickrank.errors import OptionError
from clickrank.serving.settings import Settings

Host = Annotated[str, typer.Option(envvar="CLICKRANK_HOST", help="The address to listen on.")]
Port = Annotated[
    int, typer.Option(envvar="CLICKRANK_PORT", min=0, max=65535, help="0 picks a free one.")
]
NoAuth = Annotated[
    bool,
    typer.Option(
        "--no-auth",
        envvar="CLICKRANK_NO_AUTH",
        help="Serve beyond loopback without CLICKRANK_API_KEY.",
    ),
]
Pinned = Annotated[
    str | None,
    typer.Option(
        envvar="CLICKRANK_VERSION", help="Serve this one.  [default: follow the live one]"
    ),
]
Workers = Annotated[
    int | None,
    typer.Option(envvar="CLICKRANK_WORKERS", min=1, help="Processes.  [default: one a core]"),
]
Ads = Annotated[
    Path | None,
    typer.Option(
        envvar="CLICKRANK_ADS",
        help="A table of ads: ids, features and bids. Read again when it changes.",
    ),
]
LogDir = Annotated[
    Path | None,
    typer.Option(
        envvar="CLICKRANK_LOG_DIR", metavar="DIR", help="Record rankings and feedback for `join`."
    ),
]
MaxBodyBytes = Annotated[
    int, typer.Option(envvar="CLICKRANK_MAX_BODY_BYTES", min=1, help="A larger request gets a 413.")
]


def serve(
    store: StorePath = DEFAULT_STORE,
    version: Pinned = None,
    host: Host = Settings.host,
    port: Port = Settings.port,
    workers: Workers = None,
    ads: Ads = None,
    log_dir: LogDir = None,
    no_auth: NoAuth = False,
    max_body_bytes: MaxBodyBytes = Settings.max_body_bytes,
) -> None:
    """Answer /predict, /rank and the rest over HTTP.

    With CLICKRANK_API_KEY set, requests need the header `Authorization: Bearer KEY`.
    """
    from clickrank.api import server
    from clickrank.machine import cores

    if ads and not ads.is_file():
        raise OptionError(f"--ads {ads} is not a file: name a local CSV, Parquet or JSONL file.")
    settings = Settings(
        store=store,
        version=version,
        host=host,
        port=port,
        workers=workers or cores(),
        ads=ads,
        log_dir=log_dir,
        api_key=api_key(),
        no_auth=no_auth,
        max_body_bytes=max_body_bytes,
    )
    with server.listen(settings) as listener:
        server.run(settings, listener)


def api_key() -> str | None:
    """Never an option, which every user of the machine could read in the list of processes."""
    return os.environ.get("CLICKRANK_API_KEY", "").strip() or None
