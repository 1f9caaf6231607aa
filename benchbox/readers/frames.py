"""In-memory frames and dataset plugins as validated events."""

import io
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import polars as pl
import xxhash

from benchbox.contracts.dataset import Dataset, SetAside
from benchbox.errors import ExperimentError, InputError
from benchbox.readers.columns import (
    COLUMN_ALIASES,
    MAPPABLE_COLUMNS,
    apply_auxiliary_columns,
    is_id_name,
    merge_columns,
)
from benchbox.readers.events import FILLERS, EventValidator, InvalidColumn
from benchbox.readers.header import find_column_indices
from benchbox.readers.numbers import NumberParser
from benchbox.readers.parquet import BATCH_ROWS
from benchbox.readers.placeholders import drop_placeholder_times
from benchbox.readers.text import normalize_text
from benchbox.readers.timestamps import TimestampParser

if TYPE_CHECKING:
    import pandas as pd


def select_event_columns(
    frame: pd.DataFrame | pl.DataFrame, mapping: Mapping[str, str] | None = None
) -> tuple[pl.DataFrame, bool]:
    """Return the event columns under their standard names, and whether tracks are ids."""
    names = [str(name) for name in frame.columns]
    columns, optional = merge_columns(mapping or {})
    indices = find_column_indices(names, columns, optional, "the frame")
    if missing := sorted({"user", *columns.keys() - optional} - indices.keys()):
        raise InputError(
            f"the frame has no {' or '.join(missing)} column. It has: {', '.join(names)[:300]}. "
            'Rename them, or map them beside the frame: "columns": {"user": "uid", "time": "when"}.'
        )
    track_ids = "track" in indices and is_id_name(names[indices["track"]])
    if isinstance(frame, pl.DataFrame):
        return frame.select(**{name: pl.nth(index) for name, index in indices.items()}), track_ids
    selected = {name: frame.iloc[:, index] for name, index in indices.items()}
    return pl.DataFrame(
        {
            name: pl.from_pandas(values.astype("string") if values.dtype == object else values)
            for name, values in selected.items()
        }
    ), track_ids


def validate_event_stream(
    dataset: Dataset, name: str, invalid_columns: dict[str, str] | None = None
) -> Iterator[pl.DataFrame | SetAside]:
    """Yield a plugin's events, validated like a file's and without placeholder times.

    Args:
        dataset: The plugin's result.
        name: The data set's label, for error messages.
        invalid_columns: If given, an error in a column that a suite may not need is stored here
            by column and not raised. That column then holds filler values.
    """
    label = f"data set {name!r}"
    for batch in drop_placeholder_times(_validate_batches(dataset, label), label):
        if not isinstance(batch, InvalidColumn):
            yield batch
        elif invalid_columns is None:
            raise InputError(batch.reason)
        else:
            invalid_columns.setdefault(batch.column, batch.reason)
            if batch.column == "artist" and "track" in dataset.columns and not dataset.track_ids:
                invalid_columns.setdefault("track", batch.reason)


def _validate_batches(dataset: Dataset, label: str) -> Iterator[pl.DataFrame | SetAside]:
    def locate(row: int) -> str:
        return f"{label}, row {row:,}"

    # A UInt32 time is Unix seconds, as `LogFile` yields it.
    parsers = {False: TimestampParser(locate), True: TimestampParser(locate, "seconds")}
    validator = EventValidator(locate, parsers[False], NumberParser(locate), deferred=FILLERS)
    row_count = 0
    for batch in dataset.events():
        if isinstance(batch, SetAside):
            if not isinstance(batch, InvalidColumn) or batch.column in dataset.columns:
                yield batch
            continue
        rows = batch if isinstance(batch, pl.DataFrame) else select_event_columns(batch)[0]
        if "line" not in rows:
            rows = rows.with_columns(line=pl.int_range(row_count + 1, row_count + 1 + len(rows)))
        row_count += len(rows)
        validator.timestamps = parsers[rows.schema.get("time") == pl.UInt32]
        for part in validator.validate(rows.select(*dataset.columns, "line", pl.col("^error$"))):
            yield part if isinstance(part, SetAside) else part.drop("line")


def _stream_frames(frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame | SetAside]:
    row_count = 0
    for rows in frames:
        lines = pl.int_range(row_count + 1, (row_count := row_count + len(rows)) + 1)
        yield from apply_auxiliary_columns(rows.with_columns(line=lines))


class FrameSource:
    """A frame as a dataset plugin. It is stored as Parquet, which is small to send and to hash."""

    def __init__(
        self, frame: pd.DataFrame | pl.DataFrame, columns: Any = None, normalize: bool = True
    ) -> None:
        if columns is not None and not (
            isinstance(columns, Mapping) and columns.keys() <= set(MAPPABLE_COLUMNS)
        ):
            raise InputError(
                f"columns maps some of {', '.join(MAPPABLE_COLUMNS)}; got {columns!r}."
            )
        mapping = {column: str(name) for column, name in (columns or {}).items()}
        events, self._track_ids = select_event_columns(frame, mapping)
        if normalize:
            events = events.with_columns(map(normalize_text, events.select(pl.col(pl.String))))
        buffer = io.BytesIO()
        events.rechunk().write_parquet(buffer, compression="lz4")
        self._parquet = buffer.getvalue()

    def __call__(self, directory: Path | None = None) -> Dataset:
        columns = [name for name in pl.read_parquet_schema(self._parquet) if name in COLUMN_ALIASES]
        events = _ParquetEvents(self._parquet)
        return Dataset(events=events, columns=columns, files=[], track_ids=self._track_ids)


class _ParquetEvents:
    def __init__(self, parquet: bytes) -> None:
        self._parquet = parquet
        self.content = xxhash.xxh3_128_hexdigest(parquet)

    def __call__(self) -> Iterator[pl.DataFrame | SetAside]:
        return _stream_frames(pl.read_parquet(self._parquet).iter_slices(BATCH_ROWS))


def coerce_dataset(result: Any) -> Dataset:
    """Return a dataset plugin's result (a Dataset, a frame or a stream of frames) as a Dataset."""
    if isinstance(result, Dataset):
        return result
    if hasattr(result, "columns"):
        # A plugin's ids stay unchanged, so that they match those of its features.
        return FrameSource(result, normalize=False)()
    if not isinstance(result, Iterable) or not hasattr(
        first := next(rest := iter(result), 0), "columns"
    ):
        raise ExperimentError(
            f"the data set gave a {type(result).__name__}, not a Dataset or frames"
        )
    events, track_ids = select_event_columns(cast("pl.DataFrame", first))
    frames = chain([events], (select_event_columns(frame)[0] for frame in rest))
    columns = [name for name in events.columns if name in COLUMN_ALIASES]
    return Dataset(events=lambda: _stream_frames(frames), columns=columns, track_ids=track_ids)
