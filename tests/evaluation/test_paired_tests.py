"""Paired tests hold their level on simulated users and seeds, and agree with exact tests."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from benchbox.errors import ExperimentError
from benchbox.evaluation.inference import adjust_holm
from benchbox.evaluation.paired_tests import estimate_differences
from benchbox.evaluation.samples import Sample
from tests.evaluation.simulation import (
    METRICS,
    PER_USER,
    USER_COUNT,
    build_ranking,
    build_sample,
    compute_p_values,
    draw_users,
    simulate_fit,
    simulate_system,
)


def measure_rejections(seed_counts, seed_effect, metrics, trial_count, gain=0.0):
    rng, p_values = np.random.default_rng(1), []
    for _ in range(trial_count):
        users = draw_users(rng)
        candidate = simulate_system(rng, users, seed_counts[0], seed_effect, gain)
        baseline, *pool = (simulate_system(rng, users, n, seed_effect) for n in seed_counts[1:])
        p_values.append(list(compute_p_values(candidate, baseline, metrics, pool).values()))
    return np.mean(np.array(p_values) < 0.05, axis=0)


@pytest.mark.parametrize("seed_effect", [0, 0.03, 0.1])
@pytest.mark.parametrize("seed_counts", [(3, 3), (2, 2, 2, 2)], ids=["alone", "pooled"])
def test_a_system_rarely_differs_from_itself_under_other_seeds(seed_counts, seed_effect):
    assert measure_rejections(seed_counts, seed_effect, PER_USER, 400).max() <= 0.06


def test_an_aggregate_metric_rarely_differs_from_itself_under_other_seeds():
    assert measure_rejections((3, 3), 0.1, METRICS, 120).max() <= 0.06


def test_single_fits_would_not_hold_the_level():
    assert measure_rejections((1, 1), 0.03, PER_USER, 200).min() > 0.1


@pytest.mark.parametrize("seed_counts", [(3, 3), (2, 2, 2, 2)], ids=["alone", "pooled"])
def test_a_real_difference_is_detected(seed_counts):
    assert measure_rejections(seed_counts, 0.01, METRICS, 10, gain=0.25).min() >= 0.9


def test_without_seed_variance_a_continuous_metric_gets_the_paired_t_test():
    values = np.random.default_rng(3).normal([[0], [0.2]], 1, (2, 500))
    rankings = [build_ranking(np.zeros(500), np.full((500, 1), index)) for index in (0, 1)]
    metrics = {"value": lambda ranking: values[ranking.lists[0, 0]]}
    p_value = compute_p_values(*map(build_sample, rankings), metrics)["value"]
    assert p_value == pytest.approx(stats.ttest_rel(*values).pvalue, rel=0.01)


@settings(derandomize=True, deadline=None)
@given(st.integers(0, 25), st.integers(0, 25), st.integers(0, 100))
def test_a_binary_metric_is_significant_only_if_mcnemars_exact_test_nearly_is(wins, losses, ties):
    outcomes = np.repeat([[1, 0], [0, 1], [0, 0]], [wins, losses, ties + 1], axis=0)
    samples = (build_sample(build_ranking(hits)) for hits in outcomes.T)
    p_value = compute_p_values(*samples, PER_USER)["precision"]
    exact = stats.binomtest(wins, wins + losses).pvalue if wins + losses else 1
    assert p_value >= 2.0 ** (1 - max(1, wins + losses))
    assert p_value >= 0.05 or exact < 0.07
    assert p_value < 0.05 or exact > 0.03


def test_identical_systems_do_not_differ():
    rng = np.random.default_rng(4)
    sample = simulate_system(rng, draw_users(rng), 2)
    assert set(compute_p_values(sample, sample, METRICS).values()) == {1}


@pytest.mark.parametrize("layout", ["folds", "queries"])
def test_repeating_the_same_users_adds_no_evidence(layout):
    rng = np.random.default_rng(5)
    users, keys = draw_users(rng), np.arange(USER_COUNT)
    fits = [simulate_fit(rng, users, gain=gain) for gain in (0.05, 0)]
    if layout == "folds":
        repeated = [Sample([[fit]] * 4, [keys] * 4) for fit in fits]
    else:
        stacked = (build_ranking(np.tile(f.hits, (4, 1)), np.tile(f.lists, (4, 1))) for f in fits)
        repeated = [Sample([[fit]], [np.tile(keys, 4)]) for fit in stacked]
    expected = compute_p_values(*map(build_sample, fits), METRICS)
    assert compute_p_values(*repeated, METRICS) == pytest.approx(expected)


def test_a_metric_that_fails_on_a_resample_leaves_the_others():
    rng = np.random.default_rng(6)
    samples = [simulate_system(rng, draw_users(rng), 1) for _ in range(2)]

    def fail_on_resamples(ranking):
        if not any(ranking is sample.rankings[0][0] for sample in samples):
            raise ExperimentError("IndexError")
        return np.float64(1)

    differences = estimate_differences(*samples, METRICS | {"fragile": fail_on_resamples})
    assert "IndexError" in differences.pop("fragile")
    assert differences == estimate_differences(*samples, METRICS)


def test_holm_on_a_worked_example():
    corrected = adjust_holm(np.array([0.04, np.nan, 0.01, 0.03, 0.6]))
    assert corrected == pytest.approx([0.09, np.nan, 0.04, 0.09, 0.6], nan_ok=True)
