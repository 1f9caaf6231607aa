"""EASE's scores X − XP / diag(P), where P = (XᵀX + λI)⁻¹.

With far fewer users than items, the users × users matrix Q = (XXᵀ + λI)⁻¹ is inverted instead. By
Woodbury's identity, XP = QX and λ·diag(P) = 1 − diag(XᵀQX).
"""

from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray
from scipy.linalg import lapack
from threadpoolctl import ThreadpoolController

from benchbox import Model, SparseProduct, Training
from benchbox_builtin.recommenders.linear import is_solved_on_users
from benchbox_builtin.recommenders.sparse.chunks import (
    CsrArrays,
    Matrix,
    get_csr_arrays,
    map_chunks,
    split_rows,
)

type Dense = NDArray[Any]

BLAS = ThreadpoolController().select(user_api="blas")
CHUNK_ENTRIES = 1 << 19
TILE_SIZE = 32
#: The largest diag(P) · diag(P⁻¹) in single precision, whose rounding errors grow by this factor.
MAX_VARIANCE_INFLATION = 100
#: A search keeps a Gram matrix of up to this many entries, in addition to the inverse.
MAX_SHARED_ENTRIES = 1 << 26


def solve_ease(training: Training, regularization: float) -> Model:
    weights = training.weights
    if not weights.nnz:
        return SparseProduct(weights, weights.T.tocsr() @ weights)
    with BLAS.limit(limits=training.threads):
        if is_solved_on_users(*weights.shape):
            return _solve_on_users(training, regularization)
        inverse = _invert_in_single_precision(training, regularization)
        if inverse is not None:
            return SparseProduct(weights, _convert_to_coefficients(inverse))
        factor = _factorize_in_double_precision(training, regularization)
        coefficients = _convert_to_coefficients(
            lapack.dpotri(factor, lower=True, overwrite_c=True)[0]
        )
    return lambda users: weights[users] @ coefficients


def _solve_on_users(training: Training, regularization: float) -> Model:
    weights, columns = training.weights, training.weights.T.tocsr()
    factor = _factorize_in_double_precision(training, regularization)
    # 1 − xᵀQx cancels, so it is computed from the better conditioned triangular root of Q.
    root = lapack.dtrtri(factor, lower=True, overwrite_c=True)[0].T

    def compute_leverages(items: slice) -> Dense:
        projected = columns[items] @ root
        return np.asarray(np.vecdot(projected, projected))

    chunks = split_rows(np.full(columns.shape[0], len(root)), CHUNK_ENTRIES)
    leverages = np.concatenate(map_chunks(compute_leverages, chunks, training.threads))
    scaled_columns = columns.multiply((regularization / (leverages - 1))[:, None]).tocsr()
    inverse = _symmetrize(lapack.dlauum(root.T, lower=True, overwrite_c=True)[0].T)
    return lambda users: weights[users] + (scaled_columns @ inverse[users].T).T


def _invert_in_single_precision(training: Training, regularization: float) -> Dense | None:
    """Return one triangle of P, or None if the Gram matrix is too ill-conditioned."""
    gram = _build_gram(training, regularization, np.float32)
    diagonal = gram.diagonal().copy()
    factor, info = lapack.spotrf(gram, lower=True, clean=False, overwrite_a=True)
    if info:
        return None
    inverse: Dense = lapack.spotri(factor, lower=True, overwrite_c=True)[0]
    return inverse if (inverse.diagonal() * diagonal).max() <= MAX_VARIANCE_INFLATION else None


def _factorize_in_double_precision(training: Training, regularization: float) -> Dense:
    gram = _build_gram(training, regularization, np.float64)
    factor, info = lapack.dpotrf(gram, lower=True, clean=False, overwrite_a=True)
    if info:
        raise FloatingPointError(
            f"regularization = {regularization:g} is too small for weights of up to "
            f"{training.weights.max():g}: the Gram matrix is numerically singular"
        )
    return np.asarray(factor)


def _build_gram(training: Training, regularization: float, dtype: type[np.floating[Any]]) -> Dense:
    """Return the regularised Gram matrix: its lower triangle, column-major."""
    weights = training.weights
    on_users = is_solved_on_users(*weights.shape)
    size = weights.shape[0 if on_users else 1]

    def compute_gram() -> Dense:
        rows: Matrix = weights if on_users else weights.T.tocsr()
        left, right = get_csr_arrays(rows), get_csr_arrays(rows.T.tocsr())
        gram = np.zeros((size, size), dtype)
        map_chunks(
            lambda chunk: _accumulate_upper_triangle(left, right, chunk.start, chunk.stop, gram),
            split_rows(np.full(size, size), CHUNK_ENTRIES),
            training.threads,
        )
        return gram

    if training.tuning and size**2 <= MAX_SHARED_ENTRIES:
        gram = training.memoize(("ease", dtype.__name__), compute_gram).copy()
    else:
        gram = compute_gram()
    gram[np.diag_indices(size)] += regularization
    return gram.T


def _convert_to_coefficients(lower_triangle: Dense) -> Dense:
    """Return B = −P / diag(P) with a zero diagonal, row-major, in the memory of the argument."""
    coefficients = _symmetrize(lower_triangle.T)
    coefficients *= -1 / coefficients.diagonal()
    np.fill_diagonal(coefficients, 0)
    return coefficients


@njit(cache=True, nogil=True)
def _accumulate_upper_triangle(
    left: CsrArrays, right: CsrArrays, start: int, stop: int, gram: Dense
) -> None:
    left_indptr, left_indices, left_data = left
    right_indptr, right_indices, right_data = right
    for row in range(start, stop):
        for entry in range(left_indptr[row], left_indptr[row + 1]):
            inner, weight = left_indices[entry], gram.dtype.type(left_data[entry])
            term = right_indptr[inner + np.uint64(1)]
            # The indices are sorted and include `row`.
            while True:
                term -= np.uint64(1)
                gram[row, right_indices[term]] += weight * right_data[term]
                if right_indices[term] == row:
                    break


@njit(cache=True, nogil=True)
def _symmetrize(matrix: Dense) -> Dense:
    """Copy the upper triangle to the lower one, in tiles that fit the cache."""
    for first_row in range(0, len(matrix), TILE_SIZE):
        for first_column in range(0, first_row + 1, TILE_SIZE):
            for row in range(first_row, min(first_row + TILE_SIZE, len(matrix))):
                for column in range(first_column, min(first_column + TILE_SIZE, row)):
                    matrix[row, column] = matrix[column, row]
    return matrix
