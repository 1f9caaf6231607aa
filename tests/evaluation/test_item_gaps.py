"""Tests of gaps between groups of items hold their level, and intervals their coverage."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from benchbox import Ranking
from benchbox.contracts.samples import sample_ranking
from benchbox.evaluation.item_gaps import estimate_item_groups
from benchbox.evaluation.samples import Sample

USER_COUNT, ITEM_COUNT, K = 150, 400, 3
NAMES, CODES = ["tiny", "small", "large"], np.repeat([0, 1, 2], [1, 99, 300])
DATA = sample_ranking(USER_COUNT, ITEM_COUNT, 0).data


def simulate_estimates(rng, advantage=0.0):
    """All items are alike, except that the small group has `advantage` in lists and in hits."""
    noise = rng.gumbel(size=(USER_COUNT, ITEM_COUNT)) + advantage * (CODES == 1)
    items, rows = np.argpartition(-noise, K)[:, :K], np.arange(USER_COUNT)
    truth = rng.random(noise.shape) < 0.01
    truth[rows[:, None], items] |= rng.random(items.shape) < rng.random((USER_COUNT, 1))
    data = replace(DATA, ground_truth=csr_array(truth), truth_sizes=truth.sum(axis=1))
    ranking = Ranking(data, rows, items, np.where(truth[rows[:, None], items], 0, -1))
    return estimate_item_groups(Sample([[ranking]], [rows]), NAMES, [CODES], [(0, 2), (1, 2)])


def test_groups_that_differ_only_in_size_rarely_have_a_gap():
    rng = np.random.default_rng(0)
    trials = [simulate_estimates(rng) for _ in range(150)]
    is_rejected = [[not isinstance(t.p, str) and t.p < 0.05 for t in each.gaps] for each in trials]
    assert np.mean(is_rejected, axis=0).max() <= 0.07
    intervals = [each.values[1].interval for each in trials]
    assert 0.9 <= np.mean([low <= 99 / ITEM_COUNT <= high for low, high in intervals]) < 1


def test_a_real_gap_is_detected_in_each_metric():
    tests = simulate_estimates(np.random.default_rng(1), 1.5).gaps
    assert {t.metric for t in tests if t.group == "small" and t.gap > 0 and t.p < 0.001} == {
        "relative-exposure@3",
        "coverage@3",
        "recall@3",
    }


def test_a_group_with_few_recommendations_has_no_interval():
    value = simulate_estimates(np.random.default_rng(2)).values[0]
    assert (value.group, value.metric) == ("tiny", "exposure-share@3")
    assert "fewer than 10" in value.interval
