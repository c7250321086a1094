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

Body = dict[str, Any]

ROWS = 100_000
VISITORS = (
    {"user_id": "u3", "interest": "sports", "age": 24, "country": "US", "device": "phone"},
    {"user_id": "u8", "interest": "travel", "age": 58, "country": "DE", "device": "desktop"},
)
TOPICS = ("sports", "travel", "food")
BIDS = (1.2, 0.8, 1.5, 0.9, 1.1, 0.7)
RULES = {
    "top_k": 3,
    "where": {"topic": ["sports", "travel"]},
    "max_per": {"advertiser": 1},
    "auction": {"floor": 0.1, "owner": "advertiser"},
}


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
        examples = [*(_order(predictor, visitor) for visitor in VISITORS), _auction(predictor)]
        for remark, body in examples:
            print("", f"# {remark}", _curl(url, body, bool(settings.api_key)), sep="\n")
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


def _order(predictor: "Predictor", visitor: Body) -> tuple[str, Body]:
    body: Body = {"context": visitor | {"site": "s1"}, "candidates": _candidates(per_topic=1)}
    order = ", ".join(str(ad["id"]) for ad in predictor.rank(**body))
    return f"A {visitor['interest']} fan gets the order {order}:", body


def _auction(predictor: "Predictor") -> tuple[str, Body]:
    ads = [ad | {"bid": bid} for ad, bid in zip(_candidates(per_topic=2), BIDS, strict=True)]
    body: Body = {"context": VISITORS[0] | {"site": "s1"}, "candidates": ads, **RULES}
    body["exclude"] = [ads[0]["id"]]
    prices = ", ".join(f"{ad['id']} pays {ad['price']:.2f}" for ad in predictor.rank(**body))
    return f"With rules and an auction, for a click {prices}:", body


def _curl(url: str, body: Body, keyed: bool) -> str:
    key = ' -H "Authorization: Bearer $CLICKRANK_API_KEY"' if keyed else ""
    data = shlex.quote(json.dumps(body))
    return f"curl -s {url}/rank -H 'Content-Type: application/json'{key} -d {data}"


def _candidates(per_topic: int) -> list[Body]:
    """So many of the simulator's ads on each topic."""
    from clickrank.simulation.traffic import World

    ads = World().ad_features().to_pylist()
    by_topic = ([ad for ad in ads if ad["topic"] == topic][:per_topic] for topic in TOPICS)
    return [{"id": ad.pop("ad_id"), "features": ad} for chosen in by_topic for ad in chosen]
