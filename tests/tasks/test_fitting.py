from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from benchbox import Dataset, Factors, about, warn
from benchbox.tasks.features import align_features
from tests.workbench import DATA, Workbench, create_plays, needs_data

PROTOCOL = {"validation": 0.2}


def create_popularity_model(training, sign=1):
    listeners = np.bincount(training.weights.indices, minlength=training.weights.shape[1])
    return Factors(np.ones((training.weights.shape[0], 1)), sign * listeners[:, None] * 1.0)


def fit_best_epoch(training, *, stop: bool = True):
    """Only the second of three epochs ranks by popularity."""
    models = [create_popularity_model(training, sign) for sign in (-1, 1, -1)]
    return max(models, key=training.validate) if stop else models[0]


@pytest.mark.parametrize("stops_early", [True, False])
def test_early_stopping_chooses_its_epoch_on_validation_data_and_then_refits(stops_early):
    recommender = about(stops_early=stops_early)(lambda training: fit_best_epoch(training))
    bench = Workbench(recommender=recommender, protocol=PROTOCOL)
    held_out = Workbench(recommender=recommender, protocol=PROTOCOL | {"refit": False})
    assert (
        bench.get_recommendations()
        == Workbench().get_recommendations()
        != held_out.get_recommendations()
    )
    assert bench.evaluate().history == held_out.evaluate().history
    assert np.argmax(bench.evaluate().history) == 1


def test_a_result_does_not_depend_on_the_other_systems_of_the_suite():
    stopping = about(stops_early=True)(lambda training: fit_best_epoch(training))
    tuned = {"name": "als", "tune": {"factors": [2, 3]}}
    suites = [["most-popular", *others] for others in ([], [stopping], [tuned], [stopping, tuned])]
    values = {
        Workbench(recommender=r, protocol=PROTOCOL).compute_scores()["ndcg@10"] for r in suites
    }
    assert values == {Workbench().compute_scores()["ndcg@10"]}


def test_an_option_that_turns_early_stopping_on_can_be_tuned(run):
    def fit(training, *, stop: bool = True):
        return fit_best_epoch(training, stop=stop)

    entry = {"name": about(stops_early=lambda o: o["stop"])(fit), "tune": {"stop": [False, True]}}
    results = run(recommender=entry, protocol=PROTOCOL, metrics="ndcg@10")
    assert results.values["value"][0] == Workbench().compute_scores()["ndcg@10"]


def test_a_model_is_fitted_again_for_a_greater_depth():
    def fit_by_depth(training):
        return create_popularity_model(training, 1 if training.depth > 100 else -1)

    Workbench(recommender=fit_by_depth).compute_scores()
    deep = {"metrics": ["ndcg@10", "ndcg@101"]}
    assert (
        Workbench(recommender=fit_by_depth, **deep).compute_scores()
        == Workbench(**deep).compute_scores()
    )


def test_a_file_behind_a_text_option_is_part_of_the_cache_key():
    def fit_from_file(training, *, path: str):
        return create_popularity_model(training, int(Path(path).read_text()))

    def evaluate(sign):
        Path("sign.txt").write_text(sign)
        return Workbench(recommender={"name": fit_from_file, "path": "sign.txt"}).compute_scores()

    assert evaluate("-1") != evaluate("1") == Workbench().compute_scores()


def test_a_memoized_result_is_shared_only_by_fits_of_the_same_weights():
    def fit_logged(training, *, sign: int = 1):
        def compute():
            with Path("calls").open("a") as file:
                file.write("x")

        training.memoize("key", compute)
        return create_popularity_model(training, sign)

    entries = [{"name": fit_logged, "sign": sign} for sign in (1, -1)]
    bench = Workbench(signal=["binary", "playcounts"], recommender=entries)
    for index in 0, 2, 1:
        bench.compute_scores(index)
    assert Path("calls").read_text() == "xx"


def test_a_plugins_notice_is_reported_also_from_the_cache(run):
    def fit_with_notice(training):
        warn("3 users are absent.")
        return create_popularity_model(training)

    for _ in range(2):
        assert "simulated: 3 users are absent." in run(recommender=fit_with_notice).record.notices


def test_side_tables_lose_the_rows_of_held_out_pairs():
    log = create_plays(("u", "a", "x", 1), ("v", "b", "x", 1), ("u", "b", "x", 9))
    tags = pd.DataFrame({"user": [*"uuvw"], "item": [*"abbb"], "tag": "sad", "weight": 1})

    def read_log(directory):
        tables = {"tags": lambda item: tags}
        return Dataset(events=lambda: [log], columns=list(log), files=[], tables=tables)

    def get_tag_weights(tables):
        return tables["tags"].set_index("item")[["weight"]]

    bench = Workbench(
        read_log,
        features=get_tag_weights,
        recommender=lambda training, features: None,
        protocol={"split": "time-span"},
    )
    features = align_features(
        bench.source, bench.split, bench.suite.experiments[0].plugins["features"]
    )
    assert features["weight"].to_dict() == {"a": 1, "b": 2}


@needs_data
def test_hetrec_tags_exclude_those_of_test_pairs():
    def sum_weights(tables):
        return tables["tags"].groupby("item")[["weight"]].sum()

    keys = {"features": sum_weights, "recommender": lambda training, features: None}
    bench = Workbench("hetrec-lastfm", protocol={"split": "random"}, **keys)
    rows = pd.read_csv(DATA / "hetrec-lastfm/user_taggedartists.dat", sep="\t", dtype=str)
    rows = rows[
        ~pd.MultiIndex.from_frame(rows[["userID", "artistID"]]).isin(bench.get_pairs("test"))
    ]
    features = align_features(
        bench.source, bench.split, bench.suite.experiments[0].plugins["features"]
    )
    expected = rows["artistID"].value_counts().reindex(features.index, fill_value=0)
    assert features["weight"].tolist() == expected.tolist()
