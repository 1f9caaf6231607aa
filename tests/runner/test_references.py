import pytest

from benchbox.runner.references import find_baseline
from benchbox.suite.loading import load_suite
from tests.workbench import SMALL


@pytest.mark.parametrize(
    ("first_label", "expected"), [("als", ["als", "als"]), ("small", ["small", "large"])]
)
def test_a_baselines_label_takes_precedence_over_a_plugin_name(first_label, expected):
    entries = [
        {"name": "als", "factors": 8, "label": first_label},
        {"name": "als", "factors": 64, "label": "large"},
    ]
    peers = {each.system: each for each in load_suite(SMALL | {"recommender": entries}).experiments}
    baselines = [find_baseline(system, peers, {"recommender": "als"}) for system in peers]
    assert [baseline.recommender for baseline in baselines] == expected
