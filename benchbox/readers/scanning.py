"""The raw rows of a table in any format, from one or more files with the same layout."""

import io
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import IO, Literal

import polars as pl

from benchbox.errors import InputError
from benchbox.readers import json_records
from benchbox.readers.archives import Entry, Members, map_entries
from benchbox.readers.excel import convert_workbook
from benchbox.readers.fields import parse_block
from benchbox.readers.header import Layout
from benchbox.readers.lines import LineIndex
from benchbox.readers.parquet import BATCH_ROWS, read_parquet_batches, read_parquet_names
from benchbox.readers.streams import (
    MAX_LINE_BYTES,
    count_lines,
    find_overlong_line,
    open_text,
    read_blocks,
)
from benchbox.readers.text import trim_text
from benchbox.runtime.resources import map_in_threads

type Format = Literal["delimited", "json-lines", "json", "parquet"]
#: For each file that starts in a block: its label, and the index of its first line there.
type FileStarts = list[tuple[str, int]]
type Block = tuple[bytes, FileStarts]

BLOCK_BYTES = 8 << 20
ANY_MEMBER = re.compile("")
HEAD_BYTES = 1 << 18
PARQUET_MAGIC = b"PAR1\x15"  # followed by the first page's Thrift header
EXCEL_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson", ".listens")


@dataclass(frozen=True)
class Head:
    """What the start of the first file shows: its text if delimited, else its column names."""

    format: Format
    text: str = ""
    names: Sequence[str] = ()


