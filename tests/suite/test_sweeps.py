import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchbox import Factors, InputError
from benchbox.evaluation.pareto import find_pareto_set
from benchbox.suite.loading import load_suite
from tests.workbench import SMALL, Workbench, create_plays


def test_a_sweep_makes_one_system_per_value_on_one_curve():
    entries = [
        {"name": "als", "scale": scale, "sweep": {"factors": [2, 4]}} for scale in (1.0, 2.0)
    ]
    experiments = load_suite(SMALL | {"recommender": [*entries, "random"]}).experiments
    assert [(e.system.recommender, e.series and e.series.recommender) for e in experiments] == [
        ("als factors=2 scale=1.0", "als scale=1.0"),
        ("als factors=4 scale=1.0", "als scale=1.0"),
        ("als factors=2 scale=2.0", "als scale=2.0"),
        ("als factors=4 scale=2.0", "als scale=2.0"),
        ("random", None),
    ]


def test_a_labelled_sweep_keeps_its_label_and_any_plugin_can_be_swept():
    suite = load_suite(
        SMALL
        | {"signal": {"name": "fidelity", "label": "F", "sweep": {"alpha": [0, 1]}}}
        | {"dataset": {"name": "simulated", "sweep": {"seed": [1, 2]}}}
        | {"metrics": {"name": "ndcg", "sweep": {"k": [5, 10]}}}
    )
    assert {e.system.signal for e in suite.experiments} == {"F alpha=0.0", "F alpha=1.0"}
    assert [each.label for each in suite.datasets] == ["simulated seed=1", "simulated seed=2"]
    assert [each.label for each in suite.metrics] == ["ndcg@5", "ndcg@10"]


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"factors": 2, "sweep": {"factors": [3]}}, "both set and swept"),
        ({"sweep": {"factor": [3]}}, "Did you mean 'factors'"),
        ({"sweep": {"factors": []}}, "1 to 1,000 points"),
        ({"sweep": {"factors": [*range(1, 100)], "iterations": [*range(1, 100)]}}, "1,000 points"),
    ],
)
def test_an_invalid_sweep_is_refused(entry, message):
    with pytest.raises(InputError, match=message):
        load_suite(SMALL | {"recommender": {"name": "als"} | entry})


@given(st.lists(st.tuples(*[st.integers(0, 4)] * 3), min_size=1, max_size=12))
def test_the_pareto_set_is_the_points_that_no_other_dominates(points):
    def dominates(first, second):
        return first != second and all(a >= b for a, b in zip(first, second, strict=True))

    expected = {p for p in points if not any(dominates(other, p) for other in points)}
    assert sorted(points[i] for i in find_pareto_set(np.array(points, float))) == sorted(expected)


def test_each_member_of_the_validation_pareto_set_is_evaluated_on_test_data(run):
    def fit_noisy_popularity(training, *, noise: float = 0.0, sign: int = 1):
        rng, (users, items) = np.random.default_rng(0), training.weights.shape
        scores = sign * training.weights.sum(0) + noise * rng.random((users, items))
        return Factors(scores, np.eye(items))

    entry = {"name": fit_noisy_popularity, "label": "pop"}
    results = run(
        recommender=entry | {"tune": {"sign": [1, -1], "noise": [0.0, 1e4]}},
        protocol={"validation": 0.2},
        tuning={"metrics": ["ndcg@10", "coverage@10"]},
    )
    members = results.record.experiments
    points = [tuple(trial.values) for trial in members[0].tuning.trials]
    expected = [
        n
        for n, (a, b) in enumerate(points, 1)
        if not any(x >= a and y >= b and (x, y) != (a, b) for x, y in points)
    ]
    assert 1 < len(expected) < 4
    assert {each.system.recommender for each in members} == {f"pop #{n}" for n in expected}
    for each in members:
        options = {key.partition(".")[2]: value for key, value in each.tuning.chosen.items()}
        row = results.table.loc["simulated", each.system.recommender]
        assert row.to_dict() == pytest.approx(
            Workbench(recommender=entry | options).compute_scores()
        )


def test_blend_is_a_weighted_sum_of_signals_over_their_user_means():
    rows = [("u", "a", "x", 1)] * 3 + [("u", "b", "x", 1), ("v", "c", "x", 1), ("u", "c", "x", 9)]
    bench = Workbench(create_plays(*rows), protocol={"split": "time-span"})
    options = {"binary": 1, "playcounts": 2, "daycounts": 0, "trackcounts": 0, "engagement": 0}
    assert bench.get_weights("blend", **options) == {("u", "a"): 4, ("u", "b"): 2, ("v", "c"): 3}
