"""Binary training and test matrices for the baselines' benchmarks."""

import lzma
from functools import cache

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from tests.workbench import DATA

GENRE_COUNT = 50


@cache
def load_matrices(name):
    """Return the training and the test matrix of a real or simulated data set."""
    if name == "lastfm":
        train, test = (
            read_table(f"dipalma2023-lastfm/{part}.tsv.xz") for part in ("train", "test")
        )
        pairs = pl.concat([train.with_columns(test_0=0), test.with_columns(test_0=1)])
    elif name == "amazon":
        pairs = read_table("anelli2022-amazon-music/interactions.tsv.xz")
    else:
        pairs = simulate_pairs(*map(int, name.removeprefix("simulated-").split("x")))
    pairs = pairs.select(pl.col("user", "item").rank("dense").cast(pl.Int32) - 1, "test_0").unique()
    shape = (pairs["user"].max() + 1, pairs["item"].max() + 1)
    return [
        csr_array((np.ones(len(part), np.float32), (part["user"], part["item"])), shape=shape)
        for part in (pairs.filter(test_0=0), pairs.filter(test_0=1))
    ]


def read_table(path):
    return pl.read_csv(lzma.decompress((DATA / path).read_bytes()), separator="\t")


def simulate_pairs(user_count, item_count):
    """Draw about 30 items per user, by Zipf's law within genres, 70% from 3 favourite genres."""
    rng = np.random.default_rng(7)
    users = np.repeat(np.arange(user_count), rng.lognormal(3.1, 0.8, user_count).astype(int) + 3)
    popularity = 1 / (3 + np.arange(item_count // GENRE_COUNT))
    ranks = rng.choice(len(popularity), len(users), p=popularity / popularity.sum())
    favourites = rng.integers(GENRE_COUNT, size=(user_count, 3))
    genres = np.where(
        rng.random(len(users)) < 0.7,
        favourites[users, rng.integers(3, size=len(users))],
        rng.integers(GENRE_COUNT, size=len(users)),
    )
    items = rng.permutation(item_count)[ranks * GENRE_COUNT + genres]
    pairs = pl.DataFrame({"user": users, "item": items}).unique(maintain_order=True)
    return pairs.with_columns(test_0=(rng.random(len(pairs)) < 0.2).astype(int))


def compute_ndcg(recommendations, test):
    users = np.repeat(np.arange(test.shape[0]), 10)
    hits = test[users, recommendations.ravel()].reshape(-1, 10) * (recommendations >= 0)
    discounts, sizes = 1 / np.log2(np.arange(2, 12)), np.diff(test.indptr)
    return np.mean((hits @ discounts / np.cumsum(discounts)[sizes.clip(1, 10) - 1])[sizes > 0])
