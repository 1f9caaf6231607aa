"""Blocks of whole users, each sorted by user, item and time.

Users and items are renumbered in code point order of their ids, so nothing from here on depends on
the order of the rows.
"""

from itertools import pairwise
from pathlib import Path

import numpy as np

from benchbox.contracts.arrays import Array, IntArray
from benchbox.data.blocks import PLAY_COLUMNS, Block
from benchbox.data.hash_table import HashTable
from benchbox.data.id_encoding import compute_content_keys, rank_ids
from benchbox.data.ordering import compute_stable_order
from benchbox.runtime import progress
from benchbox.runtime.cache import CacheEntry
from benchbox.runtime.kernels import compile_loop
from benchbox.runtime.resources import map_in_threads
from benchbox.schemas.artifacts import PARTITIONS, EventsSummary, LogSummary

BLOCK_ROWS = 1 << 19


def sort_events(
    events: CacheEntry[EventsSummary], item: str, directory: Path, merge_validation: bool = True
) -> LogSummary:
    """Write the blocks of `events` to `directory`, with the column `item` as the item.

    In a predefined split, a pair's plays are sorted by partition first. `merge_validation` turns
    the rows of its validation file into training rows.
    """
    summary, columns = events.metadata, events.metadata.columns
    summary.require_column(item)
    if merge_validation and (errors := summary.column_errors):
        merged = errors | {"train": errors["validation"] | errors["train"]}
        summary = summary.model_copy(update={"column_errors": merged})
    user_count, user_rank = _write_ids(events, "user", directory / "users.parquet")
    item_count, item_rank = _write_ids(events, item, directory / "items.parquet")
    sizes = np.load(events.directory / "buckets.npy")
    bounds = np.zeros(sizes.size + 1, np.int64)
    np.cumsum(sizes, out=bounds[1:])
    row_ends = np.cumsum(sizes.sum(axis=0, dtype=np.int64)) - 1
    # A long log gets longer blocks, or gathering them would take more reads than there are rows.
    block_rows = max(BLOCK_ROWS, min(events.metadata.row_count // 256, 4 * BLOCK_ROWS))
    edges = [0, *np.flatnonzero(np.diff(row_ends.clip(0) // block_rows)) + 1, sizes.shape[1]]
    indices = [index for index, name in enumerate(columns) if name in PLAY_COLUMNS]
    run_starts = np.arange(len(sizes)) * sizes.shape[1]

    def sort_block(job: tuple[int, tuple[int, int]]) -> None:
        number, (first, last) = job
        rows = _read_rows(events, bounds[run_starts + first], bounds[run_starts + last])
        users, items = rows[:, 0], rows[:, columns.index(item)]
        pair_codes, first_rows = HashTable().encode(_pack_pair_keys(users, items))
        users, items = user_rank.take(users[first_rows]), item_rank.take(items[first_rows])
        order = compute_stable_order(users, items)
        starts, grouped = _group_by_pair(rows, np.array(indices, np.int64), pair_codes, order)
        plays = {columns[index]: values for index, values in zip(indices, grouped, strict=True)}
        if merge_validation and "partition" in plays:
            plays["partition"][plays["partition"] == PARTITIONS.index("validation")] = 0
        _sort_within_pairs(plays, starts, events.directory)
        if "rating" in plays:
            plays["rating"] = plays["rating"].view(np.float32)
        pairs = {"user": users.take(order), "item": items.take(order), "starts": starts}
        for name, values in (pairs | plays).items():
            Block(directory, number)[name] = values

    for done_count, _ in enumerate(map_in_threads(sort_block, enumerate(pairwise(edges))), 1):
        progress.report_progress("Sorting plays", done_count, len(edges) - 1)
    return LogSummary(
        **dict(summary),
        block_count=len(edges) - 1,
        user_count=user_count,
        item_count=item_count,
    )


def _write_ids(events: CacheEntry[EventsSummary], column: str, path: Path) -> tuple[int, IntArray]:
    ids, ranks = rank_ids(events.directory, column)
    with path.open("wb") as file:
        ids.to_frame().write_parquet(file, compression="lz4")
    return len(ids), ranks


def _read_rows(events: CacheEntry[EventsSummary], starts: IntArray, stops: IntArray) -> Array:
    rows = np.empty(((stops - starts).sum(), len(events.metadata.columns)), np.uint32)
    row_count = 0
    with (events.directory / "events.bin").open("rb") as spill:
        for start, stop in zip(starts.tolist(), stops.tolist(), strict=True):
            if stop > start:
                spill.seek(start * rows.shape[1] * rows.itemsize)
                spill.readinto(rows[row_count : row_count + stop - start].data)
                row_count += stop - start
    return rows


def _pack_pair_keys(users: IntArray, items: IntArray) -> Array:
    keys = np.empty((len(users), 2), np.uint32)
    keys[:, 0], keys[:, 1] = items, users
    return keys.view(np.uint64).ravel()


def _group_by_pair(
    rows: Array, indices: IntArray, pair_codes: IntArray, order: IntArray
) -> tuple[IntArray, Array]:
    """Return each pair's start when pairs are in `order`, and the given columns in that order."""
    starts, offsets = np.zeros(len(order) + 1, np.int64), np.zeros(len(order), np.uint32)
    grouped = np.empty((len(indices), len(rows)), np.uint32)
    _scatter_plays(rows, indices, pair_codes, order, offsets, starts, grouped)
    return starts, grouped


@compile_loop
def _scatter_plays(
    rows: Array,
    indices: IntArray,
    pair_codes: IntArray,
    order: IntArray,
    offsets: IntArray,
    starts: IntArray,
    grouped: Array,
) -> None:
    for row in range(len(rows)):
        offsets[pair_codes[row]] += 1
    for rank in range(len(order)):
        starts[rank + 1] = starts[rank] + offsets[order[rank]]
        offsets[order[rank]] = starts[rank]
    for row in range(len(rows)):
        target = offsets[pair_codes[row]]
        offsets[pair_codes[row]] = target + 1
        for column in range(len(indices)):
            grouped[column, target] = rows[row, np.uint64(indices[column])]


def _sort_within_pairs(plays: dict[str, Array], starts: IntArray, events: Path) -> None:
    """Sort each pair's plays by time, and ties by their content instead of their file order."""
    is_tied = np.ones(starts[-1], bool)
    is_tied[starts[:-1]] = False
    if "partition" in plays:  # the files were ingested in the order of the partitions
        is_tied[1:] &= plays["partition"][1:] == plays["partition"][:-1]
    if "time" in plays:
        times = plays["time"]
        if (is_tied[1:] & (times[1:] < times[:-1])).any():  # most logs are in time order already
            order = compute_stable_order(np.cumsum(~is_tied, dtype=np.uint32), times - times.min())
            plays |= {name: values.take(order) for name, values in plays.items()}
        is_tied[1:] &= plays["time"][1:] == plays["time"][:-1]
    tie_breakers = [name for name in ("count", "track", "rating") if name in plays]
    if not tie_breakers or not is_tied.any():
        return
    tied = np.flatnonzero(is_tied | np.roll(is_tied, -1))
    keys = {name: plays[name][tied] for name in tie_breakers}
    if "track" in keys:
        keys["track"] = compute_content_keys(events, "track", keys["track"])
    order = tied[compute_stable_order(np.cumsum(~is_tied[tied]), *keys.values())]
    for name in tie_breakers:
        plays[name][tied] = plays[name][order]
