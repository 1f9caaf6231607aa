"""Inspection of a user's log, to choose a suite for it."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from benchbox.contracts.dataset import Dataset
from benchbox.errors import InputError
from benchbox.readers.frames import validate_event_stream
from benchbox.readers.guessing import ColumnAdvice
from benchbox.registry.discovery import Registry

type ReaderOptions = Mapping[str, str | Mapping[str, str | int]]

LOG_PLUGIN = "events"
SAMPLE_ROWS = 2_000_000
ITEM_COLUMNS = ("artist", "track", "item")


@dataclass(frozen=True)
class LogProfile:
    """What a log's first `row_count` rows show."""

    #: The options with which the dataset plugin reads the log.
    options: ReaderOptions
    is_guessed: bool
    #: The valid columns, and the first error in each of the others.
    columns: list[str]
    column_errors: Mapping[str, str]
    item: str
    row_count: int
    user_count: int
    item_count: int
    has_times: bool
    #: Whether the sample is the whole log.
    is_complete: bool


def inspect_log(path: Path, options: ReaderOptions) -> LogProfile:
    dataset, guesses = _open_log(path, options)
    errors: dict[str, str] = {}
    batches, row_count = [], 0
    for batch in validate_event_stream(dataset, path.name, errors):
        if isinstance(batch, pl.DataFrame):
            batches.append(batch)
            if (row_count := row_count + len(batch)) >= SAMPLE_ROWS:
                break
    columns = [name for name in dataset.columns if name not in errors]
    item = next((name for name in ITEM_COLUMNS if name in columns), None)
    # A random split in place of one by time would silently train on later plays.
    if "time" in errors or not item:
        raise InputError(errors.get("time") or next(errors[x] for x in ITEM_COLUMNS if x in errors))
    if not row_count:
        raise InputError(f"{path} has no plays.")
    rows = pl.concat(batches, how="vertical_relaxed")
    return LogProfile(
        options={**options, **guesses},
        is_guessed=bool(guesses),
        columns=columns,
        column_errors=errors,
        item=item,
        row_count=row_count,
        user_count=rows["user"].n_unique(),
        item_count=rows[item].n_unique(),
        has_times="time" in columns and rows["time"].n_unique() > 1,
        is_complete=row_count < SAMPLE_ROWS,
    )


def _open_log(path: Path, options: ReaderOptions) -> tuple[Dataset, ReaderOptions]:
    """Return the log, and the options that had to be guessed to read its users, items and times."""
    read = Registry().get("dataset", LOG_PLUGIN).function
    guesses: dict[str, str | Mapping[str, str | int]] = {}
    try:
        dataset: Dataset = read(path, **options)
    except InputError as error:
        if not isinstance(advice := error.args[-1], ColumnAdvice):
            raise
        guesses = {"columns": advice.guesses} if advice.guesses else {}
        try:
            return read(path, **options, **guesses), guesses
        except InputError:
            guesses["user_from"] = "file"
    else:
        advice = dataset.advise("time") if dataset.advise and "time" not in dataset.columns else ""
        if not isinstance(advice, ColumnAdvice) or "time" not in advice.guesses:
            return dataset, guesses
        guesses["columns"] = {"time": advice.guesses["time"]}
    return read(path, **options, **guesses), guesses
