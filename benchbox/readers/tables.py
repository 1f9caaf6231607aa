"""Whole tables: conversion of their columns, and tables that have one row for each id."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from benchbox.errors import InputError
from benchbox.readers.events import parse_ids
from benchbox.readers.header import normalize_name
from benchbox.readers.numbers import DecimalMark, NumberParser

#: Names of a column that holds the ids although it is not first. pandas names its index last.
ID_ALIASES = ["user_id", "user", "item_id", "item", "__index_level_0__"]
ID_NAME = re.compile(r".*id|.*uri|user|item|artist|track")
NUMBER = re.compile(r"[+\-−]?[\d.,]+([eE][+-]?\d+)?")


def convert_table(
    rows: pl.DataFrame,
    names: Mapping[str, str],
    parser: NumberParser,
    numbers: Collection[str],
    nullable: Collection[str],
) -> pl.DataFrame:
    """Return `line` and the columns `names`, whose values are their names in the file."""
    lines, row_count = rows["line"], len(rows)
    columns = {
        name: (rows[name] if name in numbers else parse_ids(rows[name])).cast(pl.String)
        for name in names
    }
    if numeric := [name for name in names if name in numbers]:
        # One column's values may show the decimal mark of all.
        text = pl.concat(columns[name] for name in numeric).str.strip_chars()
        text = text.set(text.is_in(["NA", ""]), None)
        floats = parser.parse_floats(text, pl.concat([lines] * len(numeric)))
        is_invalid = floats.is_null() & text.is_not_null()
        for index in is_invalid.arg_true().head(1):
            name = numeric[index // row_count]
            advice = "Fix the row."
            if is_invalid.slice(index - index % row_count, row_count).sum() > row_count / 2:
                advice = "The column holds text. Remove it, or name only numeric ones in columns."
            raise InputError(
                f"{parser.locate(lines[index % row_count])}: {names[name]} {text[index]!r} is not "
                f"a number. {advice}"
            )
        columns |= {name: floats.slice(i * row_count, row_count) for i, name in enumerate(numeric)}
    for name, values in columns.items():
        if name not in nullable and values.has_nulls():
            line = lines.filter(values.is_null())[0]
            raise InputError(f"{parser.locate(line)}: {names[name] or name} is empty. Fix the row.")
    return pl.DataFrame({"line": lines} | columns)


def read_keyed_table(
    path: Path,
    columns: Sequence[str | int] | None = None,
    *,
    id_column: str | int | None = 0,
    numeric: bool = False,
    nullable: bool = True,
    encoding: str = "utf-8",
    decimal_mark: DecimalMark | None = None,
) -> pl.DataFrame:
    """Read a table that has one row for each id.

    Args:
        path: A file in any format that `LogFile` reads.
        columns: Header names, or zero-based indices in a file with no header. By default all other
            columns are read, and a first row of numbers is data and not a header.
        id_column: The name or index of the ids, or None to use the zero-based row number.
        numeric: Whether `columns` are parsed as Float64. Otherwise they are String.
        nullable: Whether `columns` may have empty values, which are null.
        encoding: The text encoding.
        decimal_mark: "." or ",". Inferred from the values by default.

    Returns:
        A frame of shape (ids, 1 + columns): unique String `id`, then each column under its name.
    """
    from benchbox.readers.log_file import LogFile

    def select(source: str | int) -> int | list[str]:
        return source if isinstance(source, int) else [source]

    names = {repr(source): str(source) for source in columns or ()}
    selected = {repr(source): select(source) for source in columns or ()}
    ids = {} if id_column is None else {"id": select(id_column)}
    has_header = not columns or isinstance(columns[0], str)
    file = LogFile(
        path,
        ids | selected | {"named id": ID_ALIASES},
        optional=["named id"],
        has_header=has_header,
        encoding=encoding,
        decimal_mark=decimal_mark,
        trim=True,
    )
    header, indices = file.header, file.column_indices
    if id_column == 0 and "named id" in indices and not _is_id_name(header[0]):
        ids = {"id": indices["named id"]}
    if columns is None:
        id_index = ids["id"] if id_column == 0 else indices.get("id")
        has_header = not (id_index == 0 and file.layout.skip and _is_data_row(header))
        unread = {repr(i): i for i, name in enumerate(header) if name and i != id_index}
        names = {key: header[index] if has_header else key for key, index in unread.items()}
        selected = dict(unread)
    hints = {"named id": ID_ALIASES} if has_header else {}  # the header is found as before
    file = replace(file, columns=ids | selected | hints, has_header=has_header)
    if file.column_indices.get("id") in [file.column_indices[key] for key in names]:
        raise InputError(
            f"{path}: the ids are in a selected column. Set id_column. {file.format_header()}"
        )
    if not names or len({"id", *names.values()}) <= len(names):
        raise InputError(f"{path}: expected ids and uniquely named columns. {file.format_header()}")
    rows = file.read_table(names if numeric else (), [*hints, *(names if nullable else ())])
    if not ids:
        rows = rows.with_columns(id=(pl.col("line") - file.layout.skip - 1).cast(pl.String))
    for line, id_ in rows.filter(~pl.col("id").is_first_distinct())[:1, ["line", "id"]].rows():
        raise InputError(f"{file.location} {line:,}: {id_!r} has a row already.")
    return rows.select("id", *names).rename(names)


def _is_id_name(name: str) -> bool:
    return bool(ID_NAME.fullmatch(normalize_name(name)))


def _is_data_row(fields: Sequence[str]) -> bool:
    """Numbers are column names only after a name for the ids, as in pandas' `,0,1,2`."""
    is_named = normalize_name(fields[0]) in {"", "id", "item", "itemid", "trackid", "artistid"}
    return not is_named and all(NUMBER.fullmatch(field) for field in fields[1:] if field)
