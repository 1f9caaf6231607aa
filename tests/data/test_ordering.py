import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from benchbox.data.ordering import compute_quantile, compute_stable_order


@given(st.lists(st.tuples(*[st.sampled_from([0, 1, 7, 2**20, 2**32 - 1])] * 3), min_size=1))
def test_packed_sorting_equals_lexsort(rows):
    keys = np.array(rows).T
    assert compute_stable_order(*keys).tolist() == np.lexsort(keys[::-1]).tolist()


@given(st.lists(st.integers(0, 2**32 - 2), min_size=1), st.floats(0, 0.999))
def test_the_streamed_quantile_equals_sorting(values, share):
    parts = [(part, None) for part in np.array_split(np.array(values), 3)]
    assert compute_quantile(lambda: parts, share) == sorted(values)[int(share * len(values))]
