"""The real server and simulated users, through rounds of rank, feedback and learn."""

import time

import numpy as np
import pyarrow as pa
import pytest

from clickrank.logs import table_writer
from clickrank.simulation.traffic import DAY, DAYS, SLOTS, START, World, simulate
from clickrank.store import open_store
from tests.servers import eventually, running

ROUNDS, REQUESTS, FIRST_ADS, NEW_ADS, WINDOW = 4, 1200, 20, 8, 1
LEARNING = ("--window", WINDOW, "--json")
POSITIONS = np.arange(1, SLOTS + 1)


def write(path, table):
    with table_writer(path) as writer:
        writer.write(table)


def visit(client, world, day, random):
    """One day's traffic. Returns the ads shown and the clicks per request."""
    visits = world.visits(REQUESTS, random, START + (DAYS + day) * DAY, days=1)
    chances = np.stack([world.probabilities(visits, positions=slot) for slot in POSITIONS], axis=1)
    shown, clicks, events = set(), 0, []
    for at, context in enumerate(world.contexts(visits).to_pylist()):
        request = {"context": context, "top_k": SLOTS, "explore": True, "seed": day * REQUESTS + at}
        reply = client.post("/rank", json=request).json()
        for slot, ad in enumerate(reply["ranked"]):
            number = int(ad["id"][1:])
            clicked = int(random.random() < chances[at, slot, number])
            event = {"request_id": reply["request_id"], "id": ad["id"], "position": slot + 1}
            events += [event | {"type": kind} for kind in ("impression", "click")[: 1 + clicked]]
            shown.add(number)
            clicks += clicked
        if (at + 1) % 20 == 0:
            client.post("/feedback", json={"events": events}).raise_for_status()
            events = []
    return shown, clicks / REQUESTS


def wait_for(client, **summary):
    eventually(lambda: summary.items() <= client.get("/model").json().items())


def test_clicks_per_request_rise_as_the_loop_turns(cli, tmp_path):
    store, ads, first = tmp_path / "model_store", tmp_path / "ads.csv", tmp_path / "first.csv"
    world, random, rates = World(FIRST_ADS), np.random.default_rng(0), []
    write(first, pa.concat_tables(simulate(1000, ads=FIRST_ADS)))
    write(ads, world.ad_features())
    cli("train", first, "--no-search", "--cross", "interest:topic", "--store", store)

    options = ("--ads", ads, "--log-dir", tmp_path / "log")
    with running(store, *options) as server, server.client() as client:
        for day in range(ROUNDS):
            world, live = world.with_new_ads(NEW_ADS), open_store(store).live()
            write(ads, world.ad_features())
            wait_for(client, model_version=live, ads=world.ads)
            shown, rate = visit(client, world, day, random)
            rates.append(rate)
            time.sleep(WINDOW)
            ended = cli("learn", tmp_path / "log", "--store", store, *LEARNING)
            assert ended.code == 0, ended.out + ended.err
            (served,) = ended.json["versions"]
            assert max(shown) >= world.ads - NEW_ADS
            assert (ended.json["rows"], served["version"]) == (REQUESTS * SLOTS, live)
            assert served["observed_clicks"] == round(rate * REQUESTS)
            assert open_store(store).load().card["parent"] == live
    assert np.mean(rates[-2:]) > 1.2 * rates[0]
    assert served["calibration"] == pytest.approx(1, abs=0.35)
