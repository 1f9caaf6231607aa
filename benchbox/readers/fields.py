"""A block of delimited lines as columns.

The fast parsers accept a block only if every line is a well-formed row. Other blocks are
subdivided, and small or malformed parts are parsed by the `csv` module, which identifies the line.
"""

import csv
import io
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

import polars as pl

from benchbox.readers.header import Layout
from benchbox.readers.streams import MAX_LINE_BYTES, read_blocks
from benchbox.readers.text import normalize_text, trim_text

MIN_BLOCK_BYTES = 1 << 16
#: Below this size, loading a compiled parser takes longer than parsing without one.
SMALL_FILE_BYTES = 1 << 19
UNIT_SEPARATOR = "\x1f"
#: A quoted field that contains doubled quotation marks. A title such as "Heroes" does not match.
ESCAPED_FIELD = r'^"([^"]*(?:""[^"]*)+)"$'

csv.field_size_limit(max(MAX_LINE_BYTES, csv.field_size_limit()))


def parse_block(
    block: bytes, layout: Layout, selected: Mapping[str, int], integers: bool, trim: bool
) -> tuple[pl.DataFrame, int]:
    """Return the rows with their zero-based `line`, and the number of lines."""
    separator = layout.separator
    if len(separator.encode()) > 1:
        block = block.replace(separator.encode(), UNIT_SEPARATOR.encode())
        layout = replace(layout, separator=UNIT_SEPARATOR)
    if integers and _starts_with_integers(block, layout, selected):
        from benchbox.readers.numerals import parse_integer_fields

        if (rows := parse_integer_fields(block, layout, selected)) is not None:
            return rows.with_columns(line=pl.int_range(len(rows))), len(rows)
    parse = _parse_large_block if len(block) > SMALL_FILE_BYTES else _parse_with_csv
    rows, line_count = parse(block, layout, selected, trim)
    if separator != layout.separator and b'"' in block:
        text = pl.col(list(selected)).str.replace_all(UNIT_SEPARATOR, separator, literal=True)
        rows = rows.with_columns(text)
    return rows, line_count


def _parse_large_block(
    block: bytes, layout: Layout, selected: Mapping[str, int], trim: bool
) -> tuple[pl.DataFrame, int]:
    from benchbox.readers.string_views import parse_text_fields

    if parsed := parse_text_fields(block, layout, selected, trim):
        rows, line_count, quoted = parsed
        if layout.quoted or layout.unquote:
            rows = rows.with_columns(_unescape(rows[name], trim) for name in quoted)
        if trim and not block.isascii():
            rows = rows.with_columns(normalize_text(rows[name], strip=True) for name in selected)
        return rows, line_count
    if len(block) <= MIN_BLOCK_BYTES:
        return _parse_with_csv(block, layout, selected, trim)
    parts, line_count = [], 0
    for part in read_blocks(io.BytesIO(block), len(block) // 32, layout.quoted):
        parse = _parse_large_block if len(part) <= len(block) // 2 else _parse_with_csv
        rows, count = parse(part, layout, selected, trim)
        parts.append(rows.with_columns(pl.col("line") + line_count))
        line_count += count
    return pl.concat(parts, how="diagonal"), line_count


def _unescape(text: pl.Series, trim: bool) -> pl.Series:
    """Return `text` with the fields that match `ESCAPED_FIELD` unquoted."""
    indices = text.str.starts_with('"').arg_true()
    content = text[indices].str.extract(ESCAPED_FIELD).str.replace_all('""', '"', literal=True)
    if content.null_count() == len(content):
        return text
    content = content.fill_null(text[indices])
    return text.clone().scatter(indices, trim_text(content) if trim else content)


def _parse_with_csv(
    block: bytes, layout: Layout, selected: Mapping[str, int], trim: bool
) -> tuple[pl.DataFrame, int]:
    text = block.decode().split("\n")
    reader = csv.reader(
        (f"{line.removesuffix('\r').replace('\r', ' ')}\n" for line in text),
        delimiter=layout.separator,
        quoting=csv.QUOTE_MINIMAL if layout.quoted else csv.QUOTE_NONE,
        skipinitialspace=layout.quoted,
        strict=True,
    )
    rows = []
    while reader.line_num < len(text):
        line = reader.line_num
        try:
            fields = next(reader)
            if not "".join(fields).strip(" \t"):
                continue
            if layout.unquote and len(fields) > len(layout.names):
                with suppress(csv.Error):  # a CSV writer also quotes fields that contain a tab
                    source = [text[line]]
                    fields = next(csv.reader(source, delimiter=layout.separator, strict=True))
            error = _validate_fields(fields, len(layout.names), selected)
        except csv.Error:
            fields, error = [], "a quotation mark is not closed, or text follows the closing one"
        if error:  # an unbalanced quotation mark invalidates every line that the field consumed
            consumed_lines = range(line, reader.line_num)
            blank = [None] * len(selected)
            rows += [(number, *blank, error) for number in consumed_lines if text[number].strip()]
        else:
            rows.append((line, *(fields[index] or None for index in selected.values()), None))
    schema = {"line": pl.Int64} | dict.fromkeys([*selected, "error"], pl.String)
    frame = pl.DataFrame(rows, schema, orient="row")
    if trim:
        frame = frame.with_columns(trim_text(frame[name]) for name in selected)
    if layout.unquote:
        frame = frame.with_columns(_unescape(frame[name], trim) for name in selected)
    return frame, len(text) - (not text[-1])


def _validate_fields(fields: list[str], expected: int, selected: Mapping[str, int]) -> str | None:
    if len(fields) < expected or any(field.strip() for field in fields[expected:]):
        return f"expected {expected} fields, found {len(fields)}"
    for name, index in selected.items():
        if "\n" in fields[index]:
            return f"a quotation mark opens in {name} and is not closed on this line"
    return None


def _starts_with_integers(block: bytes, layout: Layout, selected: Mapping[str, int]) -> bool:
    first = block[: block.find(b"\n")].rstrip().split(layout.separator.encode())
    return all(index < len(first) and first[index].isdigit() for index in selected.values())
