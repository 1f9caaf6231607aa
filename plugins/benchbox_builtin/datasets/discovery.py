"""Discovery of a data set's files, archived or extracted."""

import re
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any, Literal

import polars as pl

from benchbox import Dataset, InputError, LogFile, MissingData, SetAside

type BadRows = Literal["stop", "skip"]

COMPRESSION_SUFFIXES = ("", ".gz", ".bz2", ".xz", ".zst", ".zip")
ARCHIVE_SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.zst", ".tar.xz")


def find_file(directory: Path, name: str) -> Path | None:
    """Return the file `name`, compressed or not, in `directory` or up to two levels below it."""
    for depth in "", "*/", "*/*/":
        for suffix in COMPRESSION_SUFFIXES:
            matches = sorted(directory.glob(depth + name + suffix, case_sensitive=False))
            if len(matches) > 1:
                raise InputError(f"{matches[0]} and {matches[1]} both match {name}. Set path.")
            if matches:
                return matches[0]
    return None


def open_table(directory: Path, name: str, archive: str | None = None, **options: Any) -> LogFile:
    """Return `name` as a `LogFile` with `options`. `directory` may be the file or its archive."""
    if directory.is_file():
        is_archive = archive and directory.name.lower().endswith(ARCHIVE_SUFFIXES)
        return LogFile(directory, member=name if is_archive else None, **options)
    if path := find_file(directory, name):
        return LogFile(path, **options)
    if archive and (path := find_file(directory, archive)):
        return LogFile(path, member=name, **options)
    raise MissingData(f"{directory} has no {name}{f', nor {archive}' if archive else ''}.")


def open_shards(directory: Path, pattern: str, archive: str, **options: Any) -> LogFile:
    """Return the files whose paths match the regular expression `pattern` as one `LogFile`.

    They are read from the archives that match the glob `archive`, if there are any: extracted
    files may be an incomplete copy. `directory` may be one file or archive.
    """
    member = re.compile(pattern)
    archives = (path for path in directory.glob(archive) if path.name.endswith(ARCHIVE_SUFFIXES))
    paths = [directory] if directory.is_file() else sorted(archives)
    paths = paths or sorted(
        path
        for path in directory.rglob("[!.]*")
        if member.search(path.relative_to(directory).as_posix()) and path.is_file()
    )
    if not paths:
        raise MissingData(f"{directory} has no {archive}, nor its extracted files.")
    return LogFile(paths[0], more_paths=paths[1:], member=member, **options)


def get_root(directory: Path) -> Path:
    """Return the parent if `directory` is one extracted file, else `directory` itself."""
    is_extracted = directory.is_file() and not directory.name.lower().endswith(ARCHIVE_SUFFIXES)
    return directory.parent if is_extracted else directory


def create_dataset(
    log: LogFile, track_ids: bool = True, filters: Mapping[str, pl.Expr] | None = None
) -> Dataset:
    """Return the events of `log`, without the rows that `filters` select for each reason."""
    return Dataset(
        events=partial(log.read_events, partial(drop_rows, filters) if filters else None),
        columns=[name for name in log.column_indices if name in LogFile.COLUMN_ALIASES],
        files=[log.path, *log.more_paths],
        track_ids=track_ids,
    )


def drop_rows(
    filters: Mapping[str, pl.Expr], rows: pl.DataFrame
) -> Iterator[pl.DataFrame | SetAside]:
    """Drop and count the rows that each filter selects. Malformed rows are left for validation."""
    is_well_formed = pl.col("error").is_null() if "error" in rows else pl.lit(True)
    for reason, is_dropped in filters.items():
        mask = rows.select(is_dropped.fill_null(False) & is_well_formed).to_series()
        if row_count := int(mask.sum()):
            yield SetAside(reason, row_count)
            rows = rows.filter(~mask)
    yield rows
