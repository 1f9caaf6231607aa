"""Products of a vector with some rows of a matrix. Vectors are rows of a workspace.

`lines` is a tuple whose length is the width in cache lines, if a vector fits in the registers. If
it is None, four rows are processed together, so that each line of the vector is loaded less often.
Numba's cache does not track this file: after an edit, delete the `__pycache__` beside it.
"""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from numba import njit
from numpy.typing import NDArray

from benchbox_builtin.recommenders.als.vectors import (
    LANES,
    load,
    load_line,
    prefetch,
    prefetch_line,
    store,
    store_line,
    sum_lanes,
)

type FloatArray = NDArray[np.float32]
#: Single precision, or half precision as uint16.
type StoredArray = NDArray[np.float32 | np.uint16]
type IndexArray = NDArray[np.int32]
type Row = int | np.int64
type LineCount = tuple[int, ...] | None

MAX_REGISTER_WIDTH = 4 * LANES
PREFETCH_DISTANCE = 24
#: `indices` must have this many valid entries past those that are used, and `scores` three.
INDEX_PADDING = PREFETCH_DISTANCE + 3


def compile_kernel[F: Callable[..., Any]](function: F, **options: Any) -> F:
    """Compile without reference counting, which costs more than a short row, or allocation."""
    options |= {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
    return cast("F", njit(function, **options))


def compile_inline[F: Callable[..., Any]](function: F) -> F:
    return compile_kernel(function, forceinline=True, no_cpython_wrapper=True)


@compile_inline
def combine_rows(
    output: FloatArray, row: int, left: int, scale: Any, right: int, lines: LineCount
) -> None:
    """Set `output[row]` to `output[left] + scale * output[right]`."""
    for line in range(count_lines(output, lines)):
        total = load_line(output, left, line) + scale * load_line(output, right, line)
        store_line(output, row, line, total)


@compile_inline
def scale_row(
    output: StoredArray, row: Row, scale: Any, matrix: StoredArray, source: Row, lines: LineCount
) -> None:
    """Set `output[row]` to `scale * matrix[source]`."""
    for line in range(count_lines(output, lines)):
        store_line(output, row, line, scale * load_line(matrix, source, line))


@compile_inline
def compute_dot(work: FloatArray, left: Row, right: Row, lines: LineCount) -> Any:
    total = load_line(work, left, 0) * load_line(work, right, 0)
    for line in range(1, count_lines(work, lines)):
        total = total + load_line(work, left, line) * load_line(work, right, line)
    return sum_lanes(total)


@compile_inline
def multiply_rows(
    scores: FloatArray,
    matrix: StoredArray,
    indices: IndexArray,
    count: int,
    work: FloatArray,
    source: int,
    lines: LineCount,
) -> None:
    """Set `scores[:count]` to `matrix[indices[:count]] @ work[source]`."""
    if lines is not None:
        vector = load(work, source, lines)
        for n in range(count):
            prefetch(matrix, indices[n + PREFETCH_DISTANCE], lines)
            scores[n] = sum_lanes(vector * load(matrix, indices[n], lines))
        return
    for n in range(0, count, 4):
        a, b, c, d = _get_four(indices, n)
        ahead = _get_four(indices, n + PREFETCH_DISTANCE)
        p = q = r = s = 0 * load_line(work, source, 0)
        for line in range(count_lines(work, lines)):
            prefetch_line(matrix, ahead[0], line)
            prefetch_line(matrix, ahead[1], line)
            part = load_line(work, source, line)
            p, q = p + part * load_line(matrix, a, line), q + part * load_line(matrix, b, line)
            r, s = r + part * load_line(matrix, c, line), s + part * load_line(matrix, d, line)
        scores[n], scores[n + 1] = sum_lanes(p), sum_lanes(q)
        scores[n + 2], scores[n + 3] = sum_lanes(r), sum_lanes(s)


@compile_inline
def add_rows(
    scores: FloatArray,
    matrix: StoredArray,
    indices: IndexArray,
    count: int,
    work: FloatArray,
    target: Row,
    lines: LineCount,
) -> None:
    """Add `scores[:count] @ matrix[indices[:count]]` to `work[target]`."""
    if lines is not None:
        vector = load(work, target, lines)
        for n in range(count):
            vector = vector + scores[n] * load(matrix, indices[n], lines)
        store(work, target, vector)
        return
    scores[count] = scores[count + 1] = scores[count + 2] = 0
    for n in range(0, count, 4):
        (a, b, c, d), (p, q, r, s) = _get_four(indices, n), _get_four(scores, n)
        ahead = _get_four(indices, n + PREFETCH_DISTANCE)
        for line in range(count_lines(work, lines)):
            prefetch_line(matrix, ahead[2], line)
            prefetch_line(matrix, ahead[3], line)
            part = load_line(work, target, line)
            part = part + p * load_line(matrix, a, line) + q * load_line(matrix, b, line)
            part = part + r * load_line(matrix, c, line) + s * load_line(matrix, d, line)
            store_line(work, target, line, part)


@compile_inline
def count_lines(matrix: StoredArray, lines: LineCount) -> int:
    if lines is not None:
        return len(lines)
    return int(matrix.shape[1] // LANES)


@compile_inline
def _get_four(values: Any, first: int) -> tuple[Any, Any, Any, Any]:
    return values[first], values[first + 1], values[first + 2], values[first + 3]
