"""A fast parser for blocks whose selected fields are all unsigned decimal integers.

LFM-1b has a billion such rows. Library parsers read `007` as 7, which merges two ids, so this one
accepts a field only if the integer's decimal representation equals the field.

Text is loaded in 64-bit words. A first pass builds a bitmap of the non-digit bytes, so that finding
the end of a field has no data dependency on parsing the previous field.
"""

from collections.abc import Mapping

import numpy as np
import polars as pl
from numba import njit
from numba.cpython.unsafe.numbers import trailing_zeros

from benchbox.contracts.arrays import Array, IntArray
from benchbox.readers.header import Layout
from benchbox.runtime.kernels import compile_loop

ZERO, QUOTE, CARRIAGE_RETURN, LINE_FEED = b'0"\r\n'
WORD, MAX_DIGITS = 8, 10
WINDOW = 56  # the bitmap bits that one word holds at any bit offset

u64 = np.uint64
ZEROS, WINDOW_MASK = u64(0x3030303030303030), u64((1 << WINDOW) - 1)


def parse_integer_fields(
    block: bytes, layout: Layout, selected: Mapping[str, int]
) -> pl.DataFrame | None:
    """Return None unless every line is a row with a 32-bit integer in each selected field."""
    if len(block) < WORD or not block.endswith(b"\n"):
        return None
    indices = sorted(set(selected.values()))
    output_indices = np.full(len(layout.names), -1)
    output_indices[indices] = range(len(indices))
    text = np.frombuffer(block, np.uint8)
    words = np.frombuffer(block, "<u8", len(block) // WORD)
    marks = np.zeros(len(words) + 2 * WORD, np.uint8)
    lines = _mark_non_digits(text, words, marks)
    columns = np.empty((len(indices), lines), np.uint32)
    if not _parse_rows(
        text, view_words(text), view_words(marks), ord(layout.separator), output_indices, columns
    ):
        return None
    return pl.DataFrame({name: columns[output_indices[index]] for name, index in selected.items()})


def view_words(content: Array) -> Array:
    """Return a view of the 64-bit word at each byte offset."""
    return np.ndarray((len(content) - WORD + 1,), "<u8", content, strides=(1,))


@compile_loop
def _mark_non_digits(text: Array, words: Array, marks: Array) -> int:
    """Set the bits of `marks` for the non-digit bytes, and return the line count."""
    low, high, lines = u64(0x7F7F7F7F7F7F7F7F), u64(0x8080808080808080), u64(0)
    for position in range(len(words)):
        values, others = words[position] ^ ZEROS, words[position] ^ u64(0x0A0A0A0A0A0A0A0A)
        above_nine = ((values & low) + u64(0x7676767676767676) | values) & high
        marks[position] = above_nine * u64(0x0002040810204081) >> u64(56)
        feeds = ~((others & low) + low | others) & high
        lines += (feeds >> u64(7)) * u64(0x0101010101010101) >> u64(56)
    for bit, byte in enumerate(text[WORD * len(words) :]):
        marks[len(words)] |= (not ZERO <= byte < ZERO + 10) << bit
        lines += u64(byte == LINE_FEED)
    return int(lines)


@compile_loop
def _parse_rows(
    text: Array,
    words: Array,
    marks: Array,
    separator: int,
    output_indices: IntArray,
    columns: IntArray,
) -> bool:
    """Fill `columns`. The final line feed is the sentinel that bounds every loop."""
    start, last, last_word = u64(0), len(output_indices) - 1, u64(len(words) - 1)
    for row in range(columns.shape[1]):
        base = start
        ahead = marks[base >> u64(3)] >> (base & u64(7)) & WINDOW_MASK
        for field in range(last + 1):
            column = output_indices[field]
            while True:
                while not ahead:
                    base += u64(WINDOW)
                    ahead = marks[base >> u64(3)] >> (base & u64(7)) & WINDOW_MASK
                stop = base + trailing_zeros(ahead)  # type: ignore[call-arg]
                ahead &= ahead - u64(1)
                end = text[stop]
                if column >= 0 or end <= CARRIAGE_RETURN or end in (separator, QUOTE):
                    break
            if column >= 0:
                length, within = stop - start, min(start, last_word)
                word = words[within] >> u64(8) * (start - within)
                if length - u64(1) < u64(WORD):
                    number = _parse_digits(word, length)
                elif length - u64(1) < u64(MAX_DIGITS):
                    number = _parse_digits(word, length - u64(WORD)) * u64(10**WORD)
                    number += _parse_digits(words[stop - u64(WORD)], u64(WORD))
                else:
                    return False
                if number >> u64(32) or (text[start] == ZERO and length > u64(1)):
                    return False
                columns[u64(column), row] = number
            if field == last and end == CARRIAGE_RETURN:
                stop += u64(1)
                end = text[stop]
            if end != (LINE_FEED if field == last else separator):
                return False
            start = stop + u64(1)
    return True


@njit(inline="always")
def _parse_digits(word: np.uint64, digits: np.uint64) -> np.uint64:
    """Parse a word's leading digits by merging them into groups of 2, 4 and then 8."""
    number = (word ^ ZEROS) << u64(64) - u64(8) * digits
    number = number * u64(10 << 8 | 1) >> u64(8) & u64(0x00FF00FF00FF00FF)
    number = number * u64(100 << 16 | 1) >> u64(16) & u64(0x0000FFFF0000FFFF)
    return number * u64(10_000 << 32 | 1) >> u64(32)
