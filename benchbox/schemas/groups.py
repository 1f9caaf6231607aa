"""The part of the run record that holds results by group."""

import math
from typing import Literal

from pydantic import Field

from benchbox.schemas.record import Record
from benchbox.schemas.system_key import SystemKey


class GroupingMetadata(Record):
    axis: Literal["users", "items"]
    names: list[str]


class GroupRecord(Record):
    """A group's size and shares, averaged over folds."""

    name: str
    #: The number of evaluated users, or of items that can be ranked.
    size: int
    #: The group's part of the sum of all sizes.
    share: float
    #: The group's part of the training pairs.
    training_share: float


class GroupValue(Record):
    group: str
    metric: str
    value: float | None
    #: The 95% interval, or why there is none.
    interval: tuple[float, float] | str


class GapTest(Record):
    group: str
    other_group: str
    metric: str
    #: The value of `group` minus that of `other_group`.
    gap: float | None
    #: The uncorrected p-value, or why there is none.
    p: float | str
    #: Corrected over all gaps of the data set, grouping and metric.
    p_holm: float | None = None


class GroupEstimates(Record):
    values: list[GroupValue] = Field(default_factory=list)
    gaps: list[GapTest] = Field(default_factory=list)

    def add_value(
        self, group: str, metric: str, value: float, interval: tuple[float, float] | str
    ) -> None:
        known = None if math.isnan(value) else value
        self.values.append(GroupValue(group=group, metric=metric, value=known, interval=interval))

    def add_gap(
        self, group: str, other_group: str, metric: str, p: float | str, gap: float | None = None
    ) -> None:
        """By default, `gap` is the difference of the values that were added for the groups."""
        if gap is None:
            values = {each.group: each.value for each in self.values if each.metric == metric}
            first, second = values[group], values[other_group]
            gap = math.nan if first is None or second is None else first - second
        known = None if math.isnan(gap) else gap
        self.gaps.append(
            GapTest(group=group, other_group=other_group, metric=metric, gap=known, p=p)
        )


class GroupingRecord(Record):
    dataset: str
    label: str
    axis: Literal["users", "items"]
    groups: list[GroupRecord]
    systems: list[tuple[SystemKey, GroupEstimates]] = Field(default_factory=list)
