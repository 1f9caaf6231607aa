import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array, eye_array

from benchbox import Factors
from benchbox.contracts.arrays import make_read_only
from benchbox.errors import ExperimentError
from benchbox.ranking.top_k import select_top_k, select_top_k_with_scores


def rank_by_full_sort(scores, seen, allowed, k):
    top_items = np.full((len(scores), k), -1)
    for user, row in enumerate(scores):
        items = [item for item in range(len(row)) if allowed[item] and not seen[user, item]]
        best = sorted(items, key=lambda item: (-row[item], item))[:k]
        top_items[user, : len(best)] = best
    return top_items


@given(
    seed=st.integers(0, 10**6),
    items=st.sampled_from([1, 4, 33, 200, 1500]),
    k=st.sampled_from([1, 3, 10, 100]),
    scale=st.sampled_from([1.0, 2.0**-70, 2.0**70]),
    rounded=st.booleans(),
)
def test_every_path_equals_a_full_sort_ties_included(seed, items, k, scale, rounded):
    rng = np.random.default_rng(seed)
    users, rows = rng.normal(size=(9, 3)), rng.normal(size=(items, 3)) * rng.pareto(2, (items, 1))
    if rounded:  # many exact ties, and rows of zeros
        users, rows = users.round(), rows.round()
    scores = (users * scale) @ (rows * scale).T
    seen, allowed = rng.random(scores.shape) < rng.random((9, 1)), rng.random(items) < 0.9
    expected = rank_by_full_sort(scores, seen, allowed, k)
    expected_scores = np.where(expected < 0, -np.inf, np.take_along_axis(scores, expected, 1))
    coordinates = tuple(np.indices(scores.shape).reshape(2, -1))
    sparse_scores = csr_array((scores.ravel(), coordinates))
    for model in (
        Factors(users * scale, rows * scale),
        scores.__getitem__,
        sparse_scores.__getitem__,
    ):
        top = select_top_k_with_scores(model, csr_array(seen), k, allowed=allowed, threads=2)
        assert top.items.tolist() == expected.tolist()
        np.testing.assert_allclose(top.scores, expected_scores, rtol=1e-9)


@pytest.mark.parametrize("scale", [1, 2.0**-29, 2.0**29, 2.0**-100, 2.0**100])
@pytest.mark.parametrize("block_size", [4, 2**31], ids=["32-bit keys", "64-bit keys"])
@pytest.mark.parametrize("order", "CF")
def test_strided_read_only_factors_in_single_precision_equal_a_full_sort(
    monkeypatch, scale, block_size, order
):
    monkeypatch.setattr("benchbox.ranking.factors.USERS_PER_BLOCK", block_size)
    rng = np.random.default_rng(0)
    padded = (np.array(rng.normal(size=(n, 8)) * scale, np.float32, order=order) for n in (10, 700))
    users, items = (make_read_only(factors)[:, :5] for factors in padded)
    seen, allowed = rng.random((10, 700)) < 0.5, rng.random(700) < 0.9
    expected = rank_by_full_sort(users.astype(float) @ items.T, seen, allowed, 20)
    actual = select_top_k(Factors(users, items), csr_array(seen), 20, allowed=allowed)
    assert actual.tolist() == expected.tolist()


def test_scores_that_single_precision_cannot_tell_apart_are_ordered():
    model = Factors(np.ones((1, 1)), 2.0**30 + np.arange(300.0)[:, None])
    assert select_top_k(model, csr_array((1, 300), dtype=bool), 2).tolist() == [[299, 298]]


def test_a_short_list_stays_short_and_seen_items_stay_out_whatever_the_scores():
    seen = csr_array([[True, True, True, False]])
    assert select_top_k(lambda users: np.array([[0, 0, 0, -5.0]]), seen, 3).tolist() == [
        [3, -1, -1]
    ]


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (lambda users: np.array([[1, np.nan]]), "NaN"),
        (lambda users: np.ones(2), "shape"),
        (Factors(np.ones((1, 2)), np.ones((3, 2))), "shapes"),
        (Factors(np.ones((1, 1)), np.full((2, 1), np.inf)), "infinite"),
        (None, "not Factors"),
    ],
)
def test_an_invalid_model_raises_an_error(model, message):
    with pytest.raises(ExperimentError, match=message):
        select_top_k(model, csr_array((1, 2), dtype=bool), 1)


def test_nothing_is_dense_over_users_and_items():
    size = 100_000
    seen, model = eye_array(size, dtype=bool, format="csr"), Factors(*[np.ones((size, 1))] * 2)
    tracemalloc.start()
    top_items = select_top_k(model, seen, 2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert top_items[[0, 1, -1]].tolist() == [[1, 2], [0, 2], [0, 1]]
    assert peak < 2**30
