"""The side table `names`, which gives items that have ids their display names."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import polars as pl

from benchbox import InputError, LogFile, warn

if TYPE_CHECKING:
    import pandas as pd

#: A table, and the header names of its ids and of its names.
type NameSource = tuple[LogFile, str, str]

COMPACTION_BATCHES = 32


def read_names(sources: Iterable[NameSource]) -> pd.DataFrame:
    """Return `item` and `name`. Names are only displayed, so no invalid one stops a run."""
    parts = [pl.DataFrame(schema={"item": pl.String, "artist": pl.String})]
    for log, id_column, name_column in sources:
        # Under these column names, validation drops the rows that lack either value.
        columns: dict[str, Sequence[str]] = {"item": [id_column], "artist": [name_column]}
        log = replace(log, columns=columns, optional=(), deferred=(), bad_rows="skip")
        try:
            for rows in log.read_events():
                if isinstance(rows, pl.DataFrame):
                    distinct = rows.unique("item", maintain_order=True).cast(pl.String)
                    parts.append(distinct.select("item", "artist"))
                if len(parts) > COMPACTION_BATCHES:
                    parts = [pl.concat(parts).unique("item", maintain_order=True)]
        except InputError as error:
            warn(f"Items are shown without names: {error}")
    names = pl.concat(parts).unique("item", maintain_order=True)
    return names.rename({"artist": "name"}).to_pandas()
