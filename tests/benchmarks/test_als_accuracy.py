"""The default `als` against `implicit` at 200 factors, where the regularization matters."""

from itertools import combinations

import pytest

import benchbox
from tests.benchmarks.measures import TABLE_3, measure_once
from tests.workbench import DATA, needs_data

SIGNALS = ["binary", "playcounts", "daycounts", "engagement"]
LARGE = {"users": 40_000, "artists": 20_000, "events": 60_000_000, "artists_per_user": 150}
#: The suite's keys, and the seeds of `implicit-als`.
CASES = {
    "hetrec": (
        {"dataset": "hetrec-lastfm", "protocol": {"split": "random"}, "signal": SIGNALS[:2]},
        [1, 2, 3],
    ),
    "30music-sample": (
        {
            "dataset": {"name": "events", "path": "$DATA/30music-sample/sessions_sample_10.tsv.xz"},
            "protocol": {"item": "track", "min_users_per_item": 4, "min_items_per_user": 11},
            "signal": SIGNALS,
        },
        [1, 2, 3],
    ),
    "large": (
        {
            "dataset": {"name": "simulated", "seed": 11, "groups": 60, "days": 3195} | LARGE,
            "protocol": TABLE_3,
            "signal": SIGNALS[1::2],
        },
        [1],
    ),
}


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[] if name == "large" else needs_data) for name in CASES]
)
def test_accuracy_and_order_of_signals(name, benchmark, record_figure):
    keys, peer_seeds = CASES[name]

    def summarize_run(recommender, seeds):
        suite = keys | {"recommender": {"name": recommender, "factors": 200}, "seed": seeds}
        suite |= {"metrics": "ndcg@10", "figure": []}
        results = benchbox.run(suite, data_dir=None if name == "large" else DATA)
        return results.summary.set_index("signal")

    actual = measure_once(benchmark, summarize_run, "als", [1, 2, 3])[1]
    reference = summarize_run("implicit-als", peer_seeds)
    # With one seed, implicit's deviation is taken to be ours.
    noise = (
        actual["spread"] ** 2 + reference["spread"].fillna(actual["spread"]) ** 2
    ).mean() ** 0.5
    for signal in actual.index:
        record_figure(f"nDCG@10 of {signal}: als", actual["mean"][signal])
        record_figure(f"nDCG@10 of {signal}: implicit's", reference["mean"][signal])
    record_figure("deviation of a difference between two fits", noise)
    deficit = (reference["mean"] - actual["mean"]).max()
    record_figure("largest deficit, in deviations", deficit / noise, at_most=2)
    gaps = [
        [means[first] - means[second] for means in (actual["mean"], reference["mean"])]
        for first, second in combinations(actual.index, 2)
    ]
    reversal_count = sum(own * peer < 0 and abs(peer) > 2 * noise for own, peer in gaps)
    record_figure("pairs of signals in reverse order, beyond noise", reversal_count, at_most=0)
