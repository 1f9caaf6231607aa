from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchbox import Exposure, Factors, InputError, about
from benchbox.splitting.appended_plays import AppendedPlays, compute_appended_weights
from benchbox.suite.loading import load_suite
from benchbox.tasks.preparation import get_sorted_log
from benchbox.tasks.rounds import evaluate_rounds
from benchbox.tasks.simulation import FeedbackLoop
from benchbox_builtin.choice_models import choose_by_rank_decay
from benchbox_builtin.signals import SIGNALS
from tests.workbench import SMALL, Workbench, create_plays

ALS = {"name": "als", "factors": 4}
CUT = pd.Timestamp("2013-10-01")
TOP_2 = {"name": "top-n", "count": 2, "plays": 3}


def load_rounds(bench, name):
    [experiment], simulation = bench.suite.experiments, bench.suite.simulation
    loop = FeedbackLoop(bench.source, bench.split, experiment, simulation, 10)
    return [np.load(directory / f"{name}.npy") for directory in loop.iterate_rounds()]


def read_simulated_frame():
    return pd.concat(part.to_pandas() for part in Workbench().source.open_dataset().events())


@pytest.mark.parametrize("signal", ["playcounts", "daycounts", "engagement", "blend"])
@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 2), st.integers(1, 4)), max_size=8))
def test_appended_plays_weigh_as_they_would_in_the_log(signal, accepted):
    users, items, day = "uvw", "abc", 86_400
    rows = [(u, i, "x", 400 * day + n) for n, (u, i) in enumerate(["ua", "ua", "vb", "wc", "wa"])]
    later = [(u, i, (401 + n) * day, count) for n, (u, i, count) in enumerate(accepted)]
    extra = [(users[u], items[i], "x", time) for u, i, time, count in later for _ in range(count)]
    test, protocol = ("u", "new", "x", 999 * day), {"cut": "1972-01-01"}
    bench = Workbench(create_plays(*rows, test), protocol=protocol)
    appended = AppendedPlays(*np.array(later, np.int64).reshape(-1, 4).T)
    log = get_sorted_log(bench.source)
    weights = compute_appended_weights(log, bench.split, SIGNALS[signal], appended).todok()
    expected = Workbench(create_plays(*rows, *extra, test), protocol=protocol).get_weights(signal)
    assert {(users[u], items[i]): w for (u, i), w in weights.items()} == pytest.approx(expected)


@pytest.mark.parametrize("refit_every", [1, 2])
def test_a_loop_equals_a_plain_one(refit_every):
    simulation = {"rounds": 4, "choice_model": TOP_2, "refit_every": refit_every}
    bench = Workbench(simulation=simulation)
    played = [set(row.indices) for row in bench.split.get_training_pattern()[:, :]]
    for number, lists in enumerate(load_rounds(bench, "items")):
        if number % refit_every == 0:
            listeners = Counter(item for items in played for item in items)
            order = sorted(listeners, key=lambda item: (-listeners[item], item))
        expected = [[item for item in order if item not in own][:10] for own in played]
        assert lists.tolist() == expected
        played = [own | set(row[:2]) for own, row in zip(played, expected, strict=True)]


def test_test_data_never_affects_a_choice():
    frame = read_simulated_frame()
    is_test = frame["time"] >= CUT.timestamp()
    scrambled = frame.assign(artist=frame["artist"].mask(is_test, frame["artist"] * 7 % 120))
    keys = {"recommender": ALS, "signal": "engagement", "simulation": {"rounds": 3}}
    first, second = (
        load_rounds(Workbench(each, protocol={"cut": CUT}, **keys), "choices")
        for each in (frame, scrambled)
    )
    np.testing.assert_equal(first, second)
    assert not np.array_equal(first[0][1], first[1][1])


def test_a_loop_resumes_after_its_last_finished_round_with_the_same_result(monkeypatch):
    def fit_logged(training):
        with Path("fits").open("a") as file:
            file.write("x")
        previous = training.previous.items if training.previous else 0
        return Factors(
            np.ones((training.weights.shape[0], 1)), previous / 2 + training.weights.sum(0)[:, None]
        )

    def simulate(rounds):
        settings = {"rounds": rounds, "refit_every": 2}
        return load_rounds(Workbench(recommender=fit_logged, simulation=settings), "scores")

    simulate(2)
    resumed = simulate(5)
    assert Path("fits").read_text() == "xxx"
    monkeypatch.setenv("BENCHBOX_CACHE", "other")
    np.testing.assert_equal(resumed, simulate(5))


def test_round_0_is_the_run_without_a_simulation(run):
    keys = {"recommender": [ALS, "random"], "seed": [1, 2]}
    results = run(simulation={"rounds": 2}, **keys)
    assert (
        results.rounds.query("round == 0")["value"].tolist() == run(**keys).values["value"].tolist()
    )
    assert results.rounds["round"].unique().tolist() == [0, 1, 2]
    assert "Rounds after 0 are simulated" in (results.folder / "report.md").read_text()
    assert (results.folder / "figures/rounds-1.pdf").exists()


def test_rank_decay_draws_in_proportion_to_its_weights_and_never_padding():
    items = np.tile([5, 6, 7, -1], (40_000, 1))
    rng = np.random.default_rng(0)
    exposure = Exposure(items=items, scores=items * 1.0, popularity=np.ones(8), round=0, rng=rng)
    weights = np.exp(-0.5 * np.arange(3))
    shares = choose_by_rank_decay(exposure, decay=0.5).mean(axis=0)
    assert shares == pytest.approx([*weights / weights.sum(), 0], abs=0.01)


def test_a_broken_choice_model_is_named():
    bench = Workbench(simulation={"choice_model": about()(lambda exposure: exposure.scores)})
    suite = bench.suite
    with pytest.raises(Exception, match="choice-model 'lambda': returned float64"):
        evaluate_rounds(bench.source, bench.split, suite.experiments[0], [], suite.simulation, 10)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"simulation": {}, "protocol": {"split": "cold-items"}}, "test data would decide"),
        ({"simulation": {"k": 11}}, "largest k"),
        ({"simulation": {"choice_model": "top"}}, "Did you mean 'top-n'"),
    ],
)
def test_a_simulation_without_meaning_is_refused(keys, message):
    with pytest.raises(InputError, match=message):
        load_suite(SMALL | keys)
