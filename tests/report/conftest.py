import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def train(cli, tmp_path):
    """Trains on a frame or a file, and gives the options that name the store."""

    def run(rows, *options):
        if isinstance(rows, pd.DataFrame):
            rows.to_csv(tmp_path / "log.csv", index=False)
            rows = tmp_path / "log.csv"
        ended = cli("train", rows, "--store", tmp_path / "store", *options)
        assert ended.code == 0, ended.err
        return "--store", tmp_path / "store"

    return run


@pytest.fixture
def plane():
    """Two numbers on very different scales, and a category that matters least."""
    random = np.random.default_rng(0)
    rows = pd.DataFrame(
        {
            "income": random.normal(50_000, 10_000, 2000).round(2),
            "rate": random.normal(0, 0.1, 2000).round(4),
            "site": random.choice(["blog", "news", "shop"], 2000),
        }
    )
    log_odds = (rows.income - 50_000) / 5000 + 10 * rows.rate + 0.5 * (rows.site == "shop")
    return rows.assign(click=(random.logistic(size=2000) < log_odds) * 1)
