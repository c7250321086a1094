import numpy as np
import pytest
from sklearn import metrics

from clickrank.evaluation.groups import ROWS_PER_FILE, Groups


def test_scattered_groups_with_ties_match_scikit_learn(tmp_path):
    random = np.random.default_rng(0)
    codes = random.permutation(random.integers(1, 2**63, 60, np.uint64).repeat(5))
    probabilities, weights = random.integers(1, 5, 300) / 10, random.uniform(1, 3, 300)
    labels = (random.random(300) < probabilities) * 1.0
    groups = Groups(tmp_path, estimated_rows=3 * ROWS_PER_FILE)
    for part in np.split(np.arange(300), 4):
        clicks = (labels * weights)[part]
        groups.add(codes[part], probabilities[part], clicks, weights[part] - clicks)

    members = [codes == code for code in np.unique(codes)]
    aucs = [
        metrics.roc_auc_score(labels[rows], probabilities[rows], sample_weight=weights[rows])
        for rows in members
        if 0 < labels[rows].mean() < 1
    ]
    ndcgs = [
        metrics.ndcg_score([labels[rows]], [probabilities[rows]])
        for rows in members
        if labels[rows].any()
    ]
    found = groups.figures()
    assert found["groups"] == 60
    assert (found["group_auc"], found["ndcg"]) == pytest.approx((np.mean(aucs), np.mean(ndcgs)))


def test_rows_without_a_group_are_left_out(tmp_path):
    groups = Groups(tmp_path, estimated_rows=2)
    groups.add(np.zeros(2, np.uint64), np.array([0.1, 0.2]), np.array([0.0, 1]), np.array([1.0, 0]))
    found = groups.figures()
    assert (found["groups"], found["group_auc"], found["ndcg"]) == (0, None, None)
