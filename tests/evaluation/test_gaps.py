"""Tests of gaps between groups hold their level, also for groups of unequal size."""

import numpy as np
import pytest
from scipy import stats

from benchbox.evaluation.gaps import compute_gap_p_values
from benchbox.evaluation.intervals import TOO_FEW_USERS
from tests.evaluation.simulation import (
    METRICS,
    USER_COUNT,
    build_ranking,
    build_sample,
    draw_users,
    simulate_system,
)


def compare_groups(sample, first_size, metrics=METRICS):
    is_first = np.arange(len(sample.users)) < first_size
    return compute_gap_p_values(sample, [is_first], [~is_first], metrics)


def test_groups_that_differ_only_in_size_rarely_have_a_gap():
    rng = np.random.default_rng(1)
    trials = [compare_groups(simulate_system(rng, draw_users(rng), 1), 25) for _ in range(200)]
    for label in METRICS:
        assert np.mean([p_values[label] < 0.05 for p_values in trials]) <= 0.06


def test_a_real_gap_is_detected():
    rng = np.random.default_rng(2)
    probability, preferences = draw_users(rng)
    probability[: USER_COUNT // 2] += 0.4
    preferences[: USER_COUNT // 2] = 0
    sample = simulate_system(rng, (probability, preferences), 1)
    assert max(compare_groups(sample, USER_COUNT // 2).values()) < 0.01


def test_large_groups_get_welchs_test():
    values = np.random.default_rng(3).normal(np.repeat([0, 0.02], 40_000))
    sample = build_sample(build_ranking(np.zeros(len(values)), np.arange(len(values))[:, None]))
    metrics = {"value": lambda ranking: values[ranking.lists[:, 0]]}
    expected = stats.ttest_ind(values[:40_000], values[40_000:], equal_var=False).pvalue
    assert compare_groups(sample, 40_000, metrics)["value"] == pytest.approx(expected, rel=0.3)


def test_a_tiny_group_is_not_tested():
    rng = np.random.default_rng(4)
    p_values = compare_groups(simulate_system(rng, draw_users(rng), 1), 3)
    assert set(p_values.values()) == {TOO_FEW_USERS}
