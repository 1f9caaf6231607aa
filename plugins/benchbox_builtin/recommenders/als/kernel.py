"""The least-squares problem of each row, in a basis where the fixed factors have YᵀY + λI = I.

There a row's system is (I + Yᵤᵀ(C − I)Yᵤ)x = Yᵤᵀc: conjugate gradients need no f × f product, and
pairs with a confidence of 1 drop out of every step.

The few pairs with the highest confidences make the system stiff. The system of those pairs alone is
inverted with the Sherman-Morrison formula and used as the preconditioner, which halves the steps.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from benchbox_builtin.recommenders.als.products import (
    INDEX_PADDING,
    FloatArray,
    IndexArray,
    LineCount,
    Row,
    StoredArray,
    add_rows,
    combine_rows,
    compile_inline,
    compile_kernel,
    compute_dot,
    multiply_rows,
    scale_row,
)
from benchbox_builtin.recommenders.als.vectors import allocate_aligned

ZERO, ONE = np.float32(0), np.float32(1)
MAX_STIFF_COUNT = 16
#: A pair's stiffness is (c − 1)‖y‖². Above the maximum, float32 cannot invert the system.
MIN_STIFFNESS, MAX_STIFFNESS = np.float32(1), np.float32(1e4)
#: The rows of `Workspace.vectors`, after those of the preconditioner. They are NumPy integers,
#: because Numba compiles a function once for each Python constant that it receives.
_ROWS: Any = MAX_STIFF_COUNT + np.arange(6)
X, RESIDUAL, PRECONDITIONED, DIRECTION, PRODUCT, UPDATE = _ROWS
#: A block of rows is read twice, so it must fit in the first-level cache.
BLOCK_SIZE = 16


class Workspace(NamedTuple):
    vectors: FloatArray
    scores: FloatArray
    #: The current row's pairs whose confidence c is not 1, with their c − 1.
    weighted_columns: IndexArray
    excesses: FloatArray
    stiffnesses: FloatArray
    #: The preconditioner is I + Σ coefficient · vvᵀ, over the first rows v of `vectors`.
    stiff_indices: IndexArray
    coefficients: FloatArray


def allocate_workspace(width: int, max_length: int) -> Workspace:
    """Return the scratch arrays for rows with up to `max_length` pairs."""
    return Workspace(
        allocate_aligned(UPDATE + 1, width),
        np.zeros(BLOCK_SIZE + 3, np.float32),
        np.zeros(max_length + INDEX_PADDING, np.int32),
        np.zeros(max_length, np.float32),
        np.zeros(max_length, np.float32),
        np.arange(MAX_STIFF_COUNT + INDEX_PADDING, dtype=np.int32) % MAX_STIFF_COUNT,
        np.zeros(MAX_STIFF_COUNT, np.float32),
    )


@partial(compile_kernel, cache=True, nogil=True)
def solve_rows(
    rows: FloatArray,
    fixed: StoredArray,
    squared_norms: FloatArray,
    row_starts: NDArray[np.int64],
    columns: IndexArray,
    confidences: FloatArray,
    workspace: Workspace,
    lines: LineCount,
    relaxation: float,
    tolerance: float,
    max_steps: int,
) -> float:
    """Update `rows` in place, and return their part of the loss. `columns` must be padded."""
    work, scores, weighted_columns, excesses, stiffnesses, stiff_indices, coefficients = workspace
    loss = 0.0
    for row in range(len(rows)):
        scale_row(work, X, ONE, rows, row, lines)
        scale_row(work, RESIDUAL, -ONE, rows, row, lines)
        row_loss, weighted_count = np.float64(compute_dot(work, X, X, lines)), np.uint64(0)
        for start in range(row_starts[row], row_starts[row + 1], BLOCK_SIZE):
            count = min(BLOCK_SIZE, row_starts[row + 1] - start)
            block_columns, block_confidences = columns[start:], confidences[start:]
            multiply_rows(scores, fixed, block_columns, count, work, X, lines)
            for n in range(count):
                confidence, score = block_confidences[n], scores[n]
                weighted_error = confidence * (ONE - score)
                row_loss += weighted_error * (ONE - score) - score * score
                scores[n] = weighted_error + score
                weighted_columns[weighted_count] = block_columns[n]
                excesses[weighted_count] = confidence - ONE
                weighted_count += np.uint64(confidence != ONE)
            add_rows(scores, fixed, block_columns, count, work, RESIDUAL, lines)

        for entry in range(weighted_count):
            stiffnesses[entry] = excesses[entry] * squared_norms[np.uint64(weighted_columns[entry])]
        threshold, stiff_count = _find_threshold(stiffnesses, weighted_count), np.int64(0)
        for entry in range(weighted_count if threshold < np.inf else np.uint64(0)):
            if stiffnesses[entry] > threshold:
                scale_row(work, PRODUCT, ONE, fixed, np.int64(weighted_columns[entry]), lines)
                inverse = work, stiff_indices, coefficients, stiff_count
                _apply_update(work, stiff_count, PRODUCT, inverse, scores, lines)
                # Reducing stiffness only to the other pairs' level clusters the eigenvalues.
                fraction = min(ONE, np.float32(3) / threshold, MAX_STIFFNESS / stiffnesses[entry])
                excess = fraction * excesses[entry]
                curvature = ONE + excess * compute_dot(work, PRODUCT, stiff_count, lines)
                coefficients[stiff_count] = -excess / curvature
                stiff_count += 1

        inverse = work, stiff_indices, coefficients, stiff_count
        system = fixed, weighted_columns, excesses, np.int64(weighted_count)
        scale_row(work, DIRECTION, ZERO, rows, row, lines)
        scale_row(work, UPDATE, ZERO, rows, row, lines)
        norm, decrease, total_decrease = ONE, ONE, 0.0
        for step in range(max_steps):
            _apply_update(work, PRECONDITIONED, RESIDUAL, inverse, scores, lines)
            previous_norm, norm = norm, compute_dot(work, RESIDUAL, PRECONDITIONED, lines)
            # With confidences of 1 or more, `norm` bounds the remaining decrease of the loss.
            if norm < 1e-20 or (step and min(norm, step * decrease) <= tolerance * total_decrease):
                break
            combine_rows(work, DIRECTION, PRECONDITIONED, norm / previous_norm, DIRECTION, lines)
            _apply_update(work, PRODUCT, DIRECTION, system, scores, lines)
            curvature = compute_dot(work, DIRECTION, PRODUCT, lines)
            if curvature <= 0:
                break
            step_size = norm / curvature
            combine_rows(work, UPDATE, UPDATE, step_size, DIRECTION, lines)
            combine_rows(work, RESIDUAL, RESIDUAL, -step_size, PRODUCT, lines)
            decrease = step_size * norm
            total_decrease += decrease

        combine_rows(work, X, X, np.float32(relaxation), UPDATE, lines)
        scale_row(rows, row, ONE, work, X, lines)
        loss += row_loss - relaxation * (2 - relaxation) * total_decrease
    return loss


@partial(compile_kernel, cache=True, nogil=True)
def copy_rows(output: StoredArray, rows: FloatArray, lines: LineCount) -> None:
    """NumPy's conversion to half precision is not vectorized."""
    for row in range(len(rows)):
        scale_row(output, row, ONE, rows, row, lines)


