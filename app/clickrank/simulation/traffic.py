"""A simulated ad network whose true click probabilities are known.

The world (its users, sites and ads, and what they like) is fixed; a seed draws only the traffic.
As in a real log, part of the truth is hidden: each user's, site's and ad's own appeal has to be
learnt from clicks, personal taste can hardly be learnt at all, and better ads got better slots.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike, NDArray

from clickrank.columns import BOOKKEEPING_PREFIX

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]

REQUEST_ID = f"{BOOKKEEPING_PREFIX}request_id"
TRUE_PROBABILITY = f"{BOOKKEEPING_PREFIX}true_probability"

HOUR, DAY = 3600, 86400
START = datetime(2026, 1, 5, tzinfo=UTC).timestamp()
DAYS = 7.0
SLOTS = 4
REQUESTS_PER_TABLE = 50_000

USERS, SITES, ADS, MOST_ADS, ADVERTISERS = 100_000, 500, 200, 20_000, 40
TOPICS = ("autos", "fashion", "finance", "food", "games", "home", "sports", "travel")
DEVICES = ("phone", "desktop", "tablet")
COUNTRIES = ("US", "GB", "DE", "FR", "BR", "IN", "JP")
FORMATS = ("banner", "native", "video")

BASE_LOG_ODDS = -3.3
TYPICAL_AGE, TYPICAL_PRICE = 38.0, 30.0


@dataclass(frozen=True)
class Visits:
    """Who came to which site, and when (epoch seconds)."""

    users: Indices
    sites: Indices
    times: Indices


@dataclass(frozen=True)
class World:
    """The network with its first `ads` ads. Ad number `n` has the id `a<n>` in every world."""

    ads: int = ADS

    def with_new_ads(self, count: int) -> "World":
        return World(min(self.ads + count, MOST_ADS))

    def visits(
        self, count: int, random: np.random.Generator, start: float = START, days: float = DAYS
    ) -> Visits:
        """Visits in order of time. A few users and sites make most of them."""
        return Visits(
            users=random.choice(USERS, count, p=_popularity(USERS, 0.9)),
            sites=random.choice(SITES, count, p=_popularity(SITES, 1.2)),
            times=np.sort(random.uniform(start, start + days * DAY, count)).astype(np.int64),
        )

    def contexts(self, visits: Visits) -> pa.Table:
        """What a request knows of each visit. `to_pylist()` gives contexts for `/rank`."""
        users = _users()
        times = pa.array(visits.times, pa.timestamp("s")).cast(pa.string())
        return pa.table(
            {
                "time": times,
                "user_id": _ids("u", visits.users),
                "interest": _words(TOPICS, users.interest[visits.users]),
                "age": users.age[visits.users],
                "country": _words(COUNTRIES, users.country[visits.users]),
                "device": _words(DEVICES, users.device[visits.users]),
                "site": _ids("s", visits.sites),
            }
        )

    def ad_features(self) -> pa.Table:
        """One row an ad, in order of number: a table for `serve --ads`."""
        ads = _ads()
        columns = {
            "ad_id": _ids("a", np.arange(MOST_ADS)),
            "advertiser": _ids("brand", ads.advertiser),
            "topic": _words(TOPICS, ads.topic),
            "format": _words(FORMATS, ads.format),
            "price": ads.price,
        }
        return pa.table(columns).slice(0, self.ads)

    def probabilities(
        self, visits: Visits, ads: ArrayLike | None = None, positions: ArrayLike = 1
    ) -> Floats:
        """True click probabilities, one row a visit and one column an ad.

        `ads` (numbers; by default all) and `positions` (from 1) are each one row for all visits,
        or a row for each.
        """
        numbers = np.arange(self.ads) if ads is None else np.asarray(ads)
        log_odds = (
            BASE_LOG_ODDS
            + _readiness(visits)[:, None]
            + _ads().appeal[numbers]
            + _match(visits.users[:, None], numbers)
            - 0.6 * np.log(positions)
        )
        return 1 / (1 + np.exp(-log_odds))


def simulate(
    rows: int, seed: int = 0, start: float = START, days: float = DAYS, ads: int = ADS
) -> Iterator[pa.Table]:
    """A log of `rows` impressions, `SLOTS` to a request, over `days` from the time `start`."""
    world, random = World(ads), np.random.default_rng(seed)
    requests = -(-rows // SLOTS)
    for first in range(0, requests, REQUESTS_PER_TABLE):
        count = min(REQUESTS_PER_TABLE, requests - first)
        begin = start + days * DAY * first / requests
        visits = world.visits(count, random, begin, days * count / requests)
        request_ids = _ids(f"r{seed}-", first + np.arange(count))
        yield _impressions(world, visits, request_ids, random).slice(0, rows - first * SLOTS)


def _impressions(
    world: World, visits: Visits, request_ids: pa.Array, random: np.random.Generator
) -> pa.Table:
    count = len(request_ids)
    shown, positions = _shown(world, count, random), np.arange(1, SLOTS + 1)
    truth = world.probabilities(visits, shown, positions).ravel()
    requests = np.arange(count).repeat(SLOTS)
    contexts, ads = world.contexts(visits).take(requests), world.ad_features().take(shown.ravel())
    return pa.table(
        {
            **dict(zip(contexts.column_names, contexts.columns, strict=True)),
            **dict(zip(ads.column_names, ads.columns, strict=True)),
            "position": np.tile(positions, count),
            "click": (random.random(len(truth)) < truth).astype(np.int8),
            REQUEST_ID: request_ids.take(requests),
            TRUE_PROBABILITY: truth.round(8),
        }
    )


def _shown(world: World, count: int, random: np.random.Generator) -> Indices:
    """The old system's choice: distinct ads drawn by budget, in a noisy order of appeal."""
    shown = np.empty((count, SLOTS), np.int64)
    pending = np.arange(count)
    while len(pending):
        drawn = random.choice(world.ads, (len(pending), SLOTS), p=_popularity(world.ads, 0.8))
        shown[pending] = drawn
        pending = pending[(np.diff(np.sort(drawn)) == 0).any(axis=1)]
    guessed_appeal = _ads().appeal[shown] + random.normal(0, 0.6, shown.shape)
    return np.take_along_axis(shown, np.argsort(-guessed_appeal), axis=1)


