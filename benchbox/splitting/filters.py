"""The filters that drop plays, pairs, items and users before and after the split."""

import numpy as np

from benchbox.contracts.arrays import BoolArray, IntArray
from benchbox.data.blocks import Block
from benchbox.splitting.pairs import PairTable, find_first_play, index_users


def apply_time_window(pairs: PairTable, since: int, until: int) -> None:
    """Initialize the table with all plays in [since, until) as training plays."""

    def drop_plays(block: Block) -> int:
        first, end = (find_first_play(block, "time", time) for time in (since, until))
        pairs.set_bounds(block, first, end, end, end)
        pairs.is_kept[block] = end > first
        return int(block["starts"][-1] - (end - first).sum())

    pairs.drop_rows(drop_plays, "outside since and until")


def filter_pairs(pairs: PairTable, min_plays: int) -> None:
    def select(block: Block) -> BoolArray:
        first, *_, end = pairs.get_bounds(block)
        if "count" in pairs.log.columns:
            totals = np.cumulative_sum(block["count"], dtype=np.int64, include_initial=True)
            first, end = totals[first], totals[end]
        play_counts: IntArray = end - first
        return play_counts >= min_plays

    if min_plays > 1:
        pairs.keep_pairs(select, "pairs below min_plays_per_pair")


def filter_k_core(pairs: PairTable, k: int) -> None:
    def select(block: Block) -> BoolArray:
        return np.logical_and(is_core_user[block["user"]], is_core_item[block["item"]])

    while k > 1:
        is_core_user, is_core_item = pairs.count_pairs("user") >= k, pairs.count_pairs("item") >= k
        if not pairs.keep_pairs(select, "outside the k-core"):
            break


def filter_items(pairs: PairTable, min_users: int, whole_log: bool, keep_cold: bool) -> None:
    """Drop items with too few listeners. `keep_cold` exempts items with no counted listener."""
    if min_users:
        user_counts = pairs.count_pairs("item", None if whole_log else pairs.select_training)
        is_kept = (user_counts >= min_users) | (keep_cold & (user_counts == 0))
        pairs.keep_pairs(lambda block: is_kept[block["item"]], "items below min_users_per_item")


def filter_users(pairs: PairTable, min_items: int) -> None:
    def select(block: Block) -> BoolArray:
        users = index_users(block["user"])
        return np.bincount(users, pairs.select_training(block))[users] >= min_items

    pairs.keep_pairs(select, "users below min_items_per_user")
