"""A 20-round loop with ALS, against a script that refits `implicit` in each round."""

import statistics
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array, csr_matrix

import benchbox
from tests.benchmarks import script
from tests.benchmarks.measures import (
    THREADS,
    get_peak_gib,
    measure_once,
    measure_time,
    run_command,
    simulate_log,
)
from tests.workbench import DATA, needs_data

ROUNDS, PLAYS = 20, 10
SUITE = f"""
dataset = {{ name = "events", path = "log/events.csv" }}
signal = "playcounts"
recommender = {{ name = "als", factors = 50 }}
metrics = ["ndcg@10", "coverage@10"]
simulation.rounds = {ROUNDS}
simulation.choice_model = {{ name = "top-n", count = 1, plays = {PLAYS} }}
"""


def run_script(path):
    """The same loop and metrics, with pandas and 50 iterations of `implicit`."""
    log = pd.read_csv(path, usecols=["user", "artist", "time"])
    is_test = log["time"] >= log["time"].sort_values().iloc[int(0.8 * len(log))]
    users, items = (pd.Index(log[column][~is_test].unique()) for column in ("user", "artist"))
    rows, columns = users.get_indexer(log["user"]), items.get_indexer(log["artist"])
    shape, is_known = (len(users), len(items)), (rows >= 0) & (columns >= 0)
    weights, test = (
        csr_array((np.ones(mask.sum(), np.float32), (rows[mask], columns[mask])), shape)
        for mask in (~is_test, is_test & is_known)
    )
    everyone, values = np.arange(len(users)), []
    for _ in range(ROUNDS + 1):
        model = script.fit_implicit(csr_matrix(weights), 50, THREADS)
        lists = model.recommend(everyone, csr_matrix(weights), 10)[0]
        hits = test[everyone[:, None], lists].toarray() > 0
        values.append(((hits / np.log2(np.arange(2, 12))).mean(), len(np.unique(lists))))
        weights += csr_array(
            (np.full(len(users), PLAYS, np.float32), (everyone, lists[:, 0])), shape
        )
    return values


@pytest.mark.parametrize("users", [5_000, 20_000])
def test_loop_against_implicit(users, benchmark, record_figure):
    Path("s.toml").write_text(SUITE)
    simulate_log("log", "events", users=200, events=20_000)
    run_command("run", "s.toml")  # compiles the kernels, as any earlier run would have
    Path("log").rename("small")
    simulate_log(
        "log", "events", users=users, artists=users, events=300 * users, artists_per_user=100
    )
    first = measure_once(benchmark, run_command, "run", "s.toml", "--cache-dir", "cache-0")[0]
    later = [
        measure_time(run_command, "run", "s.toml", "--cache-dir", f"cache-{n}")[0] for n in (1, 2)
    ]
    seconds = statistics.median([first, *later])
    record_figure("feedback loop: our seconds", seconds)
    record_figure(
        "feedback loop: times the script",
        measure_time(run_script, "log/events.csv")[0] / seconds,
        at_least=20,
    )


def test_memory_does_not_grow_with_the_rounds(benchmark, record_figure):
    def measure_peak(rounds):
        dataset = {"name": "simulated", "users": 10_000, "events": 1_000_000}
        suite = {"dataset": dataset, "recommender": "als", "metrics": "ndcg@10", "figure": []}
        suite["simulation"] = {"rounds": rounds}
        return get_peak_gib(benchbox.run(suite, cache_dir=f"cache-{rounds}"))

    record_figure(
        "feedback loop: peak memory, 60 rounds over 6",
        measure_once(benchmark, measure_peak, 60)[1] / measure_peak(6),
        at_most=1.2,
    )


@needs_data
def test_warm_starts_agree_with_cold_refits(benchmark, record_figure):
    def simulate_curves(warm_start):
        suite = {
            "dataset": "hetrec-lastfm",
            "protocol": {"split": "user-random", "core": 5},
            "recommender": {"name": "als", "factors": 32, "regularization": 5},
            "metrics": ["ndcg@10", "coverage@10", "gini@10", "popularity@10"],
            "seed": [1, 2, 3, 4, 5],
            "simulation": {"rounds": ROUNDS, "warm_start": warm_start},
        }
        rounds = benchbox.run(suite, data_dir=DATA).rounds.query("round > 0")
        return rounds.groupby(["metric", "round"])["value"].agg(["mean", "std"])

    warm, cold = measure_once(benchmark, simulate_curves, True)[1], simulate_curves(False)
    gaps = (warm["mean"] - cold["mean"]).abs()
    for metric, gap in gaps.groupby("metric"):
        name = f"feedback loop: {metric}, largest gap of warm and cold"
        record_figure(
            f"{name} in standard deviations over seeds",
            gap.max() / cold["std"][metric].mean(),
            at_most=2,
        )
        record_figure(f"{name} as a share", (gap / cold["mean"]).max())
