"""Simulated trials, as the sums of their units."""

import numpy as np
import pytest

from clickrank.feedback.comparison.arms import RATIOS, Arms
from clickrank.feedback.comparison.units import UNIT_SUMS


def simulated(random, users=3000, share=0.5, tail=1.1, rate=0.03, lift=1.0):
    """Requests a user follow a power law, and users differ in how they click and what they pay."""
    units, in_trial = np.zeros(users, UNIT_SUMS), random.random(users) < share
    requests = 1 + np.minimum(random.pareto(tail, users), 1e5).astype(int)
    chances = rate * random.exponential(size=users) * np.where(in_trial, lift, 1)
    units["key"] = 2 * np.arange(users) + in_trial
    units["requests"] = units["impressions"] = requests
    units["clicks"] = random.binomial(requests, np.minimum(chances, 1))
    units["predicted_clicks"] = rate * requests
    units["revenue"] = random.gamma(2 * units["clicks"], 0.5) * random.lognormal(-0.125, 0.5, users)
    return units


def trials(count, asked=None, **world):
    random = np.random.default_rng(0)
    share = asked or world.get("share", 0.5)
    return [Arms.of([simulated(random, **world)], share) for _ in range(count)]


def missed(found, name, truth=0.0):
    gaps = [arms.difference(name) for arms in found]
    return np.mean([bool(gap) and not gap.low <= truth <= gap.high for gap in gaps])


@pytest.mark.parametrize(
    "world",
    [{}, {"share": 0.05}, {"tail": 50, "share": 0.1}, {"rate": 0.003, "share": 0.1}],
    ids=["heavy users", "a small arm", "requests drawn alone", "few clicks"],
)
def test_about_one_interval_in_twenty_excludes_zero_for_equal_versions(world):
    found = trials(400, **world)
    for name in RATIOS:
        assert 0.015 <= missed(found, name) <= 0.08, name
    assert sum(arms.verdict == "wrong_split" for arms in found) <= 2


@pytest.mark.parametrize(("lift", "verdict"), [(1.4, "more"), (0.7, "less")])
def test_a_true_difference_is_found_and_covered(lift, verdict):
    found = trials(300, users=20_000, tail=2, lift=lift)
    assert np.mean([arms.verdict == verdict for arms in found]) >= 0.9
    assert missed(found, "revenue_per_request", 0.03 * (lift - 1)) <= 0.1
    ratios = [arms.revenue_ratio for arms in found]
    assert np.mean([ratio.low <= lift <= ratio.high for ratio in ratios]) >= 0.9
    for arms, ratio in zip(found, ratios, strict=True):
        assert (ratio.low <= 1 <= ratio.high) == (arms.verdict == "unknown")


def test_a_wrong_split_is_noticed_and_overrides_the_verdict():
    found = trials(20, users=20_000, share=0.04, asked=0.05, lift=2)
    assert {arms.verdict for arms in found} == {"wrong_split"}


def test_the_parts_do_not_matter():
    units = simulated(np.random.default_rng(0))
    whole, split = (Arms.of(np.array_split(units, parts), 0.5) for parts in (1, 7))
    for name in RATIOS:
        assert vars(split.difference(name)) == pytest.approx(vars(whole.difference(name)))


@pytest.mark.parametrize("world", [{"users": 0}, {"users": 1}, {"users": 2}, {"rate": 0}])
def test_next_to_nothing_gives_no_verdict(world):
    assert {arms.verdict for arms in trials(20, **world)} == {"unknown"}
