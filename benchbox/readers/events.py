"""Validation of events, shared by files, frames and dataset plugins."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal

import polars as pl

from benchbox.contracts.dataset import SetAside
from benchbox.errors import InputError
from benchbox.readers.columns import COLUMN_ALIASES
from benchbox.readers.numbers import NumberParser
from benchbox.readers.timestamps import MAX_TIMESTAMP, TimestampParser

type BadRows = Literal["stop", "skip"]

REQUIREMENTS = {
    "time": "is not a date from 1970 to 2105 (time_format sets the format)",
    "count": 'is not a whole number (read real values with columns = { rating = "…" })',
    "rating": "is not a finite number",
}
#: The columns that a suite may not need, with the value that replaces an invalid column.
FILLERS = dict.fromkeys(["artist", "track", "item", "session"], pl.lit(0, pl.UInt32)) | {
    "time": pl.lit(MAX_TIMESTAMP, pl.UInt32),
    "rating": pl.lit(0, pl.Float32),
}


@dataclass(frozen=True)
class InvalidColumn(SetAside):
    """Marks `column` as filler. `reason` is the error to raise if a suite needs the column."""

    column: str


def drop_invalid_rows(
    rows: pl.DataFrame, locate: Callable[[int], str], bad_rows: BadRows | None
) -> pl.DataFrame:
    """Return the rows with a null `error`. Any other row raises, unless `bad_rows` is "skip"."""
    if "error" not in rows:
        return rows
    is_valid = rows["error"].is_null()
    if not is_valid.all():
        if bad_rows != "skip":
            raise InputError(_format_error(rows, locate, 'bad_rows = "skip"' if bad_rows else ""))
        rows = rows.filter(is_valid)
    return rows.drop("error")


def _format_error(rows: pl.DataFrame, locate: Callable[[int], str], skip_option: str) -> str:
    invalid = rows.filter(pl.col("error").is_not_null())
    advice = f"Fix the row{f', or set {skip_option}' if skip_option else ''}."
    if len(invalid) > len(rows) / 2:
        advice = f"This affects {len(invalid):,} of {len(rows):,} rows: check the column mapping."
        advice = advice if len(invalid) > 1 else "Fix the row."
    return f"{locate(invalid['line'][0])}: {invalid['error'][0]}. {advice}"


@dataclass
class EventValidator:
    """Converts batches to ids as text or integers, UInt32 times and counts, and Float32 ratings."""

    locate: Callable[[int], str]
    timestamps: TimestampParser
    numbers: NumberParser
    #: None if the plugin has no such option.
    bad_rows: BadRows | None = None
    #: Columns whose errors are yielded as `InvalidColumn` and not raised.
    deferred: Collection[str] = ()
    #: The name of each column in its file, for error messages.
    source_names: Mapping[str, str] = field(default_factory=dict)
    _invalid_columns: set[str] = field(default_factory=set)

    def validate(self, rows: pl.DataFrame) -> Iterator[pl.DataFrame | SetAside]:
        """Yield the counts of dropped rows, then the valid rows with their `line`."""
        columns = [name for name in COLUMN_ALIASES if name in rows]
        deferred = [name for name in columns if name in self.deferred and name in FILLERS]
        row_count = len(rows)
        rows = self._convert(rows, [name for name in columns if name not in deferred])
        rows = drop_invalid_rows(rows, self.locate, self.bad_rows)
        if len(rows) < row_count:
            yield SetAside("bad rows", row_count - len(rows))
        if "count" in rows and (zero_count := int((rows["count"] == 0).sum())):
            yield SetAside("a count of 0", zero_count)
            rows = rows.filter(pl.col("count") > 0)
        for name in deferred:
            if name not in self._invalid_columns:
                try:
                    rows = self._convert_deferred(rows, name)
                    continue
                except InputError as error:
                    self._invalid_columns.add(name)
                    yield InvalidColumn(str(error), 0, name)
            rows = rows.with_columns(FILLERS[name].alias(name))
        yield rows

    def _convert_deferred(self, rows: pl.DataFrame, name: str) -> pl.DataFrame:
        rows = self._convert(rows, [name])
        if "error" not in rows:
            return rows
        option = 'bad_rows = "skip"' if self.bad_rows else ""
        if option and name in {"rating", "session"}:
            option += f' and columns = {{ {name} = "{self.source_names.get(name, name)}" }}'
        raise InputError(_format_error(rows, self.locate, option))

    def _convert(self, rows: pl.DataFrame, names: Collection[str]) -> pl.DataFrame:
        """Return `rows` with `names` converted, and `error` set where that fails."""
        errors, converted = [], []
        for name in names:
            values = self._parse(rows[name], rows["line"])
            if values.has_nulls():
                label = self.source_names.get(name, name)
                raw = rows[name].cast(pl.String).replace("", None)
                error = pl.lit(f"{label} '") + pl.lit(raw) + f"' {REQUIREMENTS.get(name)}"
                errors.append(pl.when(values.is_null()).then(error.fill_null(f"{label} is empty")))
            converted.append(values.alias(name))
        if errors:
            rows = rows.with_columns(error=pl.coalesce(pl.col("^error$"), *errors))
        return rows.with_columns(converted)

    def _parse(self, raw: pl.Series, lines: pl.Series) -> pl.Series:
        match raw.name:
            case "time":
                return _narrow(self.timestamps.parse_seconds(raw, lines), MAX_TIMESTAMP)
            case "count":
                return _narrow(self.numbers.parse_integers(raw, lines), 2**32 - 1)
            case "rating":
                ratings = self.numbers.parse_floats(raw, lines).cast(pl.Float32)
                return ratings.set(ratings.is_infinite(), None)
        return parse_ids(raw)


def parse_ids(raw: pl.Series) -> pl.Series:
    """Return ids as integers or text, with null for an empty id."""
    if raw.dtype.is_float():
        raw = raw.fill_nan(None)
        if (raw == raw.floor()).all():  # pandas stores integers as floats if any is missing
            raw = raw.cast(pl.Int64, strict=False)
    if raw.dtype.is_integer():
        return raw
    text = raw.cast(pl.String)
    return text if text.str.len_bytes().min() else text.replace("", None)


def _narrow(numbers: pl.Series, maximum: int) -> pl.Series:
    """Return UInt32 values, with null for each value outside 0 to `maximum`."""
    narrow = numbers.cast(pl.UInt32, strict=False)
    is_outside = narrow > maximum
    return narrow.set(is_outside, None) if is_outside.any() else narrow
