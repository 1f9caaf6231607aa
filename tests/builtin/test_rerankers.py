from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_array

from benchbox import Candidates, Grouping, InputError
from benchbox.runtime.notices import collect_notices
from benchbox.tasks.reranking import validate_lists
from benchbox_builtin.groups.binning import bin_by_popularity
from benchbox_builtin.rerankers import RERANKERS, similarity
from benchbox_builtin.rerankers.quotas import compute_minimum_counts
from tests.builtin import plain_rerankers as plain

NAMES = ["a", "b", "c", "d"]
SEEDS, STRENGTHS = st.integers(0, 10**6), st.sampled_from([0.1, 0.5, 0.9, 1.0])
few_examples = settings(max_examples=25, deadline=None, derandomize=True)


class Case:
    """Random candidates with ties, short rows, empty profiles and items without features."""

    def __init__(self, seed, user_count=7, item_count=14, count=9):
        rng = np.random.default_rng(seed)
        self.k = int(rng.integers(1, 7))
        self.played = rng.random((user_count, item_count)) < rng.random(item_count) * 0.6
        self.played[0] = False
        items = rng.random(self.played.shape).argsort(axis=1)[:, :count].astype(np.int32)
        items[np.arange(count) >= rng.integers(0, 3 * count, (user_count, 1))] = -1
        scores = -np.sort(rng.normal(size=items.shape).round(1), axis=1)
        self.candidates = Candidates(
            items=items,
            scores=np.where(items < 0, -np.inf, scores),
            k=self.k,
            users=np.arange(user_count),
            is_rankable=np.ones(item_count, bool),
            training=csr_array(self.played),
            user_ids=list(map(str, range(user_count))),
            item_ids=list(map(str, range(item_count))),
        )
        self.features = rng.random((item_count, 4)) * (rng.random((item_count, 4)) < 0.4)
        self.groups = Grouping("items", NAMES, rng.integers(4, size=item_count))
        self.bins = bin_by_popularity(self.played.sum(axis=0))
        self.rows = [
            (row[row >= 0].tolist(), values[row >= 0].tolist(), np.flatnonzero(played))
            for row, values, played in zip(items, scores, self.played, strict=True)
        ]

    def rerank(self, name, **options):
        lists = validate_lists(RERANKERS[name](self.candidates, **options), self.candidates).items
        return [row[row >= 0].tolist() for row in lists]


@settings(few_examples, max_examples=60)
@given(SEEDS, STRENGTHS, st.booleans(), st.sampled_from([-1, 1]))
def test_mmr_equals_the_plain_version(seed, strength, has_features, sign):
    case = Case(seed, item_count=24, count=20)
    signed = case.features * np.random.default_rng(seed).choice([sign, 1], case.features.shape)
    vectors = signed if has_features else case.played.T.astype(float)
    features = pd.DataFrame(signed) if has_features else None
    assert case.rerank("mmr", features=features, strength=strength) == [
        plain.rerank_mmr(items, scores, case.k, vectors, strength) for items, scores, _ in case.rows
    ]


@pytest.mark.parametrize(("max_bytes", "kept_count"), [(0, 0), (0, 2), (0, 6), (2**20, 0)])
def test_both_kernels_give_the_cosine_of_listeners(max_bytes, kept_count, monkeypatch):
    monkeypatch.setattr(similarity, "MAX_COUNT_BYTES", 4 * 6 * kept_count)
    monkeypatch.setattr(similarity, "MAX_BITSET_BYTES", max_bytes)
    monkeypatch.delattr(similarity, "_traverse_profiles" if max_bytes else "_intersect_bitsets")
    played = np.random.default_rng(0).random((150, 8)) < np.linspace(0, 0.9, 8)
    lists = np.array([[7, 3, 0, 5], [3, 7, 6, -1], [7, 6, 5, 3]])
    numbers, compute_cosines = similarity.create_similarity(lists, csr_array(played), None)
    vectors = np.vstack([played.T, np.zeros(150)])
    for rank in range(4):
        expected = [[plain.compute_cosine(vectors[r[rank]], vectors[i]) for i in r] for r in lists]
        np.testing.assert_allclose(compute_cosines(numbers[:, rank].copy(), numbers), expected)


@few_examples
@given(SEEDS, STRENGTHS, st.booleans(), st.booleans())
def test_xquad_equals_the_plain_version(seed, strength, smooth, has_groups):
    case = Case(seed)
    groups, classes = (case.groups, case.groups.codes) if has_groups else (None, case.bins == 2)
    assert case.rerank("xquad", groups=groups, strength=strength, smooth=smooth) == [
        plain.rerank_xquad(items, scores, case.k, profile, classes, strength, smooth)
        for items, scores, profile in case.rows
    ]


