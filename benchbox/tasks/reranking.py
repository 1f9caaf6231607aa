"""Applies an experiment's re-ranker to its recommender's candidates."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from benchbox.contracts.arrays import make_read_only
from benchbox.contracts.reranking import Candidates
from benchbox.errors import ExperimentError
from benchbox.evaluation.queries import Queries
from benchbox.runtime.notices import warn
from benchbox.splitting.split import LazyIds
from benchbox.suite.configs import Experiment, PluginConfig
from benchbox.tasks.groupings import PluginInputs, get_plugin_inputs
from benchbox.tasks.source import DataSource, attribute_errors_to

if TYPE_CHECKING:
    from benchbox.ranking.selection import TopK


def rerank_candidates(
    source: DataSource, queries: Queries, experiment: Experiment, candidates: TopK, k: int
) -> TopK:
    from benchbox.ranking.selection import TopK

    config, split, users = experiment.reranker, queries.split, queries.users
    assert config
    inputs, training = get_plugin_inputs(source, split, config), split.get_training_pattern()
    user_ids, item_ids = LazyIds(split, "users"), LazyIds(split, "items")
    is_rankable = make_read_only(split.get_candidates(queries.partition))
    result = TopK(np.empty((len(users), k), np.int32), np.empty((len(users), k)))
    # A query's history holds the targets of the user's earlier queries, so those come first.
    ordinals = np.arange(len(users)) - np.searchsorted(users, users)
    batches = np.split(np.argsort(ordinals, kind="stable"), np.bincount(ordinals).cumsum()[:-1])
    with source.measure_stage("rerank"):
        for rows in batches:
            batch = Candidates(
                items=make_read_only(candidates.items[rows]),
                scores=make_read_only(candidates.scores[rows]),
                k=k,
                users=make_read_only(users[rows]),
                is_rankable=is_rankable,
                seed=experiment.seed,
                training=training,
                user_ids=user_ids,
                item_ids=item_ids,
                _get_history=partial(queries.get_history, rows),
            )
            result.items[rows], result.scores[rows] = apply_reranker(config, batch, inputs)
    is_unfilled = (result.items < 0) & (candidates.items[:, :k] >= 0)
    if count := np.count_nonzero(is_unfilled.any(axis=1)):
        warn(
            f"{config} left {count:,} of {len(users):,} lists shorter than k = {k}, although they "
            "had more candidates."
        )
    return result


def apply_reranker(config: PluginConfig, candidates: Candidates, inputs: PluginInputs) -> TopK:
    """Return the re-ranker's validated lists, with the recommender's score of each item."""
    with attribute_errors_to(config):
        return validate_lists(config(candidates, **inputs), candidates)


def validate_lists(result: Any, candidates: Candidates) -> TopK:
    from benchbox.ranking.candidates import find_candidate_indices
    from benchbox.ranking.selection import TopK

    items, shape = np.asarray(result), (len(candidates.items), candidates.k)
    if items.shape != shape or items.dtype.kind not in "iu":
        raise ExperimentError(
            f"returned {items.dtype} values of shape {items.shape}; expected integer items of "
            f"shape {shape}"
        )
    items = np.ascontiguousarray(items, np.int64)
    indices = find_candidate_indices(candidates.items, items, candidates.training.shape[1])
    is_padding = items == -1
    for row, rank in np.argwhere((indices < 0) & ~is_padding)[:1]:
        item, user = items[row, rank], candidates.user_ids[candidates.users[row]]
        cause = "more than once" if item in items[row, :rank] else "although it is no candidate"
        raise ExperimentError(f"returned item index {item} for user {user!r} {cause}")
    if (is_padding[:, :-1] & ~is_padding[:, 1:]).any():
        raise ExperimentError("returned an item after the padding, -1")
    scores = np.take_along_axis(candidates.scores, indices, axis=1)
    return TopK(items.astype(np.int32), np.where(is_padding, -np.inf, scores))
