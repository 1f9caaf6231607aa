"""Parsing of timestamps in any common format to integer Unix seconds."""

import re
import warnings
from collections.abc import Callable

import polars as pl

from benchbox.errors import InputError

MAX_TIMESTAMP = 2**32 - 2  # times are stored in 32 bits, which reach the year 2106
ISO_FORMATS = {
    r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ": "%Y-%m-%dT%H:%M:%SZ",
    r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d": "%Y-%m-%dT%H:%M:%S",
    r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d": "%Y-%m-%d %H:%M:%S",
    r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d+Z": "%Y-%m-%dT%H:%M:%S%.fZ",
    r"\d{4}-\d\d-\d\d \d\d:\d\d": "%Y-%m-%d %H:%M",
    r"\d{4}-\d\d-\d\d": "%Y-%m-%d",
}
UNITS = {"seconds", "milliseconds"}
DAY_OR_MONTH = r"^(\d\d?)[/-](\d\d?)[/-]\d{4}"
MAX_FORMAT_GUESSES = 200
#: Ranges in which an integer may be a date and not Unix time, with that date's format.
NUMERIC_DATES = {
    (32874, 54789): "",
    (19700101, 21051231): "%Y%m%d",
    (1970010100, 2105123123): "%Y%m%d%H",
    (197001010000, 210512312359): "%Y%m%d%H%M",
    (19700101000000, 21051231235959): "%Y%m%d%H%M%S",
}


class TimestampParser:
    """Parses one log's timestamps. The first batch determines the day and month order."""

    def __init__(self, locate: Callable[[int], str], time_format: str | None = None) -> None:
        self._locate = locate
        self._format = time_format
        self._day_first: bool | None = None
        self._numbers_checked = False

    def parse_seconds(self, times: pl.Series, lines: pl.Series) -> pl.Series:
        """Return Unix seconds, with null for each value that is not a timestamp."""
        if times.dtype in (pl.Datetime, pl.Date):
            return times.dt.epoch("ms") // 1000
        if self._format and self._format not in UNITS:
            return _parse_with_format(times.cast(pl.String), self._format)
        if times.dtype.is_numeric():
            whole = times if times.dtype == pl.UInt32 else times.cast(pl.Int64, strict=False)
            return self._parse_numbers(whole, lines)
        times = times.cast(pl.String)
        first = times.drop_nulls().first() or ""
        known = next((f for shape, f in ISO_FORMATS.items() if re.fullmatch(shape, str(first))), "")
        if known:
            seconds = _parse_with_format(times, known)
        else:
            seconds = self._parse_numbers(times.cast(pl.Int64, strict=False), lines)
        if seconds.null_count() > times.null_count():
            rest = seconds.is_null().arg_true()
            seconds.scatter(rest, self._parse_with_guessed_formats(times[rest], lines[rest]))
        return seconds

    def _parse_numbers(self, numbers: pl.Series, lines: pl.Series) -> pl.Series:
        if self._format:
            return numbers if self._format == "seconds" else numbers // 1000
        if numbers.null_count() == len(numbers):
            return numbers
        if not self._numbers_checked:
            self._numbers_checked = True
            self._reject_ambiguous_numbers(numbers, lines)
        # 10**11 is 1973 in milliseconds and 5138 in seconds, so magnitude determines the unit.
        for _ in ("milliseconds", "microseconds", "nanoseconds"):
            if numbers.dtype == pl.UInt32 or not (large := numbers >= 10**11).any():
                break
            numbers = (numbers // 1000).zip_with(large, numbers)
        return numbers

    def _reject_ambiguous_numbers(self, numbers: pl.Series, lines: pl.Series) -> None:
        is_set = (numbers > 1000).fill_null(False)  # placeholders such as 0 are no evidence
        values = numbers.filter(is_set)
        low, high = values.min(), values.max()
        for (minimum, maximum), time_format in NUMERIC_DATES.items():
            if not (len(values) and minimum <= low and high <= maximum):  # type: ignore[operator]
                continue
            digits = values.cast(pl.String).str.pad_end(14, "0")
            if time_format and _parse_with_format(digits, "%Y%m%d%H%M%S").has_nulls():
                continue
            meaning = "a date" if time_format else "a spreadsheet's day number"
            fix = f'set time_format = "{time_format}"' if time_format else "save it as dates"
            unit = "milliseconds" if minimum >= 10**11 else "seconds"
            raise InputError(
                f"{self._locate(lines.filter(is_set)[0])}: time {values[0]} may be {meaning} or "
                f'Unix {unit}. For the first, {fix}; for the second, time_format = "{unit}".'
            )

    def _parse_with_guessed_formats(self, times: pl.Series, lines: pl.Series) -> pl.Series:
        from pandas.tseries.api import guess_datetime_format

        times = times.str.strip_chars().str.replace(r"\s*(UTC|GMT)$", "").str.replace(r"\s+", " ")
        whole = times.str.extract(r"^(\d+)(?:[.,]\d*)?$").cast(pl.Int64, strict=False)
        seconds = self._parse_numbers(whole, lines)
        self._infer_day_order(times, lines)
        rest = pl.DataFrame({"text": times}).with_row_index().filter(seconds.is_null()).drop_nulls()
        for _ in range(MAX_FORMAT_GUESSES):
            if rest.is_empty():
                break
            example = rest["text"][0]
            day_first = bool(self._day_first and re.match(DAY_OR_MONTH, example))
            day_first |= bool(re.match(r"\d\d?\.\d\d?\.", example))
            # pandas only recognises a twelve-hour clock in the morning.
            morning = re.sub(r"(?i)\b\d\d?(:[\d:.]+ ?)[AP]M", r"01\1AM", example)
            with warnings.catch_warnings(action="ignore"):
                guess = guess_datetime_format(morning, dayfirst=day_first) or ""
            if "%Y" in guess and "%d" in guess and not _swaps_day_and_month(guess, day_first):
                parsed = _parse_with_format(
                    rest["text"], guess.replace(".%f", "%.f").replace("%z", "%#z")
                )
                seconds.scatter(rest["index"], parsed)
                rest = rest.filter(parsed.is_null())
            rest = rest.filter(pl.col("text") != example)
        return seconds

    def _infer_day_order(self, times: pl.Series, lines: pl.Series) -> None:
        if self._day_first is not None:
            return
        first, second = (times.str.extract(DAY_OR_MONTH, part).cast(pl.Int8) for part in (1, 2))
        if first.null_count() == len(first):
            return
        if (first > 12).any() == (second > 12).any():
            position = first.is_not_null().arg_true()[0]
            raise InputError(
                f"{self._locate(lines[position])}: time {times[position]!r} may have the day or "
                'the month first. Set the order, e.g. time_format = "%d/%m/%Y %H:%M" or "%m/%d/%Y".'
            )
        self._day_first = (first > 12).any()


def _swaps_day_and_month(guess: str, day_first: bool) -> bool:
    """Return whether pandas swapped day and month to make an invalid date valid."""
    order = "".join(re.findall(r"%([Ymd])", guess))
    return order == "Ydm" or order == ("mdY" if day_first else "dmY")


def _parse_with_format(times: pl.Series, time_format: str) -> pl.Series:
    if time_format.endswith("%H"):  # Polars rejects a format that has an hour and no minute
        times, time_format = times + ":00", f"{time_format}:%M"
    try:
        parsed = times.str.to_datetime(time_format, time_unit="ms", strict=False, cache=False)
    except pl.exceptions.PolarsError:
        return pl.repeat(None, len(times), dtype=pl.Int64, eager=True)
    return parsed.dt.epoch("ms") // 1000
