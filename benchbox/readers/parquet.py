"""Parquet files as batches."""

import io
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import polars as pl

from benchbox.errors import InputError
from benchbox.readers.archives import Entry
from benchbox.readers.text import trim_text
from benchbox.runtime import progress

BATCH_ROWS = 1 << 19
MAX_ARCHIVED_BYTES = 512 << 20


def read_parquet_names(entry: Entry) -> list[str]:
    with _open_parquet(entry) as file:
        return list(file.schema_arrow.names)


def read_parquet_batches(
    entry: Entry, names: Mapping[str, str], trim: bool
) -> Iterator[pl.DataFrame]:
    """Yield the file's columns `names.values()`, renamed to the keys of `names`."""
    row_count, sources = 0, sorted(set(names.values()))
    with _open_parquet(entry, sources) as file:
        for batch in file.iter_batches(BATCH_ROWS, columns=sources):
            if missing := set(sources) - set(batch.schema.names):
                raise InputError(f"{entry.label}: no column {missing.pop()!r}.")
            yield pl.DataFrame(
                {name: _convert(batch[source], trim) for name, source in names.items()}
            )
            row_count += len(batch)
            if not entry.member:
                activity = f"Reading {entry.path.name}"
                progress.report_progress(activity, row_count, file.metadata.num_rows)


def _convert(array: Any, trim: bool) -> pl.Series:
    """Text is read dictionary-encoded, so that each distinct value is converted once."""
    is_encoded = hasattr(array, "dictionary")
    values = pl.Series(array.dictionary if is_encoded else array)
    if trim and values.dtype == pl.String:
        values = trim_text(values)
    return values.gather(pl.Series(array.indices)) if is_encoded else values


@contextmanager
def _open_parquet(entry: Entry, columns: Sequence[str] = ()) -> Iterator[Any]:
    import pyarrow.parquet

    source: Any = entry.path
    if entry.stream is not entry.budget.file:
        # The metadata is at the end, and seeking backwards would restart the decompression.
        source = io.BytesIO(entry.read_all(MAX_ARCHIVED_BYTES, "an archived Parquet file"))
    try:
        metadata = pyarrow.parquet.read_metadata(source)
        encoded = [column.path for column in metadata.schema if column.path in columns]
        options = {"pre_buffer": False, "buffer_size": 1 << 20, "read_dictionary": encoded}
        with pyarrow.parquet.ParquetFile(source, metadata=metadata, **options) as file:
            yield file
    except (pyarrow.ArrowInvalid, OSError) as error:
        raise InputError(f"{entry.label}: truncated or not Parquet ({error})") from None
