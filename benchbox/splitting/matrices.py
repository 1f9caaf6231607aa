"""The three partitions of a split as sparse matrices, and the split's summary.

Each partition is a CSR pattern over the kept users and items. The catalogue's items come first, so
an item without training plays has a column past the catalogue: it is in the ground truth, and is
never a candidate.
"""

from collections import Counter
from pathlib import Path

import numpy as np
import polars as pl

from benchbox.contracts.arrays import BoolArray, IntArray
from benchbox.data.blocks import NO_INDEX, Block
from benchbox.data.ordering import concatenate_ranges
from benchbox.errors import InputError
from benchbox.runtime.cache import CacheEntry
from benchbox.runtime.hashing import hash_file, hash_values
from benchbox.runtime.resources import map_in_threads
from benchbox.schemas.artifacts import (
    PARTITIONS,
    FileOverlap,
    LogSummary,
    PartitionSummary,
    SplitSummary,
)
from benchbox.schemas.protocol import Protocol
from benchbox.splitting.pairs import PairTable
from benchbox.splitting.pipeline import filter_split, split_pairs

SECONDS_PER_DAY = 86_400


def build_split(log: CacheEntry[LogSummary], protocol: Protocol, directory: Path) -> SplitSummary:
    """Apply `protocol` to `log`, and write the files that `Split` reads to `directory`."""
    pairs = PairTable(log, directory)
    cut = split_pairs(pairs, protocol)
    overlap = _count_file_overlap(pairs) if protocol.split == "predefined" else None
    filter_split(pairs, protocol)
    row_counts, degrees, has_item = _count_partitions(pairs, protocol.repeats)
    for index in (1, 2) if protocol.has_validation else (2,):
        if not degrees[index].any():
            raise _describe_empty_partition(PARTITIONS[index], row_counts[index], pairs)
    users, is_used = np.flatnonzero(degrees[0]), has_item.any(axis=0)
    in_catalogue = is_used if protocol.split == "cold-items" else has_item[0]
    items = np.concatenate([np.flatnonzero(in_catalogue), np.flatnonzero(is_used & ~in_catalogue)])
    for name, codes in ("users.parquet", users), ("items.parquet", items):
        with (directory / name).open("wb") as file:
            ids = pl.read_parquet(log.directory / name, glob=False)
            ids[codes].write_parquet(file, compression="lz4")
    item_columns = np.full(log.metadata.item_count, -1, np.int32)
    item_columns[items] = np.arange(len(items))

    partitions = {}
    for index, partition in enumerate(PARTITIONS):
        indices, period = _index_partition(
            pairs, index, protocol.repeats, degrees[index], item_columns
        )
        dtype = np.int32 if len(indices) < 2**31 else np.int64
        indptr = np.cumulative_sum(degrees[index, users], dtype=dtype, include_initial=True)
        np.save(directory / f"{partition}.indptr.npy", indptr)
        np.save(directory / f"{partition}.indices.npy", indices)
        np.save(directory / f"{partition}.period.npy", np.array(period, np.int64))
        partitions[partition] = PartitionSummary(
            row_count=row_counts[index],
            user_count=int(np.count_nonzero(degrees[index])),
            item_count=int(has_item[index].sum()),
            pair_count=len(indices),
            day_count=(period[1] - period[0]) // SECONDS_PER_DAY + 1 if period else None,
        )
    pairs.delete_bounds()
    unread_rows = Counter(log.metadata.dropped_rows)
    names = [f"{name}.{array}.npy" for name in PARTITIONS for array in ("indptr", "indices")]
    return SplitSummary(
        rows_read=log.metadata.row_count + unread_rows.total(),
        dropped_rows=dict(unread_rows + pairs.dropped_rows),
        user_count=len(users),
        catalogue_size=int(in_catalogue.sum()),
        partitions=partitions,
        cut=cut,
        file_overlap=overlap,
        digest=hash_values([hash_file(directory / name) for name in names]),
    )


