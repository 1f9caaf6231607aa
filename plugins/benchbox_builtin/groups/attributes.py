"""Groups from a column of a user's own table."""

from collections.abc import Callable, Mapping
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, NonNegativeInt

import benchbox
from benchbox import GroupData, Grouping, InputError, about, warn

type Column = str | NonNegativeInt


def _check_options(options: Mapping[str, Any]) -> str | None:
    if any(low >= high for low, high in pairwise(options["bins"] or ())):
        return f"bins must be in ascending order; got {options['bins']}."
    if options["row_ids"] and options["id_column"] is not None:
        return "row_ids = true takes the ids from the row numbers. Remove id_column."
    return None


def _create_plugin(axis: Literal["users", "items"]) -> Callable[..., Grouping]:
    @about(check=_check_options)
    def group_by_attribute(
        data: GroupData,
        *,
        path: Path,
        column: Column,
        bins: Annotated[list[float], Field(min_length=1)] | None = None,
        id_column: Column | None = None,
        row_ids: bool = False,
        decimal_mark: Literal[".", ","] | None = None,
        encoding: str = "utf-8",
    ) -> Grouping:
        import polars as pl

        table = benchbox.LogFile.read_keyed_table(
            path,
            [column],
            id_column=None if row_ids else id_column or 0,
            numeric=bins is not None,
            encoding=encoding,
            decimal_mark=decimal_mark,
        )
        ids = pl.Series("id", list(data.user_ids if axis == "users" else data.item_ids), pl.String)
        if not (matched := int(table["id"].is_in(ids.implode()).sum())):
            raise InputError(
                f"{path}: none of its ids is among the {axis}, whose ids look like {ids[0]!r}. "
                "Set id_column, or row_ids = true if the ids are the row numbers from 0."
            )
        values = ids.to_frame().join(table, "id", "left", maintain_order="left").to_series(1)
        if values.has_nulls() or matched < len(table):
            warn(
                f"{path.name}, column {column!r}: {values.null_count():,} of {len(ids):,} {axis} "
                f"have no value ({len(ids) - matched:,} have no row); "
                f"{len(table) - matched:,} of its {len(table):,} ids are not among the {axis}."
            )
        if bins is None:
            codes = values.rank("dense").cast(pl.Int64).fill_null(0).to_numpy() - 1
            return Grouping(axis, values.drop_nulls().unique().sort().to_list(), codes)
        numbers, edges = values.to_numpy(), [f"{edge:.15g}" for edge in bins]
        inner = (f"{low} to under {high}" for low, high in pairwise(edges))
        names = [f"under {edges[0]}", *inner, f"{edges[-1]} or more"]
        return Grouping(axis, names, np.where(np.isnan(numbers), -1, np.digitize(numbers, bins)))

    group_by_attribute.__doc__ = f"""{axis.capitalize()} by the value of `column` in a table.

    The ids are in the first column, in `id_column`, or with `row_ids` the row numbers from 0.
    Integer columns are indices in a file with no header. `bins` are edges that divide numbers.
    """
    return group_by_attribute


group_by_user_attribute = _create_plugin("users")
group_by_item_attribute = _create_plugin("items")
