import json
import os
import signal
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import benchbox
from benchbox import InputError
from benchbox.runner import scheduling
from benchbox.runtime import resources
from tests.workbench import DATA, ROOT, SMALL, TINY, Workbench, create_plays, needs_data


def list_fitted(results):
    return [
        experiment["recommender"]
        for experiment in results.facts["cells"]
        if "fit" in experiment["stages"]
    ]


def test_table3_runs_without_data_and_says_that_it_is_simulated(cli):
    status, out, err = cli("run", "table3", "--verbose")
    (directory,) = Path("reports/table3").iterdir()
    assert status == 0
    assert "Simulated data, not real listening" in out
    assert "ThirtyMusic.tar.gz" in out
    assert max(map(len, out.splitlines())) <= 80
    assert "6 experiments: 6 fitted, 0 loaded from cache" in err
    frame = pd.read_csv(directory / "results.csv")
    assert (
        ",".join(frame.columns)
        == "dataset,signal,features,recommender,reranker,fold,seed,metric,value,status"
    )
    assert frame["status"].tolist() == ["ok"] * 36
    assert "6 experiments: 0 fitted" in cli("run", "table3")[2]
    assert len(list(Path("reports/table3").iterdir())) == 2


@needs_data
def test_table3_on_real_data_leaves_the_demo_out(cli):
    status, out, _ = cli(
        "run",
        ROOT / "suites/table3.toml",
        "--data-dir",
        DATA,
        "--only",
        "signal=binary",
        "--verbose",
    )
    assert status == 0
    assert "lastfm-1k is not comparable" in out
    assert "simulated" not in out


def test_a_named_directory_without_data_is_an_error_and_no_demo(cli):
    Path("empty").mkdir()
    status, _, err = cli("run", "table3", "--data-dir", "empty")
    assert status == 2
    assert "benchbox data fetch lastfm-1k" in err


def test_no_run_overwrites_anything():
    Path("mine").mkdir()
    Path("mine/notes.txt").write_text("keep")
    with pytest.raises(InputError, match="already exists"):
        benchbox.run(SMALL, out="mine")


def test_a_bad_plugin_fails_its_own_experiments_and_no_others(run):
    def negative(history):
        return -history.sum(1)

    def modify_history(history):
        history.time[:] = 0

    def return_nan(training):
        training.weights.data[:] = 0
        training.weights.indices[:] = 0
        return lambda users: np.full((len(users), training.weights.shape[1]), np.nan)

    def crash_process(training):
        os.kill(os.getpid(), signal.SIGSEGV)

    def block_forever(training):
        print("a plugin may print")
        time.sleep(600)

    def broken_metric(ranking):
        return ranking.hits

    als = {"name": "als", "factors": 4}
    expected = Workbench(signal="daycounts", recommender=als).compute_scores()["ndcg@10"]
    blocks = [
        {"signal": [negative, modify_history], "recommender": als},
        {
            "signal": "daycounts",
            "recommender": [
                return_nan,
                crash_process,
                block_forever,
                als | {"label": "good", "iterations": 99},
            ],
        },
    ]
    results = run(run=blocks, metrics=["ndcg@10", broken_metric], timeout=5, jobs=2)
    good = results.values.query("status == 'ok'")
    assert good[["recommender", "value"]].to_numpy().tolist() == [["good", expected]]
    assert results.values.query("status == 'failed'")["value"].isna().all()
    for failure, cause in zip(
        results.failures,
        [
            "signal 'negative': returned a weight that is negative",
            "signal 'modify_history': ValueError: assignment destination is read-only",
            "recommender 'return_nan': returned scores that are NaN",
            "its process crashed",
            "timeout of 5 s",
            "metric 'broken_metric@10': returned shape",
        ],
        strict=True,
    ):
        assert cause in failure


def test_a_failed_experiment_is_shown_and_exits_1(cli):
    Path("lists.csv").write_text("user,item\nnobody,7\n")
    Path("s.toml").write_text(
        'dataset = { name = "simulated", users = 50, events = 3000 }\nmetrics = "ndcg@10"\n'
        'recommender = ["random", { name = "lists", path = "lists.csv" }]\n'
    )
    status, out, _ = cli("run", "s.toml")
    assert status == 1
    assert "failed" in out
    assert "user 'nobody' is not in this split" in " ".join(out.split())


