"""Every scoring route and Python call, from 1 to 10,000 ads: python -m benchmarks.calls

The model is searched on a simulated shop's log, so it reads times, numbers, categories, texts,
histories and vectors. A figure is the median milliseconds of one client's calls, one after another.
"""

import json
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import polars as pl

import clickrank
from benchmarks import traffic
from benchmarks.measure import CLICKRANK, markdown_heading, markdown_row, measure

SIZES = (1, 10, 100, 1000, 10_000)
AD = ("advertiser", "topic", "format", "price", "title", "ad_vector")
RULES = {"where": {"format": ["banner", "video"]}, "max_per": {"advertiser": 2}, "auction": {}}
SECONDS = 0.3

Call = tuple[str, Callable[[], object]]


def milliseconds(call: Callable[[], object]) -> str:
    call()
    times, end = [], time.perf_counter() + SECONDS
    while (start := time.perf_counter()) < end or len(times) < 3:
        call()
        times.append(time.perf_counter() - start)
    return f"{1000 * statistics.median(times):,.2f}"


def calls(log: pl.DataFrame, post: Callable, model: clickrank.Predictor) -> Iterator[Call]:
    """For as many ads as the log has rows."""
    frame, ids = log.drop("click"), [f"n{number}" for number in range(len(log))]
    rows, context = frame.to_dicts(), frame.drop("ad_id", "position", *AD).row(0, named=True)
    ads = frame.select(AD).to_dicts()
    inline = [{"id": id, "features": ad} for id, ad in zip(ids, ads, strict=True)]
    rankings = {
        "inline": {"candidates": inline},
        "by id": {"candidates": ids},
        "by id, all returned": {"candidates": ids, "top_k": None},
        "by id, with rules": {"candidates": ids, **RULES},
        "by id, exploring": {"candidates": ids, "explore": True},
        "by id, explained": {"candidates": ids, "explain": True},
    }
    for name, options in rankings.items():
        body = {"context": context, "top_k": 10} | options
        yield f"`/rank`, {name}", post("/rank", body)
        if name in ("inline", "by id"):
            yield f"`rank`, {name}", partial(model.rank, **body)
    yield "`/predict/batch`", post("/predict/batch", {"instances": rows})
    yield "`predict`, a list", partial(model.predict, rows)
    yield "`predict`, a frame", partial(model.predict, frame)
    events = [{"request_id": "r", "id": id, "type": "impression"} for id in ids]
    yield "`/feedback`", post("/feedback", {"events": events})
    if len(log) == 1:
        yield "`/predict`", post("/predict", {"features": rows[0]})
        yield "`/explain`", post("/explain", {"features": rows[0]})
        yield "`explain`", partial(model.explain, rows[0])


def prepare(work: Path) -> pl.DataFrame:
    """Writes a model and a table of ads, and returns the log."""
    measure(*CLICKRANK, "simulate", work / "log.csv", "--rows", 50_000, "--shop")
    measure(*CLICKRANK, "train", work / "log.csv", "--store", work / "store")
    log = pl.read_csv(work / "log.csv").select(pl.exclude("^_clickrank.*$")).head(max(SIZES))
    ids = pl.format("n{}", pl.int_range(pl.len()))
    log.select(*AD, ad_id=ids, bid=pl.col("price") / 20).write_csv(work / "ads.csv")
    return log


def main() -> None:
    table: dict[str, list[str]] = {}
    with tempfile.TemporaryDirectory() as folder:
        log = prepare(work := Path(folder))
        model = clickrank.load(work / "store", ads=work / "ads.csv")
        options = "--ads", work / "ads.csv", "--log-dir", work / "journal"
        with (
            traffic.clickrank_server(work / "store", *options) as server,
            traffic.connect(server.port) as connection,
        ):

            def post(path: str, body: object) -> Callable[[], object]:
                return partial(traffic.ask, connection, path, json.dumps(body).encode())

            for size in SIZES:
                for name, call in calls(log.head(size), post, model):
                    table.setdefault(name, []).append(milliseconds(call))
    print(markdown_heading(("call", *(f"{size:,}" for size in SIZES))))
    for name, cells in table.items():
        print(markdown_row([name, *cells, *[""] * (len(SIZES) - len(cells))]))


if __name__ == "__main__":
    main()
