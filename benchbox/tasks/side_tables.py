"""A data set's side tables, without the rows that would leak held-out pairs."""

from functools import partial
from typing import TYPE_CHECKING

from benchbox.contracts.dataset import Item, SideTables
from benchbox.splitting.split import Split
from benchbox.tasks.source import DataSource

if TYPE_CHECKING:
    import pandas as pd


class FilteredTables(SideTables):
    """A table with `user` and `item` columns loses the rows of `split`'s held-out pairs.

    If it has a `weight` column, that is then summed over the users.
    """

    def __init__(self, source: DataSource, split: Split | None = None) -> None:
        self._readers, self._split = source.open_dataset().tables, split
        #: Whether a table with rows per user was read, so that results depend on the split.
        self.has_user_rows = False
        readers = {name: partial(self._read_filtered, name) for name in self._readers}
        super().__init__(readers, source.config.protocol.item)

    def _read_filtered(self, name: str, item: Item) -> pd.DataFrame:
        import pandas as pd

        table = self._readers[name](item)
        if not {"user", "item"} <= set(table.columns):
            return table
        self.has_user_rows = True
        if split := self._split:
            user_ids, item_ids = (split.read_ids(axis).to_numpy() for axis in ("users", "items"))
            for partition in "validation", "test":
                users, items = split.get_pair_users(partition), split.get_pairs(partition)[1]
                held_out = pd.MultiIndex.from_arrays([user_ids[users], item_ids[items]])
                pairs = pd.MultiIndex.from_frame(table[["user", "item"]].astype(str))
                table = table[~pairs.isin(held_out)]
        if "weight" not in table.columns:
            return table
        keys = list(table.columns.drop(["user", "weight"]))
        return table.groupby(keys, dropna=False)["weight"].sum().reset_index()
