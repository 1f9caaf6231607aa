"""Item-to-item weights from the order of plays within sessions."""

import numpy as np
from scipy.sparse import csr_array

from benchbox import Sequences


def compute_transitions(sequences: Sequences) -> csr_array[np.float64]:
    transitions = _sum_inverse_distances(sequences, 1)
    transitions.data /= transitions.sum(axis=1).repeat(np.diff(transitions.indptr))
    return transitions


def compute_rules(sequences: Sequences, max_distance: int, k: int) -> csr_array[np.float32]:
    """Keep each item's k heaviest rules. Ties go to the lower index."""
    from benchbox_builtin.recommenders.sparse.pruning import prune_rows

    rules = _sum_inverse_distances(sequences, max_distance)
    arrays = rules.indptr.astype(np.uint64), rules.indices.astype(np.uint32)
    starts, items, weights = prune_rows(
        (*arrays, rules.data.astype(np.float32)), min(k, sequences.item_count)
    )
    return csr_array((weights, items.astype(np.int32), starts.astype(np.int64)), rules.shape)


def _sum_inverse_distances(sequences: Sequences, max_distance: int) -> csr_array[np.float64]:
    items, shape = sequences.items, (sequences.item_count, sequences.item_count)
    is_continued = np.append(~sequences.is_session_start, False)
    sources, total = np.arange(len(items)), csr_array(shape, dtype=np.float64)
    for distance in range(1, max_distance + 1):
        if not len(sources := sources[is_continued[sources + distance]]):
            break
        counts = csr_array(
            (np.ones(len(sources)), (items[sources], items[sources + distance])), shape
        )
        total = total + counts / distance
    return total
