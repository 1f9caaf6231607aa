"""Writes the files of a run directory."""

import csv
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from benchbox.schemas.run_record import EXPERIMENT_COLUMNS, RunRecord

if TYPE_CHECKING:
    import polars as pl

#: The values of the key columns, which are constant, and the other columns.
type RowGroup = tuple[Mapping[str, str | int], pl.DataFrame]

PARQUET_COLUMNS = {
    "per_user": [*EXPERIMENT_COLUMNS, "metric", "user", "value"],
    "lists": [*EXPERIMENT_COLUMNS, "user", "query", "rank", "item", "score", "hit"],
    "item_names": ["dataset", "item", "name"],
    "truth": ["dataset", "fold", "user", "query", "item"],
}
KEY_COLUMNS = {*EXPERIMENT_COLUMNS, "metric"}
NUMERIC_TYPES = {
    "fold": pa.int64(),
    "seed": pa.int64(),
    "query": pa.int32(),
    "rank": pa.int32(),
    "score": pa.float32(),
    "hit": pa.bool_(),
    "value": pa.float64(),
}
# A spreadsheet would evaluate text that starts like this, so it gets a leading apostrophe.
FORMULA = re.compile(r"[=+\-@\t\r']")


def write_record(directory: Path, record: RunRecord) -> None:
    # The first pass turns NaN into the null that JSON allows.
    values = json.loads(record.model_dump_json(fallback=str), parse_constant=lambda _: None)
    (directory / "run.json").write_text(json.dumps(values, indent=1, ensure_ascii=False), "utf-8")


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(
            [
                f"'{value}" if isinstance(value, str) and FORMULA.match(value) else value
                for value in row
            ]
            for row in (header, *rows)
        )


def write_parquet(directory: Path, name: str, row_groups: Iterable[RowGroup]) -> None:
    """Write one row group at a time, so that a large run's rows are never all in memory."""
    types = {column: NUMERIC_TYPES.get(column, pa.string()) for column in PARQUET_COLUMNS[name]}
    keys = [column for column in types if column in KEY_COLUMNS]
    schema = pa.schema(types | {key: pa.dictionary(pa.int8(), types[key]) for key in keys})
    with pyarrow.parquet.ParquetWriter(
        directory / f"{name}.parquet",
        schema,
        compression="zstd",
        use_dictionary=[column for column in types if column != "score"],
        write_statistics=keys,  # a filter on these skips the other experiments' row groups
        store_schema=False,  # so that readers get the keys as plain values, not as categories
    ) as writer:
        for constants, frame in row_groups:
            codes, table = np.zeros(len(frame), np.int8), frame.to_arrow()
            columns = {
                key: pa.DictionaryArray.from_arrays(codes, pa.array([value], types[key]))
                for key, value in constants.items()
            }
            columns |= dict(zip(table.column_names, table.columns, strict=True))
            writer.write_table(pa.table(columns, schema))
