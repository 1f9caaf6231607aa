"""The working state of a split: which pairs are kept, and where their partitions start."""

from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Literal

import numpy as np

from benchbox.contracts.arrays import BoolArray, IntArray
from benchbox.data.blocks import Block, get_blocks
from benchbox.runtime.cache import CacheEntry
from benchbox.runtime.resources import map_in_threads
from benchbox.schemas.artifacts import LogSummary

MAX_UINT32 = 2**32 - 1


class PairTable:
    """The user-item pairs of a sorted log, as filters and splitters change them.

    A pair's training, validation and test plays are three adjacent ranges of its block. Their
    bounds are stored in `directory`; memory holds one flag per pair and nothing per play.
    """

    def __init__(self, log: CacheEntry[LogSummary], directory: Path) -> None:
        self.log = log.metadata
        self.blocks = get_blocks(log)
        self.directory = directory
        self.is_kept: dict[Block, BoolArray] = {}
        #: Whether the filters count validation pairs as training pairs.
        self.trains_on_validation = False
        self.dropped_rows: Counter[str] = Counter()

    def get_bounds(self, block: Block) -> IntArray:
        """Return each pair's three partition starts and its end, with shape (4, pairs)."""
        return Block(self.directory, block.number)["bounds"].reshape(4, -1)

    def set_bounds(self, block: Block, *bounds: IntArray) -> None:
        Block(self.directory, block.number)["bounds"] = np.array(bounds)

    def delete_bounds(self) -> None:
        for block in self.blocks:
            Block(self.directory, block.number).get_path("bounds").unlink()

    def get_kept_bounds(self, block: Block) -> tuple[IntArray, IntArray]:
        """Return the indices of the kept pairs, and their bounds."""
        kept = np.flatnonzero(self.is_kept[block])
        return kept, self.get_bounds(block).take(kept, axis=1)

    def select_training(self, block: Block) -> BoolArray:
        bounds = self.get_bounds(block)
        training_end = bounds[2 if self.trains_on_validation else 1]
        is_training: BoolArray = self.is_kept[block] & (training_end > bounds[0])
        return is_training

    def count_pairs(
        self, axis: Literal["user", "item"], select: Callable[[Block], BoolArray] | None = None
    ) -> IntArray:
        """Return each user's or item's number of selected pairs; by default, of kept pairs."""
        counts = np.zeros(self.log.user_count if axis == "user" else self.log.item_count, np.int64)
        for block in self.blocks:
            np.add.at(counts, block[axis][select(block) if select else self.is_kept[block]], 1)
        return counts

    def assign_partitions(
        self, find_bounds: Callable[[Block, IntArray, IntArray], Iterable[IntArray]]
    ) -> IntArray:
        """Set the bounds of all pairs, and return each partition's row count.

        `find_bounds(block, first, end)` receives each pair's range of plays. It returns the starts
        of the validation and test plays, and the end of the test plays. Later plays are dropped.
        """

        def assign_block(block: Block) -> IntArray:
            # Copied, because the mapped file is about to be overwritten.
            first, end = self.get_bounds(block)[[0, 3]]
            bounds = [first, *find_bounds(block, first, end)]
            self.set_bounds(block, *bounds)
            is_kept = self.is_kept[block]
            totals = [(bound * is_kept).sum(dtype=np.int64) for bound in (*bounds, end)]
            is_kept &= bounds[3] > first
            return np.diff(totals)

        row_counts: IntArray = np.sum(list(map_in_threads(assign_block, self.blocks)), axis=0)
        self.dropped_rows += Counter({"after the fold's test window": int(row_counts[3])})
        return row_counts[:3]

    def keep_pairs(self, select: Callable[[Block], BoolArray], reason: str) -> int:
        """Drop the pairs that are not selected, and return their number of rows."""

        def drop_pairs(block: Block) -> int:
            first, *_, end = self.get_bounds(block)
            is_dropped = self.is_kept[block] & ~select(block)
            self.is_kept[block] ^= is_dropped
            return int((end - first)[is_dropped].sum())

        return self.drop_rows(drop_pairs, reason)

    def drop_rows(self, drop: Callable[[Block], int], reason: str) -> int:
        """Call `drop` on each block, and record the total of its row counts under `reason`."""
        row_count = sum(map_in_threads(drop, self.blocks))
        self.dropped_rows += Counter({reason: row_count})
        return row_count


def find_first_play(block: Block, column: Literal["time", "partition"], value: int) -> IntArray:
    """Return the index of each pair's first play whose `column` is at least `value`."""
    from benchbox.contracts.segments import count_below

    starts = block["starts"]
    if value in {0, MAX_UINT32} or len(starts) == 1:
        return starts[1:] if value else starts[:-1]
    return starts[:-1] + count_below(block[column], starts, value)


def index_users(users: IntArray) -> IntArray:
    """Renumber sorted user codes consecutively from 0."""
    return np.cumsum(np.diff(users, prepend=users[:1]) > 0)
