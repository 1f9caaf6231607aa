"""Our ALS and ranking against `implicit` and irspack, on the same threads."""

import os
from functools import cache, partial

import numpy as np
import pytest
from implicit.cpu.als import AlternatingLeastSquares
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits

from benchbox import Training
from benchbox.ranking.top_k import select_top_k
from benchbox.tasks.preparation import get_weights
from benchbox.tasks.scoring import create_evaluator, resolve_request
from benchbox_builtin.metrics.accuracy import compute_ndcg
from benchbox_builtin.recommenders.als import fit_als, fit_implicit_als
from tests.benchmarks.measures import (
    SIGNALS,
    TABLE_3,
    THREADS,
    compute_als_loss,
    measure_alternately,
    measure_once,
    measure_time,
    start_irspack,
)
from tests.workbench import Workbench, needs_data


def create_dataset_config(users, artists, events, per_user, groups, days):
    sizes = {"users": users, "artists": artists, "events": events, "artists_per_user": per_user}
    return {"name": "simulated", "seed": 7, "groups": groups, "days": days} | sizes


DATA = {
    "hetrec": ("hetrec-lastfm", {"split": "random"}, 50),
    "lastfm-1k": ("lastfm-1k", TABLE_3 | {"until": "2009-05-05"}, 30),
    "simulated-nowplaying": (
        create_dataset_config(7500, 14_000, 1_400_000, 50, 20, 535),
        TABLE_3,
        30,
    ),
    "simulated-30music/4": (
        create_dataset_config(8400, 29_000, 7_750_000, 135, 30, 365),
        TABLE_3,
        50,
    ),
    "simulated-lfm-1b/40": (
        create_dataset_config(3000, 17_500, 27_000_000, 680, 50, 3195),
        TABLE_3,
        200,
    ),
}
CASES = [
    pytest.param(name, signal, marks=[] if "simulated" in name else needs_data)
    for name in DATA
    for signal in (SIGNALS[:2] if name == "hetrec" else SIGNALS)
]


@cache
def prepare_workbench(name, directory):
    os.environ["BENCHBOX_CACHE"] = str(directory)
    return Workbench(DATA[name][0], protocol=DATA[name][1])


@pytest.mark.parametrize(("name", "signal"), CASES)
def test_als(name, signal, benchmark, record_figure, tmp_path_factory):
    workbench, factors = (
        prepare_workbench(name, tmp_path_factory.getbasetemp() / "als"),
        DATA[name][2],
    )
    split, source = workbench.split, workbench.source
    weights = split.build_matrix(
        get_weights(source, split, "train", resolve_request(source.registry, "signal", signal, {}))
    )
    seen, evaluator, fits, iterations = (
        split.get_mask("test"),
        create_evaluator(source, split, "test"),
        [],
        [],
    )

    def fit_once():
        training = Training(
            weights=weights,
            threads=THREADS,
            seed=len(fits) + 1,
            progress=lambda *_: iterations.append(1),
        )
        fits.append(fit_als(training, factors=factors, regularization=0.01))  # implicit's loss

    def evaluate_model(model):
        return compute_ndcg(
            evaluator.create_ranking(select_top_k(model, seen, 10, threads=THREADS))
        ).mean()

    # Loads the compiled code.
    select_top_k(fit_als(Training(weights=weights[:2]), factors=factors), seen[:2], 10)
    fit_seconds = []

    def interleave_fit(iteration, _):
        """Time five fits between the peer's iterations, so under the same machine load."""
        if iteration % 20 == 10:
            fit_seconds.append(measure_time(fit_once)[0])

    training = Training(weights=weights, threads=THREADS, progress=interleave_fit)
    total, reference = measure_once(benchmark, fit_implicit_als, training, factors=factors)
    seconds, peer_seconds = np.median(fit_seconds), total - sum(fit_seconds)
    per_iteration = sum(fit_seconds) / len(iterations)
    record_figure(
        "ALS: times sooner than implicit's 100 iterations", peer_seconds / seconds, at_least=20
    )
    record_figure(
        "ALS: loss over implicit's",
        compute_als_loss(weights, fits[0]) / compute_als_loss(weights, reference),
        at_most=1,
    )
    trainings = (Training(weights=weights, threads=THREADS, seed=seed) for seed in (1, 2, 3))
    accuracies = [evaluate_model(fit_als(each, factors=factors)) for each in trainings]
    record_figure("ALS: default nDCG@10", np.mean(accuracies))
    record_figure("ALS: default nDCG@10, deviation over 3 seeds", np.std(accuracies, ddof=1))
    record_figure("ALS: implicit's nDCG@10", evaluate_model(reference))
    record_figure(
        "ALS: per iteration, times implicit", peer_seconds / 100 / per_iteration, at_least=3
    )
    peer = start_irspack(weights, factors)
    epochs = measure_time(lambda: [peer.run_epoch() for _ in range(4)])[0]
    record_figure("ALS: per iteration, times irspack", epochs / 4 / per_iteration, at_least=2)

    with threadpool_limits(1, "blas"):
        library = AlternatingLeastSquares(factors=factors, num_threads=THREADS)
    library.user_factors, library.item_factors = map(np.ascontiguousarray, fits[0])
    users, history = np.arange(split.shape[0]), csr_matrix(weights)
    recommend = partial(library.recommend, users, history, N=10)
    select = partial(select_top_k, fits[0], seen, 10, threads=THREADS)
    seconds, peer_seconds = measure_alternately(select, recommend, rounds=5)
    assert (select() == recommend()[0]).mean() > 0.9  # they order near ties in single precision
    record_figure("top 10: times implicit's recommend", peer_seconds / seconds, at_least=2)
