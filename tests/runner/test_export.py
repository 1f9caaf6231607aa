from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from benchbox.runner import export
from benchbox.runner.datasets import prepare_datasets
from benchbox.runner.orchestration import start_run
from benchbox.schemas.artifacts import PARTITIONS
from benchbox.suite.loading import load_suite
from benchbox.tasks.preparation import get_split
from tests.splitting.prepared import simulate_log
from tests.workbench import SMALL, Workbench

FILTERS = {"min_users_per_item": 3, "min_items_per_user": 4}


def create_log():
    frame = simulate_log()
    artists = frame["artist"].map('Artist, "{}"'.format)
    ratings = np.random.default_rng(0).uniform(1, 5, len(frame))
    return frame.assign(artist=artists, track=frame["track"] % 3, rating=ratings)


def export_first_fold(bench):
    export._write_split(bench.source, bench.split, {}, Path("exported"))


def read_back(pattern, names, protocol, **keys):
    paths = {key: Path("exported", pattern.format(name)) for key, name in names.items()}
    files = {key: str(path) for key, path in paths.items()}
    if "validation" not in protocol:
        del files["validation"]
    retained = {key: protocol[key] for key in ("repeats", "refit") if key in protocol}
    return Workbench({"name": "events"} | files, protocol=retained | {"item": "item"}, **keys)


@pytest.mark.parametrize(
    "protocol",
    [
        FILTERS | {"validation": 0.2},
        FILTERS | {"validation": 0.2, "refit": False, "split": "time-span", "repeats": True},
        {"split": "leave-last-out", "item": "track"},
        {"split": "user-random", "validation": 0.1, "core": 4},
    ],
)
def test_exported_partitions_read_back_to_the_same_results(protocol):
    keys = {"signal": "fidelity", "recommender": "item-knn", "metrics": ["ndcg@5", "days@5"]}
    original = Workbench(create_log(), protocol=protocol, **keys)
    export_first_fold(original)
    names = {key: key for key in PARTITIONS}
    copy = read_back("partitions/{}.csv", names, protocol, **keys)
    assert copy.source.config.protocol.has_validation == ("validation" in protocol)
    for partition in "train", "test":
        for signal in "fidelity", "rating":
            assert copy.get_weights(signal, partition) == pytest.approx(
                original.get_weights(signal, partition)
            )
    assert copy.compute_scores() == original.compute_scores()

    names["validation"] = "valid"
    copy = read_back(
        "recbole/recbole.{}.inter", names, protocol, recommender="item-knn", metrics=["ndcg@5"]
    )
    assert copy.split.entry.metadata.digest == original.split.entry.metadata.digest
    assert copy.compute_scores()["ndcg@5"] == original.compute_scores()["ndcg@5"]


def test_inter_files_hold_each_pairs_play_count_and_mean_rating():
    bench = Workbench(create_log(), protocol={"split": "random"})
    export_first_fold(bench)
    ids = ["user_id:token", "item_id:token"]
    rows = pd.read_csv(
        "exported/recbole/recbole.train.inter", sep="\t", dtype=dict.fromkeys(ids, str)
    ).set_index(ids)
    assert Path("exported/recbole/recbole.valid.inter").read_text().count("\n") == 1
    assert rows["count:float"].to_dict() == bench.get_weights("playcounts")
    assert rows["rating:float"].to_dict() == pytest.approx(bench.get_weights("rating"))


def test_each_fold_is_exported_and_the_test_files_cover_the_log():
    frame = create_log()
    suite = load_suite(SMALL | {"dataset": frame, "protocol": {"split": "user-random", "folds": 3}})
    with start_run(suite, None, None) as run:
        prepare_datasets(run)
        export.export_training(run, Path("exported"))
    directories = sorted(Path("exported").glob("*/*"))
    assert [directory.name for directory in directories] == ["fold-0", "fold-1", "fold-2"]
    tests = [pd.read_csv(directory / "partitions/test.csv") for directory in directories]
    exported = pd.concat(tests)[["user", "item", "timestamp"]]
    assert sorted(exported.values.tolist()) == sorted(
        frame[["user", "artist", "time"]].values.tolist()
    )
    for directory, test in zip(directories, tests, strict=True):
        assert pd.read_csv(directory / "train.csv").merge(test, on=["user", "item"]).empty


def weigh_power(history, *, exponent: float = 1.0):
    return history.sum(1) ** exponent


def rank_by_weight(training):
    totals = training.weights.sum(axis=0)
    return lambda users: np.tile(totals, (len(users), 1))


def rank_by_inverse_weight(training):
    return rank_by_weight(SimpleNamespace(weights=training.weights.power(-1)))


@pytest.mark.parametrize(
    "recommenders", [[rank_by_weight], [rank_by_weight, rank_by_inverse_weight]]
)
def test_a_tuned_signal_is_exported_with_each_systems_chosen_options(recommenders, run):
    signal = {"name": weigh_power, "label": "power", "tune": {"exponent": [-6.0, -0.5, 0.5, 6.0]}}
    keys = {
        "signal": [signal, "playcounts"],
        "recommender": recommenders,
        "protocol": {"validation": 0.2},
    }
    trials = run(**keys).trials.query("chosen")
    exponents = [options["signal.exponent"] for options in trials["options"]]
    assert len(set(exponents)) == len(recommenders)
    assert exponents[0] != -6
    with start_run(load_suite(SMALL | keys), None, None) as state:
        prepare_datasets(state)
        export.export_training(state, Path("exported"))
    train = pd.read_csv("exported/simulated/train.csv")
    columns = [name for name in train if name.startswith("power")]
    assert len(columns) == len(recommenders)
    for column, exponent in zip(columns, exponents, strict=True):
        np.testing.assert_allclose(train[column], train["playcounts"] ** exponent, rtol=1e-5)


def test_the_tuning_split_and_the_simulated_label_survive_an_export():
    protocol = {"split": "user-random", "validation": 0.2}
    original = Workbench(protocol=protocol)
    export_first_fold(original)
    copy = read_back("partitions/{}.csv", {key: key for key in PARTITIONS}, protocol)
    splits = [
        get_split(b.source, b.source.config.protocol.get_tuning_protocol())
        for b in (original, copy)
    ]
    assert splits[0].entry.metadata.digest == splits[1].entry.metadata.digest
    assert splits[1].entry.metadata.partitions["validation"].pair_count > 0
    assert copy.source.info.simulated
