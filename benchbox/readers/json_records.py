"""JSON records as columns. A nested value is named by its path, such as `subtitles.0.name`."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice
from typing import Any

import polars as pl

from benchbox.errors import InputError
from benchbox.readers.streams import count_lines

MAX_DOCUMENT_BYTES = 128 << 20
SAMPLE_RECORDS = 200
#: The start of an array of records, which may be a value in the top-level object.
ARRAY_START = re.compile(r'\s*(?:\{[^\[{}]*"([^"]+)"\s*:\s*)?\[(?=\s*[{\]])')
RECORD_GAP = re.compile(r"[\s,]*")


def is_document(head: str) -> bool:
    """Return whether the text is one JSON document, as opposed to JSON Lines."""
    return bool(ARRAY_START.match(head)) and not re.match(r"\s*\{.*\}\s*\n\s*\{", head)


def find_field_names(head: str, label: str) -> list[str]:
    """Return the paths of the scalar values in the first records."""
    start = ARRAY_START.match(head) if is_document(head) else None
    records = list(islice(_decode_records(head, start.end() if start else 0), SAMPLE_RECORDS))
    if not records and not (start and head[start.end() :].lstrip().startswith("]")):
        raise InputError(f"{label}: expected a JSON array of objects, or one object on each line.")
    return list(dict.fromkeys(name for record in records for name in _flatten(record)))


def parse_document(content: bytes, names: Mapping[str, str], label: str) -> pl.DataFrame:
    """Return the fields `names.values()` as text, renamed to the keys of `names`."""
    start = ARRAY_START.match(content[:65536].decode(errors="replace"))
    key, schema = start and start[1], _create_schema(names)
    with suppress(pl.exceptions.PolarsError):
        if not key:
            return _select(pl.read_json(content, schema=schema), names)
        records = pl.read_json(content, schema={key: pl.List(pl.Struct(schema))})[key][0]
        return _select(records.struct.unnest(), names)
    try:
        document = json.loads(content.decode())
        rows = [_extract(record, names) for record in (document[key] if key else document)]
    except (json.JSONDecodeError, RecursionError, TypeError) as error:
        raise InputError(f"{label}: not a valid JSON array of objects ({error}).") from None
    return pl.DataFrame(rows, dict.fromkeys([*names, "error"], pl.String), orient="row")


def parse_lines(block: bytes, names: Mapping[str, str]) -> tuple[pl.DataFrame, int]:
    """Return the rows with their zero-based `line`, and the number of lines."""
    line_count = count_lines(block)
    with suppress(pl.exceptions.PolarsError):
        records = pl.read_ndjson(block, schema=_create_schema(names))
        if len(records) == line_count:
            return _select(records, names).with_columns(line=pl.int_range(line_count)), line_count
    rows = []
    for line, text in enumerate(block.decode().split("\n")):
        if text.strip():
            record = None
            with suppress(json.JSONDecodeError, RecursionError):
                record = json.loads(text)
            rows.append((line, *_extract(record, names)))
    schema = {"line": pl.Int64} | dict.fromkeys([*names, "error"], pl.String)
    return pl.DataFrame(rows, schema, orient="row"), line_count


def _decode_records(text: str, position: int) -> Iterator[dict[str, Any]]:
    with suppress(json.JSONDecodeError, RecursionError):  # the sample may end inside a record
        while gap := RECORD_GAP.match(text, position):
            record, position = json.JSONDecoder().raw_decode(text, gap.end())
            if not isinstance(record, dict):
                return
            yield record


def _flatten(value: Any, path: str = "") -> dict[str, Any]:
    """Return the scalars by path. Only the first element of an array is included."""
    if not isinstance(value, dict | list):
        return {path[:-1]: value}
    children = value.items() if isinstance(value, dict) else enumerate(value[:1])
    return {
        name: scalar
        for key, child in children
        for name, scalar in _flatten(child, f"{path}{str(key).replace('.', r'\.')}.").items()
    }


def _extract(record: Any, names: Mapping[str, str]) -> tuple[str | None, ...]:
    """Return the record's fields as text, followed by its error."""
    if not isinstance(record, dict):
        return *[None] * len(names), "expected a JSON object"
    values = map(_flatten(record).get, names.values())
    return *(x if x is None or isinstance(x, str) else json.dumps(x) for x in values), None


def _split_path(path: str) -> list[str]:
    return [key.replace(r"\.", ".") for key in re.split(r"(?<!\\)\.", path)]


def _create_schema(names: Mapping[str, str]) -> dict[str, Any]:
    def create_fields(paths: list[list[str]]) -> dict[str, Any]:
        keys = dict.fromkeys(path[0] for path in paths)
        return {key: create_type([path[1:] for path in paths if path[0] == key]) for key in keys}

    def create_type(paths: list[list[str]]) -> Any:
        if not all(paths):
            return pl.String
        fields = create_fields(paths)
        return pl.List(fields["0"]) if "0" in fields else pl.Struct(fields)

    return create_fields([_split_path(path) for path in names.values()])


def _select(records: pl.DataFrame, names: Mapping[str, str]) -> pl.DataFrame:
    columns = {}
    for name, path in names.items():
        first, *keys = _split_path(path)
        values = records[first]
        for key in keys:
            values = values.list.first() if key == "0" else values.struct.field(key)
        columns[name] = values
    return pl.DataFrame(columns)
