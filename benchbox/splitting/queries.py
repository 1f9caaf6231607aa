"""A split's plays in time order: its training sequences, and the queries of the next-item task."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchbox.contracts.arrays import BoolArray, IntArray
from benchbox.data.ordering import compute_random_keys, compute_stable_order, concatenate_ranges
from benchbox.data.sequences import Plays, read_plays, save_sequences
from benchbox.runtime.cache import CacheEntry
from benchbox.runtime.hashing import hash_file, hash_values
from benchbox.schemas.artifacts import EventsSummary, LogSummary, Partition, SplitSummary
from benchbox.schemas.protocol import Protocol
from benchbox.splitting.split import Split, map_array
from benchbox.splitting.weights import compute_weights


class Targets(NamedTuple):
    """One partition's queries, ordered by user and time. Each array has shape (queries,)."""

    users: IntArray
    #: The target's column, which may exceed the catalogue.
    items: IntArray
    #: The end of the context in the split's sequences.
    context_ends: IntArray
    #: Whether the user played the target's item earlier.
    is_repeat: BoolArray


def build_training_sequences(
    events: CacheEntry[EventsSummary], log: CacheEntry[LogSummary], split: Split, directory: Path
) -> None:
    """Write the training plays to `directory`, which then holds no held-out play."""
    plays = _read_split_plays(events, split)
    # Under every split, a pair's training plays are its first ones, by partition and then by time.
    sizes = compute_weights(log, split, "train", {"": lambda history: np.diff(history.starts)})[""]
    if isinstance(sizes, Exception):
        raise sizes
    order, keys = _order_by_pair(plays)
    training_keys = split.get_pair_users("train") << 32 | split.get_pairs("train")[1] + 1
    ranges = concatenate_ranges(np.searchsorted(keys, training_keys), sizes.astype(np.int64))
    is_training = np.zeros(len(order), bool)
    is_training[order[ranges]] = True
    gap = split.protocol.session_gap
    if split.protocol.is_chronological:
        plays = plays.number_sessions(gap).select(is_training)
    else:  # a held-out play between two training plays must not join their sessions
        plays = plays.select(is_training).number_sessions(gap)
    save_sequences(plays, split.shape[0], directory)


def build_queries(events: CacheEntry[EventsSummary], split: Split) -> SplitSummary:
    """Add the sequences and targets to the split's directory, and return its updated summary."""
    directory, summary, protocol = split.entry.directory, split.entry.metadata, split.protocol
    plays = _read_split_plays(events, split).number_sessions(protocol.session_gap)
    plays = plays.select((plays["item"] >= 0) & (plays["time"] <= split.get_last_timestamp("test")))
    order, keys = _order_by_pair(plays)
    is_repeat = np.empty(len(order), bool)
    is_repeat[order] = np.diff(keys, prepend=-1) == 0
    in_catalogue = plays["item"] < split.shape[1]
    context_ends = np.cumsum(in_catalogue) - in_catalogue
    save_sequences(plays.select(in_catalogue), split.shape[0], directory)

    query_counts: dict[Partition, int] = {}
    previous_end = split.get_last_timestamp("train")
    for partition in ("validation", "test") if protocol.has_validation else ("test",):
        end = split.get_last_timestamp(partition)
        is_eligible = (plays["time"] > previous_end) & (plays["time"] <= end)
        eligible = np.flatnonzero(is_eligible & (protocol.repeats | ~is_repeat))
        chosen = eligible[_choose_targets(plays["user"][eligible], protocol)]
        columns = Targets(plays["user"], plays["item"], context_ends, is_repeat)
        for name, values in columns._asdict().items():
            np.save(directory / f"targets.{partition}.{name}.npy", values[chosen])
        query_counts[partition], previous_end = len(chosen), end
    paths = sorted([*directory.glob("sequences.*"), *directory.glob("targets.*")])
    digest = hash_values(summary.digest, [hash_file(path) for path in paths])
    return summary.model_copy(update={"digest": digest, "query_counts": query_counts})


def load_targets(split: Split, partition: Partition) -> Targets:
    paths = (split.entry.directory / f"targets.{partition}.{name}.npy" for name in Targets._fields)
    return Targets(*map(map_array, paths))


def _read_split_plays(events: CacheEntry[EventsSummary], split: Split) -> Plays:
    return read_plays(events, split.protocol, split.read_ids("users"), split.read_ids("items"))


def _order_by_pair(plays: Plays) -> tuple[IntArray, IntArray]:
    """Return the stable order by user, item and partition, and `user << 32 | item + 1` in it."""
    users, items = plays["user"], plays["item"] + 1
    partitions = [plays["partition"]] if "partition" in plays.columns else []
    order = compute_stable_order(users, items, *partitions)
    return order, users[order].astype(np.int64) << 32 | items[order]


def _choose_targets(users: IntArray, protocol: Protocol) -> IntArray:
    """Return the indices of the targets, given the sorted users of the eligible plays."""
    starts = np.flatnonzero(np.diff(users, prepend=-1))
    sizes = np.diff(starts, append=len(users))
    match protocol.target:
        case "first":
            return starts
        case "last":
            return starts + sizes - 1
        case "random":
            return starts + compute_random_keys(users[starts], protocol.seeds[0]) % sizes
        case "successive":
            return np.arange(len(users))
