"""Each baseline against a plain NumPy version of its definition."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array, random_array
from threadpoolctl import threadpool_limits

from benchbox import Factors, SparseProduct, Training, testing
from benchbox_builtin.recommenders.bpr import fit_bpr
from benchbox_builtin.recommenders.linear import fit_ease, fit_pure_svd, fit_slim, slim
from benchbox_builtin.recommenders.neighbors import cosine, fit_item_knn, fit_rp3beta, fit_user_knn
from benchbox_builtin.recommenders.sparse import product
from benchbox_builtin.recommenders.sparse.chunks import get_csr_arrays, stack_chunks
from benchbox_builtin.recommenders.sparse.pruning import prune_rows

BASELINES = [fit_ease, fit_item_knn, fit_user_knn, fit_rp3beta, fit_slim, fit_pure_svd, fit_bpr]
SEEDS = st.integers(0, 1000)
WEIGHTINGS = st.sampled_from(["none", "tf-idf", "bm25"])


@pytest.fixture(autouse=True, scope="module")
def limit_blas_threads():
    """The reference versions multiply many small matrices, which threads only slow down."""
    with threadpool_limits(1):
        yield


def draw_weights(seed, user_count=40, item_count=30, density=0.2):
    """Return weights with skewed popularity, one empty row and one empty column."""
    rng = np.random.default_rng(seed)
    probabilities = density * rng.exponential(size=item_count)
    weights = rng.uniform(0.5, 5, (user_count, item_count))
    weights *= rng.random(weights.shape) < probabilities
    weights[3] = weights[:, 5] = 0
    return weights.astype(np.float32).astype(float)


def make_training(weights, **fields):
    return Training(weights=csr_array(weights, dtype=np.float32), **fields)


def compute_scores(fit, training, **options):
    model = fit(training, **options)
    if isinstance(model, Factors):
        return model.users @ model.items.T
    return model(np.arange(training.weights.shape[0]))


def keep_top_k(matrix, k):
    ranks = np.argsort(np.argsort(-matrix, axis=1, kind="stable"), axis=1)
    return np.where(ranks < k, matrix, 0)


def divide(numerator, denominator):
    return numerator / np.where(denominator > 0, denominator, 1)


def compute_cosine_neighbors(rows, k, shrink, weighting):
    count, frequencies = len(rows), (rows > 0).sum(axis=0)
    if weighting == "tf-idf":
        rows = np.sqrt(rows) * np.log(1 + divide(count, frequencies))
    elif weighting == "bm25":
        lengths = rows.sum(axis=1, keepdims=True)
        rows = 2.2 * rows / (rows + 1.2 * (0.25 + 0.75 * lengths / lengths.mean()))
        rows = rows * np.log(1 + (count - frequencies + 0.5) / (frequencies + 0.5))
    norms = np.linalg.norm(rows, axis=1)
    similarities = divide(rows @ rows.T, np.outer(norms, norms) + shrink)
    np.fill_diagonal(similarities, 0)
    return keep_top_k(similarities, k)


@given(SEEDS, st.integers(1, 40), st.sampled_from([0.5, 10]), WEIGHTINGS)
def test_knn_equals_its_definition(seed, k, shrink, weighting):
    weights = draw_weights(seed)
    training, options = make_training(weights), {"k": k, "shrink": shrink, "weighting": weighting}
    expected = weights @ compute_cosine_neighbors(weights.T, **options).T
    actual = compute_scores(fit_item_knn, training, weighted=True, **options)
    assert actual == pytest.approx(expected, rel=1e-4)
    expected = compute_cosine_neighbors(weights, **options) @ weights
    assert compute_scores(fit_user_knn, training, **options) == pytest.approx(expected, rel=1e-4)


def test_item_knn_is_binary_by_default_and_ties_go_to_the_lower_index():
    # Items 1, 2 and 3 all have cosine 1/√3 with item 0.
    training = make_training([[9, 0, 0, 2], [1, 0, 7, 0], [4, 3, 0, 0]])
    similarities = fit_item_knn(training, k=2).right.toarray()
    assert similarities[:, 0] == pytest.approx([0, 3**-0.5, 3**-0.5, 0], rel=1e-5)
    assert compute_scores(fit_item_knn, training, k=2)[:, 0] == pytest.approx(
        [0, 3**-0.5, 3**-0.5], rel=1e-5
    )


def test_item_knn_has_exactly_the_similarities_of_recbole():
    module = pytest.importorskip("recbole.model.general_recommender.itemknn")
    training = make_training(draw_weights(0))
    computation = module.ComputeSimilarity(training.weights.sign(), topk=100)
    expected = computation.compute_similarity()[1].toarray()
    np.testing.assert_array_equal(fit_item_knn(training).right.toarray(), expected)


@given(SEEDS, st.integers(1, 40), st.floats(0.1, 2), st.floats(0, 1), st.booleans())
def test_rp3beta_equals_its_definition(seed, k, alpha, beta, normalize):
    weights = draw_weights(seed)
    degrees = (weights > 0).sum(axis=0)
    to_users = divide(weights.T > 0, degrees[:, None]) ** alpha
    to_items = divide(weights, weights.sum(axis=1, keepdims=True)) ** alpha
    transitions = divide(to_users @ to_items, degrees**beta)
    np.fill_diagonal(transitions, 0)
    transitions = keep_top_k(transitions, k)
    if normalize:
        transitions = divide(transitions, transitions.sum(axis=1, keepdims=True))
    # Rounding decides between columns' equal entries, so their sorted values are compared.
    expected = np.sort(keep_top_k(transitions.T, k))
    model = fit_rp3beta(make_training(weights), k=k, alpha=alpha, beta=beta, normalize=normalize)
    assert np.sort(model.right.toarray().T) == pytest.approx(expected, rel=1e-4)
    assert model.right.data == pytest.approx(transitions[model.right.tocoo().coords], rel=1e-4)
    np.testing.assert_array_equal(model.left.toarray(), weights)


@pytest.mark.parametrize("shape", [(90, 70), (60, 70), (20, 70)])
@pytest.mark.parametrize("exponent", [1, 7])
def test_ease_equals_a_ridge_regression_per_item_even_with_heavy_weights(shape, exponent):
    weights = (draw_weights(1, *shape) ** exponent).astype(np.float32).astype(float)
    expected = np.zeros(shape)
    for item in range(shape[1]):
        others = np.delete(weights, item, axis=1)
        design = np.vstack([others, np.sqrt(3) * np.eye(shape[1] - 1)])
        target = np.append(weights[:, item], np.zeros(shape[1] - 1))
        expected[:, item] = others @ np.linalg.lstsq(design, target)[0]
    actual = compute_scores(fit_ease, make_training(weights), regularization=3)
    assert actual == pytest.approx(expected, abs=1e-5 * abs(expected).max())


def test_ease_names_a_regularization_that_leaves_the_gram_matrix_singular():
    with pytest.raises(FloatingPointError, match="regularization = 1e-30 is too small"):
        fit_ease(make_training(np.ones((4, 3))), regularization=1e-30)


@pytest.mark.parametrize("shape", [(60, 25), (40, 90)])
@pytest.mark.parametrize(("l1", "l2", "k"), [(0, 5, 999), (8, 20, 999), (1, 1e5, 999), (1, 20, 3)])
def test_slim_equals_projected_gradient_descent(shape, l1, l2, k):
    weights = draw_weights(2, *shape, density=4 / shape[1])
    gram, expected = weights.T @ weights, np.zeros((shape[1], shape[1]))
    step = 1 / (np.linalg.norm(gram, 2) + l2)
    for _ in range(2000):
        expected = np.maximum(0, expected - step * (gram @ expected - gram + l1 + l2 * expected))
        np.fill_diagonal(expected, 0)
    expected = keep_top_k(expected.T, k).T
    actual = fit_slim(make_training(weights), l1=l1, l2=l2, k=k).right.toarray()
    assert actual == pytest.approx(expected, abs=3e-3 * expected.max())


def test_slim_refuses_a_gram_matrix_larger_than_the_memory(monkeypatch):
    memory = slim.psutil.virtual_memory()._replace(total=1000)
    monkeypatch.setattr(slim.psutil, "virtual_memory", lambda: memory)
    with pytest.raises(MemoryError, match=r"30 items needs up to .* Use item-knn"):
        fit_slim(make_training(draw_weights(0)))


@pytest.mark.parametrize("shape", [(40, 30), (30, 40), (500, 300), (300, 500)])
@pytest.mark.parametrize("factors", [1, 12, 50])
def test_pure_svd_equals_the_truncated_svd(shape, factors):
    weights = draw_weights(3, *shape)
    left, values, right = np.linalg.svd(weights, full_matrices=False)
    expected = left[:, :factors] * values[:factors] @ right[:factors]
    actual = compute_scores(fit_pure_svd, make_training(weights), factors=factors)
    assert np.linalg.norm(actual - expected) < 5e-3 * np.linalg.norm(expected)


def test_pure_svd_reconstructs_a_matrix_of_lower_rank_than_factors():
    weights = np.kron(np.eye(5), np.ones((60, 50)))
    actual = compute_scores(fit_pure_svd, make_training(weights), factors=20)
    assert actual == pytest.approx(weights, abs=1e-4)


@given(
    st.lists(st.lists(st.integers(0, 4), min_size=60, max_size=60), min_size=1),
    st.integers(1, 61),
)
def test_pruning_keeps_the_largest_entries_and_the_lower_index_of_a_tie(rows, k):
    pruned = prune_rows(get_csr_arrays(csr_array(rows, dtype=np.float32)), k)
    np.testing.assert_array_equal(
        stack_chunks([pruned], 60).toarray(), keep_top_k(np.array(rows), k)
    )


@pytest.mark.parametrize("fit", BASELINES)
def test_baselines_keep_the_contract(fit):
    testing.check("recommender", fit)


@pytest.mark.parametrize("fit", BASELINES[1:])
def test_models_are_identical_at_any_thread_count(fit):
    weights = random_array((9000, 5000), density=0.007, rng=0, dtype=np.float32, format="csr")
    options = {fit_bpr: {"epochs": 2}, fit_pure_svd: {"factors": 4}}.get(fit, {})
    first, second = (fit(Training(weights=weights, threads=n), **options) for n in (1, 3))
    if isinstance(first, SparseProduct):
        first, second = first(np.arange(0, 9000, 30)), second(np.arange(0, 9000, 30))
    np.testing.assert_equal(first, second)


@pytest.mark.parametrize(
    ("fit", "trials"),
    [
        (fit_ease, [{"regularization": 5}, {"regularization": 50}]),
        (fit_slim, [{"l1": 3}, {"l2": 7}]),
        (fit_user_knn, [{"k": 3}, {"k": 9, "shrink": 4}, {"weighting": "bm25"}]),
        (fit_item_knn, [{"k": 3}, {"k": 9, "shrink": 4}, {"weighted": True}]),
    ],
)
def test_a_trial_equals_a_separate_fit_whatever_ran_before(fit, trials, monkeypatch):
    monkeypatch.setattr(product, "CHUNK_ENTRIES", 1)
    monkeypatch.setattr(cosine, "MAX_SHARED_NEIGHBORS", 10)  # only some chunks are shared
    weights = draw_weights(4)
    shared = make_training(weights, tuning=True)
    for options in trials * 2:
        expected = compute_scores(fit, make_training(weights), **options)
        np.testing.assert_array_equal(compute_scores(fit, shared, **options), expected)


def test_knn_trials_compute_the_dot_products_once(monkeypatch):
    training = make_training(draw_weights(4), tuning=True)
    fit_item_knn(training, k=3)
    monkeypatch.delattr(product.ChunkedProduct, "multiply")
    assert fit_item_knn(training, k=9, shrink=4).right.nnz


@pytest.mark.parametrize("fit", [fit_item_knn, fit_rp3beta])
def test_neighborhood_models_never_hold_all_item_pairs(fit):
    item_count = 4000
    training = make_training(np.ones((2, item_count)))  # every pair of items co-occurs
    fit(make_training(np.ones((2, 2))))  # loads the compiled code
    tracemalloc.start()
    fit(training, k=10)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < item_count**2
