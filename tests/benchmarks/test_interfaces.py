"""Whole commands: start-up, reruns, cores, statistics and odd shapes."""

import os
import shutil
import subprocess
import sys
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest

import benchbox
from tests.benchmarks.measures import (
    SIGNALS,
    get_peak_gib,
    measure_alternately,
    measure_once,
    measure_time,
    run_command,
    sum_stage_seconds,
)

METRICS = ["ndcg@10", "map@10", "plays@10", "tracks@10", "days@10", "coverage@10"]


def test_commands(benchmark, record_figure):
    run_command("run", "table3", "--cache-dir", "warm")
    record_figure(
        "seconds: run table3",
        measure_once(benchmark, run_command, "run", "table3", "--out", "first")[0],
        at_most=60,
    )
    for words in (
        ["--help"],
        ["list"],
        ["run", "table3"],
        ["report", "first"],
        ["compare", "first", "first"],
    ):
        record_figure(
            f"seconds: {words[0]}{' again' * (words[0] == 'run')}",
            measure_time(run_command, *words, rounds=5)[0],
        )
    imports = [sys.executable, "-c", "import pandas, scipy.sparse"]
    rerun_seconds, import_seconds = measure_alternately(
        partial(run_command, "run", "table3"), partial(subprocess.run, imports, check=True), 7
    )
    record_figure("cached rerun: time over imports", rerun_seconds / import_seconds, at_most=1.5)


def test_the_first_run_after_installation(benchmark, record_figure, monkeypatch):
    """No kernel is compiled, and matplotlib has no font cache. Libraries have their bytecode."""
    numbers = count()

    def run_first():
        directory = Path(f"user-{next(numbers)}").absolute()
        for variable in "NUMBA_CACHE_DIR", "MPLCONFIGDIR", "BENCHBOX_CACHE":
            monkeypatch.setenv(variable, str(directory / variable))
        run_command("run", "table3")

    benchmark.pedantic(run_first, rounds=3)
    record_figure("seconds: first run of table3", benchmark.stats.stats.median)


@pytest.mark.parametrize(
    ("users", "seeds"), [(8000, 10), (100_000, 1)], ids=["small experiments", "large experiments"]
)
def test_two_cores_against_one(users, seeds, benchmark, record_figure):
    Path("s.toml").write_text(
        f'dataset = {{ name = "simulated", users = {users}, artists = {users}, '
        f"events = {users * 300}, artists_per_user = 135 }}\n"
        f'signal = ["playcounts", "daycounts", "fidelity"]\nseed = {list(range(seeds))}\n'
        'recommender = "als"\nmetrics = "ndcg@10"\nfigure = []'
    )
    run_command("export", "s.toml", "--out", "prepared")
    process, cores = psutil.Process(), psutil.Process().cpu_affinity()

    def run_on_cores(core_count):
        """Each run starts from a copy of the cache that has the prepared data and no fit."""
        process.cpu_affinity(cores[:core_count])
        cache = shutil.copytree("cache", f"cache-{next(numbers)}", copy_function=os.link)
        run_command("run", "s.toml", "--cache-dir", cache)

    numbers, runs = count(), [partial(run_on_cores, core_count) for core_count in (2, 1)]
    try:
        two, one = measure_once(benchmark, measure_alternately, *runs, rounds=3)[1]
    finally:
        process.cpu_affinity(cores)
    record_figure("two cores: times one", one / two, at_least=1.7)


@pytest.mark.parametrize("users", [2000, 100_000])
def test_statistics_against_fitting(users, benchmark, record_figure):
    suite = {
        "dataset": {
            "name": "simulated",
            "users": users,
            "artists": users // 2,
            "events": users * 150,
        },
        "signal": SIGNALS,
        "recommender": "als",
        "metrics": METRICS,
        "table": {"baseline": {"signal": "playcounts"}},
    }
    seconds = sum_stage_seconds(measure_once(benchmark, benchbox.run, suite)[1])
    record_figure(
        "statistics: time over fitting", seconds["statistics"] / seconds["fit"], at_most=1
    )


def create_simulated_suite(users, **sizes):
    return {
        "dataset": {
            "name": "simulated",
            "users": users,
            "artists": users // 5,
            "events": users * 100,
        }
        | sizes
    }


def create_heavy_user(plays):
    rng = np.random.default_rng(0)
    user = np.concatenate([np.zeros(plays, int), rng.integers(1, 500, 20_000)])
    track = rng.zipf(1.2, len(user)) % (plays // 5)
    time = rng.integers(10**9, 10**9 + 10**8, len(user))
    return {
        "dataset": pd.DataFrame({"user": user, "artist": track // 10, "track": track, "time": time})
    }


SHAPES = {
    "tracks": lambda n: create_simulated_suite(2000 * n) | {"protocol": {"item": "track"}},
    "k=100": lambda n: (
        create_simulated_suite(5000 * n) | {"metrics": ["ndcg@100", "plays@100", "gini@100"]}
    ),
    "a million plays": lambda n: create_heavy_user(100_000 * n),
    "heavy weights": lambda n: (
        create_simulated_suite(3000 * n) | {"recommender": {"name": "als", "scale": 1e4}}
    ),
    "a million users": lambda n: create_simulated_suite(
        100_000 * n, artists=20_000, events=10**6 * n, artists_per_user=6
    ),
    "baselines": lambda n: (
        create_simulated_suite(10_000 * n) | {"recommender": ["random", "most-popular"]}
    ),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_ten_times_the_size(shape, benchmark, record_figure):
    usual = {"signal": "engagement", "recommender": "als", "metrics": METRICS, "figure": []}
    small, before = measure_time(benchbox.run, usual | SHAPES[shape](1))
    large, results = measure_once(benchmark, benchbox.run, usual | SHAPES[shape](10))
    assert not before.failures + results.failures
    print({stage: round(seconds, 2) for stage, seconds in sum_stage_seconds(results).items()})
    record_figure("ten times the size: seconds", large)
    record_figure("ten times the size: times as long", large / small, at_most=12)
    record_figure("ten times the size: peak GiB", get_peak_gib(results))