def _readiness(visits: Visits) -> Floats:
    """How much a visit raises the log-odds of every ad: evenings and weekends are best."""
    evening = np.cos(2 * np.pi * (visits.times % DAY / HOUR - 20) / 24)
    weekend = (visits.times // DAY + 3) % 7 >= 5  # Day 0 was a Thursday.
    appeal = _users().readiness[visits.users] + _site_appeal()[visits.sites]
    return appeal + 0.2 * evening + 0.15 * weekend


def _match(user: Indices, ad: Indices) -> Floats:
    """How much more these users like these ads than others do."""
    users, ads = _users(), _ads()
    interest_by_topic, device_by_format = _affinities()
    age, price = np.log(users.age[user] / TYPICAL_AGE), np.log(ads.price[ad] / TYPICAL_PRICE)
    return (
        interest_by_topic[users.interest[user], ads.topic[ad]]
        + device_by_format[users.device[user], ads.format[ad]]
        + 0.5 * age * price
        + 0.15 * np.cos(users.taste[user] - ads.style[ad])
    )


@dataclass(frozen=True)
class _Users:
    interest: Indices
    age: Indices
    country: Indices
    device: Indices
    readiness: Floats
    taste: Floats


@dataclass(frozen=True)
class _Ads:
    advertiser: Indices
    topic: Indices
    format: Indices
    price: Floats
    appeal: Floats
    style: Floats


@cache
def _users() -> _Users:
    random = np.random.default_rng([1, USERS])
    age = (18 + random.gamma(2.5, 8, USERS)).clip(max=85).astype(np.int64)
    country = random.choice(len(COUNTRIES), USERS, p=_popularity(len(COUNTRIES), 1.5))
    device = random.choice(len(DEVICES), USERS, p=[0.6, 0.3, 0.1])
    readiness = (
        random.normal(0, 0.3, USERS)
        + random.normal(0, 0.15, len(COUNTRIES))[country]
        + np.array([0.1, -0.2, 0.0])[device]
        + 0.25 * np.log(age / TYPICAL_AGE)
    )
    interest = random.integers(len(TOPICS), size=USERS)
    return _Users(interest, age, country, device, readiness, random.uniform(0, 2 * np.pi, USERS))


@cache
def _ads() -> _Ads:
    random = np.random.default_rng([2, MOST_ADS])
    advertiser = random.choice(ADVERTISERS, MOST_ADS, p=_popularity(ADVERTISERS, 1.0))
    price = (TYPICAL_PRICE * random.lognormal(0, 0.9, MOST_ADS)).round(2)
    appeal = (
        random.normal(0, 0.3, MOST_ADS)
        + random.normal(0, 0.2, ADVERTISERS)[advertiser]
        - 0.2 * np.log(price / TYPICAL_PRICE)
    )
    topic = random.integers(len(TOPICS), size=MOST_ADS)
    shape = random.choice(len(FORMATS), MOST_ADS, p=[0.5, 0.3, 0.2])
    return _Ads(advertiser, topic, shape, price, appeal, random.uniform(0, 2 * np.pi, MOST_ADS))


@cache
def _site_appeal() -> Floats:
    return np.random.default_rng([3, SITES]).normal(0, 0.35, SITES)


@cache
def _affinities() -> tuple[Floats, Floats]:
    random = np.random.default_rng([4, len(TOPICS)])
    interest_by_topic = 1.2 * np.eye(len(TOPICS)) + random.normal(0, 0.35, (len(TOPICS),) * 2)
    return interest_by_topic, random.normal(0, 0.25, (len(DEVICES), len(FORMATS)))


def _popularity(count: int, exponent: float) -> Floats:
    """Zipf's law, flattened at the head so that no single value dominates."""
    shares = (np.arange(count) + 3.0) ** -exponent
    return shares / shares.sum()


def _ids(prefix: str, numbers: Indices) -> pa.Array:
    return pc.binary_join_element_wise(prefix, pa.array(numbers).cast(pa.string()), "")


def _words(words: tuple[str, ...], choices: Indices) -> pa.Array:
    return pa.array(words).take(choices)
