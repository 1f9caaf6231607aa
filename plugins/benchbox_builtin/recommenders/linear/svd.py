"""The truncated SVD by thick-restart block Lanczos on the Gram matrix of the smaller side.

A block is one cache line wide, so that a pass over the sparse matrix multiplies 16 vectors.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray
from scipy.linalg import eigh, qr
from threadpoolctl import ThreadpoolController

from benchbox import Factors
from benchbox_builtin.recommenders.als.vectors import LANES, load, store
from benchbox_builtin.recommenders.sparse.chunks import (
    CsrArrays,
    Matrix,
    get_csr_arrays,
    map_chunks,
    split_rows,
)

type Dense = NDArray[np.float32]

BLAS = ThreadpoolController().select(user_api="blas")
#: The largest residual of an eigenpair, relative to its eigenvalue.
TOLERANCE = 1e-3
MAX_RESTARTS = 100
CHUNK_ENTRIES, CHUNK_ROWS = 1 << 18, 1 << 12


def compute_truncated_svd(weights: Matrix, factors: int, threads: int) -> Factors:
    """Return factors whose product is the best approximation of `weights` of rank `factors`."""
    # Scaling by a power of two is exact, and keeps the squares within single precision.
    scale = np.float32(2.0 ** -np.frexp(weights.data.max(initial=0))[1])
    is_wide = weights.shape[0] < weights.shape[1]
    rows = (weights if is_wide else weights.T.tocsr()) * scale
    columns = rows.T.tocsr()
    multiply_rows, multiply_columns = _bind_matrix(rows, threads), _bind_matrix(columns, threads)
    with BLAS.limit(limits=1):
        if rows.shape[0] <= _get_basis_size(factors) + LANES:
            gram = (rows.astype(np.float64) @ columns).toarray()
            vectors = eigh(gram)[1][:, ::-1][:, :factors].astype(np.float32)
        else:
            vectors = _find_eigenvectors(
                lambda block: multiply_rows(multiply_columns(block)),
                rows.shape[0],
                factors,
                threads,
            )
    vectors[np.diff(rows.indptr) == 0] = 0
    projections = columns @ vectors / scale
    return Factors(vectors, projections) if is_wide else Factors(projections, vectors)


def _get_basis_size(count: int) -> int:
    return (2 * count // LANES + 8) * LANES


def _find_eigenvectors(
    multiply: Callable[[Dense], Dense], size: int, count: int, threads: int
) -> Dense:
    """Return the `count` leading eigenvectors, as columns, of a positive semi-definite operator."""
    rng = np.random.default_rng(0)
    basis_size, kept_size = _get_basis_size(count), (5 * count // 4 // LANES + 2) * LANES
    basis = np.empty((basis_size, size), np.float32)
    projected = np.zeros((basis_size, basis_size))
    block, filled = _orthonormalize(rng.standard_normal((size, LANES), np.float32))[0], 0
    for _ in range(MAX_RESTARTS):
        for stop in range(filled + LANES, basis_size + 1, LANES):
            basis[stop - LANES : stop] = block.T
            block = multiply(block)
            projected[stop - LANES : stop, :stop] = _project_out(basis[:stop], block, threads).T
            block, coupling = _orthonormalize(block)
            # A second pass removes the rounding errors. Columns that vanish are drawn anew.
            while True:
                _project_out(basis[:stop], block, threads)
                block, triangle = _orthonormalize(block)
                if not (is_dependent := abs(triangle.diagonal()) < 0.5).any():
                    break
                block[:, is_dependent] = rng.standard_normal((size, is_dependent.sum()))
        values, rotation = eigh(projected, driver="evd")
        values, rotation = values[::-1][:kept_size], rotation[:, ::-1][:, :kept_size]
        residuals = np.linalg.norm(coupling @ rotation[-LANES:, :count], axis=0)
        if (residuals <= TOLERANCE * np.maximum(values[:count], 1e-6 * values[0])).all():
            return basis.T @ rotation[:, :count].astype(np.float32)
        basis[:kept_size] = rotation.T.astype(np.float32) @ basis
        projected[:kept_size, :kept_size], filled = np.diag(values), kept_size
    raise FloatingPointError(f"the SVD did not converge in {MAX_RESTARTS} restarts")


def _orthonormalize(block: Dense) -> tuple[Dense, Dense]:
    orthonormal, triangle = qr(block, mode="economic", check_finite=False)
    return np.ascontiguousarray(orthonormal, np.float32), triangle


def _project_out(basis: Dense, block: Dense, threads: int) -> Any:
    """Subtract from `block` its projection on the rows of `basis`, and return the coefficients."""
    chunks = [slice(start, start + CHUNK_ROWS) for start in range(0, len(block), CHUNK_ROWS)]
    coefficients = sum(map_chunks(lambda rows: basis[:, rows] @ block[rows], chunks, threads))

    def subtract_projection(rows: slice) -> None:
        block[rows] -= basis[:, rows].T @ coefficients

    map_chunks(subtract_projection, chunks, threads)
    return coefficients


def _bind_matrix(matrix: Matrix, threads: int) -> Callable[[Dense], Dense]:
    """Return the function that multiplies `matrix` by a row-major block of `LANES` columns."""
    arrays, chunks = get_csr_arrays(matrix), split_rows(np.diff(matrix.indptr), CHUNK_ENTRIES)

    def multiply(block: Dense) -> Dense:
        result = np.zeros((matrix.shape[0], LANES), np.float32)
        map_chunks(
            lambda c: _multiply_rows(arrays, block, c.start, c.stop, result), chunks, threads
        )
        return result

    return multiply


@njit(cache=True, nogil=True)
def _multiply_rows(matrix: CsrArrays, block: Dense, start: int, stop: int, result: Dense) -> None:
    indptr, indices, data = matrix
    for row in range(start, stop):
        total = load(result, row, (0,))
        for entry in range(indptr[row], indptr[row + 1]):
            total = total + data[entry] * load(block, indices[entry], (0,))
        store(result, row, total)
