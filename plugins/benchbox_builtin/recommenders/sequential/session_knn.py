"""Session kNN: the index of the training sessions, and each weighting's query weights."""

from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array

from benchbox import Contexts, Sequences
from benchbox_builtin.recommenders.sequential.pairs import index_pairs
from benchbox_builtin.recommenders.sequential.session_kernel import (
    METHODS,
    QueryItems,
    SessionIndex,
    create_scratch,
    score_queries,
)

SECONDS_PER_DAY = 86_400


def index_sessions(sequences: Sequences) -> SessionIndex:
    """Number the sessions from the most recent one. The later row wins a tie."""
    starts, item_count = sequences.session_starts, sequences.item_count
    end_times = sequences.times[starts[1:] - 1]
    order = np.argsort(end_times, kind="stable")[::-1]
    pairs = index_pairs(starts, sequences.items, item_count)
    positions = (pairs.last_plays - starts[pairs.rows] + 1).astype(np.int32)
    sessions = csr_array((positions, pairs.items, pairs.starts), (len(order), item_count))[order]
    postings = sessions.tocsc()
    return SessionIndex(
        starts=sessions.indptr.astype(np.uint64),
        items=sessions.indices.astype(np.uint32),
        positions=sessions.data,
        end_days=end_times[order] / SECONDS_PER_DAY,
        posting_starts=postings.indptr.astype(np.uint64),
        postings=postings.indices.astype(np.uint32),
    )


def create_scorer(
    index: SessionIndex, method: str, k: int, sample_size: int, decays: tuple[float, float, float]
) -> Callable[[Contexts], csr_array[np.float64]]:
    position_decay, age_decay, distance_decay = map(float, decays)
    session_count = len(index.end_days)
    sizes = min(k, session_count), min(sample_size, session_count)
    distance_weights = np.exp(-np.arange(index.positions.max()) / distance_decay)
    scratch = create_scratch(session_count, len(index.posting_starts) - 1)

    def score_contexts(contexts: Contexts) -> csr_array[np.float64]:
        pairs = index_pairs(contexts.starts, contexts.items, contexts.item_count)
        # 1 for the last play of the session.
        recency_ranks = contexts.starts[1:][pairs.rows] - pairs.last_plays
        lengths = np.diff(contexts.starts)
        if method == "v-sknn":  # j / L, with the division after the exact sum of positions
            weights = (lengths[pairs.rows] + 1.0) - recency_ranks
        elif method == "stan":
            weights = np.exp((1 - recency_ranks) / position_decay)
        else:
            weights = np.ones(len(recency_ranks))
        queries = QueryItems(
            pairs.starts, pairs.items.view(np.uint32), weights, recency_ranks, lengths
        )
        starts, items, scores = score_queries(
            index, queries, METHODS.index(method), *sizes, age_decay, distance_weights, scratch
        )
        return csr_array(
            (scores, items.view(np.int32), starts), (len(contexts), contexts.item_count)
        )

    return score_contexts
