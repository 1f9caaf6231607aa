"""Parsing of numbers with either decimal mark and with digit grouping."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import polars as pl

from benchbox.errors import InputError

type DecimalMark = Literal[".", ","]


@dataclass
class NumberParser:
    """Parses one table's numbers. The first unambiguous value determines the decimal mark."""

    locate: Callable[[int], str]
    separator: str = ","
    decimal_mark: DecimalMark | None = None

    def parse_floats(self, values: pl.Series, lines: pl.Series) -> pl.Series:
        """Return Float64 values, with null for each value that is not a finite number."""
        if values.dtype != pl.String:
            values = values if values.dtype.is_numeric() else values.cast(pl.String)
        numbers = values.cast(pl.Float64, strict=False)
        # Semicolons separate fields in locales where the point groups thousands.
        point_is_decimal = self.decimal_mark == "." or not (
            self.decimal_mark or self.separator == ";"
        )
        if values.dtype == pl.String:
            if not point_is_decimal or numbers.null_count() > values.null_count():
                numbers = self._parse_text(values, lines, "." if point_is_decimal else "")
            elif not self.decimal_mark and (numbers != numbers.floor()).any():
                self.decimal_mark = "."
        return numbers if numbers.is_finite().all() else numbers.set(~numbers.is_finite(), None)

    def parse_integers(self, values: pl.Series, lines: pl.Series) -> pl.Series:
        """Return Int64 values, with null for each value that is not an integer."""
        if not values.dtype.is_float():
            integers = values.cast(pl.Int64, strict=False)
            if values.dtype != pl.String or integers.null_count() == values.null_count():
                return integers
            values = self._parse_text(values, lines, "," if self.separator == "," else "")
        return values.cast(pl.Int64, strict=False).set(values != values.floor(), None)

    def _parse_text(self, text: pl.Series, lines: pl.Series, conventional: str) -> pl.Series:
        """`conventional` is the mark that may have its English meaning without other evidence."""
        text = text.str.strip_chars().str.replace("−", "-", literal=True)
        readings = {mark: _parse_with_mark(text, mark) for mark in ".,"}
        if not self.decimal_mark:
            is_evidence = readings["."].is_null() != readings[","].is_null()
            is_ambiguous = (readings["."] != readings[","]).fill_null(False)
            if is_evidence.any():
                index = is_evidence.arg_true()[0]
                self.decimal_mark = "," if readings["."][index] is None else "."
            elif is_ambiguous.any():
                if conventional:
                    is_ambiguous &= ~text.str.contains(conventional, literal=True)
                for index in is_ambiguous.arg_true().head(1):
                    raise InputError(
                        f"{self.locate(lines[index])}: {text[index]!r} is "
                        f'{readings["."][index]:g} with decimal_mark = "." and '
                        f'{readings[","][index]:g} with decimal_mark = ",". Set one.'
                    )
                self.decimal_mark = "."
        return readings[self.decimal_mark or "."]


def _parse_with_mark(text: pl.Series, mark: str) -> pl.Series:
    grouping = rf"[{',' if mark == '.' else '.'}'\u2019\s]"
    pattern = rf"^[+-]?(\d*|[1-9]\d{{0,2}}({grouping}\d{{3}})+)([{mark}]\d*)?([eE][+-]?\d+)?$"
    digits = text.str.replace_all(grouping, "").str.replace(",", ".", literal=True)
    return digits.cast(pl.Float64, strict=False).set(~text.str.contains(pattern), None)
