"""The contract check of sequential models."""

from typing import Any

import numpy as np

from benchbox.contracts.arrays import FloatArray
from benchbox.contracts.samples import create_sample_pairs
from benchbox.contracts.sequences import Sequences, SequentialModel
from benchbox.contracts.training import Model
from benchbox.errors import ExperimentError
from benchbox.ranking.contexts import bind_sequences


def create_sample_sequences(users: int, items: int) -> Sequences:
    """Return plays of the pairs of `create_sample_pairs`, in sessions of about 4 plays."""
    rng, pairs = np.random.default_rng(0), create_sample_pairs(users, items).tocoo()
    rows, columns = (axis.repeat(pairs.data.astype(np.int64) + 1) for axis in pairs.coords)
    is_session_start = (rng.random(len(rows)) < 0.25) | (np.diff(rows, prepend=-1) > 0)
    return Sequences(
        starts=np.searchsorted(rows, np.arange(users + 1)),
        items=columns[np.lexsort((rng.random(len(rows)), rows))].astype(np.int32),
        times=1_400_000_000 + np.cumsum(np.where(is_session_start, 20_000, 200)),
        counts=np.ones(len(rows), np.int64),
        is_session_start=is_session_start,
        item_count=items,
    )


def bind_sample_model(model: Model, users: int, items: int) -> Model:
    """Return a sequential model as a scoring function of users, and any other model unchanged.

    Other rows of a batch may hold plays that follow a query's target, so using them would leak.
    """
    if not isinstance(model, SequentialModel):
        return model
    score = bind_sequences(model, create_sample_sequences(users, items))
    batch, repeated = (_convert_to_dense(score(np.arange(users))) for _ in range(2))
    if batch.shape == (users, items) and np.array_equal(batch, repeated):  # it draws no noise
        alone = np.vstack([_convert_to_dense(score(np.array([row]))) for row in range(users)])
        if not np.allclose(alone, batch, 1e-3, 1e-4):
            raise ExperimentError(
                "returned different scores for a context alone than among other contexts. A row's "
                "scores must not depend on other rows, whose plays may follow its target"
            )
    return score


def _convert_to_dense(scores: Any) -> FloatArray:
    return np.asarray(scores.toarray() if hasattr(scores, "toarray") else scores, float)
