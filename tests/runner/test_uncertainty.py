"""Which fits and tests a run makes, and what its report says about them."""

import numpy as np
import pandas as pd
import pytest

import benchbox
from benchbox.evaluation.intervals import HEAVY_TAIL
from benchbox.reports.statistics import describe_statistics, format_legend, list_omissions
from benchbox.schemas.system_key import SystemKey

ALS = {"name": "als", "factors": 4, "iterations": 5}
AGAINST_RANDOM = {"baseline": {"recommender": "random"}}


def get_extra_seeds(results):
    return {each.system[1:4:2]: each.extra_seeds for each in results.record.margins}


def get_row(results, recommender, metric="ndcg@10"):
    (row,) = results.summary.query("recommender == @recommender and metric == @metric").itertuples()
    return row


def score_by_popularity(training, sign=1):
    counts = np.bincount(training.weights.indices, minlength=training.weights.shape[1])
    return benchbox.Factors(np.ones((training.weights.shape[0], 1)), sign * 1.0 * counts[:, None])


def invert_even_seeds(training):
    return score_by_popularity(training, 1 if training.seed % 2 else -1)


def fail_on_other_seeds(training):
    if training.seed != 1:
        raise ValueError("unlucky seed")
    return score_by_popularity(training)


def assume_all_users(ranking):
    return ranking.lists[np.ones(len(ranking.data.truth_sizes), bool)].mean()


def test_extra_fits_serve_tests_and_leave_values_and_intervals_unchanged(run):
    keys = {"recommender": ["most-popular", "random"]}
    untested, tested = run(**keys), run(**keys, table=AGAINST_RANDOM)
    assert not any(get_extra_seeds(untested).values())
    assert get_extra_seeds(tested) == {("binary", "most-popular"): [], ("binary", "random"): [2, 3]}
    pd.testing.assert_frame_equal(untested.values, tested.values)
    pd.testing.assert_frame_equal(*(each.summary[["low", "high"]] for each in (untested, tested)))
    three_seeds = run(**keys, table=AGAINST_RANDOM, seed=[1, 2, 3])
    assert not any(get_extra_seeds(three_seeds).values())
    assert get_row(tested, "most-popular").p == pytest.approx(
        get_row(three_seeds, "most-popular").p
    )
    assert "Tests include seed variance, measured with extra fits." in describe_statistics(tested)


def test_four_distinct_fits_of_one_recommender_need_one_extra_fit_each(run):
    signals = ["binary", "playcounts", "daycounts", "engagement"]
    results = run(signal=signals, recommender=[ALS, "random"], table=AGAINST_RANDOM)
    assert get_extra_seeds(results) == {
        (signal, name): seeds
        for signal in signals
        for name, seeds in [("als", [2]), ("random", [2, 3])]
    }
    assert results.summary.query("recommender == 'als'")["p"].notna().all()
    baselines = "; ".join(f"random / {signal}" for signal in signals)
    assert f"(of {baselines}, the first that shares" in " ".join(describe_statistics(results))


def test_a_lucky_seed_is_not_significant(run):
    results = run(recommender=["most-popular", invert_even_seeds, "random"], table=AGAINST_RANDOM)
    stable, lucky = (row for row in results.summary.itertuples() if row.Index in {0, 2})
    assert stable.mean == lucky.mean
    assert stable.p_holm < 0.05 < lucky.p


def test_two_evaluated_users_cannot_give_a_p_value_below_one_half(run, tmp_path):
    rows = [(f"u{index}", "a", "2020-01-01") for index in range(20)]
    rows += [("x", "b", "2020-01-01"), ("x", "c", "2020-01-01")]
    rows += [("u0", "b", "2020-03-01"), ("u1", "b", "2020-03-01")]
    for item in "bc":
        lines = "".join(f"u{index},{item},1\n" for index in range(20))
        (tmp_path / f"{item}.csv").write_text(f"user,item,score\n{lines}")
    results = run(
        dataset=pd.DataFrame(rows, columns=["user", "artist", "time"]),
        recommender=[{"name": "lists", "path": f"{item}.csv", "label": item} for item in "bc"],
        metrics=["hit-rate@1"],
        protocol={"cut": "2020-02-01T00:00:00Z"},
        table={"baseline": {"recommender": "c"}},
    )
    row = get_row(results, "b", "hit-rate@1")
    assert (row.mean, row.p) == (1, 0.5)
    assert "fewer than 10 users" in list_omissions(results)[0]


def test_a_metric_without_statistics_leaves_those_of_the_others(run):
    metrics = ["ndcg@10", "plays@10", {"name": assume_all_users, "k": 10, "label": "fragile"}]
    results = run(recommender=["most-popular", "random"], metrics=metrics, table=AGAINST_RANDOM)
    row = get_row(results, "most-popular")
    assert row.low < row.mean < row.high
    assert row.p < 0.05
    assert np.isnan(
        [get_row(results, "random", name).low for name in ("plays@10", "fragile")]
    ).all()
    omissions = " ".join(list_omissions(results))
    assert HEAVY_TAIL in omissions
    assert "IndexError" in omissions


def test_a_failed_extra_fit_withholds_the_test_and_the_caption_says_so(run):
    results = run(recommender=[fail_on_other_seeds, "random"], table=AGAINST_RANDOM)
    assert results.summary["p"].isna().all()
    assert results.summary.query("metric == 'ndcg@10'")["low"].notna().all()
    assert describe_statistics(results)[-1] == "No test against the baseline (random) ran."
    assert format_legend(results) == "No test against the baseline ran."
    assert "unlucky seed" in list_omissions(results)[-1]


def test_folds_give_one_row_whose_interval_does_not_count_them_as_samples(run):
    protocol = {"split": "random", "folds": 3}
    results = run(recommender=["most-popular", "random"], protocol=protocol, table=AGAINST_RANDOM)
    row = get_row(results, "most-popular")
    frame = results.per_user.query("recommender == 'most-popular'")
    assert row.seeds == 1
    assert row.mean == pytest.approx(frame.groupby("fold")["value"].mean().mean())
    by_user = frame.groupby("user")["value"].mean()
    assert 1 < (row.high - row.low) / (2 * 1.96 * by_user.sem()) < 1.5
    systems = (SystemKey("simulated", recommender=name) for name in ("most-popular", "random"))
    assert results.get_p_value(*systems, "ndcg@10") == row.p < 0.05
