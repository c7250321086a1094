"""The real server and simulated users, through rounds of rank, feedback, join and resume."""

import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

from clickrank.logs import table_writer
from clickrank.simulation.traffic import DAY, DAYS, SLOTS, START, World, simulate
from clickrank.store import open_store
from tests.servers import eventually, running

PAGE = Path(__file__).parents[2] / "docs" / "feedback.md"
ROUNDS, REQUESTS, FIRST_ADS, NEW_ADS, WINDOW = 5, 800, 20, 8, 2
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


def run_nightly_routine(folder):
    routine = re.search(r"## The nightly routine\s+```sh\n(.*?)```", PAGE.read_text(), re.S)[1]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    time.sleep(WINDOW)
    environment = os.environ | {"PATH": path, "WINDOW": str(WINDOW)}
    ended = subprocess.run(["sh", "-c", routine], cwd=folder, env=environment, capture_output=True)
    assert ended.returncode == 0, ended.stdout + ended.stderr
    joined = json.loads((folder / "join.json").read_text())
    assert (folder / "learnt-until").read_text().strip() == joined["until"]
    return joined


def run_without_waiting(cli, folder):
    """The routine's steps in this process."""
    mark, rows = folder / "learnt-until", folder / "new.parquet"
    since = ("--since", mark.read_text()) if mark.exists() else ()
    joined = cli("join", folder / "log", "-o", rows, "--include-open", "--json", *since).json
    trained = cli("train", rows, "--resume", "--promote", "--store", folder / "model_store")
    assert trained.code == 0, trained.out + trained.err
    mark.write_text(joined["until"])
    return joined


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
            if day < ROUNDS - 1:
                joined = run_without_waiting(cli, tmp_path)
                assert joined["clicks"] == round(rate * REQUESTS)
            else:
                joined = run_nightly_routine(tmp_path)
            assert max(shown) >= world.ads - NEW_ADS
            assert joined["requests"] == REQUESTS and not joined["orphans"]
            assert [each["version"] for each in joined["versions"]] == [live]
            assert open_store(store).load().card["parent"] == live
    assert np.mean(rates[-2:]) > 1.2 * rates[0]
    assert joined["versions"][0]["calibration"] == pytest.approx(1, abs=0.35)
