"""Small simulated logs whose true effects are plain to see."""

import numpy as np
import polars as pl

from clickrank.store import open_store

START = 1_767_225_600  # 2026-01-01
DAY = 86_400
AD_EFFECTS = np.linspace(-1.2, 1.2, 12)


def made_up(rows=3000, seed=0, day=None, ad_effects=AD_EFFECTS):
    random = np.random.default_rng(seed)
    ads, sites = random.integers(len(ad_effects), size=rows), random.integers(3, size=rows)
    prices = random.lognormal(1, 0.6, rows).round(2)
    log_odds = -1.5 + ad_effects[ads] + 0.6 * (sites - 1) - 0.8 * (np.log(prices) - 1)
    frame = pl.DataFrame(
        {
            "ad_id": [f"a{ad}" for ad in ads],
            "site": np.array(["news", "sport", "mail"])[sites],
            "price": prices,
            "click": (random.random(rows) < 1 / (1 + np.exp(-log_odds))).astype(int),
        }
    )
    if day is None:
        return frame
    seconds = START + day * DAY + np.sort(random.integers(DAY, size=rows))
    return frame.with_columns(time=pl.from_epoch(pl.Series(seconds)).dt.to_string("%FT%TZ"))


class Bench:
    """A folder in which logs are written, trained on and scored through the command line."""

    def __init__(self, cli, folder):
        self.cli, self.folder, self.files = cli, folder, 0

    def write(self, frame, suffix="csv"):
        self.files += 1
        path = self.folder / f"log{self.files}.{suffix}"
        frame.write_parquet(path) if suffix == "parquet" else frame.write_csv(path)
        return path

    def run(self, log, *options, store="store"):
        path = self.write(log) if isinstance(log, pl.DataFrame) else log
        return self.cli("train", path, "--store", self.folder / store, *options)

    def train(self, log, *options, store="store"):
        ended = self.run(log, "--json", *options, store=store)
        assert ended.code == 0, ended.err
        return ended.json

    def store(self, name="store"):
        return open_store(self.folder / name)

    def predict(self, frame, trained, store="store"):
        out, where = self.folder / "scored.csv", ("--store", self.folder / store)
        ended = self.cli(
            "predict", self.write(frame), "-o", out, *where, "--version", trained["version"]
        )
        assert ended.code == 0, ended.err
        return pl.read_csv(out, infer_schema=False)["probability"].cast(float).to_numpy()

    def log_loss(self, frame, trained):
        scores, clicks = self.predict(frame, trained), frame["click"].to_numpy()
        return -np.log(np.where(clicks, scores, 1 - scores)).mean()
