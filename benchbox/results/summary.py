"""One row per system and metric, with its interval and test."""

import numpy as np
import pandas as pd

from benchbox.evaluation.inference import adjust_holm
from benchbox.schemas.statistics import Statistics
from benchbox.schemas.system_key import AXES, SystemKey

STATUSES = ["failed", "not applicable", "no value", "ok"]  # a row has the first that any fit has
KEYS = [*AXES, "metric"]


def summarize_values(values: pd.DataFrame, statistics: Statistics) -> pd.DataFrame:
    """Return the mean over folds and seeds. `spread` is the standard deviation between seeds."""
    by_seed = average_folds(values).groupby(KEYS, sort=False)
    frame = pd.DataFrame({"mean": by_seed.mean(), "spread": by_seed.std(), "seeds": by_seed.size()})
    statuses = values.groupby(KEYS, sort=False)["status"]
    frame["status"] = statuses.agg(lambda each: min(each, key=STATUSES.index))
    frame.loc[frame["status"] != "ok", ["mean", "spread"]] = np.nan
    means = frame["mean"].to_dict()
    limits = {
        key: each.intervals.get(metric) or (means[key] - margin, means[key] + margin)
        for each in statistics.margins
        for metric, margin in each.margins.items()
        if margin is not None and (key := (*each.system, metric)) in means
    }
    frame[["low", "high"]] = np.reshape(
        [limits.get(key, (np.nan, np.nan)) for key in frame.index], (-1, 2)
    )
    baselines, p_values = dict(statistics.baselines), index_p_values(statistics)
    frame["p"] = [
        p_values.get((key[:-1], baselines.get(key[:-1]), key[-1]), np.nan) for key in frame.index
    ]
    families = frame.groupby(["dataset", "metric"], sort=False)["p"]
    frame["p_holm"] = families.transform(lambda p: adjust_holm(p.to_numpy()))
    return frame.reset_index()


def average_folds(values: pd.DataFrame) -> pd.Series[float]:
    """Return the mean over folds, indexed by system, metric and seed."""
    return values.groupby([*KEYS, "seed"], sort=False)["value"].mean()


def index_p_values(statistics: Statistics) -> dict[tuple[SystemKey, SystemKey | None, str], float]:
    """Return uncorrected p-values by two systems, in either order, and a metric label."""
    directed = [(test.reference, test.system, test.p) for test in statistics.tests]
    directed += [(test.system, test.reference, test.p) for test in statistics.tests]
    return {(a, b, m): p for a, b, values in directed for m, p in values.items() if p is not None}
