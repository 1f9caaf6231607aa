"""Alternating least squares for implicit feedback.

Scores do not change when X becomes XA and Y becomes YA⁻ᵀ. Before each half-step one such change of
basis balances the two matrices (XᵀX = YᵀY), which minimises the regulariser, and whitens the fixed
matrix for the kernel. Chunk boundaries depend only on the data, and chunks are summed in order, so
the result is independent of the thread count.
"""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from threadpoolctl import ThreadpoolController

from benchbox import Factors
from benchbox_builtin.recommenders.als.kernel import (
    Workspace,
    allocate_workspace,
    copy_rows,
    solve_rows,
)
from benchbox_builtin.recommenders.als.products import (
    INDEX_PADDING,
    MAX_REGISTER_WIDTH,
    StoredArray,
)
from benchbox_builtin.recommenders.als.vectors import LANES, allocate_aligned, has_half_precision

type Matrix = NDArray[np.float64]
type Map = Callable[..., Iterator[Any]]

BLAS = ThreadpoolController().select(user_api="blas")
# Successive over-relaxation, with a factor that grows with the iteration number.
MAX_RELAXATION, RELAXATION_GROWTH = 1.8, 0.27
ROW_TOLERANCE = 0.06
MAX_ROW_STEPS = 64
CHUNK_WORK = 1 << 21
#: Each chunk returns a Gram matrix, so its work is at least this multiple of that matrix's size.
MIN_CHUNK_GRAMS = 256
MAX_CHUNK_COUNT = 256
#: From this product of pairs and factors on, fetching the fixed rows from memory limits the kernel.
MIN_HALF_PRECISION_WORK = 1 << 25
#: Above this mean confidence, rounding errors become a noticeable part of the loss.
MAX_HALF_PRECISION_CONFIDENCE = 1000
#: A half-precision number of this size has seven significant bits left.
MIN_HALF_PRECISION_VALUE = 2**-17


