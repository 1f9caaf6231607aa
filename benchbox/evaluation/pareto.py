"""Pareto sets."""

import numpy as np

from benchbox.contracts.arrays import FloatArray


def find_pareto_set(points: FloatArray) -> list[int]:
    """Return the indices of the finite rows that no other dominates, by falling first column.

    Higher is better in every column. Of equal rows, only the first is returned.
    """
    members: list[int] = []
    for index in np.lexsort(-points.T[::-1]).tolist():
        is_dominated = (points[members] >= points[index]).all(axis=1).any()
        if np.isfinite(points[index]).all() and not is_dominated:
            members.append(index)
    return members
