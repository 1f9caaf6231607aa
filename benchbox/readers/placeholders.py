"""Removal of placeholder timestamps, such as Last.fm's 1, 2, 3 for plays at an unknown time."""

from collections.abc import Iterable, Iterator

import polars as pl

from benchbox.contracts.dataset import SetAside
from benchbox.errors import InputError

START_OF_1971, START_OF_1990 = 31_536_000, 631_152_000
SAMPLE_ROWS = 1 << 20


def drop_placeholder_times(
    batches: Iterable[pl.DataFrame | SetAside], label: str
) -> Iterator[pl.DataFrame | SetAside]:
    """Drop the rows dated 1970, unless the log's times are relative to its start.

    The decision needs a sample, so batches are buffered from the first such row until
    `SAMPLE_ROWS` rows have been counted.
    """
    early_count = modern_count = row_count = 0
    is_absolute: bool | None = None
    buffered: list[pl.DataFrame] = []

    def has_absolute_times() -> bool:
        # Relative times fill the years between, and a few outliers do not make a log absolute.
        return modern_count > max(row_count - early_count - modern_count, early_count / 10)

    def flush() -> Iterator[pl.DataFrame | SetAside]:
        for rows in buffered:
            kept = rows.filter(pl.col("time") >= START_OF_1971) if is_absolute else rows
            yield SetAside("placeholder times in 1970", len(rows) - len(kept))
            yield kept
        buffered.clear()

    for batch in batches:
        if isinstance(batch, SetAside) or "time" not in batch:
            yield batch
            continue
        row_count += len(batch)
        modern_count += int((batch["time"] >= START_OF_1990).sum())
        early_count += (batch_early_count := int((batch["time"] < START_OF_1971).sum()))
        if not batch_early_count and not buffered:
            yield batch
            continue
        buffered.append(batch)
        if row_count >= SAMPLE_ROWS:
            is_absolute = has_absolute_times() if is_absolute is None else is_absolute
            yield from flush()
    if is_absolute not in {None, has_absolute_times()}:
        raise InputError(
            f"{label} has {early_count:,} times in 1970 and {modern_count:,} after 1990. Remove "
            "the rows whose times are placeholders."
        )
    is_absolute = has_absolute_times()
    yield from flush()
