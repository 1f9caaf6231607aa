"""The sources of an estimate's variance, and the margin that follows from them.

Users and seeds are separate sources of variance, and the seeds' has few degrees of freedom.
Banerjee's rule gives each source its own t quantile, so neither borrows the other's precision.
"""

import math
from typing import NamedTuple, Self

import numpy as np
from scipy.special import stdtr, stdtrit

from benchbox.contracts.arrays import FloatArray
from benchbox.evaluation.inference import ALPHA, find_p_value


class Variance(NamedTuple):
    """An estimated variance and its degrees of freedom."""

    value: float = 0.0
    degrees: float = 0.0


def estimate_mean_variance(values: FloatArray) -> Variance:
    """Return the variance of the mean of independent `values`; 0 for a single value."""
    if len(values) < 2:
        return Variance()
    return Variance(float(np.var(values, ddof=1)) / len(values), len(values) - 1)


def add_variances(*variances: Variance) -> Variance:
    """Return the sum of independent variances, with Welch-Satterthwaite degrees of freedom."""
    if not (total := sum(variance.value for variance in variances)):
        return Variance()
    return Variance(
        total, 1 / sum((v.value / total) ** 2 / v.degrees for v in variances if v.value)
    )


class VarianceComponents(NamedTuple):
    """The sources of an estimate's variance."""

    users: Variance
    #: The variance from how single users' values change with the seed. Both others contain it.
    interaction: float = 0.0
    seeds: Variance = Variance()

    @classmethod
    def from_influences(cls, influences: FloatArray, degrees: int) -> Self:
        """Return the components of a mean over seeds, without `seeds`.

        `influences` has shape (seeds, units). The squares of a row sum to that seed's variance.
        """
        count = len(influences)
        interaction = influences.var(axis=0, ddof=1).sum() / count if count > 1 else 0.0
        variance = np.square(influences.mean(axis=0)).sum()
        return cls(Variance(float(variance), degrees), float(interaction))

    def compute_margin(self, alpha: float = ALPHA) -> float:
        """Return the half-width of the two-sided interval with confidence 1 - `alpha`."""
        users, seeds = (
            stdtrit(variance.degrees, alpha / 2) ** 2 if variance.value else 0.0
            for variance in (self.users, self.seeds)
        )
        # Few seeds may underestimate their variance, so the interaction is its lower bound.
        shared = users * min(self.interaction, self.users.value)
        return math.sqrt(users * self.users.value + max(0.0, seeds * self.seeds.value - shared))

    def compute_p_value(self, difference: float) -> float:
        """Return the alpha at which the margin equals `difference`, an absolute value."""
        if self.seeds.value or not self.users.value or difference <= 0:
            return find_p_value(difference, self.compute_margin)
        return float(2 * stdtr(self.users.degrees, -difference / math.sqrt(self.users.value)))
