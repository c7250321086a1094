import shutil
import time
from unittest.mock import patch

import numpy as np
import pyarrow as pa
import pytest

from clickrank.feedback.journal import Journal
from clickrank.logs import table_writer
from clickrank.store import open_store

START = 1_767_614_400.0
"""Noon on 2026-01-05."""
RATES = np.array([0.05, 0.1, 0.15, 0.2, 0.3, 0.4])
ADS_SHOWN = 2


class Site:
    """A store, and a feedback log that grows by an hour of simulated requests at a time."""

    def __init__(self, folder, cli):
        self.log, self.path, self._cli = folder / "log", folder / "model_store", cli
        self.store, self.now, self._random = (
            open_store(str(self.path)),
            START,
            np.random.default_rng(0),
        )
        self.log.mkdir()

    def serve(self, requests=500, level=1.0, context=lambda _time: {}):
        """Returns the number of rows. `level` scales the true click rates."""
        journal, model, events = Journal(self.log), self.store.load(), []
        for at in self.now + np.sort(self._random.uniform(0, 60, requests)):
            ads = self._random.choice(len(RATES), ADS_SHOWN, replace=False)
            served = [{"id": f"a{ad}", "probability": RATES[ad]} for ad in ads]
            sent = {"site": f"s{self._random.integers(5)}", **context(at)}
            journal.record_rank(model, str(at), at, sent, served)
            for ad in ads:
                kinds = ("impression", "click")[: 1 + (self._random.random() < level * RATES[ad])]
                events += [{"request_id": str(at), "id": f"a{ad}", "type": kind} for kind in kinds]
        with patch("clickrank.feedback.journal.time", wraps=time) as clock:
            clock.time = lambda: self.now + 60
            journal.record_events(events)
        journal.close()
        self.now += 3600
        return requests * ADS_SHOWN

    def run(self, *arguments):
        return self._cli(*arguments, "--store", self.path)

    def learn(self, *options):
        return self.run("learn", self.log, "--json", *options)

    def learnt_rows(self):
        """Since the first training."""
        return sum(run["rows"] for run in self.store.load().card["lineage"][1:])


@pytest.fixture(scope="session")
def first_stores(cli, tmp_path_factory):
    """By whether the model has a time."""
    folder, random = tmp_path_factory.mktemp("first"), np.random.default_rng(1)
    ads = random.integers(len(RATES), size=6000)
    columns = {
        "time": pa.array(
            np.linspace(START - 86_400, START, len(ads)).astype(int), pa.timestamp("s")
        ),
        "site": [f"s{site}" for site in random.integers(5, size=len(ads))],
        "ad_id": [f"a{ad}" for ad in ads],
        "is_click": (random.random(len(ads)) < RATES[ads]).astype(int),
    }
    with table_writer(folder / "first.csv") as writer:
        writer.write(pa.table(columns))
    for name, options in (("timed", ()), ("timeless", ("--ignore", "time"))):
        ended = cli(
            "train", folder / "first.csv", "--no-search", "--store", folder / name, *options
        )
        assert ended.code == 0, ended.err
    return folder


@pytest.fixture
def site(request, cli, first_stores, tmp_path, monkeypatch):
    monkeypatch.setattr("clickrank.learning.round.WRITING_SECONDS", 0)  # Its log is whole.
    shutil.copytree(first_stores / getattr(request, "param", "timed"), tmp_path / "model_store")
    return Site(tmp_path, cli)
