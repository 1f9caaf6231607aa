"""How much a value may change between two runs without any change in quality."""

import math

import numpy as np
import pandas as pd

from benchbox.evaluation.intervals import JACKKNIFE_GROUPS
from benchbox.evaluation.paired_tests import subtract_user_scores
from benchbox.evaluation.samples import UserScores
from benchbox.evaluation.variance import (
    Variance,
    VarianceComponents,
    add_variances,
    estimate_mean_variance,
)
from benchbox.results.measurements import Measurement
from benchbox.results.reader import Results
from benchbox.schemas.system_key import SystemKey


def estimate_noise(
    runs: tuple[Results, Results],
    system: SystemKey,
    measurements: tuple[Measurement, Measurement],
    is_rounding_only: bool,
) -> VarianceComponents:
    """Return the variance of the change, which is infinite if the runs do not show it.

    With `is_rounding_only`, both runs made the same random draws, so that the variance between
    seeds is only an upper bound.
    """
    old, new = measurements
    has_seeds = min(len(old.seed_values), len(new.seed_values)) > 1
    if old.is_in_table and (is_rounding_only or not has_seeds):
        frames = [run.read("per_user", metric=old.metric, **system._asdict()) for run in runs]
        users = pd.Index(pd.concat(frame["user"] for frame in frames).unique())
        if len(users) > 1:
            return subtract_user_scores(*(_sum_by_user(f, users) for f in frames)).components
    if has_seeds:
        variances = (estimate_mean_variance(np.array(each.seed_values)) for each in measurements)
        return VarianceComponents(Variance(), seeds=add_variances(*variances))
    quantile = VarianceComponents(Variance(1, JACKKNIFE_GROUPS - 1)).compute_margin()
    variance = (math.hypot(old.margin, new.margin) / quantile) ** 2
    variance = math.inf if math.isnan(variance) else variance
    return VarianceComponents(Variance(variance, JACKKNIFE_GROUPS - 1))


def _sum_by_user(frame: pd.DataFrame, users: pd.Index) -> UserScores:
    """Average over seeds and folds, with equal weight for each fit."""
    frame = frame.dropna(subset="value")
    fits = frame.groupby(["seed", "fold"])["value"]
    weights = 1 / (fits.ngroups * fits.transform("size"))
    keys = users.get_indexer(pd.Index(frame["user"]))
    sums = (
        np.bincount(keys, each, len(users))[None] for each in (weights * frame["value"], weights)
    )
    return UserScores(*sums)
