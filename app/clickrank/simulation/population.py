"""The users, sites and ads, and what they like. They are the same for every seed."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from clickrank.simulation.basics import Floats, Indices, popularity

USERS, SITES, ADS, MOST_ADS, ADVERTISERS = 100_000, 500, 200, 20_000, 40
TOPICS = ("autos", "fashion", "finance", "food", "games", "home", "sports", "travel")
DEVICES = ("phone", "desktop", "tablet")
COUNTRIES = ("US", "GB", "DE", "FR", "BR", "IN", "JP")
FORMATS = ("banner", "native", "video")
TYPICAL_AGE, TYPICAL_PRICE = 38.0, 30.0


@dataclass(frozen=True)
class UserTraits:
    interest: Indices
    age: Indices
    country: Indices
    device: Indices
    readiness: Floats
    taste: Floats


@dataclass(frozen=True)
class AdTraits:
    advertiser: Indices
    topic: Indices
    format: Indices
    price: Floats
    appeal: Floats
    style: Floats


@cache
def user_traits() -> UserTraits:
    random = np.random.default_rng([1, USERS])
    age = (18 + random.gamma(2.5, 8, USERS)).clip(max=85).astype(np.int64)
    country = random.choice(len(COUNTRIES), USERS, p=popularity(len(COUNTRIES), 1.5))
    device = random.choice(len(DEVICES), USERS, p=[0.6, 0.3, 0.1])
    readiness = (
        random.normal(0, 0.3, USERS)
        + random.normal(0, 0.15, len(COUNTRIES))[country]
        + np.array([0.1, -0.2, 0.0])[device]
        + 0.25 * np.log(age / TYPICAL_AGE)
    )
    interest = random.integers(len(TOPICS), size=USERS)
    return UserTraits(
        interest, age, country, device, readiness, random.uniform(0, 2 * np.pi, USERS)
    )


@cache
def ad_traits() -> AdTraits:
    random = np.random.default_rng([2, MOST_ADS])
    advertiser = random.choice(ADVERTISERS, MOST_ADS, p=popularity(ADVERTISERS, 1.0))
    price = (TYPICAL_PRICE * random.lognormal(0, 0.9, MOST_ADS)).round(2)
    appeal = (
        random.normal(0, 0.3, MOST_ADS)
        + random.normal(0, 0.2, ADVERTISERS)[advertiser]
        - 0.2 * np.log(price / TYPICAL_PRICE)
    )
    topic = random.integers(len(TOPICS), size=MOST_ADS)
    shape = random.choice(len(FORMATS), MOST_ADS, p=[0.5, 0.3, 0.2])
    return AdTraits(advertiser, topic, shape, price, appeal, random.uniform(0, 2 * np.pi, MOST_ADS))


@cache
def site_appeal() -> Floats:
    return np.random.default_rng([3, SITES]).normal(0, 0.35, SITES)


@cache
def affinities() -> tuple[Floats, Floats]:
    random = np.random.default_rng([4, len(TOPICS)])
    interest_by_topic = 1.2 * np.eye(len(TOPICS)) + random.normal(0, 0.35, (len(TOPICS),) * 2)
    return interest_by_topic, random.normal(0, 0.25, (len(DEVICES), len(FORMATS)))
