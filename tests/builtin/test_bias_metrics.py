import math
from itertools import combinations
from statistics import mean

import numpy as np
import pandas as pd
import pytest

from benchbox import Grouping
from benchbox.contracts.samples import sample_ranking
from benchbox_builtin.groups.binning import bin_by_popularity
from benchbox_builtin.metrics import METRICS, bias
from tests.builtin.plain_rerankers import compute_cosine, compute_divergence

USER_COUNT, ITEM_COUNT = 40, 30
GENERATOR = np.random.default_rng(0)
FEATURES = GENERATOR.random((ITEM_COUNT, 5)) * (GENERATOR.random((ITEM_COUNT, 5)) < 0.2)
FULL = sample_ranking(USER_COUNT, ITEM_COUNT, 5)
PLAYED = FULL.all_training.toarray()
LISTENERS = PLAYED.sum(axis=0)
#: A subset of the users, as in a group, with lists of 0 to 5 items.
ROWS = np.arange(3, 33)
LISTS = [FULL.lists[row, : row % 6].tolist() for row in ROWS]
PROFILES = [np.flatnonzero(PLAYED[row]) for row in ROWS]


@pytest.fixture
def ranking():
    is_listed = np.arange(5) < ROWS[:, None] % 6
    items = np.where(is_listed, FULL.lists[ROWS], -1)
    return type(FULL)(FULL.data, ROWS, items, np.full(items.shape, -1))


def average(values):
    return mean(map(float, values)) if len(values) else math.nan


def test_delta_gap_is_a_ratio_of_means_in_percent(ranking):
    pairs = [(items, profile) for items, profile in zip(LISTS, PROFILES, strict=True) if items]
    listed, played = (
        mean(average(LISTENERS[pair[index]] / USER_COUNT) for pair in pairs) for index in (0, 1)
    )
    assert METRICS["delta-gap"](ranking) == pytest.approx(100 * (listed - played) / played)


def test_novelty_is_the_mean_self_information_among_all_users(ranking):
    expected = [average([-math.log2(LISTENERS[i] / USER_COUNT) for i in row]) for row in LISTS]
    np.testing.assert_allclose(METRICS["novelty"](ranking), expected)


def test_tail_share_is_the_share_of_the_listed_items(ranking):
    expected = [average(bin_by_popularity(LISTENERS)[row] == 2) for row in LISTS]
    assert np.nanmax(expected) > 0
    np.testing.assert_allclose(METRICS["tail-share"](ranking), expected)


@pytest.mark.parametrize("has_features", [False, True])
@pytest.mark.parametrize("ranks_per_call", [1, 2, 100])
def test_intra_list_diversity_is_the_mean_cosine_distance(
    ranking, has_features, ranks_per_call, monkeypatch
):
    monkeypatch.setattr(bias, "MAX_COSINE_COUNT", ranks_per_call * ranking.items.size)
    vectors = FEATURES if has_features else PLAYED.T.astype(float)
    expected = [
        average([1 - compute_cosine(*pair) for pair in combinations(vectors[row], 2)])
        for row in LISTS
    ]
    values = METRICS["intra-list-diversity"](
        ranking, pd.DataFrame(FEATURES) if has_features else None
    )
    np.testing.assert_allclose(values, expected, atol=1e-12)


@pytest.mark.parametrize("divergence", ["kl", "js"])
@pytest.mark.parametrize("categories", ["features", "groups", "popularity"])
def test_miscalibration_equals_scipys_divergence(ranking, categories, divergence):
    codes = np.arange(ITEM_COUNT) % 4
    inputs, features = {
        "features": ({"features": pd.DataFrame(FEATURES)}, FEATURES),
        "groups": ({"groups": Grouping("items", "abcd", codes)}, np.eye(4)[codes]),
        "popularity": ({}, np.eye(3)[bin_by_popularity(LISTENERS)]),
    }[categories]
    expected = [
        compute_divergence(profile, row, features, divergence)
        for profile, row in zip(PROFILES, LISTS, strict=True)
    ]
    values = METRICS["miscalibration"](ranking, **inputs, divergence=divergence)
    np.testing.assert_allclose(values, expected, atol=1e-12)