@compile_inline
def _apply_update(
    work: FloatArray,
    target: Row,
    source: int,
    update: tuple[StoredArray, IndexArray, FloatArray, Any],
    scores: FloatArray,
    lines: LineCount,
) -> None:
    """Set `work[target]` to (I + Σ weight · yyᵀ) `work[source]`, over the rows y of `update`."""
    matrix, indices, weights, row_count = update
    scale_row(work, target, ONE, work, source, lines)
    for start in range(0, row_count, BLOCK_SIZE):
        count, block, block_weights = (
            min(BLOCK_SIZE, row_count - start),
            indices[start:],
            weights[start:],
        )
        multiply_rows(scores, matrix, block, count, work, source, lines)
        for n in range(count):
            scores[n] *= block_weights[n]
        add_rows(scores, matrix, block, count, work, target, lines)


@compile_inline
def _find_threshold(stiffnesses: FloatArray, count: np.uint64) -> np.float32:
    """Return a stiffness above which inverting the pairs costs about one step, or inf if none."""
    threshold, max_count = MIN_STIFFNESS, min(MAX_STIFF_COUNT, 1.5 * np.sqrt(count))
    while True:
        stiff_count = np.int32(0)
        for entry in range(count):
            stiff_count += stiffnesses[entry] > threshold
        if stiff_count <= max_count:
            return threshold if stiff_count else np.float32(np.inf)
        threshold *= np.float32(1.5)
