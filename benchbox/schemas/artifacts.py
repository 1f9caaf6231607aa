"""The metadata of cache entries."""

from operator import not_
from typing import Literal

from pydantic import Field, JsonValue

from benchbox.errors import InputError
from benchbox.schemas.record import Record

type Partition = Literal["train", "validation", "test"]

PARTITIONS: tuple[Partition, ...] = ("train", "validation", "test")


class EventsSummary(Record):
    columns: list[str]
    row_count: int
    #: Row counts by reason.
    dropped_rows: dict[str, int]
    #: The error message of each column that is invalid, or absent from one partition's file.
    column_errors: dict[Partition, dict[str, str]] = Field(default_factory=dict)

    def has_column(self, name: str, partition: Partition) -> bool:
        return name in self.columns and name not in self.column_errors.get(partition, {})

    def require_column(self, name: str) -> None:
        """Raise the error of the column `name`, if it has one in any partition."""
        for errors in self.column_errors.values():
            if name in errors:
                raise InputError(errors[name])


class LogSummary(EventsSummary):
    block_count: int
    user_count: int
    item_count: int


class PartitionSummary(Record):
    """For validation and test, the users, items and pairs are those of the ground truth."""

    row_count: int
    user_count: int
    item_count: int
    pair_count: int
    day_count: int | None


class FileOverlap(Record):
    """How a predefined test file relates to the training and validation files, before filters."""

    shared_pair_count: int
    test_only_user_count: int
    test_only_item_count: int


class SplitSummary(Record):
    rows_read: int
    dropped_rows: dict[str, int]
    user_count: int
    catalogue_size: int
    partitions: dict[Partition, PartitionSummary]
    #: The Unix time at which the test set starts, for a split by time.
    cut: int | None
    #: Equal for two splits with the same pairs, whichever files they came from.
    digest: str
    #: None unless the split is predefined.
    file_overlap: FileOverlap | None = None
    #: Empty unless the task is next-item.
    query_counts: dict[Partition, int] = Field(default_factory=dict)


class TrialResult(Record):
    value: float


class FindingTable(Record):
    columns: list[str]
    data: list[list[JsonValue]]


class Finding(Record):
    """One table or figure of an analysis."""

    caption: str
    #: The path of the figure's .png and .pdf files, without the suffix.
    figure: str | None = Field(default=None, exclude_if=not_)
    table: FindingTable | None = Field(default=None, exclude_if=not_)


class AnalysisFindings(Record):
    findings: list[Finding]
