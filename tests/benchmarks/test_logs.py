"""From text to matrices, against DuckDB."""

import os
import shutil
from pathlib import Path
from unittest.mock import patch

import duckdb
import numpy as np
import pytest

from benchbox.runner.datasets import compute_signals, prepare_datasets
from benchbox.runner.orchestration import start_run
from benchbox.suite.loading import load_suite
from benchbox.tasks.preparation import get_weights
from tests.benchmarks.measures import SIGNALS, THREADS, measure_time, simulate_log

CUT = 1_577_836_800
PROTOCOL = {"cut": CUT, "day": "calendar"}
AGGREGATES = f"""
with plays as materialized (
    select u, a, t, (s // 86400)::int as day
    from read_csv('lfm-1b/LFM-1b_LEs.txt', delim = '\t', header = false, quote = '',
                  columns = {{u: int, a: int, album: int, t: int, s: bigint}})
    where s < {CUT}),
daily as (select u, a, day, count(*) as n from plays group by all),
numbered as (select u, a, n, row_number() over (partition by u, a order by day) as d from daily),
pairs as (select u, a, sum(n)::int as plays, count(*) as days, sum(n * ln(1 + d)) as engagement
          from numbered group by all),
tracks as (select u, a, count(*) as tracks from (select distinct u, a, t from plays) group by all)
select * from pairs join tracks using (u, a)
"""


def build_matrices(cache):
    suite = {"dataset": "lfm-1b", "signal": SIGNALS, "recommender": "als", "metrics": "ndcg"}
    with start_run(load_suite(suite | {"protocol": PROTOCOL}), ".", cache) as run:
        prepare_datasets(run)
        compute_signals(run)
    return run


def query_duckdb():
    with duckdb.connect(config={"threads": THREADS}) as connection:
        connection.sql("set enable_progress_bar = false")
        return connection.sql(AGGREGATES).fetchnumpy()


def measure_matrices(server_name):
    """Return the seconds and the run. A change to this variable replaces the fork server."""
    shutil.rmtree("cache", ignore_errors=True)
    os.sync()
    with patch.dict(os.environ, PYTHONUNBUFFERED=server_name):
        return measure_time(build_matrices, "cache")


@pytest.mark.parametrize("millions", [10, 100])
def test_lfm_1b_text_to_matrices(millions, benchmark, record_figure):
    simulate_log("lfm-1b", "lfm-1b", events=1_500_000, users=5000, days=3195)
    build_matrices("warm")  # compiles the kernels
    Path("lfm-1b").rename("small")
    shape = {
        "artists": 700_000,
        "artists_per_user": 560,
        "tracks_per_artist": 45,
        "groups": 60,
        "days": 3195,
    }
    simulate_log("lfm-1b", "lfm-1b", events=millions * 10**6, users=110 * millions, **shape)
    rounds = []

    def measure_round():
        name = f"{millions}-{len(rounds)}"
        # DuckDB is timed as the later run is: in a process that has done its imports.
        first, later = measure_matrices(name), measure_matrices(name)
        os.sync()
        rounds.append([first, later, measure_time(query_duckdb)])

    benchmark.pedantic(measure_round, rounds=3)
    first_seconds, later_seconds, peer_seconds = np.median([[s for s, _ in r] for r in rounds], 0)
    _, (_, run), (_, pairs) = rounds[-1]
    [dataset] = run.datasets
    for index, column in (1, "plays"), (2, "days"), (3, "tracks"), (4, "engagement"):
        signal = run.suite.experiments[index].signal
        weights = get_weights(dataset.source, dataset.split, "train", signal)
        assert weights.sum(dtype=np.float64) == pytest.approx(pairs[column].sum())
    peak_bytes = max(stage.peak_bytes for stage in dataset.usage.values())
    record_figure("text to matrices: peak GiB", peak_bytes / 2**30, at_most=4)
    for name, seconds in ("first", first_seconds), ("later", later_seconds):
        record_figure(f"text to matrices, {name} run: seconds", seconds)
        record_figure(
            f"text to matrices, {name} run: times DuckDB", peer_seconds / seconds, at_least=2
        )
