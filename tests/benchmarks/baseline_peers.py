"""The fastest peer of each baseline, from a training matrix to each user's top 10."""

import irspack
import numpy as np
import similaripy
from implicit.cpu.bpr import BayesianPersonalizedRanking
from implicit.cpu.topk import topk
from irspack.utils._util_cpp import retrieve_recommend_from_score_f32
from scipy.linalg import lapack
from scipy.sparse import csr_matrix, eye_array
from sklearn.utils.extmath import randomized_svd
from threadpoolctl import threadpool_limits

from tests.benchmarks.measures import THREADS

SIMILARIPY = {"verbose": False, "num_threads": THREADS, "format_output": "csr"}


def rank_product(left, right, train):
    top = similaripy.dot_product(left, right, k=10, filter_cols=train, **SIMILARIPY)
    return lambda: sort_rows(top.tocoo())


def sort_rows(top):
    """Return lists from similaripy's unordered rows. This is not counted in the peer's time."""
    order = np.lexsort((top.col, -top.data, top.row))
    rows, lists = top.row[order], np.full((top.shape[0], 10), -1)
    lists[rows, np.arange(len(rows)) - np.searchsorted(rows, rows)] = top.col[order]
    return lists


def rank_dense(coefficients, train):
    lists = []
    for start in range(0, train.shape[0], 1024):
        block = train[start : start + 1024]
        scores = block @ coefficients
        scores[block.nonzero()] = -np.inf
        lists += retrieve_recommend_from_score_f32(scores, [], 10, THREADS)
    return lambda: np.array([[item for item, _ in row] for row in lists])


def find_neighbors(rows, k, shrink=0.0, weighting="none"):
    if weighting != "none":
        rows = (similaripy.bm25 if weighting == "bm25" else similaripy.tfidf)(rows)
    # One more than k, because a row is its own nearest neighbour; that only scores seen items.
    return similaripy.cosine(rows, k=k + 1, shrink=shrink, **SIMILARIPY)


def run_item_knn(train, **options):
    return rank_product(train, find_neighbors(train.T.tocsr(), **options).T.tocsr(), train)


def run_user_knn(train, **options):
    return rank_product(find_neighbors(train, **options), train, train)


def run_rp3beta(train, k, alpha, beta):
    transitions = similaripy.rp3beta(train.T.tocsr(), k=k + 1, alpha=alpha, beta=beta, **SIMILARIPY)
    identity = eye_array(train.shape[1], dtype=np.float32, format="csr")
    columns = similaripy.dot_product(transitions.T.tocsr(), identity, k=k + 1, **SIMILARIPY)
    return rank_product(train, columns.T.tocsr(), train)


def run_slim(train, l1, l2, k):
    penalty = {"alpha": (l1 + l2) / train.shape[0], "l1_ratio": l1 / (l1 + l2)}
    model = irspack.SLIMRecommender(csr_matrix(train), **penalty, top_k=k, n_threads=THREADS)
    return rank_product(train, model.learn().W.tocsr(), train)


def run_irspack_ease(train, regularization):
    model = irspack.DenseSLIMRecommender(csr_matrix(train), regularization).learn()
    return rank_dense(np.ascontiguousarray(model._W), train)


def run_cholesky_ease(train, regularization):
    gram = (train.T @ train).toarray(order="F")
    gram[np.diag_indices_from(gram)] += regularization
    inverse = lapack.spotri(lapack.spotrf(gram, overwrite_a=True)[0], overwrite_c=True)[0].T
    inverse += np.tril(inverse, -1).T
    inverse *= -1 / inverse.diagonal()
    np.fill_diagonal(inverse, 0)
    return rank_dense(inverse, train)


def run_pure_svd(train, factors):
    left, values, right = randomized_svd(train, factors, random_state=0)
    users, items = np.ascontiguousarray(left * values), np.ascontiguousarray(right.T)
    lists = topk(items, users, 10, filter_query_items=csr_matrix(train), num_threads=THREADS)[0]
    return lambda: lists


def run_bpr(train, factors, learning_rate, regularization, epochs):
    train = csr_matrix(train)
    with threadpool_limits(1, "blas"):
        model = BayesianPersonalizedRanking(
            factors, learning_rate, regularization, iterations=epochs, num_threads=THREADS
        )
        model.fit(train, show_progress=False)
    lists = model.recommend(np.arange(train.shape[0]), train, N=10)[0]
    return lambda: lists
