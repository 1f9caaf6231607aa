"""The one reader of tables: logs, side tables, features, attributes and recommendations."""

import codecs
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import ClassVar

import polars as pl

from benchbox.contracts.dataset import SetAside
from benchbox.errors import InputError
from benchbox.readers import header
from benchbox.readers.archives import Members
from benchbox.readers.columns import (
    COLUMN_ALIASES,
    ColumnMapping,
    apply_auxiliary_columns,
    is_id_name,
    merge_columns,
)
from benchbox.readers.events import BadRows, EventValidator, drop_invalid_rows
from benchbox.readers.guessing import suggest_columns
from benchbox.readers.header import Columns, Layout
from benchbox.readers.lines import LineIndex
from benchbox.readers.numbers import DecimalMark, NumberParser
from benchbox.readers.scanning import Head, Scanner, list_entries
from benchbox.readers.tables import convert_table, read_keyed_table
from benchbox.readers.text import normalize_text
from benchbox.readers.timestamps import TimestampParser

type Batches = Iterable[pl.DataFrame | SetAside]

LINE_UNITS = {"parquet": "row", "json": "entry"}


@dataclass(frozen=True)
class LogFile:
    """A table in delimited text, JSON, JSON Lines, Parquet or Excel, read as a stream.

    Attributes:
        path (Path): The file, which may be compressed or a zip or tar archive.
        columns (Mapping[str, int | Sequence[str]]): For each output column, a zero-based index or
            the header names to search for, best first.
        optional (Collection[str]): The output columns that may be absent.
        field_count (int | None): The number of fields of an unquoted file with no header.
        member (str | re.Pattern | Collection[str] | None): In an archive, the base name of the file
            to read, or a pattern to search for in full names, or the full names.
        more_paths (Sequence[Path]): Further files with the same layout, read after `path`.
        has_header (bool | None): By default, whether `columns` has any name.
        json_fields (Sequence[str]): Field paths that the first JSON records may lack.
        separator (str | None): The field separator, of any length. Detected by default.
        quoted (bool | None): Whether quotation marks delimit fields. Detected by default.
        encoding (str): The text encoding.
        time_format (str | None): A `strftime` pattern, "seconds" or "milliseconds".
        decimal_mark (str | None): "." or ",". Inferred from the values by default.
        bad_rows (str | None): "stop" or "skip", or None if the plugin has no such option.
        deferred (Collection[str]): Event columns whose errors stop only a suite that needs them.
        trim (bool): Whether text is stripped of outer spaces and normalised to Unicode NFC.
        integers (bool): Whether all-digit columns may be parsed as integers, which is faster.
    """

    COLUMN_ALIASES: ClassVar = COLUMN_ALIASES
    merge_columns: ClassVar = staticmethod(merge_columns)
    is_id_name: ClassVar = staticmethod(is_id_name)
    normalize_text: ClassVar = staticmethod(normalize_text)
    list_entries: ClassVar = staticmethod(list_entries)
    read_keyed_table: ClassVar = staticmethod(read_keyed_table)

    path: Path
    columns: Columns
    optional: Collection[str] = ()
    field_count: int | None = None
    member: Members = None
    separator: str | None = None
    encoding: str = "utf-8"
    time_format: str | None = None
    bad_rows: BadRows | None = None
    trim: bool = False
    integers: bool = False
    more_paths: Sequence[Path] = ()
    has_header: bool | None = None
    json_fields: Sequence[str] = ()
    quoted: bool | None = None
    decimal_mark: DecimalMark | None = None
    deferred: Collection[str] = ()

    @property
    def header(self) -> list[str]:
        """The file's column names. Without a header they are `column 0`, `column 1` and so on."""
        return list(self.layout.names)

    @cached_property
    def column_indices(self) -> dict[str, int]:
        """The index of each output column that the file has."""
        indices = header.find_column_indices(self.header, self.columns, self.optional, self.label)
        for name, source in self.columns.items():
            if name not in indices and name not in self.optional:
                searched = f"index {source}" if isinstance(source, int) else ", ".join(source)
                raise InputError(
                    f"{self.label}: no {name} column (searched for {searched}). "
                    f"{self.format_header()}"
                )
        return indices

    @property
    def label(self) -> str:
        """The first file, as error messages name it."""
        member = self.member if isinstance(self.member, str) else ""
        if isinstance(self.member, Collection) and not member:
            member = min(self.member)
        return f"{self.path} ({member})" if member else str(self.path)

    @property
    def location(self) -> str:
        """The text that precedes a `line` value in an error message."""
        return f"{self.label}, {self._create_line_index().unit}"

    def format_header(self) -> str:
        """Return a sentence that shows the header in an error message."""
        return header.format_header(self.header)

    def suggest_columns(self, missing: Sequence[str], mapping: ColumnMapping) -> str:
        """Return the header, and the `columns` entry that adds `missing` to `mapping`."""
        return suggest_columns(self, missing, mapping)

    def read_events(
        self,
        derive: Callable[[pl.DataFrame], Batches] | None = None,
        labels: list[str] | None = None,
    ) -> Batches:
        """Yield validated events, and a `SetAside` for each group of dropped rows.

        Args:
            derive: Transforms each raw batch before validation, and must keep `line` and `error`.
            labels: An empty list, which receives each file's path (and member) as it is opened. If
                it is given, batches have a column `file` of indices into it.
        """
        lines = replace(self._create_line_index(), labels=[] if labels is None else labels)
        validator = EventValidator(
            lines.locate,
            TimestampParser(lines.locate, self.time_format),
            NumberParser(lines.locate, self.layout.separator, self.decimal_mark),
            self.bad_rows,
            self.deferred,
            {name: self.header[index] for name, index in self.column_indices.items()},
        )

        def add_file_indices(rows: pl.DataFrame) -> Batches:
            return [rows.with_columns(lines.find_files(rows["line"]))]

        batches: Batches = self._read_rows(lines)
        for step in filter(None, [None if labels is None else add_file_indices, derive]):
            batches = _map_batches(step, batches)
        batches = _map_batches(validator.validate, _map_batches(apply_auxiliary_columns, batches))
        return _map_batches(lambda rows: [rows.drop("line")], batches)

    def read_batches(self) -> Iterator[pl.DataFrame]:
        """Yield the unconverted columns and `line`. A malformed row is an error."""
        lines = self._create_line_index()
        for rows in self._read_rows(lines):
            if isinstance(rows, pl.DataFrame):
                yield drop_invalid_rows(rows, lines.locate, None)

    def read_sample(self) -> pl.DataFrame:
        """Return the unconverted columns of the well-formed rows at the start of the file."""
        lines = self._create_line_index()
        scanner = replace(self._scanner, paths=[self.path], block_bytes=1 << 18)
        batches = scanner.scan(self._head, self.layout, self.column_indices, False, lines)
        rows = next(batches, pl.DataFrame(schema=dict.fromkeys(self.column_indices, pl.String)))
        return drop_invalid_rows(rows, lines.locate, "skip").select(*self.column_indices)

    def read_table(
        self, numbers: Collection[str] = (), nullable: Collection[str] = ()
    ) -> pl.DataFrame:
        """Return the whole table as `line` followed by the output columns.

        Args:
            numbers: The columns to parse as finite Float64, with `NA` as null. Others are String.
            nullable: The columns that may have empty values.
        """
        batches = [rows for rows in self.read_batches() if len(rows)]
        if not batches:
            raise InputError(f"{self.label}: the file has a header and no rows.")
        parser = NumberParser(
            lambda line: f"{self.location} {line:,}", self.layout.separator, self.decimal_mark
        )
        names = {name: self.header[index] for name, index in self.column_indices.items()}
        return convert_table(
            pl.concat(batches, how="vertical_relaxed"), names, parser, numbers, nullable
        )

    @cached_property
    def layout(self) -> Layout:
        """The column names, and the dialect if the file is delimited text."""
        if set(self.separator or "") & set('"\r\n'):
            raise InputError(f"separator = {self.separator!r} has a quotation mark or line break.")
        if self.field_count:
            return Layout(header.name_columns(self.field_count), self.separator or "\t")
        if self._head.format != "delimited":
            return Layout(list(dict.fromkeys([*self._head.names, *self.json_fields])), ",")
        has_header = self.has_header
        if has_header is None:
            has_header = not self.columns or not all(
                isinstance(x, int) for x in self.columns.values()
            )
        lines = self._head.text.split("\n")[: header.HEADER_SEARCH_LINES]
        lines = [line.rstrip("\r") for line in lines]
        if has_header:
            layout = header.find_header(lines, self.columns, self.separator)
        else:
            layout = header.find_headerless_layout(lines, self.separator, COLUMN_ALIASES)
        return layout if self.quoted is None else replace(layout, quoted=self.quoted, unquote=False)

    @cached_property
    def _scanner(self) -> Scanner:
        try:
            encoding = codecs.lookup(self.encoding).name.removesuffix("-sig")
        except LookupError as error:
            raise InputError(f"{self.label}: {error}.") from None
        return Scanner([self.path, *self.more_paths], self.member, encoding, self.trim)

    @cached_property
    def _head(self) -> Head:
        return Head("delimited") if self.field_count else self._scanner.read_head()

    def _create_line_index(self) -> LineIndex:
        return LineIndex(LINE_UNITS.get(self._head.format, "line"), self.layout.skip)

    def _read_rows(self, lines: LineIndex) -> Iterator[pl.DataFrame | SetAside]:
        indices = self.column_indices
        for rows in self._scanner.scan(self._head, self.layout, indices, self.integers, lines):
            text = [name for name in indices if rows.schema[name] == pl.String]
            if self.layout.skip and len(indices) > 1 and len(text) == len(indices):
                matches = [pl.col(name) == self.header[index] for name, index in indices.items()]
                if rows.select(matches[0].any()).item():
                    is_header = rows.select(pl.all_horizontal(matches).fill_null(False)).to_series()
                    yield SetAside("a repeated header", int(is_header.sum()))
                    rows = rows.filter(~is_header)
            yield rows


def _map_batches(transform: Callable[[pl.DataFrame], Batches], batches: Batches) -> Batches:
    return chain.from_iterable(
        [batch] if isinstance(batch, SetAside) else transform(batch) for batch in batches
    )
