"""The calibration benchmark in small: ALS on a simulated log with folds, in few trials."""

import numpy as np

from tests.evaluation import calibration
from tests.workbench import TINY


def test_built_in_metrics_hold_their_level_and_coverage():
    recommender = {"name": "als", "factors": 16, "iterations": 5}
    pools = calibration.fit_pool(TINY, {"split": "random", "folds": 2}, recommender, seed_count=12)
    assert {"ndcg", "hit-rate"} <= pools["per-user"][1].keys()
    assert {"plays", "gini"} <= pools["aggregate"][1].keys()
    # So few trials bound only the mean over the metrics.
    for kind, trial_count in ("per-user", 100), ("aggregate", 10):
        rates = calibration.measure_seed_null(*pools[kind], trial_count)
        assert np.mean(list(rates.values())) <= 0.06
        coverage, shown = np.transpose(
            list(calibration.measure_coverage(*pools[kind], 100, user_count=100).values())
        )
        assert np.average(coverage, weights=shown) >= 0.92
    rates = calibration.measure_exact_null(*pools["per-user"], 300)
    assert np.mean(list(rates.values())) <= 0.06
