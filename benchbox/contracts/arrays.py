"""The array types of the contracts."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]
type FloatArray = NDArray[np.floating[Any]]
type IntArray = NDArray[np.integer[Any]]
type BoolArray = NDArray[np.bool_]


def make_read_only[A: Array](array: A) -> A:
    """A read-only view: several plugins are handed the same input."""
    view = array.view()
    view.flags.writeable = False
    return view
