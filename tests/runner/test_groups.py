from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import benchbox
from benchbox import Grouping, InputError
from benchbox.results.groups import create_gaps_frame
from benchbox.tasks.groupings import get_grouping
from benchbox.tasks.groups import (
    compute_group_values,
    describe_grouping,
    estimate_groups,
    list_tested_pairs,
)
from benchbox.tasks.scoring import create_evaluator, load_ranking
from tests.workbench import SMALL, Workbench

NAMES = ["=a", "b_1", "<c>"]


def find_group(id_):
    return NAMES[sum(id_.encode()) % 3]


def group_users(data):
    return Grouping("users", NAMES, [NAMES.index(find_group(each)) for each in data.user_ids])


def group_items(data):
    return Grouping("items", NAMES, [NAMES.index(find_group(each)) for each in data.item_ids])


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    directory = tmp_path_factory.mktemp("groups")
    suite = SMALL | {
        "recommender": "random",
        "reranker": ["none", "rank-penalty"],
        "groups": [{"name": group_users, "label": "u"}, {"name": group_items, "label": "i"}],
        "protocol": {"split": "user-random", "folds": 2},
        "seed": [1, 2],
        "figure": [],
    }
    return benchbox.run(suite, out=directory / "run", cache_dir=directory / "cache", jobs=1)


def get_values(results, grouping, metric):
    rows = results.groups.query("grouping == @grouping and metric == @metric")
    return rows.set_index(["reranker", "group"])["value"].to_dict()


def average_fits(values):
    return pytest.approx(values.groupby(["reranker", "group"]).mean().to_dict())


def test_a_user_groups_value_is_its_mean_over_users_then_folds_and_seeds(results):
    rows = results.per_user.assign(group=lambda rows: rows["user"].map(find_group))
    means = rows.groupby(["reranker", "group", "fold", "seed"])["value"].mean()
    assert get_values(results, "u", "ndcg@10") == average_fits(means)


def test_an_item_groups_exposure_share_is_its_share_of_the_lists(results):
    rows = results.lists.assign(group=lambda rows: rows["item"].map(find_group))
    shares = rows.groupby(["reranker", "fold", "seed"])["group"].value_counts(normalize=True)
    assert get_values(results, "i", "exposure-share@10") == average_fits(shares)


def test_holm_corrects_over_the_systems_and_pairs_of_one_metric(results):
    gaps = create_gaps_frame(results.record).query("grouping == 'u' and metric == 'ndcg@10'")
    p, corrected = gaps.sort_values("p")[["p", "p_holm"]].to_numpy().T
    expected = np.maximum.accumulate(p * [6, 5, 4, 3, 2, 1]).clip(max=1)
    np.testing.assert_allclose(corrected, expected)


def test_the_files_have_the_groups_as_text(results):
    frame = pd.read_csv(results.folder / "groups.csv")
    assert list(frame)[-7:] == ["grouping", "group", "size", "metric", "value", "low", "high"]
    assert set(frame["group"]) == {"'=a", "b_1", "<c>"}
    assert frame.dropna(subset="low").eval("low <= value <= high").all()
    assert "&lt;c&gt;" in (results.folder / "report.html").read_text()


@pytest.mark.parametrize("protocol", [{}, {"task": "next-item", "target": "successive"}])
def test_estimates_equal_the_point_values(protocol):
    workbench = Workbench(groups=["activity", "popularity"], protocol=protocol)
    source, split, metrics = workbench.source, workbench.split, workbench.suite.metrics
    path, folds = workbench.evaluate().recommendations, [(source, split)]
    ranking = load_ranking(create_evaluator(source, split, "test"), path, 10)
    for config in source.config.groups:
        groups = describe_grouping(source, folds, config).groups
        [estimates] = estimate_groups(source, folds, [[path]], [(config, groups)], metrics)
        expected = compute_group_values(ranking, get_grouping(source, split, config), metrics)
        assert {
            (each.group, each.metric): each.value for each in estimates.values
        } == pytest.approx(
            {(group, label): v for group in expected for label, v in expected[group].items()}
        )


def test_coverage_and_recall_by_group_equal_the_plain_version():
    workbench = Workbench(recommender="item-knn", groups=[group_users, group_items])
    source, split, lists = workbench.source, workbench.split, workbench.get_recommendations()
    ranking = load_ranking(
        create_evaluator(source, split, "test"), workbench.evaluate().recommendations, 10
    )
    by_user, by_item = (
        compute_group_values(ranking, get_grouping(source, split, each), workbench.suite.metrics)
        for each in source.config.groups
    )
    catalogue, test_pairs = (
        {item for _, item in workbench.get_pairs("train")},
        workbench.get_pairs("test"),
    )
    for name in NAMES:
        listed = {item for user in lists if find_group(user) == name for item in lists[user]}
        assert by_user[name]["coverage@10"] == len(listed) / len(catalogue)
        members = {item for item in catalogue if find_group(item) == name}
        covered = members & {item for row in lists.values() for item in row}
        assert by_item[name]["coverage@10"] == len(covered) / len(members)
        hits = pd.DataFrame((u, i in lists[u]) for u, i in test_pairs if i in members)
        assert by_item[name]["recall@10"] == pytest.approx(hits.groupby(0)[1].mean().mean())


def test_many_groups_are_tested_against_the_largest_and_unknown_is_not_tested():
    def list_pairs(**sizes):
        return list_tested_pairs(
            list(pd.DataFrame(sizes.items(), columns=["name", "size"]).itertuples())
        )

    assert list_pairs(a=1, unknown=9, b=2, c=3) == [(0, 2), (0, 3), (2, 3)]
    assert list_pairs(a=1, b=5, c=1, d=1, e=1, unknown=9) == [(0, 1), (2, 1), (3, 1), (4, 1)]


def test_too_many_groups_are_refused(monkeypatch):
    monkeypatch.setattr("benchbox.tasks.groups.MAX_GROUPS", 2)
    workbench = Workbench(groups="activity")
    source = workbench.source
    with pytest.raises(InputError, match="has 3 groups, and at most 2"):
        describe_grouping(source, [(source, workbench.split)], source.config.groups[0])


def test_an_invalid_table_is_refused_before_any_fit(run):
    Path("users.csv").write_text("user,gender\nnobody,f\n")
    with pytest.raises(InputError, match="none of its ids is among the users"):
        run(groups={"name": "user-attribute", "path": "users.csv", "column": "gender"})
    assert not list(Path("cache").rglob("fit-*"))


def test_an_edited_table_gives_new_groups():
    for value in "fm":
        Path("users.csv").write_text(
            f"user,gender\n{Workbench().get_pairs('train')[0][0]},{value}\n"
        )
        entry = {"name": "user-attribute", "path": "users.csv", "column": "gender"}
        workbench = Workbench(groups=entry)
        [config] = workbench.source.config.groups
        assert config.label == "gender"
        assert get_grouping(workbench.source, workbench.split, config).names == (value, "unknown")
