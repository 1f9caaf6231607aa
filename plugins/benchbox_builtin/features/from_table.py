"""Features from one of a data set's side tables."""

from typing import TYPE_CHECKING

from benchbox import SideTables

if TYPE_CHECKING:
    import pandas as pd


def encode_side_table(tables: SideTables, *, table: str) -> pd.DataFrame:
    """A side table with one row per item. Text columns are one-hot encoded."""
    import pandas as pd

    return pd.get_dummies(tables[table].set_index("item"))
