"""Non-personalised baselines."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchbox import Factors, Model, Training, about


@about(uses_weights=False, uses_seed=False)
def fit_most_popular(training: Training) -> Factors:
    """Items by their number of distinct training listeners, whatever the signal."""
    user_count, item_count = training.weights.shape
    listener_counts = np.bincount(training.weights.indices, minlength=item_count)
    return Factors(np.ones((user_count, 1)), listener_counts[:, None].astype(np.float64))


@about(uses_weights=False, scores_cold_items=True)
def fit_random(training: Training) -> Model:
    """Items drawn uniformly at random for each user."""
    from scipy.sparse import csr_array

    item_count, history_lengths = training.weights.shape[1], np.diff(training.weights.indptr)

    def score_users(users: NDArray[Any]) -> Any:
        rng = np.random.default_rng([training.seed, users[0]])
        if training.cold or item_count <= 40 * training.depth:
            return rng.random((len(users), item_count), np.float32)
        # On a large catalogue, sampling enough items to fill a list is faster than scoring all.
        draw_counts = 2 * (training.depth + history_lengths[users]) + 50
        row_starts = np.cumulative_sum(draw_counts, include_initial=True)
        entries = (
            rng.random(row_starts[-1]),
            rng.integers(item_count, size=row_starts[-1]),
            row_starts,
        )
        return csr_array(entries, shape=(len(users), item_count))

    return score_users


RECOMMENDERS: dict[str, Callable[..., Model]] = {
    "most-popular": fit_most_popular,
    "random": fit_random,
}
