"""Simulated plays, and the training weights that include them."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from benchbox.contracts.arrays import Array, FloatArray, IntArray
from benchbox.contracts.history import History
from benchbox.data.blocks import Block, get_blocks
from benchbox.runtime.cache import CacheEntry
from benchbox.runtime.resources import map_in_threads
from benchbox.schemas.artifacts import LogSummary
from benchbox.splitting.split import Split
from benchbox.splitting.weights import SignalFunction, read_block_plays, validate_weights


class AppendedPlays(NamedTuple):
    """One entry per accepted item, in order of time. Users and items are indices of the split."""

    users: IntArray
    items: IntArray
    times: IntArray
    counts: IntArray

    def to_pattern(self, shape: tuple[int, int]) -> csr_array[np.bool_]:
        return csr_array((np.ones(len(self.users), bool), (self.users, self.items)), shape)


def compute_appended_weights(
    log: CacheEntry[LogSummary], split: Split, signal: SignalFunction, appended: AppendedPlays
) -> csr_array[np.float32]:
    """Return the signal's weights on the training plays followed by `appended`."""
    pair_keys = split.get_pair_users("train") << 32 | split.get_pairs("train")[1]
    keys = appended.users.astype(np.int64) << 32 | appended.items
    order = np.argsort(keys, kind="stable")
    end = int(appended.times.max(initial=split.get_last_timestamp("train") or 0))

    def compute_block(block: Block) -> tuple[IntArray, FloatArray]:
        plays = read_block_plays(log, split, "train", block)
        if not len(plays.entries):
            return np.empty(0, np.int64), np.empty(0, np.float32)
        old_keys = pair_keys[plays.entries].repeat(np.diff(plays.starts))
        is_in_block = np.zeros(split.shape[0], bool)
        is_in_block[pair_keys[plays.entries] >> 32] = True
        rows = order[is_in_block[appended.users[order]]]
        if "count" not in plays.columns:
            rows = rows.repeat(appended.counts[rows])
        positions = np.searchsorted(old_keys, keys[rows], "right")
        # The log has no track for a simulated play: it repeats the pair's last, if it has one.
        values = {name: column[positions - 1] for name, column in plays.columns.items()}
        values |= {"time": appended.times[rows], "count": appended.counts[rows]}
        if "rating" in values:
            values["rating"] = _get_user_means(
                plays.columns["rating"], old_keys >> 32, keys[rows] >> 32
            )
        columns = {
            n: np.insert(column, positions, values[n]) for n, column in plays.columns.items()
        }
        play_keys = np.insert(old_keys, positions, keys[rows])
        starts = np.flatnonzero(np.diff(play_keys, prepend=-1, append=-1))
        pairs = play_keys[starts[:-1]]
        history = History(pairs >> 32, pairs & 0xFFFFFFFF, starts, columns, split.protocol.day, end)
        return pairs, validate_weights(signal, history, ())

    blocks = list(map_in_threads(compute_block, get_blocks(log)))
    pairs, weights = (np.concatenate(arrays) for arrays in zip(*blocks, strict=True))
    coordinates = (pairs >> 32).astype(np.int32), (pairs & 0xFFFFFFFF).astype(np.int32)
    return csr_array((weights, coordinates), split.shape)


def _get_user_means(values: Array, users: IntArray, selected: IntArray) -> FloatArray:
    means: FloatArray = np.bincount(users, values)[selected] / np.bincount(users)[selected]
    return means
