import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy.sparse import csr_array

from benchbox import SparseProduct
from benchbox.errors import ExperimentError
from benchbox.ranking.top_k import select_top_k, select_top_k_with_scores


def draw_integers(rng, shape, density, low):
    """Return small integers, whose sums are exact and often tie or cancel."""
    return (rng.integers(low, 4, shape) * (rng.random(shape) < density)).astype(np.float32)


@given(
    seed=st.integers(0, 1000),
    item_count=st.sampled_from([1, 7, 64, 700]),
    k=st.sampled_from([1, 10, 17, 100]),
    density=st.sampled_from([0.01, 0.04, 0.9]),
    low=st.sampled_from([-3, 1]),
    allowed_share=st.sampled_from([0.02, 0.5, 1]),
    is_dense=st.booleans(),
)
@example(seed=0, item_count=700, k=10, density=0.04, low=-3, allowed_share=0.02, is_dense=False)
@example(seed=0, item_count=700, k=10, density=0.04, low=1, allowed_share=1, is_dense=False)
def test_ranking_equals_a_stable_sort_of_the_dense_product(
    seed, item_count, k, density, low, allowed_share, is_dense
):
    rng = np.random.default_rng(seed)
    left = draw_integers(rng, (600, 9), 0.3, low)
    right = draw_integers(rng, (9, item_count), density, low)
    seen, allowed = rng.random((600, item_count)) < 0.1, rng.random(item_count) < allowed_share
    users = rng.permutation(600)[:550]
    model = SparseProduct(csr_array(left), right if is_dense else csr_array(right))
    np.testing.assert_array_equal(model(users), (left @ right)[users])

    masked = np.where(allowed & ~seen, left @ right, -np.inf)[users]
    masked = np.pad(masked, [(0, 0), (0, k)], constant_values=-np.inf)
    order = np.argsort(-masked, axis=1, kind="stable")[:, :k]
    expected_scores = np.take_along_axis(masked, order, axis=1)
    items, scores = select_top_k_with_scores(
        model, csr_array(seen), k, users=users, allowed=allowed, threads=2
    )
    np.testing.assert_array_equal(scores, expected_scores)
    np.testing.assert_array_equal(items, np.where(expected_scores > -np.inf, order, -1))


@pytest.mark.parametrize(
    ("right", "message"),
    [
        (np.ones((2, 4)), r"shapes \(2, 2\) and \(2, 4\) for 2 users and 3 items"),
        (np.full((2, 3), np.nan), "NaN or infinite"),
        (np.full((2, 3), 3e38), "NaN or infinite"),
    ],
)
def test_invalid_products_are_refused(right, message):
    model, seen = SparseProduct(csr_array(np.ones((2, 2))), right), csr_array((2, 3), dtype=bool)
    with pytest.raises(ExperimentError, match=message):
        select_top_k(model, seen, 2)
