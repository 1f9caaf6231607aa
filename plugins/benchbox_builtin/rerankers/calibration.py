"""The compiled loop of the calibration re-ranker."""

import numpy as np
from numba import njit
from scipy.sparse import csr_array

from benchbox import Candidates
from benchbox_builtin.rerankers.distributions import (
    MAX_DIVERGENCE,
    Divergence,
    compute_divergence_term,
)
from benchbox_builtin.rerankers.greedy import TOLERANCE, Array, Pattern

#: CSR `indptr`, `indices` and `data`.
type Distributions = tuple[Array, Array, Array]

_compute_term = njit(inline="always")(compute_divergence_term)


def select_calibrated(
    candidates: Candidates, matrix: csr_array[np.float64], strength: float, divergence: Divergence
) -> Array:
    """Return items of shape (rows, k). `matrix` has each item's distribution over categories."""
    # Entries with the same category and weight share a code, and so one logarithm at each rank.
    codes = np.unique_inverse(matrix.indices + 1j * matrix.data).inverse_indices.astype(np.uint32)
    return _select_lists(
        candidates.items,
        candidates.relevance,
        (candidates.history.indptr, candidates.history.indices),
        (matrix.indptr.astype(np.uint64), matrix.indices.astype(np.uint32), matrix.data),
        codes,
        matrix.shape[1],
        candidates.k,
        strength,
        divergence == "kl",
        MAX_DIVERGENCE[divergence],
    )


@njit(cache=True, nogil=True, error_model="numpy")
def _select_lists(
    items: Array,
    relevance: Array,
    history: Pattern,
    distributions: Distributions,
    codes: Array,
    category_count: int,
    k: int,
    strength: float,
    is_kl: bool,
    max_divergence: float,
) -> Array:
    lists, (starts, played) = np.full((len(items), k), -1), history
    offsets, categories, weights = distributions
    # By category: the profile's share, the list's sum, and the term with one more item elsewhere.
    shares, sums = np.zeros(category_count), np.zeros(category_count)
    terms, support_buffer = np.zeros(category_count), np.empty(category_count, np.int64)
    # A row's entries have a column, and an index into the entries with distinct codes.
    capacity = items.shape[1] * np.int64(np.diff(offsets).max())
    columns, indices = np.empty(capacity, np.uint32), np.empty(capacity, np.uint32)
    distinct, changes = np.empty(capacity, np.uint64), np.empty(capacity)
    last_rows, code_indices = np.full(len(codes), -1), np.empty(len(codes), np.uint32)
    gains, divergences = np.empty(items.shape[1]), np.empty(items.shape[1])
    has_entries = np.zeros(items.shape[1], np.bool_)
    for row in range(len(items)):
        profile = played[starts[row] : starts[row + 1]]
        support = _average_profile(profile, distributions, shares, support_buffer)
        weight, list_size, entry_count, distinct_count = strength if len(support) else 0.0, 0, 0, 0
        gains[:], current = -np.inf, max_divergence
        for column, item in enumerate(items[row]):
            if item < 0:
                break
            gains[column] = (1 - weight) * relevance[row, column]
            has_entries[column] = offsets[item + 1] > offsets[item]
            for entry in range(offsets[item], offsets[item + 1]):
                if shares[categories[entry]]:
                    if last_rows[codes[entry]] != row:
                        last_rows[codes[entry]], code_indices[codes[entry]] = row, distinct_count
                        distinct[distinct_count] = entry
                        distinct_count += 1
                    columns[entry_count], indices[entry_count] = column, code_indices[codes[entry]]
                    entry_count += 1
        for rank in range(k):
            diluted = max_divergence
            for each in support:
                if sums[each]:
                    terms[each] = _compute_term(shares[each], sums[each] / (list_size + 1), is_kl)
                    diluted += terms[each]
            for index in range(distinct_count):
                category = categories[distinct[index]]
                listed = (sums[category] + weights[distinct[index]]) / (list_size + 1)
                changes[index] = _compute_term(shares[category], listed, is_kl) - terms[category]
            for column in range(len(gains)):
                divergences[column] = diluted if has_entries[column] else current
            for index in range(entry_count):
                divergences[columns[index]] += changes[indices[index]]
            best, best_column = -np.inf, -1
            for column in range(len(gains)):
                value = gains[column] - weight * divergences[column]
                if value > best + TOLERANCE:
                    best, best_column = value, column
            if best_column < 0:
                break
            selected = lists[row, rank] = items[row, best_column]
            gains[best_column], current = -np.inf, divergences[best_column]
            list_size += has_entries[best_column]
            for entry in range(offsets[selected], offsets[selected + 1]):
                sums[categories[entry]] += weights[entry] * (shares[categories[entry]] > 0)
        for each in support:
            shares[each] = sums[each] = terms[each] = 0
    return lists


@njit(cache=True, nogil=True)
def _average_profile(
    profile: Array, distributions: Distributions, shares: Array, buffer: Array
) -> Array:
    """Write the mean distribution to `shares`, which is zero, and return its categories."""
    (offsets, categories, weights), category_count, item_count = distributions, 0, 0
    for item in profile:
        item_count += offsets[item + 1] > offsets[item]
        for entry in range(offsets[item], offsets[item + 1]):
            if not shares[categories[entry]]:
                buffer[category_count] = categories[entry]
                category_count += 1
            shares[categories[entry]] += weights[entry]
    for category in buffer[:category_count]:
        shares[category] /= item_count
    return buffer[:category_count]
