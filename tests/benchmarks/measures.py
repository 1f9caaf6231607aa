import subprocess
import sys
import time
from collections import Counter

import numpy as np
from scipy.sparse import csr_matrix

from benchbox.runtime import resources

SIGNALS = ["binary", "playcounts", "daycounts", "trackcounts", "engagement", "fidelity"]
TABLE_3 = {
    "split": "time-span",
    "min_users_per_item": 4,
    "min_items_per_user": 11,
    "count_on": "whole-log",
}
THREADS = resources.get_core_count()


def measure_time(work, *arguments, rounds=1, **options):
    """Return the median seconds of all rounds, the first included, and the last result."""
    seconds = []
    for _ in range(rounds):
        start = time.perf_counter()
        result = work(*arguments, **options)
        seconds.append(time.perf_counter() - start)
    return float(np.median(seconds)), result


def measure_alternately(candidate, peer, rounds):
    """Return the median seconds of both. Alternating exposes them to the same machine load."""
    return np.median(
        [(measure_time(candidate)[0], measure_time(peer)[0]) for _ in range(rounds)], axis=0
    )


def measure_once(benchmark, work, *arguments, **options):
    result = benchmark.pedantic(work, arguments, options)
    return benchmark.stats.stats.min, result


def run_command(*arguments):
    program = [sys.executable, "-m", "benchbox", *map(str, arguments)]
    return subprocess.run(program, check=True, capture_output=True, text=True)


def simulate_log(directory, layout, **sizes):
    flags = [text for name, size in sizes.items() for text in (f"--{name.replace('_', '-')}", size)]
    run_command("data", "simulate", directory, "--layout", layout, "--seed", 7, *flags)


def list_stage_usage(results):
    records = [*results.facts["datasets"].values(), *results.facts["cells"]]
    return [each for record in records for each in record["stages"].items()]


def sum_stage_seconds(results):
    seconds = Counter()
    for stage, cost in list_stage_usage(results):
        seconds[stage] += cost["seconds"]
    return seconds


def get_peak_gib(results):
    return max(cost["peak_bytes"] for _, cost in list_stage_usage(results)) / 2**30


def compute_als_loss(weights, model):
    users, items = (np.asarray(factors, float) for factors in model)
    pairs = weights.tocoo()
    parts = np.array_split(np.arange(pairs.nnz), pairs.nnz // 5000 + 1)
    scores = np.concatenate([np.vecdot(users[pairs.row[p]], items[pairs.col[p]]) for p in parts])
    everywhere = ((users.T @ users) * (items.T @ items)).sum()
    observed = (pairs.data * (1 - scores) ** 2 - scores**2).sum()
    return everywhere + observed + 0.01 * ((users**2).sum() + (items**2).sum())


def start_irspack(weights, factors):
    """irspack on our objective: it adds `alpha0` to each stored confidence."""
    from irspack import IALSRecommender

    surplus = csr_matrix(weights, copy=True)
    surplus.data = np.where(surplus.data == 1, 1e-20, surplus.data - 1).astype(np.float32)
    model = IALSRecommender(
        surplus, factors, alpha0=1, reg=0.01, nu=0, loss_type="ORIGINAL", n_threads=THREADS
    )
    model.start_learning()
    return model
