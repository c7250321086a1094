"""A shop: ads have titles and vectors, and visitors have queries, histories and vectors.

Clicks depend on how these relate, through four features that one would otherwise make by hand.
"""

from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clickrank.columns import BOOKKEEPING_PREFIX
from clickrank.simulation.basics import Floats, Indices, ids, popularity, words
from clickrank.simulation.population import (
    ADVERTISERS,
    MOST_ADS,
    TOPICS,
    USERS,
    ad_traits,
    user_traits,
)

QUERY_OVERLAP = f"{BOOKKEEPING_PREFIX}query_overlap"
BRAND_RECENCY = f"{BOOKKEEPING_PREFIX}brand_recency"
TOPIC_RECENCY = f"{BOOKKEEPING_PREFIX}topic_recency"
VECTOR_DOT = f"{BOOKKEEPING_PREFIX}vector_dot"
TRUE_WEIGHTS = {QUERY_OVERLAP: 2.0, BRAND_RECENCY: 1.3, TOPIC_RECENCY: 0.9, VECTOR_DOT: 0.6}
BASE_LOG_ODDS = -3.8

COMMON_WORDS, WORDS_PER_TOPIC = 200, 150
TITLE_WORDS, QUERY_WORDS, HISTORY_ITEMS = (4, 8), (1, 3), (0, 20)
"""The fewest and the most."""
DIMENSIONS = 8
RECENCY_DECAY = 0.8
NOTHING = -1
"""Fills the start of a row of words or items that is shorter than the longest."""


@dataclass(frozen=True)
class Shoppers:
    """What each visitor brings: one row a visit. Histories are oldest first."""

    queries: Indices
    brands: Indices
    topics: Indices
    vectors: Floats

    @classmethod
    def draw(cls, users: Indices, shown: Indices, random: np.random.Generator) -> "Shoppers":
        """Half of a history is on the user's own interest."""
        shape = len(users), HISTORY_ITEMS[1]
        brands = random.choice(ADVERTISERS, shape, p=popularity(ADVERTISERS, 0.5))
        interests = user_traits().interest[users, None]
        topics = np.where(random.random(shape) < 0.5, interests, random.choice(len(TOPICS), shape))
        brands = _shortened(brands, HISTORY_ITEMS[0], random)
        topics[brands == NOTHING] = NOTHING
        return cls(_queries(shown, random), brands, topics, _vectors(USERS)[users])

    def columns(self) -> dict[str, pa.Array]:
        return {
            "query": _joined(self.queries, _vocabulary(), " "),
            "brand_history": _joined(self.brands, ids("brand", np.arange(ADVERTISERS)), "|"),
            "topic_history": _joined(self.topics, pa.array(TOPICS), "|"),
            "user_vector": _vector_texts(self.vectors),
        }

    def features(self, shown: Indices) -> dict[str, Floats]:
        """The true features, each `[visit, slot]`."""
        ads, asked = ad_traits(), (self.queries != NOTHING)[:, None, :]
        in_title = (self.queries[:, None, :, None] == _titles()[shown][:, :, None, :]).any(axis=3)
        return {
            QUERY_OVERLAP: (in_title & asked).sum(axis=2) / asked.sum(axis=2),
            BRAND_RECENCY: _recency(self.brands, ads.advertiser[shown]),
            TOPIC_RECENCY: _recency(self.topics, ads.topic[shown]),
            VECTOR_DOT: np.einsum("vd,vsd->vs", self.vectors, _vectors(MOST_ADS)[shown]),
        }


def ad_columns(ads: Indices) -> dict[str, pa.Array]:
    return {
        "title": _joined(_titles()[ads], _vocabulary(), " "),
        "ad_vector": _vector_texts(_vectors(MOST_ADS)[ads]),
    }


def log_odds(features: dict[str, Floats], shown: Indices) -> Floats:
    """Of a click in the top slot. An ad's own appeal counts for little beside the features."""
    relevance = sum(weight * features[name] for name, weight in TRUE_WEIGHTS.items())
    return BASE_LOG_ODDS + relevance + 0.4 * ad_traits().appeal[shown]


def _recency(histories: Indices, values: Indices) -> Floats:
    """1 if the value is the history's last item, less for each item since, and 0 if it is none."""
    weights = RECENCY_DECAY ** np.arange(histories.shape[1])[::-1]
    return ((histories[:, None, :] == values[:, :, None]) * weights).max(axis=2)


def _queries(shown: Indices, random: np.random.Generator) -> Indices:
    """The old system found each request's ads by its query, so most words are from their titles."""
    count, slots = shown.shape
    shape = count, QUERY_WORDS[1]
    wanted = shown[np.arange(count), random.integers(slots, size=count)]
    places = random.random((count, TITLE_WORDS[1])) + (_titles()[wanted] == NOTHING)
    from_title = np.take_along_axis(_titles()[wanted], places.argsort()[:, : shape[1]], axis=1)
    others = _draw_words(ad_traits().topic[wanted], shape[1], random)
    queries = np.where(random.random(shape) < 0.7, from_title, others)
    return _shortened(queries, QUERY_WORDS[0], random)


@cache
def _titles() -> Indices:
    random = np.random.default_rng([7, MOST_ADS])
    drawn = _draw_words(ad_traits().topic, TITLE_WORDS[1], random)
    return _shortened(drawn, TITLE_WORDS[0], random)


def _draw_words(topics: Indices, length: int, random: np.random.Generator) -> Indices:
    """A row of words for each topic: most are its own, and the rest are common to all."""
    shape = len(topics), length
    own = random.choice(WORDS_PER_TOPIC, shape, p=popularity(WORDS_PER_TOPIC, 1.0))
    common = random.choice(COMMON_WORDS, shape, p=popularity(COMMON_WORDS, 1.0))
    own += COMMON_WORDS + WORDS_PER_TOPIC * topics[:, None]
    return np.where(random.random(shape) < 0.6, own, common)


@cache
def _vocabulary() -> pa.Array:
    """Made-up words of two syllables."""
    syllables = list(map("".join, product("bdfgklmnprstvz", "aeiou")))
    every = list(map("".join, product(syllables, repeat=2)))
    count = COMMON_WORDS + WORDS_PER_TOPIC * len(TOPICS)
    return words(every, np.random.default_rng([8, count]).permutation(len(every))[:count])


@cache
def _vectors(count: int) -> Floats:
    """Scaled so that the dot product of two has a standard deviation of 1."""
    random = np.random.default_rng([9, count])
    return random.normal(0, DIMENSIONS**-0.25, (count, DIMENSIONS)).round(3)


def _shortened(rows: Indices, fewest: int, random: np.random.Generator) -> Indices:
    count, most = rows.shape
    dropped = random.integers(most - fewest + 1, size=(count, 1))
    return np.where(np.arange(most) < dropped, NOTHING, rows)


def _joined(rows: Indices, names: pa.Array, separator: str) -> pa.Array:
    present = rows != NOTHING
    offsets = np.append(0, present.sum(axis=1).cumsum())
    return pc.binary_join(pa.ListArray.from_arrays(offsets, names.take(rows[present])), separator)


def _vector_texts(vectors: Floats) -> pa.Array:
    numbers = pa.array(vectors.ravel()).cast(pa.string())
    listed = _joined(np.arange(vectors.size).reshape(vectors.shape), numbers, ", ")
    return pc.binary_join_element_wise("[", listed, "]", "")