@pytest.mark.parametrize("categories", ["features", "groups", "popularity"])
@settings(few_examples, max_examples=10)
@given(SEEDS, STRENGTHS, st.sampled_from(["kl", "js"]))
def test_calibration_equals_the_plain_version(categories, seed, strength, divergence):
    case = Case(seed)
    inputs, features = {
        "features": ({"features": pd.DataFrame(case.features)}, case.features),
        "groups": ({"groups": case.groups}, np.eye(4)[case.groups.codes]),
        "popularity": ({}, np.eye(3)[case.bins]),
    }[categories]
    assert case.rerank("calibration", **inputs, strength=strength, divergence=divergence) == [
        plain.rerank_calibrated(items, scores, case.k, profile, features, strength, divergence)
        for items, scores, profile in case.rows
    ]


@few_examples
@given(SEEDS, st.sampled_from([0.3, 0.5, 0.8]))
def test_fair_equals_the_plain_version(seed, p):
    case = Case(seed)
    minimums = compute_minimum_counts(case.k, p, 0.1)
    assert case.rerank("fair", groups=case.groups, protected=["a", "c"], p=p) == [
        plain.rerank_fair(items, case.groups.codes % 2 == 0, minimums) for items, *_ in case.rows
    ]


def test_fair_minimums_are_the_table_at_which_the_failure_probability_crosses_alpha():
    prefixes = np.array(list(product([0, 1], repeat=10))).cumsum(axis=1)
    looser, stricter = [0, 0, 0, 0, 1, 1, 1, 2, 2, 3], [0, 0, 0, 1, 1, 1, 2, 2, 2, 3]
    assert (prefixes < looser).any(axis=1).mean() < 0.1 < (prefixes < stricter).any(axis=1).mean()
    assert compute_minimum_counts(10, 0.5, 0.1).tolist() == stricter


def test_fair_equals_lenskit():
    reranking, data = pytest.importorskip("lenskit.reranking"), pytest.importorskip("lenskit.data")
    case, builder = Case(0, 20, 200, 100), data.DatasetBuilder()
    builder.add_entities("item", np.arange(200))
    builder.add_scalar_attribute("item", "protected", np.arange(200), case.groups.codes == 0)
    dataset = builder.build()
    for k, p, alpha in product([5, 10, 40], [0.2, 0.5, 0.7], [0.05, 0.1]):
        peer, case.candidates = (
            reranking.FAIRReranker(n=k, p=p, alpha=alpha),
            replace(case.candidates, k=k),
        )
        peer.train(dataset)
        assert case.rerank("fair", groups=case.groups, protected="a", p=p, alpha=alpha) == [
            peer(data.ItemList(item_ids=items)).ids().tolist() if items else []
            for items, *_ in case.rows
        ]


@few_examples
@given(SEEDS, st.sampled_from([1.0, 2.0, 2.5, 50.0]))
def test_rank_penalty_equals_the_plain_version(seed, strength):
    case = Case(seed)
    assert case.rerank("rank-penalty", strength=strength) == [
        plain.rerank_with_penalty(items, case.k, case.bins == 0, strength)
        for items, *_ in case.rows
    ]


@settings(few_examples, max_examples=100)
@given(SEEDS, st.sampled_from([0.5, 1.0]), st.sampled_from([6, 9, 14]))
def test_fairrec_equals_the_plain_version(seed, strength, item_count):
    case = Case(seed, 12, item_count, 6)
    rows = [items for items, *_ in case.rows]
    expected = plain.rerank_fairrec(rows, case.k, item_count, strength)
    assert case.rerank("fairrec", strength=strength) == expected


def test_fairrec_gives_every_item_its_floor_when_all_users_agree():
    items = np.tile(np.arange(10, dtype=np.int32), (20, 1))
    candidates = replace(Case(0, 20, 10, 10).candidates, items=items, scores=-1.0 * items, k=3)
    assert np.bincount(RERANKERS["fairrec"](candidates, strength=0.5).ravel()).min() == 3


def test_fair_warns_if_most_users_lack_protected_candidates():
    candidates = replace(Case(0).candidates, k=6)
    for code, expected_count in (0, 0), (1, 1):
        with collect_notices() as notices:
            groups = Grouping("items", NAMES, np.full(14, code))
            RERANKERS["fair"](candidates, groups, protected="a")
        assert len(notices) == expected_count


def test_fairrec_warns_if_the_floor_is_zero():
    with collect_notices() as notices:
        Case(0).rerank("fairrec", strength=0.01)
    assert "leaves lists unchanged" in next(iter(notices))


@pytest.mark.parametrize("name", ["mmr", "xquad", "calibration", "rank-penalty", "fairrec"])
@few_examples
@given(SEEDS)
def test_strength_zero_returns_the_input(name, seed):
    assert Case(seed).rerank(name, strength=0.0) == Case(seed).rerank("none")


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("fair", {"protected": "tails"}, "protected = 'tails' is not a group.* are: tail"),
        ("xquad", {"groups": Grouping("users", NAMES, np.zeros(7, int))}, "must partition items"),
        ("calibration", {"features": pd.DataFrame({"x": [-1.0] * 14})}, "'x' has a negative"),
        ("calibration", {"features": pd.DataFrame(), "groups": Case(0).groups}, "Keep one"),
    ],
)
def test_invalid_inputs_are_refused(name, options, message):
    with pytest.raises(InputError, match=message):
        Case(0).rerank(name, **options)
