"""`clickrank demo`."""

import json
import shlex
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from clickrank.cli.common import say
from clickrank.cli.serve import Host, NoAuth, Port, api_key
from clickrank.serving.settings import Settings

if TYPE_CHECKING:
    from clickrank.serving.predictor import Predictor

ROWS = 100_000
VISITORS = (
    {"user_id": "u3", "interest": "sports", "age": 24, "country": "US", "device": "phone"},
    {"user_id": "u8", "interest": "travel", "age": 58, "country": "DE", "device": "desktop"},
)
TOPICS = ("sports", "travel", "food")


def demo(host: Host = Settings.host, port: Port = Settings.port, no_auth: NoAuth = False) -> None:
    """Simulate a log, train on it, learn from feedback, serve, and print requests to paste."""
    from clickrank.api import server
    from clickrank.cli.demo_loop import show_loop
    from clickrank.serving.predictor import load

    settings = Settings("", host=host, port=port, api_key=api_key(), no_auth=no_auth)
    with (
        server.listen(settings) as listener,
        tempfile.TemporaryDirectory(prefix="clickrank-demo-") as folder,
    ):
        settings = replace(settings, store=str(Path(folder, "store")))
        _train(Path(folder, "clicks.csv"), settings.store)
        show_loop(Path(folder, "log"), settings.store)
        predictor, url = load(settings.store), server.url_of(listener)
        for visitor in VISITORS:
            print("", *_example(predictor, visitor, url, bool(settings.api_key)), sep="\n")
        print(f"\nEvery route is described at {url}/docs. Ctrl-C stops the demo.", flush=True)
        server.run(settings, listener)


def _train(log_path: Path, store_path: str) -> None:
    from clickrank.cli.simulate import simulate
    from clickrank.cli.training_output import ShownProgress, summary_lines
    from clickrank.logs import open_log
    from clickrank.store import open_store
    from clickrank.training.options import Options
    from clickrank.training.train import train

    simulate(log_path, ROWS)
    with open_log([str(log_path)]) as log, ShownProgress() as progress:
        trained = train(log, Options(), progress=progress)
    say("\n".join(summary_lines(trained.model)))
    store = open_store(store_path)
    store.publish(trained.model.version, trained.write)
    store.promote(trained.model.version)


def _example(predictor: "Predictor", visitor: dict[str, Any], url: str, keyed: bool) -> list[str]:
    context, candidates = visitor | {"site": "s1"}, _candidates()
    order = ", ".join(str(ad["id"]) for ad in predictor.rank(context, candidates))
    body = shlex.quote(json.dumps({"context": context, "candidates": candidates}))
    key = ' -H "Authorization: Bearer $CLICKRANK_API_KEY"' if keyed else ""
    return [
        f"# A {visitor['interest']} fan gets the order {order}:",
        f"curl -s {url}/rank -H 'Content-Type: application/json'{key} -d {body}",
    ]


def _candidates() -> list[dict[str, Any]]:
    """One of the simulator's ads on each topic."""
    from clickrank.simulation.traffic import World

    ads = World().ad_features().to_pylist()
    chosen = [next(ad for ad in ads if ad["topic"] == topic) for topic in TOPICS]
    return [{"id": ad.pop("ad_id"), "features": ad} for ad in chosen]
