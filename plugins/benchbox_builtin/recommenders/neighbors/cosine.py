"""The k nearest rows of each row of a sparse matrix, by cosine similarity with shrinkage."""

from collections.abc import Hashable

import numpy as np
from numba import njit
from numpy.typing import NDArray
from scipy.sparse import csc_array

from benchbox import Training
from benchbox_builtin.recommenders.sparse.chunks import (
    CsrArrays,
    Matrix,
    map_chunks,
    replace_data,
    stack_chunks,
)
from benchbox_builtin.recommenders.sparse.product import ChunkedProduct
from benchbox_builtin.recommenders.sparse.pruning import prune_rows

BM25_K1, BM25_B = 1.2, 0.75
#: A search keeps the first rows' dot products, in the memory of this many neighbours per row.
MAX_SHARED_NEIGHBORS = 1000


class CosineIndex:
    """The part of the similarity that depends on neither `k` nor `shrink`."""

    def __init__(self, rows: Matrix, is_shared: bool) -> None:
        self.product = ChunkedProduct(rows, rows.T.tocsr())
        self.norms = np.sqrt(replace_data(rows, rows.data**2).sum(axis=1))
        self.dot_products: dict[int, CsrArrays] = {}
        budget = MAX_SHARED_NEIGHBORS * self.product.size if is_shared else -1
        self.shared_row_count = np.count_nonzero(np.cumsum(self.product.row_bounds) <= budget)

    def find_neighbors(self, k: int, shrink: float, threads: int) -> Matrix:
        def prune_chunk(rows: slice) -> CsrArrays:
            dot_products = self._get_dot_products(rows)
            cosines = _divide_by_norms(
                dot_products, self.norms[rows], self.norms, np.float32(shrink)
            )
            return prune_rows((*dot_products[:2], cosines), min(k, self.product.size))

        return stack_chunks(
            map_chunks(prune_chunk, self.product.chunks, threads), self.product.size
        )

    def _get_dot_products(self, rows: slice) -> CsrArrays:
        if rows.start in self.dot_products:
            return self.dot_products[rows.start]
        indptr, indices, data = self.product.multiply(rows)
        if rows.stop <= self.shared_row_count:
            self.dot_products[rows.start] = indptr, indices.copy(), data.copy()
        return indptr, indices, data


def find_neighbors(
    training: Training,
    key: Hashable,
    rows: Matrix | csc_array[np.float32],
    k: int,
    shrink: float,
    weighting: str,
) -> Matrix:
    """Return a square matrix with each row's similarity to its k nearest other rows.

    Tuning trials share their work under `key`, which identifies `rows`.
    """

    def build_index() -> CosineIndex:
        return CosineIndex(apply_weighting(rows.tocsr(), weighting), training.tuning)

    key = ("cosine", key, weighting)
    index = training.memoize(key, build_index) if training.tuning else build_index()
    return index.find_neighbors(k, shrink, training.threads)


def apply_weighting(rows: Matrix, weighting: str) -> Matrix:
    """Weight `rows` as documents whose terms are the columns. Every value stays positive."""
    if weighting == "none" or not rows.nnz:
        return rows
    document_count = rows.shape[0]
    frequencies = np.bincount(rows.indices).clip(min=1)
    if weighting == "tf-idf":
        idf = np.log1p(document_count / frequencies)
        return replace_data(rows, np.sqrt(rows.data) * idf[rows.indices])
    idf = np.log1p((document_count - frequencies + 0.5) / (frequencies + 0.5))
    lengths = rows.sum(axis=1, dtype=np.float64)
    saturation = BM25_K1 * (1 - BM25_B + BM25_B * lengths / lengths.mean())
    tf = rows.data * (BM25_K1 + 1) / (rows.data + np.repeat(saturation, np.diff(rows.indptr)))
    return replace_data(rows, tf * idf[rows.indices])


@njit(cache=True, nogil=True, error_model="numpy")
def _divide_by_norms(
    dot_products: CsrArrays,
    row_norms: NDArray[np.float32],
    column_norms: NDArray[np.float32],
    shrink: np.float32,
) -> NDArray[np.float32]:
    indptr, indices, data = dot_products
    cosines = np.empty_like(data)
    for row, norm in enumerate(row_norms):
        for entry in range(indptr[row], indptr[row + 1]):
            cosines[entry] = norm * column_norms[indices[entry]] + shrink
    for entry in range(len(data)):
        cosines[entry] = data[entry] * (np.float32(1) / cosines[entry])
    return cosines
