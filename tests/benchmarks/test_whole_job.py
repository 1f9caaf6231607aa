"""The headline: from a simulated log to Table 3."""

import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import benchbox
from benchbox import Training
from benchbox_builtin.recommenders.als import fit_als
from tests.benchmarks import script
from tests.benchmarks.measures import (
    SIGNALS,
    TABLE_3,
    THREADS,
    compute_als_loss,
    measure_once,
    measure_time,
    run_command,
    simulate_log,
)

METRICS = [f"{name}@10" for name in ("map", "ndcg", "plays", "tracks", "days", "coverage")]
SUITE = f"""
signal = {SIGNALS}
metrics = {METRICS}
recommender = {{ name = "als", factors = 50 }}
dataset = {{ name = "nowplaying", path = "log" }}
[protocol]
day = "calendar"
""" + "\n".join(f"{key} = {value!r}" for key, value in TABLE_3.items())
BASELINE = 'table.baseline = { signal = "playcounts" }'
#: The log's shape, and the target ratio against each way of fitting in the script.
SIZES = {
    "10m": (
        {"users": 12_000, "artists": 50_000, "events": 10_000_000},
        {"100 iterations": 30, "15 iterations": 3},
    ),
    "31m": (
        {"users": 33_500, "artists": 120_000, "events": 31_000_000},
        {"100 iterations": 50, "15 iterations": 12},
    ),
}


def measure_run(suite, name):
    """Return the seconds of a run from an empty cache."""
    Path("s.toml").write_text(suite)
    shutil.rmtree("cache", ignore_errors=True)
    return measure_time(run_command, "run", "s.toml", "--out", name, "--cache-dir", "cache")[0]


@pytest.mark.parametrize("size", SIZES)
def test_log_to_table(size, benchmark, record_figure):
    Path("s.toml").write_text(SUITE)
    simulate_log("log", "nowplaying", users=300, events=30_000)
    run_command("run", "s.toml")  # compiles the kernels, as any earlier run would have
    Path("log").rename("small")
    shape, targets = SIZES[size]
    simulate_log("log", "nowplaying", artists_per_user=135, groups=40, **shape)
    run_seconds = {"plain": [measure_once(benchmark, measure_run, SUITE, "plain")[1]], "tested": []}
    table = benchbox.load("plain").table.droplevel("dataset")

    preparing, (train, test) = measure_time(script.prepare_log, "log/nowplaying.csv")
    seconds, gaps = Counter(), []
    for index, signal in enumerate(SIGNALS):
        building, weights = measure_time(script.build_matrix, train, signal)
        fitting, model = measure_time(script.fit_implicit, weights, 100, THREADS)
        scoring, values = measure_time(script.evaluate_model, model, weights, test)
        gaps.append(np.abs(table.loc[signal].to_numpy() / values - 1))
        loss = compute_als_loss(weights, (model.user_factors, model.item_factors))
        factors = fit_als(Training(weights=weights, threads=THREADS), factors=50)
        ratio = compute_als_loss(weights, factors) / loss
        record_figure("whole job: our loss over implicit's", ratio, at_most=1)
        seconds.update({"rest": building + scoring, "100 iterations": fitting})
        seconds["15 iterations"] += measure_time(script.fit_implicit, weights, 15, THREADS)[0]
        # The runs alternate with the script's fits, so both have the same machine load.
        run_seconds["plain"].append(measure_run(SUITE, f"plain-{signal}"))
        if index % 2:
            run_seconds["tested"].append(measure_run(BASELINE + SUITE, f"tested-{signal}"))

    plain_seconds, tested_seconds = (
        np.median(run_seconds["plain"]),
        np.median(run_seconds["tested"]),
    )
    record_figure("whole job: our seconds", plain_seconds)
    record_figure("whole job: our seconds with tests", tested_seconds)
    for peer, target in targets.items():
        total = preparing + seconds["rest"] + seconds[peer]
        record_figure(
            f"whole job: times the script, {peer}", total / plain_seconds, at_least=target
        )
        record_figure(f"whole job with tests: times the script, {peer}", total / tested_seconds)
    for metric, gap in zip(METRICS, np.max(gaps, axis=0), strict=True):
        record_figure(f"whole job: largest relative gap in {metric}", gap)
