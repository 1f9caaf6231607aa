"""Measures level, coverage and power on a pool of real fits, which all trials reuse."""

from collections import defaultdict
from functools import partial

import numpy as np
from scipy import stats

from benchbox.errors import ExperimentError, InputError
from benchbox.evaluation.intervals import estimate_intervals
from benchbox.evaluation.samples import Sample
from benchbox.evaluation.seed_variance import MIN_FITS, MIN_POOL_SIZE, MIN_POOLED_FITS
from benchbox.suite.loading import load_suite
from benchbox.tasks.scoring import compute_metric
from benchbox.tasks.uncertainty import create_sample_loader
from tests.evaluation.simulation import compute_p_values, create_ranking
from tests.workbench import Workbench


def fit_pool(dataset, protocol, recommender, seed_count, k=10):
    """Return a sample and the built-in metrics that apply to it, for each kind of metric."""
    keys = {"protocol": protocol, "signal": "playcounts", "recommender": recommender}
    seeds, fold_count = list(range(1, seed_count + 1)), protocol.get("folds", 1)
    folds = [Workbench(dataset, fold=fold, seed=seeds, **keys) for fold in range(fold_count)]
    paths = [[fold.evaluate(i).recommendations for i in range(seed_count)] for fold in folds]
    pool = create_sample_loader([(fold.source, fold.split) for fold in folds])(paths, k)
    per_user, aggregate = {}, {}
    for plugin in folds[0].source.registry.list_plugins("metric"):
        try:
            suite = load_suite({"dataset": dataset, "metrics": [f"{plugin.name}@{k}"]} | keys)
            metric = partial(compute_metric, suite.metrics[0])
            is_per_user = pool.select_seeds([0]).evaluate(metric)[0].ndim > 1
        except ExperimentError, InputError:  # the data set or protocol lacks what it needs
            continue
        (per_user if is_per_user else aggregate)[plugin.name] = metric
    return {"per-user": tabulate_metrics(pool, per_user), "aggregate": (pool, aggregate)}


def tabulate_metrics(sample, metrics):
    """Return an equivalent sample whose per-user metrics look up their precomputed values.

    A row's only item is its index in the table. The table ends with a 0, for the item -1.
    """
    rankings, start = [], 0
    for seeds in sample.rankings:
        rankings.append([])
        for ranking in seeds:
            items = np.full((len(ranking.lists), 1), -1)
            is_scored = ranking.data.truth_sizes[ranking.rows] > 0
            items[is_scored, 0] = start + np.arange(is_scored.sum())
            start += is_scored.sum()
            rankings[-1].append(create_ranking(ranking.data, items))
    tables = {
        label: np.concatenate([*sample.evaluate(metric), 0], axis=None)
        for label, metric in metrics.items()
    }
    lookups = {label: lambda r, t=table: t[r.items[:, 0]] for label, table in tables.items()}
    return Sample(rankings, sample.user_keys), lookups


def draw_systems(rng, pool, is_pooled):
    """Return systems with disjoint seeds, and as many fits as a suite with one seed gives them."""
    shape = (MIN_POOL_SIZE, MIN_POOLED_FITS) if is_pooled else (2, MIN_FITS)
    return [pool.select_seeds(seeds) for seeds in rng.choice(pool.seed_count, shape, replace=False)]


def measure_seed_null(pool, metrics, trial_count, is_pooled=False):
    """Return how often a system differs from itself under other seeds."""
    rng, trials = np.random.default_rng(1), []
    for _ in range(trial_count):
        candidate, baseline, *others = draw_systems(rng, pool, is_pooled)
        trials.append(compute_p_values(candidate, baseline, metrics, others))
    return _get_rejection_rates(trials)


def measure_exact_null(pool, metrics, trial_count, user_counts=(100, 500)):
    """Return how often two fits differ after their lists were swapped within random users."""
    rng, trials = np.random.default_rng(2), []
    for index in range(trial_count):
        is_kept = np.zeros(pool.key_count, bool)
        is_kept[rng.permutation(pool.users)[: user_counts[index % len(user_counts)]]] = True
        seeds = rng.choice(pool.seed_count, 2, replace=False)
        first, second = (pool.select_seeds([seed]).select_users(is_kept) for seed in seeds)
        swapped = rng.random(pool.key_count) < 0.5
        mixed = first.replace_users(second, swapped), second.replace_users(first, swapped)
        trials.append(compute_p_values(*mixed, metrics))
    return _get_rejection_rates(trials)


def measure_coverage(pool, metrics, trial_count, user_count):
    """Return each metric's coverage, and the share of trials that show an interval.

    A trial draws users with replacement, at most as many as the pool has. The fit is fixed, since
    copies of a user would share one seed's noise. The true value is the mean of all trials.
    """
    rng, trials = np.random.default_rng(3), defaultdict(list)
    fit, user_count = pool.select_seeds([0]), min(user_count, len(pool.users))
    for _ in range(trial_count):
        sample = _repeat_users(fit, rng.choice(pool.users, user_count))
        for label, limits in estimate_intervals(sample, metrics).items():
            value = sample.compute_seed_values(metrics[label])[0]
            trials[label].append((value, *((np.nan,) * 2 if isinstance(limits, str) else limits)))
    results = {}
    for label, rows in trials.items():
        values, low, high = np.transpose(rows)
        true_value, shown_count = np.nanmean(values), np.isfinite(low).sum()
        covered_count = ((low <= true_value) & (true_value <= high)).sum()
        results[label] = covered_count / max(1, shown_count), shown_count / trial_count
    return results


def measure_power(pool, metric, loss, trial_count):
    """Return how often each test detects that the share `loss` of users gets no hit.

    `pool` and `metric` come from `tabulate_metrics`. Release 0.2.0 used the t-test on one fit.
    """
    rng, trials = np.random.default_rng(4), []
    empty = [[create_ranking(r.data, np.full_like(r.lists, -1))] for r, *_ in pool.rankings]
    for _ in range(trial_count):
        is_lost, p_values = rng.random(pool.key_count) < loss, {}
        for name in "alone", "pooled":
            candidate, baseline, *others = draw_systems(rng, pool, name == "pooled")
            no_hits = Sample(empty, pool.user_keys).select_seeds([0] * candidate.seed_count)
            candidate = candidate.replace_users(no_hits, is_lost)
            p_values |= compute_p_values(candidate, baseline, {name: metric}, others)
        first_fits = (metric(sample.rankings[0][0]) for sample in (candidate, baseline))
        trials.append(p_values | {"t-test on one fit": stats.ttest_rel(*first_fits).pvalue})
    return _get_rejection_rates(trials)


def _repeat_users(sample, drawn_keys):
    """Return a sample in which each draw of a user is a user of its own."""
    counts = np.bincount(drawn_keys, minlength=sample.key_count)
    first_keys, rankings, user_keys = np.cumsum(counts) - counts, [], []
    for seeds, keys in zip(sample.rankings, sample.user_keys, strict=True):
        rows = np.repeat(np.arange(len(keys)), counts[keys])
        rankings.append([ranking.select_rows(rows) for ranking in seeds])
        user_keys.append(
            first_keys[keys[rows]] + np.arange(len(rows)) - np.searchsorted(rows, rows)
        )
    return Sample(rankings, user_keys)


def _get_rejection_rates(trials):
    return {label: np.mean([trial[label] < 0.05 for trial in trials]) for label in trials[0]}
