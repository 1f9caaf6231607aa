"""Session kNN against plain Python, SASRec against RecBole's pipeline, and growth with queries."""

import gc
import heapq
import logging
import statistics
import time
from functools import partial
from itertools import pairwise

import numpy as np
import pytest
from scipy.sparse import csr_array

import benchbox
from benchbox import SequentialModel
from benchbox.tasks.fitting import fit_model
from benchbox.tasks.next_item import get_training_sequences
from benchbox.tasks.queries import get_queries
from benchbox.tasks.scoring import create_evaluator
from benchbox_builtin.metrics.accuracy import compute_ndcg
from tests.benchmarks.measures import get_peak_gib
from tests.builtin.recbole_pipeline import patch_for_recbole
from tests.builtin.recbole_sequences import PROTOCOL, build_sequential_pipeline
from tests.builtin.sequential_reference import SessionKnn
from tests.workbench import Workbench, needs_data

NEXT_ITEM = {"task": "next-item", "item": "track", "test": 0.1}
LARGE = {"name": "simulated", "users": 200_000, "events": 6_000_000, "continuity": 0.6}
LARGE |= {"artists_per_user": 12}
MEDIUM = LARGE | {"users": 5000, "events": 400_000}


def measure_cpu_seconds(function, *arguments, rounds=1):
    """Return the median of some rounds, and the last result."""
    seconds = []
    for _ in range(rounds):
        start = time.process_time()
        result = function(*arguments)
        seconds.append(time.process_time() - start)
    return statistics.median(seconds), result


def list_sessions(sequences):
    plays = list(zip(sequences.items.tolist(), sequences.times.tolist(), strict=True))
    return [plays[start:end] for start, end in pairwise(sequences.session_starts.tolist())]


