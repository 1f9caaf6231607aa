"""The exposure share, coverage and recall of each group of items."""

import numpy as np
from scipy.sparse import csc_array

from benchbox.contracts.arrays import FloatArray, IntArray
from benchbox.contracts.groups import Grouping
from benchbox.contracts.ranking import Ranking

ITEM_METRICS = "exposure-share", "coverage", "recall"


def count_exposure(exposure: IntArray, codes: IntArray, group_count: int) -> FloatArray:
    """Return each group's numbers of recommendations and of listed items, shape (2, groups)."""
    return np.array([np.bincount(codes, each, group_count) for each in (exposure, exposure > 0)])


def compute_recalls(ranking: Ranking, grouping: Grouping) -> csc_array[np.float64]:
    """Return shape (evaluated rows, groups), with an entry where the row has a relevant item."""
    truth, codes = ranking.ground_truth.tocoo(), grouping.codes
    rows = np.concatenate([truth.row, np.nonzero(ranking.hits)[0]])
    columns = codes[np.concatenate([truth.col, ranking.hit_items])]
    # One pass sums the relevant items, as the real part, and the hits, as the imaginary part.
    values = np.where(np.arange(len(rows)) < truth.nnz, 1, 1j)
    sums = csc_array((values, (rows, columns)), (truth.shape[0], len(grouping.names)))
    return csc_array((sums.data.imag / sums.data.real, sums.indices, sums.indptr), sums.shape)


def get_group_recalls(recalls: csc_array[np.float64], code: int) -> FloatArray:
    """Return one column of `compute_recalls`, with NaN for the rows without an entry."""
    entries, values = slice(*recalls.indptr[code : code + 2]), np.full(recalls.shape[0], np.nan)
    values[recalls.indices[entries]] = recalls.data[entries]
    return values
