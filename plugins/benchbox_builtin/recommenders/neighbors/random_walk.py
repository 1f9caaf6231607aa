"""RP3beta's item-to-item matrix."""

import numpy as np

from benchbox_builtin.recommenders.sparse.chunks import (
    Matrix,
    get_csr_arrays,
    replace_data,
    stack_chunks,
)
from benchbox_builtin.recommenders.sparse.product import ChunkedProduct
from benchbox_builtin.recommenders.sparse.pruning import prune_rows


def compute_transitions(
    weights: Matrix, k: int, alpha: float, beta: float, normalize: bool, threads: int
) -> Matrix:
    """Return items × items: the top k of each row, optionally normalised, then of each column."""
    listeners = weights.T.tocsr()
    listener_counts, item_count = np.diff(listeners.indptr), weights.shape[1]
    degrees, k = listener_counts.clip(min=1).astype(np.float64), min(k, item_count)
    to_users = replace_data(listeners, np.repeat(degrees**-alpha, listener_counts))
    probabilities = _normalize_rows(weights).data
    to_items = replace_data(weights, probabilities**alpha * (degrees**-beta)[weights.indices])
    chunks = ChunkedProduct(to_users, to_items).map(lambda _, rows: prune_rows(rows, k), threads)
    transitions = stack_chunks(chunks, item_count)
    if normalize:
        transitions = _normalize_rows(transitions)
    columns = prune_rows(get_csr_arrays(transitions.T.tocsr()), k)
    return stack_chunks([columns], item_count).T.tocsr()


def _normalize_rows(matrix: Matrix) -> Matrix:
    return replace_data(matrix, matrix.data / np.repeat(matrix.sum(axis=1), np.diff(matrix.indptr)))
