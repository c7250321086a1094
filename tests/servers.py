"""A small model with every kind of field, and servers on loopback."""

import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
import warnings
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path

import httpx
import psutil
from prometheus_client.parser import text_string_to_metric_families

from clickrank.api.app import Service
from clickrank.logs import open_log
from clickrank.serving.settings import Settings
from clickrank.store import open_store
from clickrank.training.options import Declared, Options
from clickrank.training.train import train

with warnings.catch_warnings(action="ignore"):  # It would rather have another client than httpx.
    from starlette.testclient import TestClient

ROW = {
    "time": "2026-01-05T09:30:00",
    "site": "news",
    "device": "phone",
    "tags": ["cats", "cars"],
    "ad_id": "7",
    "topic": "t1",
    "price": 3.5,
}
CONTEXT = {name: ROW[name] for name in ("time", "site", "device", "tags")}
CROSSES = ("site:ad_id", "tags:topic", "device:price", "site:device:topic")
ADS = "ad_id,topic,price,bid,colour\n1,t1,2,1.0,red\n7,t1,3.5,2.0,\n9,t0,,0.5,blue\n3,t0,9,,red\n"


def logged_rows(count=3000):
    draw = random.Random(1)
    for number in range(count):
        ad, position = draw.randrange(12), draw.randrange(1, 4)
        tags = draw.sample(["cats", "cars", "food", "golf"], draw.randrange(3))
        yield {
            "row_id": f"r{number}",
            "time": time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(1_767_571_200 + number * 600)),
            "site": draw.choice(["news", "007", "7", "São Paulo", "mail"]),
            "device": draw.choice(["phone", "Phone", "desktop"]),
            "tags": tags,
            "ad_id": str(ad),
            "topic": f"t{ad % 3}",
            "price": draw.choice([None, round(draw.uniform(0, 20), 2), 3.5]),
            "position": position,
            "click": int(draw.random() < (0.02 + 0.05 * ad + 0.1 * len(tags)) / position),
        }


@cache
def trained():
    declared = Declared(crosses=CROSSES, ignore=("row_id",), time_zone="America/New_York")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "log.jsonl")
        path.write_text("".join(json.dumps(row) + "\n" for row in logged_rows()))
        with open_log([str(path)]) as log:
            return train(log, Options(declared=declared, search=False))


def publish(store, version, shift=0.0, promote=True):
    """The small model under this name, with its intercept moved."""
    model = replace(trained().model, version=version, intercept=trained().model.intercept + shift)
    target = open_store(store)
    target.publish(version, replace(trained(), model=model).write)
    if promote:
        target.promote(version)
    return store


def in_process(store, shared_folder, **options):
    """A client of a service that follows its store only on `client.app.reloader.refresh()`."""
    return TestClient(Service(Settings(str(store), poll_seconds=3600, **options), shared_folder))


def samples(client):
    """The metrics, by name and label values."""
    families = text_string_to_metric_families(client.get("/metrics").text)
    return {
        (sample.name.removeprefix("clickrank_"), *sample.labels.values()): sample.value
        for family in families
        for sample in family.samples
    }


def eventually(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (outcome := condition()):
        assert time.monotonic() < deadline, "it did not come true"
        time.sleep(0.03)
    return outcome


class Server:
    """A real `clickrank serve` process, and a client of it."""

    def __init__(self, process, log_path):
        self.process, self._log_path = process, log_path

    def log(self):
        lines = self._log_path.read_text().splitlines(keepends=True)
        return [json.loads(line) for line in lines if line.endswith("\n")]

    def workers(self):
        """The ids of all that have begun to listen."""
        assert self.process.poll() is None, self._log_path.read_text()
        return [entry["pid"] for entry in self.log() if entry["message"] == "listening"]

    @property
    def url(self):
        return next(entry["url"] for entry in self.log() if "url" in entry)

    def client(self, **options):
        return httpx.Client(base_url=self.url, trust_env=False, timeout=60, **options)


@contextmanager
def running(store, *options, workers=1):
    command = [sys.executable, "-m", "clickrank", "serve", "--store", store, "--port", 0]
    command = [str(word) for word in (*command, "--workers", workers, *options)]
    with (
        tempfile.TemporaryDirectory() as folder,
        Path(folder, "log").open("w") as log,
        subprocess.Popen(command, stderr=log, env=os.environ | {"TMPDIR": folder}) as process,
    ):
        try:
            server = Server(process, Path(log.name))
            eventually(lambda: len(server.workers()) >= workers)
            yield server
        finally:
            if process.poll() is None:
                for child in psutil.Process(process.pid).children():
                    child.send_signal(signal.SIGKILL)
                process.kill()