class FactorMatrix:
    """The user or item factors in the current basis, with their confidences."""

    def __init__(self, confidences: csr_array[np.float32], factors: int) -> None:
        self.row_starts = confidences.indptr.astype(np.int64)
        self.columns = np.pad(confidences.indices.astype(np.int32, copy=False), (0, INDEX_PADDING))
        self.confidences = np.require(confidences.data, np.float32, "W")
        self.padded = allocate_aligned(confidences.shape[0], -(-factors // LANES) * LANES)
        self.factors = self.padded[:, :factors]
        #: What the other matrix's half-step reads: `padded`, or its copy in half precision.
        self.whitened: StoredArray = self.padded
        self.squared_norms = np.zeros(len(self.padded), np.float32)
        width = self.padded.shape[1]
        self._lines = (0,) * (width // LANES) if width <= MAX_REGISTER_WIDTH else None
        work = (self.row_starts + np.arange(len(self.row_starts)) * (4 + factors // 8)) * factors
        chunk_work = max(CHUNK_WORK, MIN_CHUNK_GRAMS * factors**2)
        chunk_count = min(MAX_CHUNK_COUNT, 2 * int(work[-1] // (2 * chunk_work)) or 1)
        bounds = np.unique(np.searchsorted(work, np.linspace(0, work[-1], chunk_count + 1)))
        self.chunks = [slice(*pair) for pair in pairwise(bounds)]
        self._workspaces: dict[int, Workspace] = {}

    def change_basis(self, change: NDArray[np.float32], chunk: slice) -> None:
        self.factors[chunk] = self.factors[chunk] @ change

    def choose_precision(self, allows_half: bool, whitened_gram: Matrix) -> None:
        """Half precision would underflow if the regulariser has shrunk every factor."""
        if not allows_half or whitened_gram.max() < len(self.padded) * MIN_HALF_PRECISION_VALUE**2:
            self.whitened = self.padded
        elif self.whitened is self.padded:
            self.whitened = allocate_aligned(len(self.padded), self.padded.shape[1], np.uint16)

    def whiten(self, change: NDArray[np.float32], chunk: slice) -> None:
        self.change_basis(change, chunk)
        self.squared_norms[chunk] = np.vecdot(self.padded[chunk], self.padded[chunk])
        if self.whitened is not self.padded:
            copy_rows(self.whitened[chunk], self.padded[chunk], self._lines)

    def solve_chunk(
        self, fixed: FactorMatrix, change: NDArray[np.float32], relaxation: float, chunk: slice
    ) -> tuple[float, NDArray[np.float32]]:
        """Update a chunk, and compute its loss and Gram matrix while it is in the CPU cache."""
        self.change_basis(change, chunk)
        loss = solve_rows(
            self.padded[chunk],
            fixed.whitened,
            fixed.squared_norms,
            self.row_starts[chunk.start : chunk.stop + 1],
            self.columns,
            self.confidences,
            self._get_workspace(),
            self._lines,
            relaxation,
            ROW_TOLERANCE,
            MAX_ROW_STEPS,
        )
        return loss, self.factors[chunk].T @ self.factors[chunk]

    def _get_workspace(self) -> Workspace:
        if (thread := threading.get_ident()) not in self._workspaces:
            max_length = np.diff(self.row_starts).max()
            self._workspaces[thread] = allocate_workspace(self.padded.shape[1], max_length)
        return self._workspaces[thread]


def fit_factors(
    confidences: csr_array[np.float32],
    *,
    factors: int,
    regularization: float,
    iterations: int,
    tolerance: float,
    seed: int,
    threads: int,
    progress: Callable[[int, int], None],
    initial: Factors | None = None,
) -> Factors:
    """Iterate from `initial`, or from random item factors, until the loss has converged."""
    users, items = FactorMatrix(confidences, factors), FactorMatrix(confidences.T.tocsr(), factors)
    if not confidences.nnz:
        return Factors(users.factors, items.factors)
    empty_loss = confidences.data.sum(dtype=np.float64)
    allows_half = bool(
        confidences.nnz * factors >= MIN_HALF_PRECISION_WORK
        and empty_loss <= MAX_HALF_PRECISION_CONFIDENCE * confidences.nnz
        and has_half_precision()
    )
    if initial:
        users.factors[:], items.factors[:] = initial
        # This function returns balanced factors, whose Gram matrices are diagonal.
        other_gram = np.square(users.factors).sum(axis=0, dtype=np.float64)
    else:
        listener_counts = np.diff(items.row_starts).astype(np.float32)
        items.factors[:] = np.random.default_rng(seed).random(items.factors.shape, np.float32) - 0.5
        items.factors *= np.sqrt(listener_counts / listener_counts.sum())[:, None]
        other_gram = np.ones(factors)
    with BLAS.limit(limits=1), _create_mapper(threads) as map_chunks:
        gram = (items.factors.T @ items.factors).astype(np.float64)
        loss = np.inf
        for iteration in range(iterations):
            previous_loss = loss
            for solved, fixed in (users, items), (items, users):
                fixed_change, solved_change, spectrum = _rebalance(gram, other_gram, regularization)
                other_gram = _divide_or_zero(spectrum, spectrum + regularization)
                fixed.choose_precision(allows_half, other_gram)
                list(map_chunks(partial(fixed.whiten, fixed_change), fixed.chunks))
                relaxation = min(MAX_RELAXATION, 1 + RELAXATION_GROWTH * iteration**0.5)
                solve = partial(solved.solve_chunk, fixed, solved_change, relaxation)
                loss, gram = regularization * spectrum.sum(), np.zeros_like(gram)
                for chunk_loss, chunk_gram in map_chunks(solve, solved.chunks):
                    loss += chunk_loss
                    gram += chunk_gram
            if not np.isfinite(loss):
                raise OverflowError("the confidences are too large for single precision")
            progress(iteration + 1, iterations)
            if previous_loss - loss <= tolerance * loss * _get_tolerance_scale(loss, empty_loss):
                break
        item_change, user_change, _ = _rebalance(gram, other_gram, None)
        for matrix, change in (items, item_change), (users, user_change):
            list(map_chunks(partial(matrix.change_basis, change), matrix.chunks))
    return Factors(users.factors, items.factors)


def _get_tolerance_scale(loss: float, empty_loss: float) -> float:
    """With large weights the loss converges slowly, long after the rankings stop improving."""
    return float(np.clip(0.6 * min(10, empty_loss / max(loss, 1e-30)) ** 4, 1, 200))


def _rebalance(
    gram: Matrix, other_gram: Matrix, regularization: float | None
) -> tuple[NDArray[np.float32], NDArray[np.float32], Matrix]:
    """Return the changes of basis for two factor matrices, and the singular values of XYᵀ.

    The first has the Gram matrix `gram`. The second was whitened last, so its Gram matrix is the
    diagonal `other_gram`. With a `regularization`, the first is whitened as well as balanced.
    """
    root = np.sqrt(other_gram)
    eigenvalues, rotation = np.linalg.eigh(gram * np.outer(root, root))
    # Factors beyond the rank of the data are set to zero.
    spectrum = np.sqrt(np.where(eigenvalues > 1e-12 * eigenvalues[-1], eigenvalues, 0))
    scales = np.sqrt(spectrum * (1 if regularization is None else spectrum + regularization))
    first = _divide_or_zero(root[:, None] * rotation, scales)
    second = _divide_or_zero(rotation * scales, root[:, None])
    return first.astype(np.float32), second.astype(np.float32), spectrum


def _divide_or_zero(numerator: Matrix, denominator: Matrix) -> Matrix:
    return np.divide(numerator, denominator, out=np.zeros_like(numerator), where=denominator > 0)


@contextmanager
def _create_mapper(threads: int) -> Iterator[Map]:
    with ThreadPoolExecutor(threads) as pool:
        yield lambda f, chunks: (pool.map if min(threads, len(chunks)) > 1 else map)(f, chunks)
