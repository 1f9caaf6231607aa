"""Detection of the layout of each file of a user's own log."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import groupby

import polars as pl

from benchbox import LogFile
from benchbox_builtin.datasets import exports
from benchbox_builtin.datasets.log_paths import LogPath

JSON_KEY = re.compile(rb'"([^"]+)"\s*:')
JSON_NAME = re.compile(r"\.(json|jsonl|ndjson)(\.\w+)?$", re.IGNORECASE)


@dataclass(frozen=True)
class FileGroup:
    """Consecutive files with one layout, which are parsed as one table."""

    log: LogFile
    export: exports.Export | None
    #: The indices of its files among all files of the log.
    files: range


def group_files(
    files: Sequence[LogPath], template: LogFile, mapping: Mapping[str, str | int]
) -> list[FileGroup]:
    """Return groups that cover `files` in order. `template` has the options common to all."""
    by_index = any(isinstance(source, int) for source in mapping.values())
    groups: list[FileGroup] = []
    for _, run in groupby(range(len(files)), lambda i: _get_signature(files[i], by_index)):
        indices = list(run)
        span = range(indices[0], indices[-1] + 1)
        group = _open_group(files, span, template, mapping)
        if group.log.layout.skip > 1 and len(span) > 1:  # the first lines were titles
            groups += [_open_group(files, range(i, i + 1), template, mapping) for i in span]
        else:
            groups.append(group)
    for column in "artist", "track":
        if column not in mapping and _has_sparse_ids(groups[0].log, column):
            groups = [replace(x, log=_prefer_names(x.log, column)) for x in groups]
    return groups


def find_name_column(log: LogFile, column: str) -> str | None:
    """Return the header of the names of `column`, if the file has them and its ids are in use."""
    if column not in {"artist", "track"} or column not in log.column_indices:
        return None
    if not LogFile.is_id_name(log.header[log.column_indices[column]]):
        return None
    index = _prefer_names(log, column).column_indices.get(column)
    return None if index is None else log.header[index]


def _get_signature(file: LogPath, by_index: bool) -> object:
    """Return a value that is equal for files with one layout, without parsing them."""
    name, head, archive = (file.member or file.name).lower(), file.head, file.member and file.path
    if JSON_NAME.search(name):
        return archive, head.lstrip()[:1], JSON_KEY.findall(head.partition(b"}")[0])
    if name.endswith(".parquet") and not archive:
        with suppress(pl.exceptions.PolarsError):  # `LogFile` reports the cause
            return list(pl.scan_parquet(file.path, glob=False).collect_schema())
    if head.startswith((b"PAR1", b"PK\3\4", b"\xd0\xcf")):
        return file.name, file.member
    line = head.partition(b"\n")[0]
    if re.search(rb"\d", line) if by_index else b":" in line and _is_lastfm_to_csv(head):
        return archive, [separator in line for separator in (b"\t", b"::") if by_index]
    # A line that fills `head` may be truncated.
    return archive, re.sub(rb"(?<=Date)#[\w-]*", b"", line) if line != head else file.name


def _is_lastfm_to_csv(head: bytes) -> bool:
    first = head.partition(b"\n")[0]
    return bool(
        re.search(rb'(:\d\d"?|,)\r?$', first[-8:]) and exports.HEADERLESS_LASTFM.match(head)
    )


def _open_group(
    files: Sequence[LogPath], span: range, template: LogFile, mapping: Mapping[str, str | int]
) -> FileGroup:
    first, members = files[span.start], {files[index].member for index in span}
    columns, optional = LogFile.merge_columns(mapping)
    log = replace(
        template,
        path=first.path,
        member=members if first.member else None,
        more_paths=[] if first.member else [files[index].path for index in span[1:]],
        columns=columns,
        optional=optional,
    )
    export = next((export for export in exports.EXPORTS if export.matches(log.header)), None)
    is_mapped = any(mapping.values()) or 0 in mapping.values()
    is_headerless = not is_mapped and len(log.column_indices) < 2
    if is_headerless and len(log.header) == 4 and _is_lastfm_to_csv(first.head):
        export = exports.LASTFM_TO_CSV
        log = replace(log, columns={"artist": 0, "track": 2, "time": 3}, optional=())
    elif export and export.columns:
        aliases = dict(export.columns)
        # A JSON document is one user's, and anonymised ones all have the same `username`.
        if first.head.lstrip(b"\xef\xbb\xbf \r\n")[:1] != b"[":
            aliases["user"] = LogFile.COLUMN_ALIASES["user"]
        columns, optional = LogFile.merge_columns(mapping, aliases)
        fields = [export.columns[name][0] for name in ("artist", "track")]
        log = replace(log, columns=columns, optional=optional, json_fields=fields)
    # Skipping rows for a column that nothing asked for would lose valid plays.
    skippable = {"rating", "session"} if log.bad_rows == "skip" else set(log.optional)
    return FileGroup(replace(log, deferred=skippable & set(log.optional)), export, span)


def _has_sparse_ids(log: LogFile, column: str) -> bool:
    if not find_name_column(log, column):
        return False
    ids, names = (x.read_sample()[column] for x in (log, _prefer_names(log, column)))
    return ids.null_count() > names.null_count()


def _prefer_names(log: LogFile, column: str) -> LogFile:
    aliases = [name for name in LogFile.COLUMN_ALIASES[column] if not LogFile.is_id_name(name)]
    return replace(log, columns={**log.columns, column: aliases}, optional={*log.optional, column})
