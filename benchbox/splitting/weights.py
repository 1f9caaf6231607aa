"""The signals' weights, computed block by block."""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from benchbox.contracts.arrays import Array, FloatArray, IntArray
from benchbox.contracts.history import History, isolate_users
from benchbox.data.blocks import NO_INDEX, PLAY_COLUMNS, Block, get_blocks
from benchbox.data.ordering import concatenate_ranges
from benchbox.errors import ExperimentError
from benchbox.runtime import progress
from benchbox.runtime.cache import CacheEntry
from benchbox.runtime.resources import map_in_threads
from benchbox.schemas.artifacts import LogSummary, Partition
from benchbox.splitting.split import Split

type SignalFunction = Callable[[History], ArrayLike]

VALIDATED_BLOCK_COUNT = 4


class BlockPlays(NamedTuple):
    #: Indices among the block's pairs, and in the partition's CSR arrays.
    pairs: IntArray
    entries: IntArray
    starts: IntArray
    columns: dict[str, Array]


def read_block_plays(
    log: CacheEntry[LogSummary], split: Split, partition: Partition, block: Block
) -> BlockPlays:
    index = Block(split.entry.directory, block.number)
    pairs, first, end = index[f"{partition}.plays"].reshape(3, -1).astype(np.int64)
    plays = concatenate_ranges(first, end - first)
    names = [name for name in PLAY_COLUMNS if log.metadata.has_column(name, partition)]
    starts = np.cumulative_sum(end - first, include_initial=True)
    columns = {name: block[name].take(plays) for name in names}
    return BlockPlays(pairs, index[f"{partition}.entries"], starts, columns)


def compute_weights(
    log: CacheEntry[LogSummary],
    split: Split,
    partition: Partition,
    signals: Mapping[str, SignalFunction],
) -> dict[str, FloatArray | Exception]:
    """Return each signal's weights for the pairs of `partition`, or the error that it raised."""
    pair_count = split.entry.metadata.partitions[partition].pair_count
    weights: dict[str, FloatArray | Exception] = {
        key: np.empty(pair_count, np.float32) for key in signals
    }
    last_timestamp = split.get_last_timestamp(partition)

    def compute_block(block: Block) -> None:
        pairs, entries, starts, columns = read_block_plays(log, split, partition, block)
        if not len(pairs):
            return
        is_entry = slice(None) if entries.max() < NO_INDEX else entries < NO_INDEX
        targets = entries[is_entry].astype(np.intp)
        history = History(
            block["user"][pairs],
            block["item"][pairs],
            starts,
            columns,
            split.protocol.day,
            last_timestamp,
            log.metadata.column_errors.get(partition),
        )
        isolated = list(isolate_users(history)) if block.number < VALIDATED_BLOCK_COUNT else []
        for key, signal in signals.items():
            if isinstance(output := weights[key], np.ndarray):
                try:
                    output[targets] = validate_weights(signal, history, isolated)[is_entry]
                except Exception as error:
                    weights[key] = error

    blocks = get_blocks(log)
    for done_count, _ in enumerate(map_in_threads(compute_block, blocks), 1):
        progress.report_progress("Computing signals", done_count, len(blocks))
    return weights


def validate_weights(
    signal: SignalFunction, history: History, isolated: Iterable[tuple[slice, History]]
) -> FloatArray:
    """Return the signal's weights, after checking that `isolated` users get the same ones.

    A signal that aggregates across users would be correct on one block and wrong on several.
    """
    weights = _call_signal(signal, history)
    for pairs, user_history in isolated:
        if not np.allclose(_call_signal(signal, user_history), weights[pairs], 1e-3, 1e-6):
            raise ExperimentError(
                "returned different weights for a user alone than among other users. A signal "
                "receives one block of users at a time, so it must not compute a maximum, mean or "
                "count across them (for the time of the last play, use history.end)"
            )
    return weights


def _call_signal(signal: SignalFunction, history: History) -> FloatArray:
    values = signal(history)
    with np.errstate(over="ignore"):
        weights = np.asarray(values, np.float32)
    if weights.shape != (len(history),):
        raise ExperimentError(f"returned weights of shape {weights.shape} for {len(history)} pairs")
    if not (weights.min(initial=0) >= 0 and weights.max(initial=0) < np.inf):
        raise ExperimentError("returned a weight that is negative, infinite or NaN")
    return weights
