import math

import ir_measures
import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array

from tests.workbench import Workbench, create_plays


def scored(users, metrics, catalogue="abcdefgh", **keys):
    """`users` gives each user's (test plays, list). A list is taken as it is, unmasked."""
    rows = [(user, item, "x", 1) for user in users for item in catalogue]
    rows += [
        (user, item, f"t{n % 2}", 100 + n)
        for user in users
        for n, item in enumerate(users[user][0])
    ]

    def given(training):
        scores = np.zeros(training.weights.shape)
        for row, user in enumerate(training.user_ids):
            for rank, item in enumerate(users[user][1]):
                scores[row, catalogue.index(item)] = 100 - rank
        return lambda rows: csr_array(scores[rows])

    protocol = {"cut": "1970-01-01T00:00:50Z", "repeats": True}
    bench = Workbench(
        create_plays(*rows), recommender=given, metrics=list(metrics), protocol=protocol, **keys
    )
    return bench.compute_scores()


@pytest.mark.parametrize(
    ("users", "expected"),
    [
        (
            {"u": ("abcde", "afb"), "v": ("b", "fbg")},
            {"map@3": 0.527778, "map-trec@3": 0.416667, "ndcg@3": 0.667424, "precision@3": 0.5}
            | {"recall@3": 0.7, "coverage@3": 0.5, "gini@3": 0.583333, "mrr@3": 0.75}
            | {"hit-rate@1": 0.5, "r-precision@3": 1 / 3, "popularity@3": 2},
        ),
        ({"u": ("a", "afg")}, {"precision@3": 1 / 3}),
        ({"u": ("abc", "abc")}, {"ndcg@2": 1}),
        ({"u": ("abcd", "ab")}, {"map@2": 1, "map-trec@2": 0.5}),
        ({"u": ("a", "a"), "v": ("", "b")}, {"ndcg@3": 1, "coverage@3": 0.25}),
        ({"u": ("a", "a"), "v": ("b", "")}, {"ndcg@3": 0.5, "recall@3": 0.5}),
        ({"u": ("a", "abcd")}, {"entropy@4": math.log(4), "precision@16": 1 / 16, "ndcg@16": 1}),
        ({"u": ("bb", "b")}, {"recall@3": 1, "map@3": 1}),
        ({"u": ("z", "a"), "v": ("az", "a")}, {"recall@1": 0.25}),
        # a is hit twice, with 3 and 1 plays; b once, with 5.
        (
            {"u": ("aaa", "a"), "v": ("abbbbb", "ab")},
            {"plays@2": 3.5, "tracks@2": 1.75, "days@2": 1},
        ),
    ],
)
def test_worked_examples(users, expected):
    assert scored(users, expected) == pytest.approx(expected, abs=1e-6)


def test_without_a_hit_artists_metrics_have_no_value():
    assert math.isnan(scored({"u": ("a", "b")}, ["plays@1"])["plays@1"])


def test_equal_scores_favour_no_users_truth():
    rows = [(user, "z", "x", 1) for user in "abcd"] + [(user, user, "x", 99) for user in "abcd"]
    bench = Workbench(
        create_plays(*rows, *(("filler", item, "x", 1) for item in "abcd")),
        recommender=lambda training: lambda users: np.zeros((len(users), 5)),
        metrics="hit-rate@1",
        protocol={"cut": "1970-01-01T00:00:50Z"},
    )
    assert bench.compute_scores() == {"hit-rate@1": 0.25}


def test_most_popular_counts_listeners_and_breaks_ties_by_code_point():
    rows = [(user, "c", "x", 1) for user in "uvw"] + [
        ("u", item, "x", 1) for item in [*"bbbbaB", "10", "9"]
    ]
    frame = create_plays(*rows, ("new", "z", "x", 1), ("new", "a", "x", 99))
    bench = Workbench(frame, signal="playcounts", protocol={"cut": "1970-01-01T00:00:50Z"})
    assert bench.get_recommendations()["new"] == ["c", "10", "9", "B", "a", "b"]


def test_emotion_match_is_a_cosine_of_summed_features(tmp_path):
    (tmp_path / "moods.py").write_text(
        "import benchbox, pandas\n@benchbox.hookimpl\ndef benchbox_features():\n"
        "    return {'moods': lambda tables: pandas.DataFrame([[1, 0], [0, 3]], ['a', 'b'])}\n"
    )
    metric = {"name": "emotion-match@1", "features": "moods"}
    values = scored({"u": ("a", "a")}, [metric], "abc", plugins=["moods.py"])
    assert values["emotion-match@1"] == pytest.approx(1 / math.sqrt(10))


def test_trec_eval_confirms_our_figures_from_the_export(run, cli):
    peer_names = {
        "map-trec": "AP",
        "ndcg": "nDCG",
        "precision": "P",
        "recall": "R",
        "hit-rate": "Success",
        "mrr": "RR",
    }
    frame = pd.concat(part.to_pandas() for part in Workbench().source.open_dataset().events())
    frame["artist"] = "100% band " + frame["artist"].astype(str)
    results = run(dataset=frame, recommender="als", metrics=[f"{name}@7" for name in peer_names])
    assert cli("export", results.folder, "--out", "trec")[0] == 0
    measures = [getattr(ir_measures, name) @ 7 for name in peer_names.values()]
    truth = list(ir_measures.read_trec_qrels("trec/frame/qrels.txt"))
    lists = list(ir_measures.read_trec_run("trec/frame/binary_als_seed1.run"))
    confirmed = ir_measures.calc_aggregate(measures, truth, lists)
    assert results.values["value"].tolist() == pytest.approx(
        [confirmed[m] for m in measures], abs=1e-12
    )
    again = {"name": "lists", "path": "trec/frame/binary_als_seed1.run"}
    assert (
        Workbench(frame, recommender=again, metrics="ndcg@7").compute_scores()["ndcg@7"]
        == results.values["value"][1]
    )
