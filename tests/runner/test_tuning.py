import numpy as np
import pandas as pd

from benchbox import Factors
from benchbox.runner.search import is_on_edge, start_search
from benchbox.schemas.suite import Range, TuningSettings
from tests.workbench import Workbench

PROTOCOL = {"cut": "2013-10-01", "validation": 0.2}


def score_popularity(training, *, tilt: float = 1.0):
    """Popularity, to a power that is best near 1."""
    listeners = np.bincount(training.weights.indices, minlength=training.weights.shape[1])
    noise = np.random.default_rng(0).random(len(listeners))
    return Factors(
        np.ones((training.weights.shape[0], 1)), (tilt * listeners + 20 * noise)[:, None]
    )


def test_the_best_value_is_chosen_without_test_data_and_refitted_on_all_training_data(run):
    frame = pd.concat(part.to_pandas() for part in Workbench().source.open_dataset().events())
    late = frame["time"] >= pd.Timestamp("2013-10-01").timestamp()
    scrambled = frame.assign(artist=frame["artist"].mask(late, frame["artist"] * 7 % 120))
    tuned = {"name": score_popularity, "tune": {"tilt": [-5, 0, 5]}}
    datasets = [{"name": frame, "label": "true"}, {"name": scrambled, "label": "scrambled"}]
    results = run(dataset=datasets, recommender=tuned, protocol=PROTOCOL)
    true, other = (experiment["tuning"] for experiment in results.facts["cells"])
    assert true == other
    assert true["chosen"] == {"recommender.tilt": 5}
    assert "edge of its range" in results.facts["notices"][0]
    plain = Workbench(
        frame, recommender={"name": score_popularity, "tilt": 5}, protocol={"cut": "2013-10-01"}
    )
    assert results.table["ndcg@10"].iloc[0] == plain.compute_scores()["ndcg@10"]
    trials = results.trials.query("dataset == 'true'")
    assert trials["chosen"].tolist() == [False, False, True]
    assert trials["value"].idxmax() == 2
    report = (results.folder / "report.md").read_text()
    assert "tilt = -5" in report
    assert "tilt of score" in report


def test_ranges_are_searched_alike_at_any_concurrency_and_trials_are_cached(run, monkeypatch):
    keys = {
        "signal": {"name": "fidelity", "tune": {"alpha": {"low": 0, "high": 1}}},
        "recommender": {"name": "als", "tune": {"factors": {"low": 2, "high": 12, "log": True}}},
        "protocol": PROTOCOL,
        "tuning": {"trials": 10},
    }
    first, again = run(**keys), run(**keys)
    monkeypatch.setenv("BENCHBOX_CACHE", "other")
    tuning = first.facts["cells"][0]["tuning"]
    assert tuning == run(jobs=2, **keys).facts["cells"][0]["tuning"]
    assert len({trial["options"]["signal.alpha"] for trial in tuning["trials"]}) == 10
    assert tuning["value"] == max(trial["value"] for trial in tuning["trials"])
    assert [
        "tuning" in each.facts["datasets"]["simulated"]["stages"] for each in (first, again)
    ] == [True, False]


def test_the_search_converges_and_survives_failures():
    steps, tried = start_search({"x": Range(low=0.0, high=1.0)}, TuningSettings(trials=40)), []
    batch = next(steps)
    while len(tried := tried + [values["x"] for values in batch]) < 40:
        batch = steps.send([None if v["x"] > 0.9 else [-abs(v["x"] - 0.3)] for v in batch])
    assert min(abs(x - 0.3) for x in tried) < 0.02
    assert [is_on_edge(x, Range(low=1, high=10**4, log=True)) for x in (1.2, 10, 9000)] == [
        True,
        False,
        True,
    ]