def test_whatever_needs_a_missing_column_says_so_before_any_work(run):
    def weekcounts(history):
        return history.distinct(history.time // 604_800)

    counts = create_plays(("u", "a", 3), columns=["user", "artist", "plays"])
    with pytest.raises(InputError) as raised:
        run(dataset=counts, signal=["playcounts", weekcounts], metrics=["plays@5", "tracks@5"])
    assert len(raised.value.args) == 3
    for message in 'split = "time-quantile" needs', "signal 'weekcounts'", "metric 'tracks@5'":
        assert message in str(raised.value)
    assert not list(Path("cache/entries").glob("events-*"))


def test_jobs_do_not_change_results_and_never_oversubscribe(run, monkeypatch):
    def threads(ranking):
        import numba
        import threadpoolctl

        pools = [pool["num_threads"] for pool in threadpoolctl.threadpool_info()]
        return max(numba.get_num_threads(), *pools)

    keys = {"recommender": ["als", "random"], "seed": [1, 2], "metrics": ["ndcg@10", threads]}
    alone = run(jobs=1, **keys)
    monkeypatch.setenv("BENCHBOX_CACHE", "other")
    concurrent = run(jobs=2, **keys)
    assert alone.lists.equals(concurrent.lists)
    assert concurrent.table["threads@10"].max() == max(1, resources.get_core_count() // 2)


def test_the_default_concurrency_follows_size_and_memory(monkeypatch):
    bench = Workbench()
    fits = [(bench.split, bench.suite.experiments[0].recommender)] * 3
    monkeypatch.setattr(resources, "get_core_count", lambda: 8)
    monkeypatch.setattr(resources, "get_memory_limit", lambda: 2**36)
    assert scheduling.choose_concurrency(None, fits) == 3
    monkeypatch.setattr(resources, "get_memory_limit", lambda: 3 * 2**29)
    assert scheduling.choose_concurrency(None, fits) == 2
    monkeypatch.setattr(scheduling, "LARGE_PAIR_COUNT", 10)
    assert scheduling.choose_concurrency(None, fits) == 1


def test_a_containers_limits_count(monkeypatch, tmp_path):
    (tmp_path / "cpu.max").write_text("50000 100000\n")
    (tmp_path / "memory.max").write_text(f"{2**28}\n")
    monkeypatch.setattr(resources, "CGROUPS", tmp_path)
    assert (resources.get_core_count(), resources.get_memory_limit()) == (1, 2**28)


def test_a_model_that_ignores_weights_is_fitted_once_and_says_so(run):
    results = run(signal=["binary", "playcounts", "engagement"])
    assert list_fitted(results) == ["most-popular"]
    assert "ignores weights" in results.facts["notices"][0]


def test_a_recommender_that_cannot_score_cold_items_is_not_applicable(run):
    results = run(recommender=["als", "random"], metrics="ndcg@5", protocol={"split": "cold-items"})
    assert results.values["status"].tolist() == ["not applicable", "ok"]
    assert not results.failures


def test_few_users_with_truth_is_reported(run):
    rows = [(f"u{n}", "a", "x", 1) for n in range(20)] + [("u0", "b", "x", 1), ("u1", "b", "x", 99)]
    results = run(dataset=create_plays(*rows), protocol={"split": "time-span"})
    assert "only 1 of 20 users have ground truth" in results.facts["notices"][0]


def test_a_dataset_plugin_may_return_a_frame_and_results_are_frames(run):
    frame = pd.concat(part.to_pandas() for part in Workbench().source.open_dataset().events())
    results = benchbox.load(run(dataset=[lambda directory: frame, TINY]).folder)
    assert results.table.iloc[0].tolist() == results.table.iloc[1].tolist()
    assert "<table" in results._repr_html_()
    assert results.per_user["value"].mean() == pytest.approx(results.table["ndcg@10"].mean())
    assert json.loads((results.folder / "run.json").read_text())["format"] == 2


def test_lists_made_from_exported_data_are_masked_and_scored(cli):
    Path("s.toml").write_text(
        'dataset = "simulated"\nsignal = "playcounts"\nrecommender = "als"\nmetrics = "map"'
    )
    assert cli("export", "s.toml", "--out", "exported")[0] == 0
    train = pd.read_csv("exported/simulated/train.csv", dtype={"user": str, "item": str})
    bench = Workbench("simulated")
    assert train.set_index(["user", "item"])["playcounts"].to_dict() == bench.get_weights(
        "playcounts"
    )
    top = train["item"].value_counts().rename("score").reset_index().head(200)
    train[["user"]].drop_duplicates().merge(top, "cross").to_csv("lists.csv", index=False)
    assert (
        Workbench(
            "simulated", recommender={"name": "lists", "path": "lists.csv"}
        ).get_recommendations()
        == bench.get_recommendations()
    )
