import json
import math

import numpy as np
import pytest
from sklearn import metrics

from clickrank.evaluation import scores
from clickrank.evaluation.figures import figures, figures_of, paired_difference

NAMES = ("log_loss", "normalized_entropy", "auc", "calibration")


def plain_rows(random, count=2000):
    probabilities = random.beta(2, 10, count).round(2).clip(0.01)
    return probabilities, (random.random(count) < probabilities) * 1.0, np.ones(count)


def weighted_rows(random, count=2000):
    probabilities, labels, _ = plain_rows(random, count)
    weights = random.lognormal(3, 0.8, count)
    return probabilities, labels * weights, weights


def overdispersed_rows(random, count=400):
    probabilities = random.beta(2, 40, count)
    trials = random.integers(100, 50_000, count)
    rates = (probabilities * random.lognormal(0, 0.5, count)).clip(max=1)
    return probabilities, random.binomial(trials, rates) * 1.0, trials * 1.0


def test_weighted_figures_with_ties_match_scikit_learn():
    probabilities, clicks, weights = weighted_rows(np.random.default_rng(0))
    labels, rate = clicks > 0, clicks.sum() / weights.sum()
    loss = metrics.log_loss(labels, probabilities, sample_weight=weights)
    base = metrics.log_loss(labels, np.full(len(labels), rate), sample_weight=weights)
    auc = metrics.roc_auc_score(labels, probabilities, sample_weight=weights)
    found = figures(probabilities, clicks, weights)
    expected = [loss, loss / base, auc, probabilities @ weights / clicks.sum()]
    assert [found[name] for name in NAMES] == pytest.approx(expected, rel=1e-12)
    assert metrics.auc(*np.array(found["roc_curve"]).T) == pytest.approx(auc, abs=0.005)
    assert sum(part["impressions"] for part in found["calibration_curve"]) == pytest.approx(
        weights.sum()
    )


def test_aggregated_rows_score_as_their_expansion():
    aggregated = figures(np.array([0.2, 0.6]), np.array([1.0, 2.0]), np.array([4.0, 3.0]))
    labels = np.array([1.0, 0, 0, 0, 1, 1, 0])
    expanded = figures(np.repeat([0.2, 0.6], [4, 3]), labels, np.ones(7))
    assert [aggregated[name] for name in NAMES] == pytest.approx([expanded[n] for n in NAMES])


def test_a_negative_rate_weighs_up_the_non_clicks():
    probabilities, clicks, trials = plain_rows(np.random.default_rng(1))
    weighted = figures(probabilities, clicks, np.where(clicks, 1.0, 4.0))
    assert figures(probabilities, clicks, trials, negative_rate=0.25) == weighted


@pytest.mark.parametrize("draw", [plain_rows, weighted_rows, overdispersed_rows])
def test_standard_errors_match_the_spread_over_fresh_samples(draw):
    random = np.random.default_rng(2)
    samples = [figures(*draw(random)) for _ in range(200)]
    for name in NAMES:
        spread = np.std([sample[name] for sample in samples])
        error = np.mean([sample[f"{name}_se"] for sample in samples])
        assert error == pytest.approx(spread, rel=0.2), name


@pytest.mark.parametrize(
    ("clicks", "trials"), [([0, 0], [1, 1]), ([1, 1], [1, 1]), ([1], [1]), ([0], [0]), ([], [])]
)
def test_one_class_or_no_rows_leave_figures_undefined(clicks, trials):
    probabilities = np.linspace(0, 1, len(clicks))
    found = figures(probabilities, np.array(clicks, float), np.array(trials, float))
    assert found["auc"] is None
    assert found["normalized_entropy"] is None
    json.dumps(found, allow_nan=False)


def test_a_paired_difference_is_a_paired_t_test():
    first, labels, trials = plain_rows(np.random.default_rng(3))
    second = first * 0.8
    gaps = np.where(labels, np.log(second / first), np.log((1 - second) / (1 - first)))
    expected = gaps.mean(), gaps.std(ddof=1) / math.sqrt(len(gaps))
    assert paired_difference(first, second, labels, trials) == pytest.approx(expected)
    assert paired_difference(first[:1], second[:1], labels[:1], trials[:1])[1] == math.inf


def test_scores_add_up_in_bounded_memory(monkeypatch):
    monkeypatch.setattr(scores, "MOST_SCORES", 1000)
    random = np.random.default_rng(4)
    probabilities = random.uniform(0.3, 0.5, 50_000)
    clicks = (random.random(50_000) < probabilities) * 1.0
    running = scores.RunningScores()
    for part in np.split(np.arange(50_000), 5):
        running.add(scores.Scores.of(probabilities[part], clicks[part], 1 - clicks[part]))
    total = running.total()
    found, exact = figures_of(total), figures(probabilities, clicks, np.ones(50_000))
    assert len(total.probabilities) < 5000
    assert [found[name] for name in NAMES] == pytest.approx([exact[n] for n in NAMES], abs=1e-5)
