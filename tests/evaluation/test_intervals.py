"""Intervals cover on simulated users and seeds, and are withheld where they would not."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from benchbox.evaluation import intervals
from benchbox.evaluation.intervals import estimate_intervals
from benchbox.evaluation.samples import Sample
from benchbox_builtin.metrics.artists import compute_mean_plays
from tests.evaluation.simulation import (
    METRICS,
    PER_USER,
    USER_COUNT,
    build_ranking,
    build_sample,
    draw_users,
    simulate_fit,
    simulate_system,
)


def estimate_from_values(values):
    sample = build_sample(build_ranking(np.zeros(len(values))))
    return estimate_intervals(sample, {"value": lambda _: values})["value"]


def measure_coverage(limits, true_value):
    low, high = np.transpose(limits)
    return np.mean((low <= true_value) & (true_value <= high))


@pytest.mark.parametrize(("seed_count", "seed_effect"), [(1, 0), (3, 0.05)])
def test_intervals_cover_at_least_92_percent(seed_count, seed_effect):
    rng = np.random.default_rng(2)
    samples = [simulate_system(rng, draw_users(rng), seed_count, seed_effect) for _ in range(300)]
    estimates = [estimate_intervals(sample, METRICS) for sample in samples]
    for label, metric in METRICS.items():
        true_value = np.mean([sample.compute_seed_values(metric) for sample in samples])
        assert 0.92 <= measure_coverage([each[label] for each in estimates], true_value) < 1


@pytest.mark.parametrize("hit_rate", [0.01, 0.05, 0.2])
def test_intervals_cover_a_skewed_metric_with_few_hits(hit_rate):
    rng = np.random.default_rng(3)
    draws = (rng.random((400, 100)) < hit_rate) * rng.random((400, 100)) ** 6
    assert measure_coverage(list(map(estimate_from_values, draws)), hit_rate / 7) >= 0.92


@pytest.mark.parametrize("hit_count", [0, 1, 5, 100, 200])
def test_a_binary_metric_gets_clopper_and_pearsons_interval(hit_count):
    expected = stats.binomtest(hit_count, 200).proportion_ci()
    values = (np.arange(200) < hit_count).astype(float)
    assert estimate_from_values(values) == pytest.approx(expected, abs=1e-3)


def test_with_many_users_the_interval_is_students():
    values = np.random.default_rng(4).normal(-5, 2, 50_000)
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert estimate_from_values(values) == pytest.approx(expected, abs=1e-3)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.integers(0, 1000), min_size=10, max_size=60))
def test_the_interval_of_a_share_contains_the_mean_and_has_width_within_0_and_1(thousandths):
    values = np.array(thousandths) / 1000
    low, high = estimate_from_values(values)
    assert 0 <= low <= values.mean() <= high <= 1
    assert low < high


def test_omitted_users_do_not_count():
    values = np.random.default_rng(5).random(50)
    padded = np.concatenate([values, np.full(500, np.nan)])
    assert estimate_from_values(padded) == pytest.approx(estimate_from_values(values))


def test_folds_with_the_same_users_do_not_narrow_the_interval():
    rng = np.random.default_rng(6)
    fit = simulate_fit(rng, draw_users(rng))
    folds = estimate_intervals(Sample([[fit]] * 5, [np.arange(USER_COUNT)] * 5), METRICS)
    for label, expected in estimate_intervals(build_sample(fit), METRICS).items():
        assert folds[label] == pytest.approx(expected)


def test_a_heavy_tailed_signal_gets_no_interval_and_a_light_tailed_one_covers():
    rng = np.random.default_rng(7)

    def estimate_plays(signal):
        sample = build_sample(build_ranking(rng.random((USER_COUNT, 3)) < 0.5, signal=signal))
        return estimate_intervals(sample, {"plays": compute_mean_plays})["plays"]

    assert estimate_plays(rng.pareto(1.5, 3 * USER_COUNT)) == intervals.HEAVY_TAIL
    limits = [estimate_plays(rng.gamma(4, 1, 3 * USER_COUNT)) for _ in range(1000)]
    assert measure_coverage([each for each in limits if not isinstance(each, str)], 4) >= 0.92


def test_an_interval_that_cannot_be_calibrated_is_replaced_by_the_reason():
    few = build_sample(build_ranking([1, 0, 1]))
    assert set(estimate_intervals(few, METRICS).values()) == {intervals.TOO_FEW_USERS}
    same_items = build_sample(build_ranking(np.arange(40) % 2, np.zeros((40, 1), int)))
    estimates = estimate_intervals(same_items, METRICS)
    assert estimates["coverage"] == intervals.NO_VARIANCE
    assert estimates["precision"] == estimate_intervals(same_items, PER_USER)["precision"]
    assert estimate_from_values(np.repeat([0.0, 50.0], [97, 3])) == intervals.TOO_FEW_VALUES
