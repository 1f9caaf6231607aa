"""Scores of the items in a context. Ages count back from the context's last play."""

from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from benchbox import Contexts
from benchbox_builtin.recommenders.sequential.pairs import Indices, Pairs, index_pairs

type Scores = csr_array[np.float64]
type Values = NDArray[np.float64]

SECONDS_PER_HOUR, SECONDS_PER_DAY = 3600, 86_400
VALUATION_RATE = 0.2


def score_play_counts(contexts: Contexts, half_life: float | None) -> Scores:
    pairs = index_pairs(contexts.starts, contexts.items, contexts.item_count)
    decay = np.exp2(-_compute_ages(contexts) / SECONDS_PER_DAY / half_life) if half_life else 1.0
    return pairs.build_matrix(pairs.sum_plays(contexts.counts * decay), contexts.item_count)


def score_recency(contexts: Contexts) -> Scores:
    """Return 1 / the number of plays since each item's last one, that play included."""
    pairs = index_pairs(contexts.starts, contexts.items, contexts.item_count)
    distances = contexts.starts[1:][pairs.rows] - pairs.last_plays
    return pairs.build_matrix(1 / distances, contexts.item_count)


def score_activations(
    contexts: Contexts, components: Collection[str], decay: float, window: float | None
) -> Scores:
    if window:
        contexts = _select_window(contexts, window)
    pairs = index_pairs(contexts.starts, contexts.items, contexts.item_count)
    activations = []
    if "base-level" in components:
        hours = _compute_ages(contexts) / SECONDS_PER_HOUR
        activations.append(pairs.sum_plays(contexts.counts * (hours + 1) ** -decay))
    if "spreading" in components:
        activations.append(_compute_spreading(contexts, pairs))
    if "valuation" in components:  # the closed form of V += rate * (1 - V) at each play
        activations.append(1 - (1 - VALUATION_RATE) ** pairs.sum_plays(contexts.counts))
    if len(activations) > 1:  # one softmax would keep the order, except where it underflows
        activations = [_apply_softmax(values, pairs) for values in activations]
    return pairs.build_matrix(np.sum(activations, axis=0), contexts.item_count)


def _compute_ages(contexts: Contexts) -> Indices:
    return contexts.times[contexts.starts[1:] - 1].repeat(np.diff(contexts.starts)) - contexts.times


def _select_window(contexts: Contexts, day_count: float) -> Contexts:
    kept = np.flatnonzero(_compute_ages(contexts) <= day_count * SECONDS_PER_DAY)
    starts, is_session_start = (
        np.searchsorted(kept, contexts.starts),
        contexts.is_session_start[kept],
    )
    is_session_start[starts[:-1]] = True
    return Contexts(
        users=contexts.users,
        starts=starts,
        items=contexts.items[kept],
        times=contexts.times[kept],
        counts=contexts.counts[kept],
        is_session_start=is_session_start,
        item_count=contexts.item_count,
    )


def _compute_spreading(contexts: Contexts, pairs: Pairs) -> Values:
    """Return P(a session has the item | it has the last item) / P(a session has the item)."""
    members = index_pairs(contexts.session_starts, contexts.items, contexts.item_count)
    member_pairs, sessions, rows = pairs.play_pairs[members.last_plays], members.rows, pairs.rows
    last_pairs = pairs.play_pairs[contexts.starts[1:] - 1]
    has_last_item = np.zeros(len(members.starts) - 1, bool)
    has_last_item[sessions[member_pairs == last_pairs[rows[member_pairs]]]] = True
    supports = np.bincount(member_pairs)
    joint_supports = np.bincount(member_pairs, has_last_item[sessions])
    session_counts = np.diff(np.searchsorted(contexts.session_starts, contexts.starts))
    return np.asarray(joint_supports / supports * (session_counts / supports[last_pairs])[rows])


def _apply_softmax(values: Values, pairs: Pairs) -> Values:
    starts, sizes = pairs.starts[:-1], np.diff(pairs.starts)
    exponentials = np.exp(values - np.maximum.reduceat(values, starts).repeat(sizes))
    return np.asarray(exponentials / np.add.reduceat(exponentials, starts).repeat(sizes))
