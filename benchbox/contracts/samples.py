"""Small synthetic inputs, for checking a plugin before it runs on real data."""

from collections.abc import Callable, Collection
from typing import TYPE_CHECKING

import numpy as np
from scipy.sparse import csr_array

from benchbox.contracts.arrays import FloatArray
from benchbox.contracts.history import History
from benchbox.contracts.hooks import Options
from benchbox.contracts.ranking import EvaluationData, Ranking, Signal

if TYPE_CHECKING:
    import pandas as pd


def create_sample_pairs(users: int, items: int) -> csr_array[np.float32]:
    """Return play counts of shape (users, items), with at least one play per user."""
    rng = np.random.default_rng(0)
    plays = rng.integers(1, 9, (users, items)) * (rng.random((users, items)) < 0.25)
    plays[np.arange(users), np.arange(users) % max(items, 1)] += 1
    return csr_array(plays.astype(np.float32))


def sample_history(
    users: int, items: int, columns: Collection[str] = ("time", "track", "rating")
) -> History:
    rng, pairs = np.random.default_rng(0), create_sample_pairs(users, items).tocoo()
    starts = np.cumulative_sum(pairs.data.astype(np.int64), include_initial=True)
    plays = {
        "time": 1_400_000_000 + np.cumsum(rng.integers(200, 60_000, starts[-1])),
        "track": np.repeat(pairs.col * 3, np.diff(starts)) + rng.integers(3, size=starts[-1]),
        "rating": rng.integers(1, 6, starts[-1]).astype(np.float32),
    }
    return History(pairs.row, pairs.col, starts, {c: plays[c] for c in plays if c in columns})


def create_sample_features(items: int) -> pd.DataFrame:
    import pandas as pd

    flags = np.random.default_rng(0).random((items, 3)) < 0.5
    return pd.DataFrame(flags.astype(float), list(map(str, range(items))), ["a", "b", "c"])


def sample_ranking(
    users: int,
    items: int,
    listed: int,
    on_signal: Callable[[Signal, Options], object] = lambda signal, options: None,
) -> Ranking:
    """Return top-5 lists with `listed` items each. Every second user's first item is a hit."""
    lists = np.full((users, 5), -1)
    lists[:, :listed] = (np.arange(users)[:, None] + np.arange(1, listed + 1)) % items
    pair_indices = np.full_like(lists, -1)
    pair_indices[::2, : min(listed, 1)] = np.arange(users)[::2, None]
    training = create_sample_pairs(users, items).astype(np.bool_)

    def get_signal(signal: Signal, options: Options) -> FloatArray:
        on_signal(signal, options)
        return np.arange(1.0, users + 1)

    evaluation_data = EvaluationData(
        truth_sizes=1 + np.arange(users) % 3,
        row_users=np.arange(users),
        ground_truth=csr_array((pair_indices[:, :1] >= 0) & (lists[:, :1] == np.arange(items))),
        training=training,
        get_history=training.__getitem__,
        find_repeats=lambda rows, items: training.toarray()[rows[:, None], items] & (items >= 0),
        count_repeats=lambda rows: training.toarray()[rows, lists[rows, 0]] & (rows % 2 == 0),
        user_ids=list(map(str, range(users))),
        item_ids=list(map(str, range(items))),
        popularity=np.bincount(training.indices, minlength=items),
        candidates=np.ones(items, bool),
        signal=get_signal,
        features=lambda name, options: create_sample_features(items),
    )
    return Ranking(
        evaluation_data,
        np.arange(users),
        lists,
        pair_indices,
        np.where(lists < 0, -np.inf, 5.0 - np.arange(5)),
    )
