"""Row ranges that depend on the data alone, so that results do not depend on the thread count."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

type Matrix = csr_array[np.float32]
#: indptr, indices and data. With unsigned indices, Numba emits no wraparound check.
type CsrArrays = tuple[NDArray[np.uint64], NDArray[np.uint32], NDArray[np.float32]]


def get_csr_arrays(matrix: Matrix) -> CsrArrays:
    indices = np.require(matrix.indices, np.int32, ["C", "W"]).view(np.uint32)
    return matrix.indptr.astype(np.uint64), indices, np.require(matrix.data, np.float32, ["C", "W"])


def stack_chunks(chunks: Sequence[CsrArrays], column_count: int) -> Matrix:
    """Return the matrix that has the rows of all `chunks`, in order."""
    row_sizes = np.concatenate([np.diff(indptr) for indptr, _, _ in chunks])
    dtype = np.int32 if row_sizes.sum() < 2**31 else np.int64
    indptr: Any = np.cumulative_sum(row_sizes, dtype=dtype, include_initial=True)
    indices = np.concatenate([chunk[1] for chunk in chunks]).view(np.int32)
    data = np.concatenate([chunk[2] for chunk in chunks])
    return csr_array((data, indices, indptr), shape=(len(row_sizes), column_count))


def replace_data(matrix: Matrix, data: NDArray[Any]) -> Matrix:
    """Return a matrix that shares the sparsity structure of `matrix` and holds `data`."""
    return csr_array((data.astype(np.float32), matrix.indices, matrix.indptr), shape=matrix.shape)


def split_rows(row_costs: NDArray[Any], chunk_cost: int) -> list[slice]:
    """Return at least one range of rows. A range exceeds `chunk_cost` by at most one row."""
    starts = np.flatnonzero(np.diff(np.cumsum(row_costs) // chunk_cost)) + 1
    return [slice(*bounds) for bounds in pairwise([0, *starts.tolist(), len(row_costs)])]


def map_chunks[C, R](function: Callable[[C], R], chunks: Sequence[C], threads: int) -> list[R]:
    if min(threads, len(chunks)) <= 1:
        return list(map(function, chunks))
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(function, chunks))