def compare_session_knn(dataset, protocol, record_figure, target):
    """Both sides return each query's top 20. Neither side's index is timed."""
    weightings = ["sknn", "v-sknn", "stan"]
    recommenders = [{"name": "session-knn", "weighting": name} for name in weightings]
    workbench = Workbench(dataset, protocol=protocol, recommender=recommenders)
    source, split = workbench.source, workbench.split
    queries, sessions = get_queries(source, split, "test"), []
    rows = np.arange(0, len(queries.users), len(queries.users) // 10_000)

    def record_sessions(contexts):
        sessions.extend(list_sessions(contexts))
        return csr_array((len(contexts), contexts.item_count))

    def rank_plainly():
        return [heapq.nlargest(20, plain.score(each).values()) for each in sessions]

    for row in rows[::50]:
        queries.rank_items(SequentialModel(record_sessions, session_only=True), 1, row[None])
    gc.disable()  # collections of the peer's index would be charged to both sides
    plain = SessionKnn(list_sessions(get_training_sequences(source, split)))
    for name, experiment in zip(weightings, workbench.suite.experiments, strict=True):
        plain.weighting, model = name, fit_model(source, split, experiment, 20)[0]
        seconds, top = measure_cpu_seconds(queries.rank_items, model, 20, rows, rounds=3)
        plain_seconds, expected = measure_cpu_seconds(rank_plainly, rounds=3)
        for scores, values in zip(top.scores[::50], expected, strict=True):
            np.testing.assert_allclose(scores[: len(values)], values)
        record_figure(f"{name}: microseconds per query", 1e6 * seconds / len(rows))
        ratio = plain_seconds / len(sessions) / (seconds / len(rows))
        record_figure(f"{name}: times plain Python", ratio, at_least=target)
    gc.enable()
    return workbench


def test_session_knn_on_a_million_sessions(benchmark, record_figure):
    """The memory is that of a whole run, from generating the log to the report."""
    suite = {"dataset": LARGE, "protocol": NEXT_ITEM, "recommender": "session-knn"}
    suite |= {"metrics": ["hit-rate@20", "mrr@20"], "figure": []}
    results = benchmark.pedantic(benchbox.run, (suite,), {"out": "run", "jobs": 1})
    record_figure("session kNN: peak GiB", get_peak_gib(results), at_most=2)
    workbench = compare_session_knn(LARGE, NEXT_ITEM, record_figure, 50)
    sequences = get_training_sequences(workbench.source, workbench.split)
    record_figure(
        "session kNN: training sessions", sequences.is_session_start.sum(), at_least=10**6
    )
    query_count = workbench.split.entry.metadata.query_counts["test"]
    record_figure("session kNN: queries", query_count, at_least=10**5)


@needs_data
def test_session_knn_on_the_30music_sample(benchmark, record_figure):
    """Its posting lists are short, which favours plain Python. The figure has no target."""
    dataset = {"name": "events", "path": "$DATA/30music-sample/sessions_sample_10.tsv.xz"}
    arguments = dataset, NEXT_ITEM | {"target": "successive"}, record_figure, None
    benchmark.pedantic(compare_session_knn, arguments)


def test_time_is_linear_in_the_number_of_queries(benchmark, record_figure):
    names = ["act-r", "markov", "session-knn"]
    workbench = Workbench(MEDIUM, protocol=NEXT_ITEM | {"target": "successive"}, recommender=names)
    queries = get_queries(workbench.source, workbench.split, "test")
    rows = np.arange(len(queries.users))
    subset = rows[queries.users % 4 == 0]
    for name, experiment in zip(names, workbench.suite.experiments, strict=True):
        model = fit_model(workbench.source, workbench.split, experiment, 20)[0]
        queries.rank_items(model, 20, rows[:10])  # compiles
        few, many = (
            measure_cpu_seconds(queries.rank_items, model, 20, each)[0] / len(each)
            for each in (subset, rows)
        )
        record_figure(f"{name}: time per query, with 4 times the queries", many / few, at_most=1.25)
    benchmark.pedantic(queries.rank_items, (model, 20, subset))


@pytest.mark.filterwarnings("ignore")
def test_sasrec_against_recboles_pipeline(benchmark, record_figure):
    """Both sides fit the same network, validate after each epoch, and test.

    The targets of one window are correlated, so ours needs larger batches and more epochs to reach
    RecBole's accuracy.
    """
    pytest.importorskip("recbole")
    logging.disable()
    dataset = {"name": "simulated", "users": 150, "artists": 40, "tracks_per_artist": 5}
    dataset |= {"artists_per_user": 8, "events": 8000, "continuity": 0.6}
    options = {"learning_rate": 0.005, "max_length": 20}
    recommender = {"name": "recbole", "model": "SASRec", "device": "cpu", "batch_size": 1024}
    workbench = Workbench(
        dataset,
        protocol=PROTOCOL | {"test": 0.5, "validation": 0.1, "target": "successive"},
        recommender=[recommender | options | {"epochs": count} for count in (1, 20)],
    )
    source, split = workbench.source, workbench.split
    fit_model(source, split, workbench.suite.experiments[0], 10)  # imports, and prepares the data

    def fit_and_test():
        model = fit_model(source, split, workbench.suite.experiments[1], 10)[0]
        items = get_queries(source, split, "test").rank_items(model, 10).items
        # RecBole averages over queries, not over users.
        return compute_ndcg(create_evaluator(source, split, "test").create_ranking(items)).mean()

    seconds, ndcg = benchmark.pedantic(measure_cpu_seconds, (fit_and_test,))
    with patch_for_recbole():
        trainer, _, (train, valid, test) = build_sequential_pipeline(
            "SASRec", workbench, train_batch_size=256, epochs=10, **options
        )
        fit_seconds = measure_cpu_seconds(partial(trainer.fit, train, valid, verbose=False))[0]
        test_seconds, result = measure_cpu_seconds(trainer.evaluate, test)
    record_figure(
        "SASRec: times RecBole's pipeline", (fit_seconds + test_seconds) / seconds, at_least=2
    )
    record_figure("SASRec: RecBole's nDCG@10", result["ndcg@10"])
    record_figure("SASRec: our nDCG@10 over RecBole's", ndcg / result["ndcg@10"], at_least=0.99)