def select_entries(bounds: IntArray, index: int, repeats: bool) -> BoolArray:
    """Select the pairs in a partition's matrix. Without `repeats`, earlier plays exclude a pair."""
    has_plays: BoolArray = bounds[index + 1] > bounds[index]
    return has_plays if repeats else has_plays & (bounds[index] == bounds[0])


def _count_partitions(pairs: PairTable, repeats: bool) -> tuple[list[int], IntArray, BoolArray]:
    """Return, by partition, the row count, each user's pair count, and which items occur."""
    row_counts = [0] * len(PARTITIONS)
    degrees = np.zeros((len(PARTITIONS), pairs.log.user_count), np.int64)
    has_item = np.zeros((len(PARTITIONS), pairs.log.item_count), bool)
    for block in pairs.blocks:
        kept, bounds = pairs.get_kept_bounds(block)
        for index in range(len(PARTITIONS)):
            row_counts[index] += int((bounds[index + 1] - bounds[index]).sum())
            entries = kept[select_entries(bounds, index, repeats)]
            np.add.at(degrees[index], block["user"][entries], 1)
            has_item[index, block["item"][entries]] = True
    return row_counts, degrees, has_item


def _count_file_overlap(pairs: PairTable) -> FileOverlap:
    def select_known(block: Block) -> BoolArray:
        bounds = pairs.get_bounds(block)
        is_known: BoolArray = bounds[2] > bounds[0]
        return is_known

    bounds = map(pairs.get_bounds, pairs.blocks)
    return FileOverlap(
        shared_pair_count=sum(int(((b[0] < b[2]) & (b[2] < b[3])).sum()) for b in bounds),
        test_only_user_count=int((pairs.count_pairs("user", select_known) == 0).sum()),
        test_only_item_count=int((pairs.count_pairs("item", select_known) == 0).sum()),
    )


def _index_partition(
    pairs: PairTable, index: int, repeats: bool, degrees: IntArray, item_columns: IntArray
) -> tuple[IntArray, list[int]]:
    """Return a partition's CSR indices, and its first and last timestamp if it has any.

    Each block stores the partition's `plays` (pair, first play, end) and each pair's `entries`
    index in the CSR arrays, for the signals.
    """
    row_starts = np.cumsum(degrees) - degrees
    indices = np.empty(degrees.sum(), np.int32)

    def index_block(block: Block) -> list[int]:
        kept, bounds = pairs.get_kept_bounds(block)
        has_plays = bounds[index + 1] > bounds[index]
        is_entry = select_entries(bounds, index, repeats)[has_plays]
        played, first, end = kept[has_plays], bounds[index][has_plays], bounds[index + 1][has_plays]
        users = block["user"][played[is_entry]]
        users = users[np.flatnonzero(np.diff(users, prepend=-1))]
        entries = np.full(len(played), NO_INDEX)
        entries[is_entry] = targets = concatenate_ranges(row_starts[users], degrees[users])
        indices[targets] = item_columns[block["item"][played[is_entry]]]
        output = Block(pairs.directory, block.number)
        output[f"{PARTITIONS[index]}.plays"] = np.array([played, first, end])
        output[f"{PARTITIONS[index]}.entries"] = entries
        if pairs.log.has_column("time", PARTITIONS[index]) and len(played):
            return [int(block["time"][first].min()), int(block["time"][end - 1].max())]
        return []

    periods = map_in_threads(index_block, pairs.blocks if len(indices) else [])
    times = [time for period in periods for time in period]
    return indices, [min(times), max(times)] if times else []


def _describe_empty_partition(partition: str, row_count: int, pairs: PairTable) -> InputError:
    cause = (
        f"all {row_count:,} {partition} plays repeat items that their users played earlier "
        "(repeats = true would count those)"
        if row_count
        else f"no kept user has a {partition} play"
    )
    dropped = "".join(f" Dropped {n:,} rows: {why}." for why, n in pairs.dropped_rows.items())
    return InputError(f"the {partition} set has no ground truth: {cause}.{dropped}")
