"""A verdict for each system and metric of two runs."""

from functools import cached_property

import numpy as np
import pandas as pd

from benchbox.errors import InputError
from benchbox.results.differences import (
    compare_stages,
    is_code_unchanged,
    list_differences,
)
from benchbox.results.measurements import Measurement, index_measurements
from benchbox.results.noise import estimate_noise
from benchbox.results.reader import Results
from benchbox.results.summary import KEYS
from benchbox.schemas.system_key import SystemKey

FAILING = ["worse", "inconclusive", "newly failing", "missing", "not comparable"]
# Smaller increases of a stage's usage are measurement noise.
MIN_INCREASE = {"seconds": 0.5, "peak_bytes": 64 << 20}
# As shares of the old value: what another processor's rounding explains whatever else changed,
# and the loss that the noise must rule out.
ROUNDING_ALLOWANCE, LARGE_LOSS = 0.02, 0.1
# The level, for all values together, of the test of changes that are presumed to be noise.
FALSE_ALARM_RATE = 1e-4


class Comparison:
    """The result of `benchbox.compare`.

    Attributes
    ----------
    old, new : Results
    differences : list of str
        What differs between the runs' data, options, code and environment.
    """

    def __init__(
        self,
        old: Results,
        new: Results,
        tolerance: float,
        max_slowdown: float | None,
        max_memory_growth: float | None,
    ) -> None:
        self._limits = {"seconds": max_slowdown, "peak_bytes": max_memory_growth}
        if not 0 <= tolerance < np.inf:
            raise InputError(f"tolerance must be 0 or more, not {tolerance}.")
        if not all(limit is None or limit >= 1 for limit in self._limits.values()):
            raise InputError("max_slowdown and max_memory_growth must be 1 or more.")
        self.old, self.new, self.tolerance = old, new, tolerance
        self.differences = list_differences(old, new)

    @cached_property
    def verdicts(self) -> pd.DataFrame:
        """One row per system and metric, also by group and at a feedback loop's last round.

        `delta` is `new` - `old`, `relative_delta` is its share of `old`, and `noise` is its 95%
        margin: 0 if the change is exact or within the tolerance, and NaN if it is unknown.
        """
        simulations = [run.record.simulation for run in (self.old, self.new)]
        last_round = min((each.rounds for each in simulations if each), default=0)
        olds, news = (index_measurements(run, last_round) for run in (self.old, self.new))
        keys, rows = list(olds | news), []
        for system, label in keys:
            old, new = (each.get((system, label), Measurement()) for each in (olds, news))
            verdict, noise = _compare_statuses(old, new), 0.0
            if not verdict:
                verdict, noise = self._compare_values(system, old, new, len(keys))
            rows.append((*system, label, old.value, new.value, noise, verdict))
        frame = pd.DataFrame(rows, columns=[*KEYS, "old", "new", "noise", "verdict"])
        frame["delta"] = frame["new"] - frame["old"]
        frame["relative_delta"] = frame["delta"] / frame["old"].abs()
        return frame.replace([np.inf, -np.inf], np.nan)

    @cached_property
    def stages(self) -> pd.DataFrame:
        """One row per data set and stage, with its time and peak memory in both runs."""
        usage = compare_stages(self.old, self.new)
        is_over = pd.Series(False, usage.index)
        for name, limit in self._limits.items():
            old, new = usage[f"{name}_old"], usage[f"{name}_new"]
            if limit is not None:
                is_over |= (new > limit * old) & (new - old > MIN_INCREASE[name])
        return usage.assign(over_limit=is_over & ~usage["cached"])

    @property
    def passed(self) -> bool:
        """Whether some value was compared or fixed, and no verdict or stage fails."""
        verdicts = self.verdicts["verdict"]
        is_compared = verdicts.isin(["unchanged", "better", "fixed"]) & self.verdicts["new"].notna()
        has_failure = verdicts.isin(FAILING).any() or self.stages["over_limit"].any()
        return bool(is_compared.any() and not has_failure)

    def _compare_values(
        self, system: SystemKey, old: Measurement, new: Measurement, value_count: int
    ) -> tuple[str, float]:
        """Return the verdict and the 95% margin of the change."""
        runs, scale = (self.old, self.new), abs(old.value)
        loss = (old.value - new.value) * new.sign
        direction = "worse" if loss > 0 else "better"
        if abs(new.value - old.value) <= max(self.tolerance, 1e-12) * scale:
            return "unchanged", 0.0
        if not new.sign:
            return "changed", np.nan
        is_repeatable = _is_repeatable(*runs, system)
        hardware = {(r.record.environment.processor, r.experiments[system][0].device) for r in runs}
        if is_repeatable and len(hardware) == 1 and self.old.record.environment.processor:
            return direction, 0.0
        noise = estimate_noise(runs, system, (old, new), is_repeatable)
        margin = noise.compute_margin()
        if is_code_unchanged(*runs, system, new.metric) or (
            is_repeatable and abs(loss) <= ROUNDING_ALLOWANCE * scale
        ):
            # Noise is the likely cause, and one false alarm among all values would fail the run.
            if abs(loss) > noise.compute_margin(FALSE_ALARM_RATE / value_count):
                return direction, margin
            is_settled = is_repeatable or loss < LARGE_LOSS * scale
        elif abs(loss) > margin:
            return direction, margin
        else:
            is_settled = loss + margin < max(LARGE_LOSS, self.tolerance) * scale
        return "unchanged" if is_settled else "inconclusive", margin

    def __repr__(self) -> str:
        return self.verdicts.to_string(index=False)

    def _repr_html_(self) -> str:
        return self.verdicts.to_html(index=False, na_rep="")


def _compare_statuses(old: Measurement, new: Measurement) -> str | None:
    """Return the verdict, or None if it depends on the two values."""
    if new.status == "absent":
        return "missing"
    if new.status == "failed":
        return "not comparable" if old.status == "failed" else "newly failing"
    if old.status in {"absent", "failed"}:
        return "added" if old.status == "absent" else "fixed"
    if old.definition != new.definition:
        return "not comparable"
    if old.status == new.status:
        return None if new.status == "ok" else "unchanged"
    return "added" if new.status == "ok" else "missing"


def _is_repeatable(old: Results, new: Results, system: SystemKey) -> bool:
    """Whether unchanged code would give the same value on the same processor and device."""
    experiments = [run.experiments[system] for run in (old, new)]
    seeds = [{each.seed for each in run} for run in experiments]
    files = [sorted(run.record.datasets[system.dataset].files.values()) for run in (old, new)]
    return (
        all(run[0].deterministic for run in experiments)
        and (seeds[0] == seeds[1] or not any(run[0].uses_seed for run in experiments))
        and files[0] == files[1]
    )
