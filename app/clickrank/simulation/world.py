"""The ad network: who visits, what a request knows, and how likely each click truly is.

As in a real log, part of the truth is hidden: each user's, site's and ad's own appeal has to be
learnt from clicks, and personal taste can hardly be learnt at all.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from clickrank.simulation.basics import (
    DAY,
    DAYS,
    HOUR,
    START,
    Floats,
    Indices,
    ids,
    popularity,
    sigmoid,
    timestamps,
    words,
)
from clickrank.simulation.population import (
    ADS,
    COUNTRIES,
    DEVICES,
    FORMATS,
    MOST_ADS,
    SITES,
    TOPICS,
    TYPICAL_AGE,
    TYPICAL_PRICE,
    USERS,
    ad_traits,
    affinities,
    site_appeal,
    user_traits,
)

BASE_LOG_ODDS = -3.3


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
            users=random.choice(USERS, count, p=popularity(USERS, 0.9)),
            sites=random.choice(SITES, count, p=popularity(SITES, 1.2)),
            times=np.sort(random.uniform(start, start + days * DAY, count)).astype(np.int64),
        )

    def contexts(self, visits: Visits) -> pa.Table:
        """What a request knows of each visit. `to_pylist()` gives contexts for `/rank`."""
        users = user_traits()
        return pa.table(
            {
                "time": timestamps(visits.times),
                "user_id": ids("u", visits.users),
                "interest": words(TOPICS, users.interest[visits.users]),
                "age": users.age[visits.users],
                "country": words(COUNTRIES, users.country[visits.users]),
                "device": words(DEVICES, users.device[visits.users]),
                "site": ids("s", visits.sites),
            }
        )

    def ad_features(self) -> pa.Table:
        """One row an ad, in order of number: a table for `serve --ads`."""
        return pa.table(ad_columns(np.arange(self.ads)))

    def probabilities(
        self, visits: Visits, ads: ArrayLike | None = None, positions: ArrayLike = 1
    ) -> Floats:
        """True click probabilities, one row a visit and one column an ad.

        `ads` (numbers; by default all) and `positions` (from 1) are each one row for all visits,
        or a row for each.
        """
        numbers = np.arange(self.ads) if ads is None else np.asarray(ads)
        return sigmoid(log_odds(visits, numbers) + slot_effect(positions))


def ad_columns(numbers: Indices) -> dict[str, pa.Array]:
    """What a log says of these ads. Past `MOST_ADS`, new ids take the traits of old ones."""
    ads, models = ad_traits(), numbers % MOST_ADS
    return {
        "ad_id": ids("a", numbers),
        "advertiser": ids("brand", ads.advertiser[models]),
        "topic": words(TOPICS, ads.topic[models]),
        "format": words(FORMATS, ads.format[models]),
        "price": pa.array(ads.price[models]),
    }


def log_odds(visits: Visits, ads: Indices) -> Floats:
    """Of a click in the top slot: one row a visit, and one column an ad."""
    return (
        BASE_LOG_ODDS
        + _readiness(visits)[:, None]
        + ad_traits().appeal[ads]
        + _match(visits.users[:, None], ads)
    )


def slot_effect(positions: ArrayLike) -> Floats:
    return -0.6 * np.log(positions)


def _readiness(visits: Visits) -> Floats:
    """How much a visit raises the log-odds of every ad: evenings and weekends are best."""
    evening = np.cos(2 * np.pi * (visits.times % DAY / HOUR - 20) / 24)
    weekend = (visits.times // DAY + 3) % 7 >= 5  # Day 0 was a Thursday.
    appeal = user_traits().readiness[visits.users] + site_appeal()[visits.sites]
    return appeal + 0.2 * evening + 0.15 * weekend


def _match(user: Indices, ad: Indices) -> Floats:
    """How much more these users like these ads than others do."""
    users, ads = user_traits(), ad_traits()
    interest_by_topic, device_by_format = affinities()
    age, price = np.log(users.age[user] / TYPICAL_AGE), np.log(ads.price[ad] / TYPICAL_PRICE)
    return (
        interest_by_topic[users.interest[user], ads.topic[ad]]
        + device_by_format[users.device[user], ads.format[ad]]
        + 0.5 * age * price
        + 0.15 * np.cos(users.taste[user] - ads.style[ad])
    )
