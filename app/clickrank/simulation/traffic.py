"""A simulated log, whose true click probabilities are known.

The world is fixed, and a seed draws only the traffic. Better ads got better slots.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from clickrank.columns import BOOKKEEPING_PREFIX
from clickrank.simulation import shop
from clickrank.simulation.basics import (
    DAY,
    DAYS,
    START,
    Floats,
    Indices,
    ids,
    popularity,
    sigmoid,
    timestamps,
)
from clickrank.simulation.drift import drift
from clickrank.simulation.population import ADS, MOST_ADS, ad_traits
from clickrank.simulation.turnover import Turnover
from clickrank.simulation.world import Visits, World, ad_columns, log_odds, slot_effect

__all__ = [
    "DAY",
    "DAYS",
    "REQUEST_ID",
    "SLOTS",
    "START",
    "TRUE_PROBABILITY",
    "Scenario",
    "Visits",
    "World",
    "simulate",
]

REQUEST_ID = f"{BOOKKEEPING_PREFIX}request_id"
TRUE_PROBABILITY = f"{BOOKKEEPING_PREFIX}true_probability"

SLOTS = 4
POSITIONS = np.arange(1, SLOTS + 1)
REQUESTS_PER_TABLE = 50_000

Columns = dict[str, pa.Array]


@dataclass(frozen=True)
class Scenario:
    """What the traffic has beyond a fixed set of ads and fixed tastes."""

    ad_lifetime: float | None = None
    """Days for which an ad runs, until a new one takes its place."""
    drift: float = 0.0
    """How far the log-odds wander over the months, as a standard deviation."""
    shop: bool = False


STEADY = Scenario()


def simulate(
    rows: int,
    seed: int = 0,
    start: float = START,
    days: float = DAYS,
    ads: int = ADS,
    scenario: Scenario = STEADY,
) -> Iterator[pa.Table]:
    """A log of `rows` impressions, `SLOTS` to a request, over `days` from the time `start`."""
    traffic = _Traffic(World(ads), scenario, np.random.default_rng(seed))
    requests = -(-rows // SLOTS)
    for first in range(0, requests, REQUESTS_PER_TABLE):
        count = min(REQUESTS_PER_TABLE, requests - first)
        begin = start + days * DAY * first / requests
        visits = traffic.world.visits(count, traffic.random, begin, days * count / requests)
        request_ids = ids(f"r{seed}-", first + np.arange(count))
        yield traffic.impressions(visits, request_ids).slice(0, rows - first * SLOTS)


class _Traffic:
    def __init__(self, world: World, scenario: Scenario, random: np.random.Generator) -> None:
        self.world, self.scenario, self.random = world, scenario, random
        self.turnover = Turnover(world.ads, scenario.ad_lifetime) if scenario.ad_lifetime else None

    def impressions(self, visits: Visits, request_ids: pa.Array) -> pa.Table:
        shown = self._shown(visits.times)
        top_slot, details = (self._shop if self.scenario.shop else self._network)(visits, shown)
        truth = sigmoid(top_slot + slot_effect(POSITIONS) + self._changes(visits, shown)).ravel()
        contexts = self.world.contexts(visits)
        return pa.table(
            {
                **_in_every_slot(dict(zip(contexts.column_names, contexts.columns, strict=True))),
                **self._ad_columns(shown.ravel()),
                **details,
                "position": np.tile(POSITIONS, len(shown)),
                "click": (self.random.random(len(truth)) < truth).astype(np.int8),
                **_in_every_slot({REQUEST_ID: request_ids}),
                TRUE_PROBABILITY: truth.round(8),
            }
        )

    def _shown(self, times: Indices) -> Indices:
        """The old system's choice: distinct ads drawn by budget, in a noisy order of appeal."""
        shown = np.empty((len(times), SLOTS), np.int64)
        pending = np.arange(len(times))
        while len(pending):
            shown[pending] = drawn = self._draw(times[pending].repeat(SLOTS)).reshape(-1, SLOTS)
            pending = pending[(np.diff(np.sort(drawn)) == 0).any(axis=1)]
        guessed = ad_traits().appeal[shown % MOST_ADS] + self.random.normal(0, 0.6, shown.shape)
        return np.take_along_axis(shown, np.argsort(-guessed), axis=1)

    def _draw(self, times: Indices) -> Indices:
        if self.turnover:
            return self.turnover.draw(times, self.random)
        return self.random.choice(self.world.ads, len(times), p=popularity(self.world.ads, 0.8))

    def _ad_columns(self, ads: Indices) -> Columns:
        distinct, places = np.unique(ads, return_inverse=True)
        columns = ad_columns(distinct)
        if self.turnover:
            columns["published"] = timestamps(self.turnover.published(distinct))
        if self.scenario.shop:
            columns |= shop.ad_columns(distinct % MOST_ADS)
        return {name: column.take(places) for name, column in columns.items()}

    def _network(self, visits: Visits, shown: Indices) -> tuple[Floats, Columns]:
        return log_odds(visits, shown % MOST_ADS), {}

    def _shop(self, visits: Visits, shown: Indices) -> tuple[Floats, Columns]:
        """The log-odds in the top slot, and the columns that explain them."""
        ads = shown % MOST_ADS
        shoppers = shop.Shoppers.draw(visits.users, ads, self.random)
        features = shoppers.features(ads)
        bookkeeping = {name: pa.array(values.ravel().round(6)) for name, values in features.items()}
        return shop.log_odds(features, ads), _in_every_slot(shoppers.columns()) | bookkeeping

    def _changes(self, visits: Visits, shown: Indices) -> Floats:
        """What the passing of time adds to the log-odds."""
        changes = np.zeros(shown.shape)
        if self.turnover:
            changes += self.turnover.freshness(visits.times[:, None], shown)
        if self.scenario.drift:
            changes += self.scenario.drift * drift(visits, shown % MOST_ADS)
        return changes


def _in_every_slot(columns: Columns) -> Columns:
    """From a row a request to a row an impression."""
    return {
        name: cells.take(np.arange(len(cells)).repeat(SLOTS)) for name, cells in columns.items()
    }
