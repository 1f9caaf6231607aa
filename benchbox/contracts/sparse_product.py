"""The model of recommenders whose scores are a product with a sparse matrix."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from benchbox.contracts.arrays import FloatArray, IntArray

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@dataclass(frozen=True)
class SparseProduct:
    """A scoring function for `left @ right`, which is ranked without storing the scores.

    Scores are summed in single precision. An entry that is not stored is a score of 0.

    Attributes
    ----------
    left : csr_array of shape (users, n)
        For example, the training weights.
    right : csr_array or float array of shape (n, items)
        For example, item-to-item similarities.
    """

    left: csr_array[np.float32]
    right: csr_array[np.float32] | FloatArray

    def __call__(self, users: IntArray) -> FloatArray:
        """Return the dense scores, `len(users)` × items, of the given user indices."""
        scores = self.left[users] @ self.right
        return scores if isinstance(scores, np.ndarray) else scores.toarray()
