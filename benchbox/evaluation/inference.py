"""The significance level, and p-values from margins."""

from collections.abc import Callable

import numpy as np

from benchbox.contracts.arrays import FloatArray

ALPHA = 0.05


def find_p_value(difference: float, get_margin: Callable[[float], float]) -> float:
    """Return the alpha at which `get_margin(alpha)` equals `difference`, or at least 1e-16."""
    if difference <= 0:
        return 1.0
    low, high = -16.0, 0.0
    for _ in range(32):
        middle = (low + high) / 2
        low, high = (middle, high) if get_margin(10**middle) > difference else (low, middle)
    return float(10**high)


def adjust_holm(p_values: FloatArray) -> FloatArray:
    """Return Holm-corrected p-values. NaN stands for a test that did not run."""
    order = np.argsort(p_values)[: np.isfinite(p_values).sum()]
    corrected = np.full(len(p_values), np.nan)
    corrected[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return corrected.clip(max=1)
