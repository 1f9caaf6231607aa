"""Parsing events once, encoding their ids as integers, and spilling them to disk.

`events.bin` holds rows of 32-bit numbers, in runs. Each run is ordered by bucket, a function of the
user's code, so that sorting can gather all plays of some users. A user's rows stay in order.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import repeat
from pathlib import Path

import numpy as np
import polars as pl

from benchbox.contracts.arrays import Array, make_read_only
from benchbox.contracts.dataset import Dataset, SetAside
from benchbox.data.hash_table import FIBONACCI_MULTIPLIER
from benchbox.data.id_encoding import IdEncoder
from benchbox.errors import InputError
from benchbox.readers.frames import validate_event_stream
from benchbox.runtime.kernels import compile_loop
from benchbox.schemas.artifacts import PARTITIONS, EventsSummary, Partition

BUCKET_BITS = 12
RUN_ROWS = 1 << 18
ID_COLUMNS = ("user", "artist", "track", "item", "session")
COLUMNS = ("user", "artist", "track", "item", "time", "count", "rating", "session")


def ingest_events(
    datasets: Mapping[Partition | None, Dataset], name: str, directory: Path
) -> EventsSummary:
    """Encode one log (key None) or the files of a predefined split, and spill them to `directory`.

    The rows of a predefined split gain the column `partition`, an index into `PARTITIONS`.
    """
    columns = [c for c in COLUMNS if any(c in dataset.columns for dataset in datasets.values())]
    columns += [] if None in datasets else ["partition"]
    errors = {key: _describe_absent_columns(datasets, key, columns) for key in datasets}
    dropped: Counter[str] = Counter()
    bucket_sizes: list[Array] = []
    with ExitStack() as stack:
        ids = [column for column in columns if column in ID_COLUMNS]
        encoders = {column: stack.enter_context(IdEncoder(directory, column)) for column in ids}
        spill = stack.enter_context((directory / "events.bin").open("wb"))

        def encode_column(frame: pl.DataFrame, key: Partition | None, column: str) -> Array:
            if column == "partition":
                return np.full(len(frame), PARTITIONS.index(key), np.uint32)
            if column not in frame.columns:
                return np.ones(len(frame), np.uint32)  # one play per row; otherwise never read
            if column == "track" and _has_titles(datasets[key]):
                return encoders[column].encode_titles(frame["artist"], frame[column])
            if column in encoders:
                return encoders[column].encode(frame[column])
            return frame[column].to_numpy().view(np.uint32)  # ratings keep their float32 bits

        def encode_runs(key: Partition | None) -> Iterator[tuple[Array, ...]]:
            batches = validate_event_stream(datasets[key], name, errors[key])
            for run in _prefetch(_read_runs(batches, dropped)):
                yield tuple(make_read_only(encode_column(run, key, c)) for c in columns)

        for key in (key for key in (None, *PARTITIONS) if key in datasets):
            run_count = len(bucket_sizes)
            # Parsing, encoding and spilling each have threads, and work on successive runs.
            for arrays in _prefetch(encode_runs(key)):
                rows, sizes = _order_by_bucket(arrays)
                spill.write(rows.data)
                bucket_sizes.append(sizes)
            if len(bucket_sizes) == run_count:
                reasons = "".join(f"; {n:,} rows dropped: {why}" for why, n in dropped.items())
                location = f" in its {key} file" if key else ""
                raise InputError(f"data set {name!r} has no plays{location}{reasons}.")
    np.save(directory / "buckets.npy", bucket_sizes)
    default_errors = errors[None if None in errors else "train"]
    return EventsSummary(
        columns=columns,
        row_count=int(np.sum(bucket_sizes, dtype=np.int64)),
        dropped_rows=dict(+dropped),
        column_errors={key: errors.get(key, default_errors) for key in PARTITIONS},
    )


def _has_titles(dataset: Dataset) -> bool:
    return "artist" in dataset.columns and not dataset.track_ids


def _describe_absent_columns(
    datasets: Mapping[Partition | None, Dataset], key: Partition | None, columns: list[str]
) -> dict[str, str]:
    """Return an error message for each column that other files have, but not the file `key`."""
    errors = {
        column: f"the {key} file has no {column} column, although another file of the split has."
        for column in columns
        if column not in {*datasets[key].columns, "count", "partition"}
    }
    if len({_has_titles(each) for each in datasets.values() if "track" in each.columns}) > 1:
        errors["track"] = "some files of the split identify tracks by id, and others by title."
    return errors


def _read_runs(
    batches: Iterable[pl.DataFrame | SetAside], dropped: Counter[str]
) -> Iterator[pl.DataFrame]:
    """Yield frames of a bounded size. Where batches mix integer and text ids, all become text."""
    pending: list[pl.DataFrame] = []
    row_count = 0
    for batch in batches:
        if isinstance(batch, SetAside):
            dropped[batch.reason] += batch.rows
            continue
        pending.append(batch)
        if (row_count := row_count + len(batch)) >= RUN_ROWS:
            yield from pl.concat(pending, how="vertical_relaxed").iter_slices(4 * RUN_ROWS)
            pending, row_count = [], 0
    if row_count:
        yield pl.concat(pending, how="vertical_relaxed")


def _prefetch[T](values: Iterator[T]) -> Iterator[T]:
    """Compute the next value on another thread while the caller uses the current one."""
    with ThreadPoolExecutor(1) as pool:
        # One thread runs the calls in order, so `values` is never advanced concurrently.
        results = pool.map(next, repeat(values), repeat(None), buffersize=1)
        while (value := next(results)) is not None:
            yield value


def _order_by_bucket(columns: tuple[Array, ...]) -> tuple[Array, Array]:
    """Return the columns as rows in stable order of their users' buckets, and the bucket sizes."""
    rows = np.empty((len(columns[0]), len(columns)), np.uint32)
    sizes = np.zeros(1 << BUCKET_BITS, np.uint32)
    _scatter_rows(columns, sizes, np.zeros_like(sizes), rows)
    return rows, sizes


@compile_loop
def _scatter_rows(columns: tuple[Array, ...], sizes: Array, offsets: Array, rows: Array) -> None:
    users, shift = columns[0], np.uint64(64 - BUCKET_BITS)
    for row in range(len(users)):
        sizes[users[row] * FIBONACCI_MULTIPLIER >> shift] += 1
    for index in range(len(sizes) - 1):
        offsets[index + 1] = offsets[index] + sizes[index]
    for row in range(len(users)):
        bucket = users[row] * FIBONACCI_MULTIPLIER >> shift
        target = offsets[bucket]
        offsets[bucket] = target + 1
        for index in range(len(columns)):
            rows[target, index] = columns[index][row]
