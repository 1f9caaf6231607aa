from math import log2

import numpy as np
import pytest

from benchbox import testing
from benchbox_builtin.metrics.repeats import METRICS
from tests.workbench import Workbench, create_plays

#: By training listeners, the list is x, y, z, w for all users.
TRAINING = {"a": "xz", "b": "xy", "c": "xyzw", "d": "xy"}
TEST = {"a": "zywn", "b": "y", "d": "n"}


def evaluate_example(k, **protocol):
    parts = enumerate([TRAINING, TEST])
    rows = [(u, item, 10**9 + time) for time, part in parts for u in part for item in part[u]]
    frame = create_plays(*rows, columns=["user", "artist", "time"])
    protocol |= {"repeats": True, "split": "time-span"}
    workbench = Workbench(frame, protocol=protocol, metrics=[f"{name}@{k}" for name in METRICS])
    return {
        label.partition("@")[0]: values for label, values in workbench.evaluate().scores.items()
    }


def test_the_same_list_is_scored_against_each_part():
    expected = {
        "repeat-recall": [1, 1, np.nan],
        "explore-recall": [1 / 3, np.nan, 0],
        "repeat-ndcg": [1 / log2(4), 1 / log2(3), np.nan],
        "explore-ndcg": [1 / log2(3) / (1 + 1 / log2(3) + 1 / log2(4)), np.nan, 0],
        "repeat-ratio": [2 / 3, 2 / 3, 2 / 3],
    }
    for name, values in evaluate_example(3).items():
        np.testing.assert_allclose(values, expected[name], err_msg=name)


def test_padding_is_not_part_of_the_repeat_ratio():
    np.testing.assert_allclose(evaluate_example(10)["repeat-ratio"], 0.5)


def test_under_the_next_item_task_the_history_is_the_context():
    scores = evaluate_example(3, task="next-item", target="successive")
    # User a plays z, y, w and n. From the second of these on, all of x, y and z are repeats.
    np.testing.assert_allclose(scores["repeat-ratio"], [(2 / 3 + 2 / 3 + 1 + 1) / 4, 2 / 3, 2 / 3])
    np.testing.assert_allclose(scores["explore-ndcg"], [1 / log2(3) / 3, np.nan, 0])


@pytest.mark.parametrize("name", METRICS)
def test_the_contract_holds(name):
    testing.check("metric", METRICS[name])
