"""The protocol's steps, in order."""

from benchbox.errors import InputError
from benchbox.schemas.protocol import Protocol
from benchbox.splitting import filters
from benchbox.splitting.pairs import PairTable
from benchbox.splitting.splitters import SPLITTERS


def split_pairs(pairs: PairTable, protocol: Protocol) -> int | None:
    """Apply the filters that precede the split, then the split. Return its cut time, if any."""
    if protocol.needs_time:
        pairs.log.require_column("time")
    filters.apply_time_window(pairs, *protocol.time_window)
    _require_training(pairs, "no play lies between since and until")
    filters.filter_pairs(pairs, protocol.min_plays_per_pair)
    _require_training(
        pairs, f"min_plays_per_pair = {protocol.min_plays_per_pair} dropped all pairs"
    )
    filters.filter_k_core(pairs, protocol.core)
    _require_training(pairs, f"core = {protocol.core} dropped all pairs")
    cut = SPLITTERS[protocol.split](pairs, protocol)
    _require_training(pairs, f"the data has too few pairs or items for split = {protocol.split!r}")
    return cut


def filter_split(pairs: PairTable, protocol: Protocol) -> None:
    """Apply the filters that count training pairs."""
    min_users, min_items = protocol.min_users_per_item, protocol.min_items_per_user
    whole_log = protocol.count_on == "whole-log"
    filters.filter_items(pairs, min_users, whole_log, keep_cold=protocol.split == "cold-items")
    _require_training(pairs, f"min_users_per_item = {min_users} dropped all training items")
    filters.filter_users(pairs, min_items)
    _require_training(pairs, f"min_items_per_user = {min_items} dropped all users")


def _require_training(pairs: PairTable, cause: str) -> None:
    if not any(pairs.select_training(block).any() for block in pairs.blocks):
        raise InputError(f"the training set is empty: {cause}.")
