"""Session kNN's compiled loops. A query's cost depends on `sample_size`, not on the log's size."""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from benchbox_builtin.recommenders.sequential.bitset import (
    Bitset,
    add_member,
    create_bitset,
    drain_members,
)
from benchbox_builtin.recommenders.sequential.nearest import Values, keep_nearest
from benchbox_builtin.recommenders.sequential.pairs import Indices

METHODS = ("cosine", "jaccard", "v-sknn", "stan")
COSINE, JACCARD, V_SKNN, STAN = range(4)


class SessionIndex(NamedTuple):
    """Sessions by item and items by session, in CSR layout. Session 0 is the most recent."""

    starts: NDArray[np.uint64]
    items: NDArray[np.uint32]
    #: Of each item's last play in its session, from 1.
    positions: Indices
    end_days: Values
    posting_starts: NDArray[np.uint64]
    postings: NDArray[np.uint32]


class QueryItems(NamedTuple):
    """The distinct items of each query, in CSR layout."""

    starts: Indices
    items: Indices
    weights: Values
    recency_ranks: Indices
    #: Each query's number of plays.
    lengths: Indices


class Scratch(NamedTuple):
    """Sets and accumulators, which each query leaves empty."""

    sessions: Bitset
    overlaps: Values
    items: Bitset
    votes: Values
    recency_ranks: Indices
    candidates: NDArray[np.uint32]


def create_scratch(session_count: int, item_count: int) -> Scratch:
    return Scratch(
        create_bitset(session_count),
        np.zeros(session_count),
        create_bitset(item_count),
        np.zeros(item_count),
        np.zeros(item_count, np.int32),
        np.empty(session_count, np.uint32),
    )


@njit(cache=True, nogil=True, error_model="numpy")
def score_queries(
    index: SessionIndex,
    queries: QueryItems,
    method: int,
    k: int,
    sample_size: int,
    age_decay: float,
    distance_weights: Values,
    scratch: Scratch,
) -> tuple[Indices, NDArray[np.uint32], Values]:
    """Return the CSR arrays of the items' summed votes."""
    starts = np.zeros(len(queries.starts), np.int64)
    items, scores = np.empty(256 * len(starts), np.uint32), np.empty(256 * len(starts))
    similarities, copies = np.empty(sample_size), np.empty((2, sample_size + 1))
    candidates, overlaps, votes = scratch.candidates, scratch.overlaps, scratch.votes
    session_starts, recency_ranks = index.starts, scratch.recency_ranks
    for query in range(len(starts) - 1):
        entries = slice(queries.starts[query], queries.starts[query + 1])
        own_items = queries.items[entries]
        found_count = _find_candidates(
            index, own_items, queries.weights[entries], sample_size, scratch
        )
        count, own_size = min(found_count, sample_size), len(own_items)
        for rank in range(np.uint64(count)):
            session = candidates[rank]
            overlap = overlaps[session]
            size = np.int64(session_starts[session + np.uint64(1)] - session_starts[session])
            if method == JACCARD:
                similarities[rank] = overlap / (own_size + size - overlap)
            elif method == V_SKNN:
                similarities[rank] = overlap / (queries.lengths[query] * own_size)
            else:
                similarities[rank] = overlap / np.sqrt(own_size * size)
        if method == STAN and count:
            _decay_by_age(similarities, candidates[:count], index.end_days, age_decay, copies[0])
        for session in candidates[:found_count]:
            overlaps[session] = 0
        count = keep_nearest(candidates, similarities[:count], k, copies)

        for entry in range(entries.start, entries.stop):
            recency_ranks[queries.items[entry]] = queries.recency_ranks[entry]
        neighbors = candidates[:count]
        vote_count = _add_votes(index, neighbors, similarities, method, distance_weights, scratch)
        for item in own_items:
            recency_ranks[item] = 0
        start = starts[query]
        if start + vote_count > len(items):
            growth = 3 * len(items) + vote_count
            items = np.concatenate((items, np.empty(growth, np.uint32)))
            scores = np.concatenate((scores, np.empty(growth)))
        starts[query + 1] = start + drain_members(scratch.items, items[start:])
        for slot in range(np.uint64(start), np.uint64(starts[query + 1])):
            scores[slot], votes[items[slot]] = votes[items[slot]], 0
    return starts, items[: starts[-1]], scores[: starts[-1]]


@njit(cache=True, nogil=True)
def _find_candidates(
    index: SessionIndex, items: Indices, weights: Values, sample_size: int, scratch: Scratch
) -> int:
    """List the sessions with any of `items`, most recent first, and sum their shared weights.

    The posting lists are read up to a common bound, which rises until there are `sample_size`.
    """
    postings, overlaps, (words, summary) = index.postings, scratch.overlaps, scratch.sessions
    cursors, ends = index.posting_starts[items], index.posting_starts[1:][items]
    session_count, posting_count = len(overlaps), max(1, int(np.int64((ends - cursors).sum())))
    count, bound = 0, 0
    while count < sample_size and bound < session_count:
        missing_count = sample_size - count + sample_size // 8 + 1
        # The step assumes that the candidates are as dense as so far, or as on average.
        if count:
            bound += bound * missing_count // count + 1
        else:
            bound += max(bound, session_count * missing_count // posting_count + 1)
        for entry in range(len(items)):
            cursor, end, weight = cursors[entry], ends[entry], weights[entry]
            # A list's later sessions have `sample_size` more recent ones, and cannot be sampled.
            end = min(end, index.posting_starts[items[entry]] + np.uint64(sample_size))
            while cursor < end and postings[cursor] < bound:
                overlaps[postings[cursor]] += weight
                add_member(words, summary, postings[cursor])
                cursor += np.uint64(1)
            cursors[entry] = cursor
        count += drain_members(scratch.sessions, scratch.candidates[count:])
    return count


@njit(cache=True, nogil=True, error_model="numpy")
def _decay_by_age(
    similarities: Values, sessions: Indices, end_days: Values, decay: float, exponents: Values
) -> None:
    """Ages count back from the latest session, which prevents underflow."""
    latest = end_days[sessions[0]]
    for rank in range(len(sessions)):  # apart from the calls of exp, so that cache misses overlap
        exponents[rank] = (end_days[sessions[rank]] - latest) / decay
    for rank in range(len(sessions)):
        similarities[rank] *= np.exp(exponents[rank])


@njit(cache=True, nogil=True, error_model="numpy")
def _add_votes(
    index: SessionIndex,
    neighbors: Indices,
    similarities: Values,
    method: int,
    distance_weights: Values,
    scratch: Scratch,
) -> int:
    """Add each neighbour's vote for each of its items, and return the number of votes."""
    starts, items, positions = index.starts, index.items, index.positions
    votes, recency_ranks, (words, summary) = scratch.votes, scratch.recency_ranks, scratch.items
    vote_count = 0
    for rank, session in enumerate(neighbors):
        start, end = starts[session], starts[session + np.uint64(1)]
        vote, best_rank, anchor = similarities[rank], 2**31, 0
        if method in (V_SKNN, STAN):
            for entry in range(start, end):
                recency_rank = recency_ranks[items[entry]]
                best_rank = min(best_rank, recency_rank if recency_rank else best_rank)
                anchor = max(anchor, positions[entry] if recency_rank else 0)
        if method == V_SKNN:
            vote /= best_rank
        for entry in range(start, end):
            weight = distance_weights[abs(positions[entry] - anchor)] if method == STAN else 1.0
            votes[items[entry]] += vote * weight
            add_member(words, summary, items[entry])
        vote_count += int(np.int64(end - start))
    return vote_count
