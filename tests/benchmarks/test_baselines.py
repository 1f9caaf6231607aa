"""The baselines against their fastest peers, from a matrix to the top 10, on the same threads.

`-k "not large"` leaves out the slow cases: 100,000 × 50,000, and EASE on 10,000 items.
"""

import multiprocessing
import statistics
import time

import numpy as np
import pytest

from benchbox import Training
from benchbox.ranking.top_k import select_top_k
from benchbox_builtin.recommenders import bpr, linear, neighbors
from tests.benchmarks import baseline_peers as peers
from tests.benchmarks.baseline_data import compute_ndcg, load_matrices
from tests.benchmarks.measures import THREADS
from tests.workbench import needs_data

RECOMMENDERS = bpr.RECOMMENDERS | linear.RECOMMENDERS | neighbors.RECOMMENDERS
LARGE = "simulated-100000x50000"
BPR_OPTIONS = {"factors": 64, "learning_rate": 0.05, "regularization": 0.01, "epochs": 50}
#: The options, the peers and the target speed-up.
CASES = {
    "item-knn": ({"k": 100}, [peers.run_item_knn], 2),
    "user-knn": ({"k": 100}, [peers.run_user_knn], 2),
    "rp3beta": ({"k": 100, "alpha": 0.6, "beta": 0.3}, [peers.run_rp3beta], 2),
    "slim": ({"l1": 1, "l2": 100, "k": 100}, [peers.run_slim], 2),
    "bpr": (BPR_OPTIONS, [peers.run_bpr], 2),
    "pure-svd": ({"factors": 50}, [peers.run_pure_svd], 1),
    "ease": ({"regularization": 250}, [peers.run_cholesky_ease, peers.run_irspack_ease], 1),
}


def make_case(name, dataset, is_large=False):
    marks = [] if dataset.startswith("simulated") else [needs_data]
    return pytest.param(name, dataset, marks=marks, id=f"{name}-{dataset}" + "-large" * is_large)


def recommend(name, training, options):
    model = RECOMMENDERS[name](training, **options)
    return select_top_k(model, training.weights.astype(bool), 10, threads=THREADS)


def measure_builtin(benchmark, name, train, trials, rounds):
    """Return the median seconds of all `trials`, and the recommendations of each."""

    def run_trials():
        training = Training(weights=train, threads=THREADS, tuning=len(trials) > 1)
        return [recommend(name, training, options) for options in trials]

    recommend(name, Training(weights=train[:400, :400]), trials[0])  # loads the compiled code
    recommendations = benchmark.pedantic(run_trials, rounds=rounds)
    return benchmark.stats.stats.median, recommendations


def measure_peer(run_peer, train, trials, rounds):
    seconds = []
    for _ in range(rounds):
        start = time.perf_counter()
        results = [run_peer(train, **options) for options in trials]
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds), [get_recommendations() for get_recommendations in results]


@pytest.mark.parametrize(
    ("name", "dataset"),
    [
        *(make_case(name, "lastfm") for name in CASES),
        *(make_case(name, "amazon", is_large=name == "ease") for name in CASES),
        *(make_case(name, LARGE, is_large=True) for name in CASES if name not in {"ease", "slim"}),
    ],
)
def test_single_fit(name, dataset, benchmark, record_figure):
    (options, candidates, target), (train, test) = CASES[name], load_matrices(dataset)
    is_slow = dataset == LARGE or (dataset == "amazon" and name in {"ease", "slim"})
    rounds = 1 if is_slow else 3
    seconds, [lists] = measure_builtin(benchmark, name, train, [options], rounds)
    measurements = [measure_peer(peer, train, [options], rounds) for peer in candidates]
    peer_seconds, [peer_lists] = min(measurements, key=lambda measurement: measurement[0])
    record_figure(f"{name}: speed-up", peer_seconds / seconds, at_least=target)
    ratio = compute_ndcg(lists, test) / compute_ndcg(peer_lists, test)
    record_figure(f"{name}: nDCG@10 over the peer's", ratio, at_least=0.98)


def fit_peer_slim(ready):
    train = load_matrices(LARGE)[0]
    ready.set()
    peers.run_slim(train, **CASES["slim"][0])


def test_slim_on_the_large_simulated_matrix(benchmark, record_figure):
    """The peer takes many minutes, so it is stopped at four times our time."""
    seconds, _ = measure_builtin(benchmark, "slim", load_matrices(LARGE)[0], [CASES["slim"][0]], 1)
    ready = multiprocessing.get_context("spawn").Event()
    process = multiprocessing.get_context("spawn").Process(target=fit_peer_slim, args=[ready])
    process.start()
    assert ready.wait(120)
    start = time.perf_counter()
    process.join(4 * seconds)
    peer_seconds, exit_code = time.perf_counter() - start, process.exitcode
    process.kill()
    assert not exit_code
    record_figure("slim: speed-up, lower bound", peer_seconds / seconds, at_least=2)


def draw_trials(name):
    """Return 20 random points of the default search space, whose ranges are logarithmic."""
    rng = np.random.default_rng(1)

    def draw_value(space):
        if isinstance(space, list):
            return space[rng.integers(len(space))]
        return type(space["low"])(np.exp(rng.uniform(*np.log([space["low"], space["high"]]))))

    spaces = linear.EASE_SEARCH_SPACE if name == "ease" else neighbors.KNN_SEARCH_SPACE
    return [{option: draw_value(space) for option, space in spaces.items()} for _ in range(20)]


@pytest.mark.parametrize(
    ("name", "dataset"),
    [
        *(make_case(name, "lastfm") for name in ("item-knn", "user-knn", "ease")),
        make_case("item-knn", "amazon"),
        make_case("item-knn", LARGE, is_large=True),
        make_case("ease", "simulated-20000x1000"),
        make_case("ease", "simulated-800x3000"),
    ],
)
def test_search(name, dataset, benchmark, record_figure):
    (train, test), trials = load_matrices(dataset), draw_trials(name)
    seconds, lists = measure_builtin(benchmark, name, train, trials, rounds=1)
    peer = min(CASES[name][1], key=lambda peer: measure_peer(peer, train, trials[:1], 1)[0])
    peer_seconds, peer_lists = measure_peer(peer, train, trials, rounds=1)
    record_figure(f"{name}: speed-up of 20 trials", peer_seconds / seconds, at_least=5)
    best, peer_best = (
        max(compute_ndcg(each, test) for each in side) for side in (lists, peer_lists)
    )
    record_figure(f"{name}: best nDCG@10 over the peer's", best / peer_best, at_least=0.98)


@needs_data
@pytest.mark.parametrize("dataset", ["lastfm", "amazon"])
def test_knn_search_without_ranking(dataset, benchmark, record_figure):
    """Trials can share only their fits: each has to rank for itself."""
    train, trials = load_matrices(dataset)[0], draw_trials("item-knn")

    def fit_trials():
        training = Training(weights=train, threads=THREADS, tuning=True)
        for options in trials:
            neighbors.fit_item_knn(training, **options)

    def fit_peer(train, **options):
        peers.find_neighbors(train.T.tocsr(), **options).T.tocsr()
        return lambda: None

    benchmark.pedantic(fit_trials, rounds=3, warmup_rounds=1)
    speed_up = measure_peer(fit_peer, train, trials, rounds=1)[0] / benchmark.stats.stats.median
    record_figure("item-knn: speed-up of 20 fits without ranking", speed_up, at_least=5)
