from pathlib import Path

import pytest

import benchbox
from benchbox import InputError
from benchbox.suite.loading import load_suite
from tests.workbench import SMALL

TRAIN = "user,item\nu,a\nv,a\nv,b\nw,c\nw,a\n"


def test_predefined_files_give_one_fold_each_and_one_row_per_system():
    Path("data").mkdir()
    Path("data/train.csv").write_text(TRAIN)
    for item in "bc":
        Path(f"data/{item}.csv").write_text(f"user,item\nu,{item}\n")
    dataset = {"name": "events", "train": ["$DATA/train.csv"] * 2}
    dataset["test"] = ["$DATA/b.csv", {"path": "data/c.csv"}]
    results = benchbox.run(SMALL | {"dataset": dataset, "metrics": "hit-rate@1", "figure": []})
    assert results.values[["fold", "value"]].to_numpy().tolist() == [[0, 1], [1, 0]]
    assert results.table["hit-rate@1"].tolist() == [0.5]
    assert results.truth[["fold", "item"]].to_numpy().tolist() == [[0, "b"], [1, "c"]]


def test_each_fold_is_tuned_on_its_own_validation_set(run):
    recommender = {"name": "als", "tune": {"factors": [2, 8]}}
    results = run(
        recommender=recommender, protocol={"split": "random", "folds": 2, "validation": 0.1}
    )
    assert results.trials["fold"].tolist() == [0, 0, 1, 1]
    assert results.trials["value"].nunique() == 4
    assert not results.truth.duplicated(["user", "item"]).any()


@pytest.mark.parametrize(
    ("files", "protocol", "message"),
    [
        ({"train": "a.csv"}, {}, "needs train and test"),
        ({"train": ["a.csv", "b.csv"], "test": "c.csv"}, {}, "one file per fold"),
        ({"train": "a.csv", "test": "a.csv"}, {}, "must be different files"),
        ({"train": "a.csv", "test": "b.csv"}, {"split": "random"}, "predefined"),
        ({"path": "a.csv"}, {"split": "predefined"}, "predefined"),
    ],
)
def test_an_inconsistent_predefined_split_is_refused(files, protocol, message):
    with pytest.raises(InputError, match=message):
        load_suite(SMALL | {"dataset": {"name": "events"} | files, "protocol": protocol})


def test_a_hanging_data_set_fails_after_the_timeout(run):
    def block_reading(directory):
        import time

        time.sleep(1000)

    assert "timeout of 1 s" in run(dataset=block_reading, timeout=1).failures[0]
