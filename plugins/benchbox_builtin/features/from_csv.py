"""Features from a user's own table."""

from pathlib import Path
from typing import TYPE_CHECKING, Literal

from benchbox import LogFile, SideTables

if TYPE_CHECKING:
    import pandas as pd


def read_features(
    tables: SideTables,
    *,
    path: Path,
    columns: list[str] | None = None,
    id_column: str | None = None,
    decimal_mark: Literal[".", ","] | None = None,
    encoding: str = "utf-8",
) -> pd.DataFrame:
    """A table with item ids in its first column, and a number for each feature in the others.

    `columns` selects the features by name, and `id_column` names another column of ids.
    """
    rows = LogFile.read_keyed_table(
        path,
        columns,
        id_column=id_column or 0,
        numeric=True,
        nullable=False,
        encoding=encoding,
        decimal_mark=decimal_mark,
    )
    return rows.to_pandas().set_index("id").rename_axis("item")
