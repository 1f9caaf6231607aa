"""A user's own log."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

import polars as pl
from pydantic import Field, NonNegativeInt

from benchbox import Dataset, InputError, LogFile, SetAside, about, warn
from benchbox_builtin.datasets import exports
from benchbox_builtin.datasets.discovery import BadRows
from benchbox_builtin.datasets.file_groups import FileGroup, find_name_column, group_files
from benchbox_builtin.datasets.log_paths import find_logs, get_user_ids, reject_copies
from benchbox_builtin.datasets.names import NameSource, read_names
from benchbox_builtin.datasets.overlap import drop_overlap, reject_overlap
from benchbox_builtin.datasets.writers import ARTIST, DATETIME, TRACK, USER, make_writer

type Column = Literal[
    "user", "artist", "track", "item", "time", "count", "rating", "session", "played_ms"
]
type ColumnMapping = Mapping[str, str | int]
type Batches = Iterator[pl.DataFrame | SetAside]

ITEM_COLUMNS = {"artist", "track", "item"}


@about(
    source='Your own log: dataset = { name = "events", path = "plays.csv" }.',
    write=make_writer(
        "events.csv",
        True,
        ",",
        user=USER,
        artist=ARTIST,
        track_id=TRACK,
        time=DATETIME.dt.to_string("%FT%TZ"),
    ),
)
def read_events(
    path: Path,
    *,
    columns: dict[Column, NonNegativeInt | str] | None = None,
    time_format: str | None = None,
    separator: Annotated[str, Field(min_length=1)] | None = None,
    quoted: bool | None = None,
    decimal_mark: Literal[".", ","] | None = None,
    encoding: str = "utf-8",
    user_from: Literal["file", "folder"] | None = None,
    overlap: Literal["check", "keep"] = "check",
    bad_rows: BadRows = "stop",
) -> Dataset:
    """A table in CSV, TSV, JSON, Parquet or Excel, or a streaming service's export.

    `path` is a file, archive, directory or glob. Columns are found by their usual names, or mapped.
    """
    mapping = {str(column): source for column, source in (columns or {}).items()}
    files, ignored = find_logs(path)
    template = LogFile(
        path,
        {},
        separator=separator,
        quoted=quoted,
        decimal_mark=decimal_mark,
        encoding=encoding,
        time_format=time_format,
        bad_rows=bad_rows,
        trim=True,
        integers=True,
    )
    groups = group_files(files, template, mapping | ({"user": ""} if user_from else {}))
    names, track_ids = _get_common_columns(groups, mapping, bool(user_from))
    has_users = all("user" in group.log.column_indices for group in groups)
    user_ids = [] if has_users else get_user_ids(files, user_from)
    if overlap == "check":
        reject_copies(files, compare_content=has_users)
        _reject_mixed_spotify_exports(groups, user_ids)
    may_overlap = overlap == "check" and "time" in names and len(files) > max(len(set(user_ids)), 1)

    def stream_events() -> Iterator[pl.DataFrame | SetAside]:
        if ignored:
            warn(f"{len(ignored):,} files were not read as logs, such as {Path(ignored[0]).name}.")
        users = pl.Series("user", user_ids, pl.String)
        batches: Batches = (
            batch
            for group in groups
            for batch in _read_group(group, users, may_overlap or not has_users)
        )
        if may_overlap and has_users:
            batches = reject_overlap(batches, files, names)
        elif may_overlap:
            batches = drop_overlap(batches, user_ids, names)
        for batch in batches:
            yield batch if isinstance(batch, SetAside) else batch.select(names)

    return Dataset(
        events=stream_events,
        columns=names,
        files=list(dict.fromkeys(file.path for file in files)),
        track_ids=track_ids,
        tables={"names": lambda item: read_names(_find_name_sources(groups, item))},
        advise=lambda column: groups[0].log.suggest_columns([column], mapping),
    )


def _read_group(group: FileGroup, users: pl.Series, needs_file: bool) -> Batches:
    def derive(rows: pl.DataFrame) -> Iterable[pl.DataFrame | SetAside]:
        if needs_file:
            rows = rows.with_columns(rows["file"] + group.files.start)
        if "user" not in rows:
            rows = rows.with_columns(users.gather(rows["file"]))
        return group.export.apply(rows) if group.export else [rows]

    for batch in group.log.read_events(derive, [] if needs_file else None):
        column = getattr(batch, "column", None) if isinstance(batch, SetAside) else None
        if isinstance(batch, SetAside) and column and (name := find_name_column(group.log, column)):
            # Skipping would drop plays that the name identifies.
            cause = batch.reason.rpartition(". ")[0]
            batch = replace(batch, reason=f'{cause}. Add columns = {{ {column} = "{name}" }}.')
        yield batch


def _find_name_sources(groups: Sequence[FileGroup], column: str) -> Iterator[NameSource]:
    for log in (group.log for group in groups):
        if name := find_name_column(log, column):
            yield log, log.header[log.column_indices[column]], name


def _get_common_columns(
    groups: Sequence[FileGroup], mapping: ColumnMapping, has_user_from: bool
) -> tuple[list[str], bool]:
    """Return the event columns that all files have, and whether tracks are identified by id."""
    schemas = []
    for group in groups:
        log, indices = group.log, group.log.column_indices
        missing = ["user"] * ("user" not in indices and not has_user_from and not group.export)
        missing += ["item"] * ITEM_COLUMNS.isdisjoint(indices)
        if missing:
            described = " and no ".join(missing).replace("item", "artist, track or item")
            raise InputError(
                f"{log.label}: no {described} column.", log.suggest_columns(missing, mapping)
            )
        track_ids = "track" in indices and LogFile.is_id_name(log.header[indices["track"]])
        schemas.append(({"user", *indices} & LogFile.COLUMN_ALIASES.keys(), track_ids))
    common = set.intersection(*(names for names, _ in schemas))
    for group, (names, track_ids) in zip(groups, schemas, strict=True):
        if (
            names - common - {"item", "rating", "session"}
            or track_ids != schemas[0][1]
            or ITEM_COLUMNS.isdisjoint(common)
        ):
            other = next(
                x for x, schema in zip(groups, schemas, strict=True) if schema != (names, track_ids)
            )
            raise InputError(f"{group.log.label} and {other.log.label} have different columns.")
    return [name for name in LogFile.COLUMN_ALIASES if name in common], schemas[0][1]


def _reject_mixed_spotify_exports(groups: Sequence[FileGroup], user_ids: Sequence[str]) -> None:
    extended, account = (
        {
            user_ids[i]
            for group in groups
            if user_ids and group.export is export
            for i in group.files
        }
        for export in (exports.SPOTIFY_EXTENDED, exports.SPOTIFY_ACCOUNT)
    )
    if both := extended & account:
        raise InputError(
            f"{min(both)!r} has both Spotify's account data and its extended history, which hold "
            "the same plays at different precisions. Set path to a glob for one of them."
        )
