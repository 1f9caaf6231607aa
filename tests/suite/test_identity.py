import numpy as np
import pytest

from benchbox import Factors, InputError, about
from benchbox.schemas.suite import Range
from benchbox.suite.loading import load_suite
from tests.workbench import SMALL, TINY, create_plays

VALIDATION = {"protocol": {"validation": 0.2}}


def test_two_unlabelled_frames_are_each_evaluated_on_their_own_data(run):
    training = [("u", "a", "x", 1), ("v", "a", "x", 1), ("v", "b", "x", 1), ("w", "c", "x", 1)]
    frames = [create_plays(*training, ("u", item, "x", 9)) for item in "bc"]
    results = run(dataset=frames, metrics="hit-rate@1", protocol={"split": "time-span"})
    values = results.values.set_index("dataset")["value"].to_dict()
    assert values == {"frame 1": 1.0, "frame 2": 0.0}


def test_two_functions_of_one_name_get_two_labels():
    signals = [lambda history: history.sum(1), lambda history: history.sum(2)]
    suite = load_suite(SMALL | {"signal": signals})
    assert [each.system.signal for each in suite.experiments] == ["lambda 1", "lambda 2"]


@pytest.mark.parametrize(
    ("axis", "entries"),
    [
        ("recommender", [{"name": "most-popular"}, {"name": "random"}]),
        ("recommender", [{"name": "als", "factors": 2}, {"name": "als", "factors": 3}]),
        ("signal", [{"name": "binary"}, {"name": "playcounts"}]),
        ("dataset", [{"name": create_plays(("u", item, "x", 1))} for item in "ab"]),
    ],
)
def test_different_configurations_cannot_share_a_label_even_under_other_seeds(axis, entries):
    blocks = [{axis: entry | {"label": "mine"}, "seed": seed} for seed, entry in enumerate(entries)]
    with pytest.raises(InputError, match=r"two different .* have the label"):
        load_suite(SMALL | {"run": blocks})


def test_one_label_may_name_other_options_on_another_data_set():
    blocks = [
        {"dataset": TINY | {"seed": n}, "recommender": {"name": "als", "factors": n, "label": "A"}}
        for n in (2, 3)
    ]
    suite = load_suite(SMALL | {"run": blocks})
    assert [each.recommender.options["factors"] for each in suite.experiments] == [2, 3]


def test_a_labelled_simulated_data_set_is_selected_by_its_label(run):
    results = run(
        dataset=TINY | {"label": "toy"},
        recommender=["random", "most-popular"],
        metrics="ndcg@10",
        table={"baseline": {"dataset": "toy", "recommender": "most-popular"}},
    )
    assert results.summary["dataset"].tolist() == ["toy (simulated)"] * 2
    assert results.summary["p"][0] < 0.05


def reject_text(options):
    return None if isinstance(options["extra"], int | float) else "expected a number"


@about(check=reject_text, search_space={"real": [1, 2], "whole": {"low": 1, "high": 9}})
def fit_constant(
    training, *, real: float = 1, whole: int = 1, bare=1, either: int | float = 1, **rest
):
    return Factors(*(np.ones((size, 1)) for size in training.weights.shape))


@pytest.mark.parametrize(
    ("option", "expected"),
    [("real", float), ("either", float), ("extra", float), ("whole", int), ("bare", int)],
)
def test_a_range_is_integer_only_if_the_option_is(option, expected):
    entry = {"name": fit_constant, "tune": {option: {"low": 1, "high": 1000}}}
    entry |= {} if option == "extra" else {"extra": 1}
    space = load_suite(SMALL | VALIDATION | {"recommender": entry}).experiments[0].search_space
    assert type(space[f"recommender.{option}"].low) is expected


def test_tune_true_searches_the_default_space_of_the_unset_options():
    entry = {"name": fit_constant, "tune": True, "real": 3, "extra": 1}
    suite = load_suite(SMALL | VALIDATION | {"recommender": entry})
    assert suite.experiments[0].search_space == {"recommender.whole": Range(low=1, high=9)}
    with pytest.raises(InputError, match="no default search space"):
        load_suite(SMALL | VALIDATION | {"recommender": {"name": "random", "tune": True}})
