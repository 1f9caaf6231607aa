"""Suggestions for the `columns` option of a log whose header names are not recognised."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import polars as pl

from benchbox.readers.columns import ColumnMapping, is_id_name

if TYPE_CHECKING:
    from benchbox.readers.log_file import LogFile

NAME_PATTERNS = {
    "user": "user|person|listener|^who|member|account|customer|visitor|reviewer",
    "artist": "artist|band|performer|singer",
    "track": "track|song|title|recording",
    "item": "item|product|movie|asin",
}
TIME_NAME = "time|date|when|played|stamp|[_ ]at$"
TIME_VALUE = (
    r"^(\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[./-]\d\d?[./-]\d{4}|\d\d? \w{3,9} \d{4}|\w{3,9} \d\d?, \d{4}"
    r"|([89]\d{8}|[12]\d{9})(\d{3}|\.\d+)?$)"
)


class ColumnAdvice(str):
    """The sentences that end an error about a missing column, and the mapping that they suggest."""

    guesses: Mapping[str, str | int]


def guess_columns(log: LogFile) -> dict[str, str | int]:
    """Return a likely source for each of user, artist, track, item and time that `log` lacks.

    Sources are header names, or indices if the file appears to have no header.
    """
    header, known = log.header, log.column_indices
    unread = {str(index): index for index in range(len(header)) if index not in known.values()}
    has_header = (
        not log.layout.skip
        or len(known) > 1
        or not any(re.search(rf"{TIME_VALUE}|^[\d.]+$", name) for name in header)
    )
    if not has_header:
        unread, known = {str(index): index for index in range(len(header))}, {}
    if not unread:
        return {}
    sample = replace(log, columns={**log.columns, **unread}, optional=log.columns).read_sample()
    guesses: dict[str, int] = {}

    def list_candidates(pattern: str = "") -> list[int]:
        free = (index for index in unread.values() if index not in guesses.values())
        return [index for index in free if re.search(pattern, header[index], re.IGNORECASE)]

    if "time" not in known:
        for index in list_candidates(TIME_NAME) + list_candidates():
            values = sample[str(index)].cast(pl.String, strict=False).drop_nulls()
            is_time = values.str.contains(TIME_VALUE).sum() > 0.9 * len(values)
            if is_time and not is_id_name(header[index]):
                guesses.setdefault("time", index)
    for column, pattern in NAME_PATTERNS.items() if has_header else ():
        if column not in known and (candidates := list_candidates(pattern)):
            guesses[column] = candidates[0]
    if not {"artist", "track", "item"} & {*known, *guesses}:
        missing = [column for column in ("user", "item") if column not in {*known, *guesses}]
        guesses |= dict(zip(missing, list_candidates(), strict=False))
    ordered = sorted(guesses.items(), key=lambda guess: guess[1])
    return {column: header[index] if has_header else index for column, index in ordered}


def format_mapping(mapping: Mapping[str, str | int]) -> str:
    """Return `mapping` as a suite's `columns` entry."""
    entries = (f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in mapping.items())
    return f"columns = {{ {', '.join(entries)} }}"


def suggest_columns(log: LogFile, missing: Sequence[str], mapping: ColumnMapping) -> str:
    """Return the header, and the `columns` entry that adds `missing` to `mapping`."""
    guesses = guess_columns(log)
    if any(isinstance(source, int) for source in mapping.values()):
        guesses = {k: log.header.index(x) if isinstance(x, str) else x for k, x in guesses.items()}
    advice = ColumnAdvice(_format_advice(log, missing, mapping, guesses))
    advice.guesses = guesses
    return advice


def _format_advice(
    log: LogFile, missing: Sequence[str], mapping: ColumnMapping, guesses: ColumnMapping
) -> str:
    if any(isinstance(source, int) for source in guesses.values()) and not mapping:
        return (
            f"{log.format_header()} If that is a row of data, the file has no header: give "
            f"zero-based indices, probably {format_mapping(guesses)}."
        )
    if {"artist", "track", "item"} & guesses.keys():
        missing = [column for column in missing if column != "item"]
    entry = format_mapping({**mapping, **dict.fromkeys(missing, "NAME"), **guesses})
    advice = f"{log.format_header()} To map the columns, add {entry}."
    if "user" in missing and "user" not in guesses:
        advice += ' If each file is one user\'s, set user_from = "file" instead of mapping user.'
    return advice
