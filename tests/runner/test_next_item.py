import numpy as np
import polars as pl
import pytest

from benchbox import InputError
from tests.workbench import TINY, Workbench, needs_data

ORDERED = TINY | {"users": 60, "events": 3000, "continuity": 0.7}
PROTOCOL = {"task": "next-item", "item": "track", "target": "successive", "validation": 0.1}


def test_all_axes_work_under_the_task_and_the_user_stays_the_unit(run):
    results = run(
        dataset=ORDERED,
        protocol=PROTOCOL,
        recommender=["item-knn", {"name": "session-knn", "tune": {"k": [1, 50]}}],
        reranker=["none", "rank-penalty"],
        groups=["activity", "popularity"],
        metrics=["hit-rate@10", "explore-ndcg@10", "coverage@10", "plays@10"],
    )
    lists, truth, per_user = (
        pl.read_parquet(results.folder / f"{name}.parquet")
        for name in ("lists", "truth", "per_user")
    )
    system = {"reranker": "none", "recommender": "session-knn"}
    hits = (
        lists.filter(**system).join(truth, ["user", "query", "item"]).group_by("user").len("hits")
    )
    counts = truth.group_by("user").len("queries").join(hits, "user", how="left").fill_null(0)
    expected = dict(counts.select("user", pl.col("hits") / pl.col("queries")).iter_rows())
    values = per_user.filter(**system, metric="hit-rate@10")
    assert dict(values.select("user", "value").iter_rows()) == pytest.approx(expected)
    assert len(truth) > 5 * len(expected)

    table = pl.read_csv(results.folder / "results.csv").filter(**system, metric="hit-rate@10")
    assert table["value"].item() == pytest.approx(values["value"].mean())
    groups = pl.read_csv(results.folder / "groups.csv")
    sizes = groups.filter(**system, grouping="activity", metric="hit-rate@10")["size"]
    assert sizes.sum() == len(expected)
    assert f"{len(truth):,} test queries" in (results.folder / "report.md").read_text()


def test_a_reranker_never_receives_two_queries_of_a_user_at_once():
    batches = []

    def record_users(candidates):
        batches.append(candidates.users.tolist())
        return candidates.items[:, : candidates.k]

    workbench = Workbench(
        ORDERED, protocol=PROTOCOL, recommender="markov", reranker=["none", record_users]
    )
    assert workbench.compute_scores(0) == workbench.compute_scores(1)
    assert all(len(set(users)) == len(users) for users in batches)
    assert sum(map(len, batches)) == workbench.split.entry.metadata.query_counts["test"]


def test_compare_tests_runs_only_if_their_queries_are_equal(run, cli):
    keys = {"dataset": ORDERED, "recommender": "markov", "metrics": "mrr@10"}
    first, same, other = (
        run(protocol=PROTOCOL | {"target": target}, **keys).folder
        for target in ("last", "last", "first")
    )
    assert "not comparable" not in cli("compare", first, same)[1].lower()
    assert "not comparable" in cli("compare", first, other)[1].lower()


@needs_data
def test_on_30music_sessions_predict_new_tracks_and_own_tracks_predict_only_repeats():
    workbench = Workbench(
        {"name": "events", "path": "$DATA/30music-sample/sessions_sample_10.tsv.xz"},
        protocol={"task": "next-item", "item": "track", "test": 0.1},
        recommender=["personal-top", "sequential-rules"],
        metrics=["explore-recall@20", "repeat-recall@20"],
    )
    own, rules = (
        {k: np.nanmean(v) for k, v in workbench.evaluate(n).scores.items()} for n in (0, 1)
    )
    assert own["explore-recall@20"] == 0 < rules["explore-recall@20"]
    assert own["repeat-recall@20"] > rules["repeat-recall@20"]


def test_own_items_without_times_are_refused_before_the_plays_are_read(run, tmp_path):
    for name in "train", "test":
        (tmp_path / f"{name}.csv").write_text("user,artist\na,x\n")
    dataset = {"name": "events", "train": "train.csv", "test": "test.csv"}
    with pytest.raises(InputError, match=r"personal-top.*has no time column"):
        run(dataset=dataset, protocol={"repeats": True}, recommender="personal-top")


@pytest.mark.parametrize("name", ["next-track", "repeats"])
def test_the_suites_run_without_data_and_say_that_it_is_simulated(name, cli):
    status, out, err = cli("run", name, "--only", "recommender=personal-top", "--jobs", 1)
    assert status == 0, err
    assert "simulated data" in out
