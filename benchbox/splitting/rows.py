"""A split's rows with their original ids, for export."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import polars as pl

from benchbox.contracts.history import History
from benchbox.data.blocks import PLAY_COLUMNS
from benchbox.data.ordering import concatenate_ranges
from benchbox.runtime.cache import CacheEntry
from benchbox.schemas.artifacts import PARTITIONS, LogSummary, Partition
from benchbox.schemas.protocol import Protocol
from benchbox.splitting.matrices import select_entries
from benchbox.splitting.pairs import PairTable
from benchbox.splitting.pipeline import filter_split, split_pairs


class PartitionRows(NamedTuple):
    """One block of a partition. Both frames start with the columns `user` and `item`."""

    partition: Partition
    #: One row per row of the log, with its `time`, `track` code, `count` and `rating`, if any.
    plays: pl.DataFrame
    #: One row per training or ground-truth pair, with its `count` and mean `rating`, if any.
    pairs: pl.DataFrame


def iterate_rows(
    log: CacheEntry[LogSummary], protocol: Protocol, scratch_directory: Path
) -> Iterator[PartitionRows]:
    """Yield the rows of the final split, with the validation set kept apart even under `refit`."""
    user_ids, item_ids = (
        pl.read_parquet(log.directory / f"{axis}.parquet", glob=False)["id"]
        for axis in ("users", "items")
    )
    with TemporaryDirectory(dir=scratch_directory) as directory:
        table = PairTable(log, Path(directory))
        split_pairs(table, protocol)
        table.trains_on_validation = protocol.refit
        filter_split(table, protocol)
        for block in table.blocks:
            kept, bounds = table.get_kept_bounds(block)
            for index, partition in enumerate(PARTITIONS):
                has_plays = bounds[index + 1] > bounds[index]
                first, end = bounds[index : index + 2, has_plays]
                users, items = block["user"][kept[has_plays]], block["item"][kept[has_plays]]
                sizes, rows = end - first, concatenate_ranges(first, end - first)
                columns = {
                    name: block[name].take(rows)
                    for name in PLAY_COLUMNS
                    if name != "partition" and log.metadata.has_column(name, partition)
                }
                ids = {"user": user_ids[users.repeat(sizes)], "item": item_ids[items.repeat(sizes)]}
                starts = np.cumulative_sum(sizes, include_initial=True)
                history = History(users, items, starts, columns)
                counts = history.sum(1)
                pairs = pl.DataFrame(
                    {"user": user_ids[users], "item": item_ids[items], "count": counts.astype(int)}
                )
                if "rating" in columns:
                    means = history.sum(history.rating) / counts
                    pairs = pairs.with_columns(rating=means.astype(np.float32))
                is_entry = select_entries(bounds, index, protocol.repeats)[has_plays]
                yield PartitionRows(partition, pl.DataFrame(ids | columns), pairs.filter(is_entry))
