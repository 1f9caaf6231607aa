"""Compiled loops of MMR and xQuAD, which maximise an objective at each rank.

Each returns items of shape (rows, k), padded with -1.
"""

from typing import TYPE_CHECKING, Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from benchbox import Candidates
from benchbox_builtin.rerankers.similarity import create_similarity

if TYPE_CHECKING:
    import pandas as pd

type Array = NDArray[Any]
#: CSR `indptr` and `indices`.
type Pattern = tuple[Array, Array]

#: Objectives that differ by less are tied, and the earlier candidate wins.
TOLERANCE = 1e-12
FIRST_PASS_FACTOR = 3


def select_mmr(candidates: Candidates, features: pd.DataFrame | None, strength: float) -> Array:
    """A first pass over the leading candidates suffices for the rows where no other can win."""
    items, relevance, k = candidates.items, candidates.relevance, candidates.k
    numbers, similarity = create_similarity(items, candidates.training, features)

    def select_lists(rows: Array, width: int) -> tuple[Array, Array]:
        pool, scores, indices = numbers[rows, :width], relevance[rows, :width], np.arange(len(rows))
        objectives = np.where(items[rows, :width] < 0, -np.inf, np.inf)
        lists, columns = items[rows, :k], np.zeros(len(rows), np.int64)
        for rank in range(1, k):
            cosines = similarity(pool[indices, columns], pool)
            _update_mmr(objectives, columns, scores, cosines, strength)
            lists[:, rank] = np.where(columns < 0, -1, items[rows, columns])
        return lists, objectives[indices, columns]

    width = FIRST_PASS_FACTOR * k
    lists, last_objectives = select_lists(np.arange(len(items)), width)
    if width < items.shape[1]:
        min_cosine = -1 if features is not None and (features.to_numpy() < 0).any() else 0
        bounds = (1 - strength) * relevance[:, width].clip(min=0) - strength * min_cosine
        rows = np.flatnonzero((items[:, width] >= 0) & (bounds >= last_objectives))
        lists[rows] = select_lists(rows, items.shape[1])[0]
    return lists


@njit(cache=True, nogil=True)
def _update_mmr(
    objectives: Array, columns: Array, relevance: Array, cosines: Array, strength: float
) -> None:
    """Apply the cosines of the candidates in `columns`, and replace those with the next best."""
    for row in range(len(columns)):
        objectives[row, columns[row]], columns[row], best = -np.inf, -1, -np.inf
        for column in range(objectives.shape[1]):
            value = (1 - strength) * relevance[row, column] - strength * cosines[row, column]
            objectives[row, column] = (
                value if value < objectives[row, column] else objectives[row, column]
            )
        for column, value in enumerate(objectives[row]):
            if value > best + TOLERANCE:
                best, columns[row] = value, column


@njit(cache=True, nogil=True)
def select_xquad(
    items: Array,
    relevance: Array,
    history: Pattern,
    codes: Array,
    k: int,
    strength: float,
    is_smooth: bool,
) -> Array:
    lists, (starts, played) = np.full((len(items), k), -1), history
    shares, counts = np.zeros(codes.max() + 1), np.zeros(codes.max() + 1)
    is_selected = np.empty(items.shape[1], np.bool_)
    for row in range(len(items)):
        profile, is_selected[:] = played[starts[row] : starts[row + 1]], False
        for item in profile:
            shares[codes[item]] += 1 / len(profile)
        for rank in range(k):
            best, best_column, step = -np.inf, -1, 1 / max(rank, 1) if is_smooth else 1.0
            for column, item in enumerate(items[row]):
                if item < 0 or (1 - strength) * relevance[row, column] + strength < best:
                    break
                bonus = shares[codes[item]] * max(0.0, 1 - counts[codes[item]] * step)
                value = (1 - strength) * relevance[row, column] + strength * bonus
                if value > best + TOLERANCE and not is_selected[column]:
                    best, best_column = value, column
            if best_column < 0:
                break
            is_selected[best_column], lists[row, rank] = True, items[row, best_column]
            counts[codes[lists[row, rank]]] += 1
        for item in profile:
            shares[codes[item]] = 0
        for item in lists[row]:
            counts[codes[item]] = 0
    return lists
