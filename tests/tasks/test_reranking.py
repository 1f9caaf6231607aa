import numpy as np
import pytest

from benchbox import Grouping
from benchbox.errors import ExperimentError
from benchbox.runtime.notices import collect_notices
from benchbox.tasks.groupings import validate_grouping
from benchbox.tasks.recommendations import load_top_k
from benchbox.tasks.reranking import validate_lists
from benchbox.testing import check
from benchbox.testing.rerankers import create_sample_candidates
from tests.workbench import Workbench


def reverse_candidates(candidates):
    return candidates.items[:, ::-1][:, : candidates.k]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ([0, 1, 2], r"shape \(2, 3\); expected integer items of shape \(2, 5\)"),
        ([0, 1, 2, 3, 0], "for user '0' more than once"),
        ([0, 1, 2, 3, 12], "although it is no candidate"),
        ([0, 1, 2, 3, 13], "index 1000000000000 for user '0' although it is no candidate"),
        ([0, 1, 2, 3, 14], "index -2 for user"),
        ([0, 1, 15, 2, 3], "after the padding"),
    ],
)
def test_an_invalid_list_is_refused(columns, message):
    candidates = create_sample_candidates(2, 30)
    others = [[min({*range(30)} - {*row}), 10**12, -2, -1] for row in candidates.items]
    with pytest.raises(ExperimentError, match=message):
        validate_lists(np.hstack([candidates.items, others])[:, columns], candidates)


def test_items_keep_the_recommenders_scores():
    reranker = {"name": reverse_candidates, "candidates": 10}
    workbench = Workbench(recommender="item-knn", reranker=["none", reranker])
    before, after = (load_top_k(workbench.evaluate(i).recommendations.parent) for i in (0, 1))
    np.testing.assert_equal(tuple(after), (before.items[:, ::-1], before.scores[:, ::-1]))


def test_a_reranker_receives_training_pairs_only():
    def record_history(candidates):
        np.save(
            "history.npy", [each.toarray() for each in (candidates.history, candidates.training)]
        )
        return candidates.items[:, : candidates.k]

    workbench = Workbench(reranker=record_history)
    workbench.evaluate()
    assert (np.load("history.npy") == workbench.split.get_training_pattern().toarray()).all()


def test_one_call_has_at_most_one_query_of_a_user():
    def record_users(candidates):
        assert len(set(candidates.users)) == len(candidates.users)
        with open("calls.txt", "a") as file:
            print(*candidates.users, file=file)
        return candidates.items[:, : candidates.k]

    protocol = {"task": "next-item", "target": "successive"}
    workbench = Workbench(
        recommender="personal-top", reranker=["none", record_users], protocol=protocol
    )
    np.testing.assert_equal(*(np.load(workbench.evaluate(i).recommendations) for i in (0, 1)))
    with open("calls.txt") as file:
        assert len(file.readlines()) > 1


def test_unfilled_lists_are_counted():
    def drop_last_item(candidates):
        items = candidates.items[:, : candidates.k].copy()
        items[:3, -1] = -1
        return items

    with collect_notices() as notices:
        Workbench(reranker=drop_last_item).evaluate()
    assert any("left 3 of" in notice for notice in notices)


@pytest.mark.parametrize(
    ("result", "message"),
    [
        ([0, 1], "must return a Grouping"),
        (Grouping("user", "ab", [0, 1]), "must return a Grouping"),
        (Grouping("users", "aa", [0, 1]), "not unique"),
        (Grouping("items", "ab", [0, 1]), "each of 3 items"),
        (Grouping("users", "ab", [0.0, 1.0]), "float64 codes"),
        (Grouping("users", "ab", [0, 2]), "from -1 to 1"),
    ],
)
def test_an_invalid_grouping_is_refused(result, message):
    with pytest.raises(ExperimentError, match=message):
        validate_grouping(result, (2, 3))


@pytest.mark.parametrize(
    ("kind", "plugin"),
    [
        ("reranker", lambda candidates: candidates.items[:, [0] * candidates.k]),
        ("groups", lambda data: Grouping("users", ["all"], np.zeros(len(data.item_ids), int))),
    ],
)
def test_the_contract_check_finds_an_invalid_plugin(kind, plugin):
    with pytest.raises(AssertionError, match=r"on \w+ input: returned"):
        check(kind, plugin)
