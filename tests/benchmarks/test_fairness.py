"""Re-rankers against LensKit's FA*IR, and the time that groups add to a run."""

import statistics
import time
from dataclasses import replace
from itertools import count

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array

import benchbox
from benchbox import Candidates
from benchbox.tasks.reranking import validate_lists
from benchbox_builtin.groups.binning import TAIL_CODE, bin_by_popularity
from benchbox_builtin.rerankers import RERANKERS
from tests.benchmarks.measures import measure_time
from tests.workbench import DATA, needs_data

USER_COUNT, ITEM_COUNT, PROFILE_SIZE, CANDIDATE_COUNT, K = 100_000, 10_000, 30, 100, 10
#: LensKit re-ranks one user per call, so its time is measured on these and scaled to all users.
PEER_USER_COUNT = 5_000
LFM = DATA / "lfm2b-demographics"
DATASETS = {
    "simulated": ({"name": "simulated"}, ["activity", "mainstreaminess", "popularity"]),
    "lfm2b-demographics": (
        {"name": "events", "path": LFM / "dataset.inter.xz"},
        [
            {"name": f"{axis}-attribute", "path": LFM / name, "column": 2, "row_ids": True}
            for axis, name in [("user", "demographics.tsv.xz"), ("item", "tracks.tsv.xz")]
        ],
    ),
}


@pytest.fixture(scope="module")
def candidates():
    """Simulated profiles and candidates, which both favour popular items."""
    rng = np.random.default_rng(0)

    def draw_distinct_items(size):
        draws = np.sort(rng.random((USER_COUNT, size)) ** 3, axis=1) * (ITEM_COUNT - size)
        return draws.astype(np.int32) + np.arange(size, dtype=np.int32)

    played = draw_distinct_items(PROFILE_SIZE).ravel()
    starts = np.arange(USER_COUNT + 1, dtype=np.int32) * PROFILE_SIZE
    return Candidates(
        items=rng.permuted(draw_distinct_items(CANDIDATE_COUNT), axis=1),
        scores=-np.sort(rng.random((USER_COUNT, CANDIDATE_COUNT)), axis=1),
        k=K,
        users=np.arange(USER_COUNT),
        is_rankable=np.ones(ITEM_COUNT, bool),
        training=csr_array((np.ones(len(played), bool), played, starts), (USER_COUNT, ITEM_COUNT)),
        user_ids=(),
        item_ids=(),
    )


@pytest.fixture(scope="module")
def peer(candidates):
    """Return LensKit's seconds for all users, without building its inputs, and its lists."""
    reranking, data = pytest.importorskip("lenskit.reranking"), pytest.importorskip("lenskit.data")
    builder, is_tail = data.DatasetBuilder(), bin_by_popularity(candidates.popularity) == TAIL_CODE
    builder.add_entities("item", np.arange(ITEM_COUNT))
    builder.add_scalar_attribute("item", "protected", np.arange(ITEM_COUNT), is_tail)
    dataset, reranker = builder.build(), reranking.FAIRReranker(n=K)
    reranker.train(dataset)
    inputs = [
        data.ItemList(item_nums=items, vocabulary=dataset.items, ordered=True)
        for items in candidates.items[:PEER_USER_COUNT]
    ]
    rounds = [measure_time(lambda: list(map(reranker, inputs))) for _ in range(3)]
    seconds = statistics.median(seconds for seconds, _ in rounds) * USER_COUNT / PEER_USER_COUNT
    return seconds, np.array([each.numbers() for each in rounds[0][1]])


@pytest.mark.parametrize(
    ("name", "feature_count"),
    [*((name, 0) for name in RERANKERS if name != "none"), ("mmr", 20), ("calibration", 20)],
)
def test_reranking_is_ten_times_as_fast_as_lenskit(
    name, feature_count, candidates, peer, benchmark, record_figure
):
    is_tagged = np.random.default_rng(0).random((ITEM_COUNT, feature_count)) < 0.15
    inputs = {"features": pd.DataFrame(is_tagged.astype(float))} if feature_count else {}

    def rerank():
        fresh = replace(candidates)  # without its cached properties
        return validate_lists(RERANKERS[name](fresh, **inputs), fresh).items

    lists = benchmark.pedantic(rerank, rounds=3)  # the median excludes the compilation
    assert name != "fair" or np.array_equal(lists[:PEER_USER_COUNT], peer[1])
    record_figure("seconds to re-rank 100,000 users", benchmark.stats.stats.median)
    record_figure(
        "speed-up over LensKit's FA*IR", peer[0] / benchmark.stats.stats.median, at_least=10
    )


@pytest.mark.parametrize(
    "name", ["simulated", pytest.param("lfm2b-demographics", marks=needs_data)]
)
def test_groups_add_at_most_a_fifth_to_a_run(name, benchmark, record_figure):
    (dataset, groups), numbers = DATASETS[name], count()
    suite = {
        "dataset": dataset,
        "recommender": ["item-knn", "als"],
        "metrics": ["ndcg@10", "recall@10", "coverage@10"],
        "protocol": {"split": "user-random"},
    }

    def measure_run(**keys):
        number, start = next(numbers), time.perf_counter()
        results = benchbox.run(suite | keys, out=f"run-{number}", cache_dir=f"cache-{number}")
        assert not results.failures
        assert len(results.record.groupings) == len(keys.get("groups", ()))
        return time.perf_counter() - start

    rounds = benchmark.pedantic(
        lambda: [(measure_run(), measure_run(groups=groups)) for _ in range(3)]
    )
    plain, grouped = np.median(rounds, axis=0)
    record_figure("seconds of a run without groups", plain)
    record_figure("ratio of a run with groups to one without", grouped / plain, at_most=1.2)
