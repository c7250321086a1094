"""The demo's loop: simulated users click on what is ranked, and `learn` takes that in."""

import time
from contextlib import closing
from pathlib import Path

import numpy as np
from pydantic_core import to_json

from clickrank.cli.common import say
from clickrank.cli.learn import turn_lines
from clickrank.feedback.journal import Event, Journal
from clickrank.learning.loop import Loop
from clickrank.learning.options import LearnOptions
from clickrank.model.model import Model
from clickrank.serving.predictor import parse_rank
from clickrank.serving.runtime import ModelRuntime
from clickrank.simulation.traffic import DAY, DAYS, SLOTS, START, World
from clickrank.store import open_store

ROUNDS, REQUESTS, CANDIDATES = 2, 1200, 6
WINDOW = 0.5
REPORTED_AT_ONCE = 100


def show_loop(log_dir: Path, store_path: str) -> None:
    store = open_store(store_path)
    loop = Loop(log_dir, store, LearnOptions(window=WINDOW))
    for day in range(ROUNDS):
        say(f"\nSimulated day {day + 1}: {REQUESTS:,} requests, then `clickrank learn`.")
        with closing(Journal(log_dir)) as journal:
            _visit(store.load(), journal, day)
        time.sleep(WINDOW)
        say("\n".join(turn_lines(loop.turn(), store_path)))


def _visit(model: Model, journal: Journal, day: int) -> None:
    world, runtime, random = World(), ModelRuntime(model), np.random.default_rng(day)
    visits = world.visits(REQUESTS, random, START + (DAYS + day) * DAY, days=1)
    chances = [world.probabilities(visits, positions=slot + 1) for slot in range(SLOTS)]
    ads = [{"id": ad.pop("ad_id"), "features": ad} for ad in world.ad_features().to_pylist()]
    numbers = {ad["id"]: number for number, ad in enumerate(ads)}
    events: list[Event] = []
    for visit, context in enumerate(world.contexts(visits).to_pylist()):
        candidates = [ads[number] for number in random.choice(len(ads), CANDIDATES, replace=False)]
        body = parse_rank(to_json({"context": context, "candidates": candidates, "top_k": SLOTS}))
        reply = runtime.rank(body, time.time(), journal.record_rank).reply
        for slot, ad in enumerate(reply["ranked"]):
            events.append(Event(request_id=reply["request_id"], id=ad["id"], type="impression"))
            if random.random() < chances[slot][visit, numbers[ad["id"]]]:
                events.append(Event(request_id=reply["request_id"], id=ad["id"], type="click"))
        if len(events) >= REPORTED_AT_ONCE:
            journal.record_events(events)
            events = []
    journal.record_events(events)
