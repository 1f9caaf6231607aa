"""A fast parser of well-formed delimited lines, whose columns are Arrow views of the block.

It copies no text, and trims fields while it parses them. Parsing with polars and then trimming
takes about twice as long (tests/benchmarks/test_readers.py).
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
from numba import njit
from numba.cpython.unsafe.numbers import trailing_zeros

from benchbox.contracts.arrays import Array, IntArray
from benchbox.readers.header import Layout
from benchbox.readers.numerals import CARRIAGE_RETURN, LINE_FEED, QUOTE, WORD, u64, view_words

SPACE, TAB = b" \t"
#: An Arrow view holds a string of up to this many bytes itself, and otherwise its offset.
MAX_INLINE_BYTES = 12
#: The mask of a word's first n bytes, by n.
PREFIX_MASKS = np.array([(1 << 8 * n) - 1 for n in range(WORD + 1)], np.uint64)
HAS_EMPTY, HAS_QUOTE = 1, 2


def parse_text_fields(
    block: bytes, layout: Layout, selected: Mapping[str, int], trim: bool
) -> tuple[pl.DataFrame, int, list[str]] | None:
    """Return None unless `block` is valid UTF-8, and each line is blank or a well-formed row.

    Otherwise return the rows with their zero-based `line`, the number of lines, and the columns
    in which a field starts with a quotation mark. A field with doubled ones is left quoted.
    """
    if len(block) < WORD or not block.endswith(b"\n"):
        return None
    indices = sorted(set(selected.values()))
    output_indices = np.full(len(layout.names), -1)
    output_indices[indices] = range(len(indices))
    text, separator = np.frombuffer(block, np.uint8), ord(layout.separator)
    words = np.frombuffer(block, "<u8", len(block) // WORD)
    marks, line_count = _mark_delimiters(
        text, words, separator, QUOTE if layout.quoted else separator
    )
    views = np.empty((len(indices), line_count, 2), np.uint64)
    lines, flags = np.empty(line_count, np.int64), np.zeros(len(indices), np.uint8)
    dialect = separator, layout.quoted, trim
    row_count = _parse_rows(
        text, view_words(text), marks.view("<u8"), *dialect, output_indices, views, lines, flags
    )
    if row_count < 0 or not (block.isascii() or _is_utf8(block)):
        return None
    columns = {"line": pl.Series(lines[:row_count])}
    for name, index in selected.items():
        buffers = [None, pa.py_buffer(views[output_indices[index]]), pa.py_buffer(block)]
        values = pl.Series(pa.Array.from_buffers(pa.string_view(), row_count, buffers))
        columns[name] = (
            values.replace("", None) if flags[output_indices[index]] & HAS_EMPTY else values
        )
    quoted = [name for name, index in selected.items() if flags[output_indices[index]] & HAS_QUOTE]
    return pl.DataFrame(columns), line_count, quoted


def _is_utf8(block: bytes) -> bool:
    offsets = pa.py_buffer(np.array([0, len(block)], np.int64))
    try:
        pa.Array.from_buffers(pa.large_string(), 1, [None, offsets, pa.py_buffer(block)]).validate(
            full=True
        )
    except pa.ArrowInvalid:
        return False
    return True


@njit(inline="always")
def _find_bytes(word: np.uint64, value: int) -> np.uint64:
    """Return a word with the high bit set in each byte that equals `value`."""
    low = u64(0x7F7F7F7F7F7F7F7F)
    difference = word ^ u64(value) * u64(0x0101010101010101)
    return ~((difference & low) + low | difference | low)


@njit(cache=True, nogil=True)
def _mark_delimiters(text: Array, words: Array, separator: int, quote: int) -> tuple[Array, int]:
    """Return a bitmap of the separators, quotation marks and line ends, and the line count."""
    marks, line_count = np.zeros((len(words) // WORD + 1) * WORD, np.uint8), u64(0)
    for index in range(len(words)):
        word = words[index]
        line_feeds = _find_bytes(word, LINE_FEED)
        matches = line_feeds | _find_bytes(word, separator) | _find_bytes(word, quote)
        matches |= _find_bytes(word, CARRIAGE_RETURN)
        marks[index] = matches * u64(0x0002040810204081) >> u64(56)
        line_count += (line_feeds >> u64(7)) * u64(0x0101010101010101) >> u64(56)
    for bit, byte in enumerate(text[WORD * len(words) :]):
        is_line_end = byte in (LINE_FEED, CARRIAGE_RETURN)
        marks[len(words)] |= (is_line_end or byte in (separator, quote)) << bit
        line_count += u64(byte == LINE_FEED)
    return marks, int(line_count)


@njit(cache=True, nogil=True)
def _parse_rows(
    text: Array,
    words: Array,
    marks: Array,
    separator: int,
    quoted: bool,
    trim: bool,
    output_indices: IntArray,
    views: Array,
    lines: IntArray,
    flags: Array,
) -> int:
    """Fill `views`, `lines` and `flags`. Return the row count, or -1 if a row is malformed.

    The final line feed is the sentinel that bounds the loops outside quoted fields.
    """
    one, size, last_field = u64(1), u64(len(text)), len(output_indices) - 1
    start, row, line = u64(0), 0, 0
    mark_index, pending = u64(0), marks[0]
    while start < size:
        if text[start] <= QUOTE or text[start] == separator:
            stop = start
            while text[stop] in (SPACE, TAB, CARRIAGE_RETURN, QUOTE) or text[stop] == separator:
                stop += one
            if text[stop] == LINE_FEED:  # a blank row
                if QUOTE in text[start:stop]:
                    return -1
                while start <= stop:
                    start, mark_index, pending = _pop_mark(marks, mark_index, pending)
                    start += one
                line += 1
                continue
        lines[row] = line
        for field in range(last_field + 1):
            column = output_indices[field]
            while quoted and text[start] == SPACE and separator != SPACE:
                start += one
            stop, mark_index, pending = _pop_mark(marks, mark_index, pending)
            end = stop
            if text[stop] == QUOTE and stop == start:
                quote_count = 1
                while quote_count % 2 or text[stop] == QUOTE:
                    is_line_break = text[stop] in (LINE_FEED, CARRIAGE_RETURN)
                    if stop == size - one or (is_line_break and column >= 0):
                        return -1
                    line += text[stop] == LINE_FEED
                    previous = stop
                    stop, mark_index, pending = _pop_mark(marks, mark_index, pending)
                    if quote_count % 2 == 0 and stop != previous + one:
                        return -1  # text follows the closing quotation mark
                    quote_count += text[stop] == QUOTE
                start, end = (start + one, stop - one) if quote_count == 2 else (start, stop)
            while text[stop] == QUOTE:  # inside an unquoted field
                stop, mark_index, pending = _pop_mark(marks, mark_index, pending)
                end = stop
            if text[stop] == CARRIAGE_RETURN and text[stop + one] == LINE_FEED:
                stop, mark_index, pending = _pop_mark(marks, mark_index, pending)
            if text[stop] != (LINE_FEED if field == last_field else separator):
                return -1
            if column >= 0:
                while trim and start < end and _is_space(text[start]):
                    start += one
                    if quoted and text[start] == QUOTE and start < end:
                        return -1  # it would be mistaken for an escaped field
                while trim and start < end and _is_space(text[end - one]):
                    end -= one
                if start == end or text[start] == QUOTE:
                    flags[column] |= HAS_EMPTY if start == end else HAS_QUOTE
                low, high = _create_view(words, start, end - start)
                views[u64(column), u64(row), 0], views[u64(column), u64(row), 1] = low, high
            start = stop + one
        row += 1
        line += 1
    return row


@njit(inline="always")
def _pop_mark(marks: Array, index: np.uint64, pending: np.uint64) -> tuple[Any, Any, Any]:
    """Return the offset of the next marked byte, and the new `index` and `pending` bits."""
    while not pending:
        index += u64(1)
        pending = marks[index]
    offset = index * u64(64) + trailing_zeros(pending)  # type: ignore[call-arg]
    return offset, index, pending & pending - u64(1)


@njit(inline="always")
def _is_space(byte: int) -> bool:
    return byte == SPACE or TAB <= byte <= CARRIAGE_RETURN


@njit(inline="always")
def _create_view(words: Array, start: np.uint64, length: np.uint64) -> tuple[np.uint64, np.uint64]:
    """Return a view's words: the length and 4 bytes of prefix, then the rest or the offset."""
    four, last = u64(4), u64(len(words) - 1)
    # A load near the end of the block is moved back, and its bytes shifted.
    first, second = min(start, last), min(start + four, last)
    prefix = words[first] >> u64(8) * (start - first) & PREFIX_MASKS[min(length, four)]
    rest = words[second] >> (u64(8) * (start + four - second) & u64(63))
    rest &= PREFIX_MASKS[min(max(length, four) - four, u64(WORD))]
    return length | prefix << u64(32), rest if length <= MAX_INLINE_BYTES else start << u64(32)
