"""Drift: sites rise and fall, and so does each interest's liking for each topic."""

import numpy as np

from clickrank.simulation.basics import DAY, Floats, Indices
from clickrank.simulation.population import SITES, TOPICS, ad_traits, user_traits
from clickrank.simulation.world import Visits

SHORTEST_CYCLE, LONGEST_CYCLE = 20 * DAY, 90 * DAY


def drift(visits: Visits, ads: Indices) -> Floats:
    """A change in the log-odds, `[visit, ad]`, with a standard deviation of 1 over the months."""
    times, interests = visits.times[:, None], user_traits().interest[visits.users][:, None]
    likings = SITES + interests * len(TOPICS) + ad_traits().topic[ads]
    return _wave(visits.sites[:, None], times) + _wave(likings, times)


def _wave(which: Indices, times: Indices) -> Floats:
    """Each site and each liking has a slow wave of its own."""
    random, count = np.random.default_rng([6, SITES]), SITES + len(TOPICS) ** 2
    cycles, phases = random.uniform(SHORTEST_CYCLE, LONGEST_CYCLE, count), random.random(count)
    return np.sin(2 * np.pi * (times / cycles[which] + phases[which]))
