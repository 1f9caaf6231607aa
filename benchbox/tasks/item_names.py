"""The display names of a split's items."""

from pathlib import Path

import polars as pl

from benchbox.splitting.split import Split
from benchbox.tasks.source import DataSource


def get_item_names(source: DataSource, split: Split) -> Path:
    """Return a Parquet file of `item` and `name`, from the side table `names` if there is one."""

    def build_entry(directory: Path) -> None:
        names = pl.DataFrame(schema={"item": pl.String, "name": pl.String})
        if read_names := source.open_dataset().tables.get("names"):
            names = pl.from_pandas(read_names(split.protocol.item)[["item", "name"]].astype(str))
        items = split.read_ids("items").to_frame("item")
        named = items.join(names.unique("item", keep="last"), "item", maintain_order="left")
        with (directory / "names.parquet").open("wb") as file:
            named.write_parquet(file)

    key = source.make_key("names", split.entry.directory.name)
    return source.cache.get_or_build(key, build_entry).directory / "names.parquet"