@dataclass(frozen=True)
class Scanner:
    paths: Sequence[Path]
    members: Members
    encoding: str
    trim: bool
    block_bytes: int | None = None

    def read_head(self) -> Head:
        return next(self._map_entries(lambda entry: [self._read_head(entry)]))

    def scan(
        self,
        head: Head,
        layout: Layout,
        indices: Mapping[str, int],
        integers: bool,
        lines: LineIndex,
    ) -> Iterator[pl.DataFrame]:
        """Yield the columns at `indices`, `line` as `lines` numbers it, and possibly `error`."""
        names = {name: layout.names[index] for name, index in indices.items()}
        match head.format:
            case "parquet":
                return self._scan_frames(
                    partial(read_parquet_batches, names=names, trim=self.trim), lines
                )
            case "json":
                return self._scan_frames(partial(self._read_document, names=names), lines)
            case "json-lines":
                return self._scan_text(partial(self._parse_json_lines, names=names), layout, lines)
        parse = partial(
            parse_block, layout=layout, selected=indices, integers=integers, trim=self.trim
        )
        return self._scan_text(parse, layout, lines)

    def _read_head(self, entry: Entry) -> Head:
        if entry.name.endswith(".parquet") or entry.stream.peek(5).startswith(PARQUET_MAGIC):  # type: ignore[attr-defined]
            return Head("parquet", names=read_parquet_names(entry))
        stream = self._open_text(entry)
        content = stream.read(HEAD_BYTES) + stream.readline(MAX_LINE_BYTES + 1)
        if not content.strip():
            raise InputError(f"{entry.label}: the file is empty.")
        if entry.name.endswith(JSON_SUFFIXES):
            text = content.decode(errors="replace")  # a document's one line may be cut anywhere
            names = json_records.find_field_names(text, entry.label)
            return Head("json" if json_records.is_document(text) else "json-lines", names=names)
        if (index := find_overlong_line(content)) is not None:
            raise _create_length_error(f"{entry.label}, line {index + 1:,}")
        return Head("delimited", content.decode())

    def _read_document(self, entry: Entry, names: Mapping[str, str]) -> list[pl.DataFrame]:
        text = replace(entry, stream=self._open_text(entry))
        content = text.read_all(json_records.MAX_DOCUMENT_BYTES, "a JSON document")
        return [self._trim(json_records.parse_document(content, names, entry.label))]

    def _parse_json_lines(self, block: bytes, names: Mapping[str, str]) -> tuple[pl.DataFrame, int]:
        rows, line_count = json_records.parse_lines(block, names)
        return self._trim(rows), line_count

    def _trim(self, rows: pl.DataFrame) -> pl.DataFrame:
        return (
            rows.with_columns(map(trim_text, rows.select(pl.col(pl.String)))) if self.trim else rows
        )

    def _scan_frames(
        self, read: Callable[[Entry], Iterable[pl.DataFrame]], lines: LineIndex
    ) -> Iterator[pl.DataFrame]:
        """Batches of small files are concatenated, as each batch has a fixed validation cost."""
        pending: list[pl.DataFrame] = []
        start = end = 0

        def read_file(entry: Entry) -> Iterable[pl.DataFrame]:
            lines.add_file(entry.label, end)
            return read(entry)

        for rows in self._map_entries(read_file):
            if pending and (end - start >= BATCH_ROWS // 4 or rows.schema != pending[0].schema):
                yield pl.concat(pending).with_columns(line=pl.int_range(start + 1, end + 1))
                pending, start = [], end
            pending.append(rows)
            end += len(rows)
        if pending:
            yield pl.concat(pending).with_columns(line=pl.int_range(start + 1, end + 1))

    def _scan_text(
        self, parse: Callable[[bytes], tuple[pl.DataFrame, int]], layout: Layout, lines: LineIndex
    ) -> Iterator[pl.DataFrame]:
        def parse_checked(block: Block) -> tuple[pl.DataFrame | Exception, int, FileStarts]:
            """Return the rows and the line count, or an error and the index of its line."""
            content, starts = block
            if (index := find_overlong_line(content)) is not None:
                return OverflowError(), index, starts
            try:
                return *parse(content), starts
            except UnicodeDecodeError as error:
                position = content.find(error.object) + error.start
                return error, content.count(b"\n", 0, position), starts

        line = layout.skip + 1
        for rows, count, starts in map_in_threads(parse_checked, self._read_blocks(layout)):
            for label, index in starts:
                lines.add_file(label, line + index - 1)
            if isinstance(rows, UnicodeDecodeError):
                raise self._create_decoding_error(lines.locate(line + count), rows)
            if isinstance(rows, Exception):
                raise _create_length_error(lines.locate(line + count))
            yield rows.with_columns(pl.col("line") + line)
            line += count

    def _read_blocks(self, layout: Layout) -> Iterator[Block]:
        """Small files are concatenated, as each call to a parser has a fixed cost."""
        parts: list[bytes] = []
        starts: FileStarts = []
        line_count, byte_count, block_bytes = 0, 0, self.block_bytes or BLOCK_BYTES

        def read_file(entry: Entry) -> Iterator[bytes]:
            starts.append((entry.label, line_count))
            stream = self._open_text(entry)
            for _ in range(layout.skip):
                stream.readline(MAX_LINE_BYTES + 1)
            for content in read_blocks(stream, block_bytes, layout.quoted):
                entry.budget.consume(len(content))
                yield content

        for content in self._map_entries(read_file):
            parts.append(content if content.endswith(b"\n") else content + b"\n")
            if (byte_count := byte_count + len(content)) < block_bytes:
                line_count += count_lines(content)
                continue
            yield b"".join(parts), starts
            parts, starts, line_count, byte_count = [], [], 0, 0
        if parts:
            yield b"".join(parts), starts

    def _open_text(self, entry: Entry) -> IO[bytes]:
        if entry.name.endswith(EXCEL_SUFFIXES):
            return io.BytesIO(convert_workbook(entry))
        return open_text(entry.stream, self.encoding)

    def _map_entries[T](self, read: Callable[[Entry], Iterable[T]]) -> Iterator[T]:
        for path in self.paths:
            try:
                yield from map_entries(path, self.members, read)
            except UnicodeError as error:
                raise self._create_decoding_error(str(path), error) from None

    def _create_decoding_error(self, location: str, error: UnicodeError) -> InputError:
        return InputError(
            f"{location}: not {self.encoding} text ({getattr(error, 'reason', error)}). Set "
            'encoding, e.g. to "cp1252" or "utf-16", or give a compressed file its suffix.'
        )


def list_entries(path: Path) -> list[tuple[str, bytes]]:
    """Return the member name and first bytes of each file in `path`.

    The name is empty unless `path` is an archive. The bytes are decompressed, and not decoded.
    """
    return list(
        map_entries(path, ANY_MEMBER, lambda entry: [(entry.member, entry.stream.read(4096))])
    )


def _create_length_error(location: str) -> InputError:
    return InputError(
        f"{location}: longer than the limit of {MAX_LINE_BYTES:,} bytes. Expected a table with "
        "one row on each line."
    )
