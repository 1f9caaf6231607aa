"""One function per value of `protocol.split`, in the table `SPLITTERS`.

A splitter sets each pair's partition bounds. It returns the Unix time at which the test set
starts, or None if there is no such time. The test set never depends on `protocol.validation`.
"""

from collections.abc import Callable, Iterable
from fractions import Fraction
from functools import partial

import numpy as np

from benchbox.contracts.arrays import BoolArray, IntArray
from benchbox.data.blocks import Block
from benchbox.data.ordering import compute_quantile, compute_random_keys, compute_stable_order
from benchbox.errors import InputError
from benchbox.schemas.protocol import Protocol, SplitName
from benchbox.splitting.pairs import MAX_UINT32, PairTable, find_first_play, index_users
from benchbox.splitting.time_cuts import QuantileTimeline, SpanTimeline, Timeline

type Bounds = Iterable[IntArray]


def split_by_time(timeline_type: type[Timeline], pairs: PairTable, protocol: Protocol) -> int:
    timeline = timeline_type(pairs, protocol)
    cuts = timeline.find_cuts()

    def find_bounds(block: Block, first: IntArray, end: IntArray) -> Bounds:
        bounds = {cut: find_first_play(block, "time", cut).clip(first, end) for cut in set(cuts)}
        return [bounds[cut] for cut in cuts]

    row_counts = pairs.assign_partitions(find_bounds)
    for index in (0, 2, 1) if protocol.has_validation else (0, 2):
        if not row_counts[index]:
            raise timeline.describe_empty_partition(index, cuts)
    return cuts.test


def leave_last_out(pairs: PairTable, protocol: Protocol) -> None:
    def find_last_plays(block: Block, first: IntArray, end: IntArray) -> IntArray:
        """Return where the plays at each user's last timestamp start, if earlier plays remain."""
        users, times, starts = index_users(block["user"]), block["time"], block["starts"]
        last_times = np.zeros(len(users), times.dtype)
        np.maximum.at(last_times, users[end > first], times[end[end > first] - 1])
        is_earlier = times < last_times[users].repeat(np.diff(starts))
        last = (starts[:-1] + np.add.reduceat(is_earlier, starts[:-1])).clip(first, end)
        return np.where(np.bincount(users, last > first)[users] > 0, last, end)

    def find_bounds(block: Block, first: IntArray, end: IntArray) -> Bounds:
        test = find_last_plays(block, first, end)
        return find_last_plays(block, first, test) if protocol.validation else test, test, end

    causes = [f"no user has plays at {count} different times" for count in ("three", "two")]
    _require_held_out_rows(pairs.assign_partitions(find_bounds), protocol, *causes)


def split_pairs_randomly(pairs: PairTable, protocol: Protocol) -> None:
    get_keys = partial(_compute_pair_keys, seed=protocol.seeds[0])
    _split_by_keys(
        pairs, protocol, get_keys, lambda: (get_keys(b)[pairs.is_kept[b]] for b in pairs.blocks)
    )


def split_items_randomly(pairs: PairTable, protocol: Protocol) -> None:
    keys = compute_random_keys(np.arange(pairs.log.item_count), protocol.seeds[0])
    kept_keys = keys[pairs.count_pairs("item") > 0]
    _split_by_keys(pairs, protocol, lambda block: keys[block["item"]], lambda: [kept_keys])


def split_users_randomly(pairs: PairTable, protocol: Protocol) -> None:
    seed = protocol.seeds[0]

    def find_bounds(block: Block, first: IntArray, end: IntArray) -> Bounds:
        is_kept = pairs.is_kept[block]
        ranks, sizes = _shuffle_user_pairs(block, is_kept, seed)
        if protocol.folds > 1:
            # The offset spreads the remainders of the users' pair counts evenly over the folds.
            offsets = compute_random_keys(block["user"], seed)
            is_test = ((ranks + offsets) % protocol.folds == protocol.fold) & (sizes > 1)
        else:
            is_test = _select_share(ranks, sizes, protocol.test_share, sizes)
        is_held_out = is_test.copy()
        if protocol.validation:
            ranks, remaining = _shuffle_user_pairs(block, is_kept & ~is_test, seed)
            is_held_out |= _select_share(ranks, remaining, protocol.validation_share, sizes)
        return np.where(is_held_out, first, end), np.where(is_test, first, end), end

    shares = {"validation": protocol.validation, "test": protocol.test}
    causes = [f"{key} = {share} of each user's pairs rounds to 0" for key, share in shares.items()]
    _require_held_out_rows(pairs.assign_partitions(find_bounds), protocol, *causes)


def split_by_file(pairs: PairTable, protocol: Protocol) -> None:
    if "partition" not in pairs.log.columns:
        raise InputError('split = "predefined" needs a data set with train and test files.')
    if protocol.validation and protocol.validation_file:
        raise InputError("the data set has a validation file. Remove protocol.validation.")

    def find_bounds(block: Block, first: IntArray, end: IntArray) -> Bounds:
        validation, test = (find_first_play(block, "partition", index) for index in (1, 2))
        if protocol.validation:
            ranks, sizes = _shuffle_user_pairs(block, test > first, protocol.seeds[0])
            is_validation = _select_share(ranks, sizes, protocol.validation_share, sizes)
            validation = np.where(is_validation, first, test)
        return validation, test, end

    pairs.assign_partitions(find_bounds)


def _split_by_keys(
    pairs: PairTable,
    protocol: Protocol,
    get_keys: Callable[[Block], IntArray],
    get_population: Callable[[], Iterable[IntArray]],
) -> None:
    """Assign whole pairs by their random keys. The test set is one range of the sorted keys."""

    def find_key(share: Fraction, shift: int = 0, limit: int = MAX_UINT32) -> int:
        def stream_keys() -> Iterable[tuple[IntArray, None]]:
            shifted = (keys - np.uint32(shift) for keys in get_population())
            return ((keys[keys < limit], None) for keys in shifted)

        return compute_quantile(stream_keys, share)

    end_share = Fraction(protocol.fold + 1, protocol.folds)
    # Subtracting `shift` modulo 2**32 moves the fold's range to the highest keys.
    shift = find_key(end_share) if end_share < 1 else MAX_UINT32
    test_key = validation_key = 2**32 + find_key(end_share - protocol.test_share) - shift
    if protocol.validation:
        share = 1 - protocol.validation_share / (1 - protocol.test_share)
        validation_key = find_key(share, shift, test_key)

    def find_bounds(block: Block, first: IntArray, end: IntArray) -> Bounds:
        keys = get_keys(block) - np.uint32(shift)
        return *(np.where(keys < key, end, first) for key in (validation_key, test_key)), end

    pairs.assign_partitions(find_bounds)


def _require_held_out_rows(
    row_counts: IntArray, protocol: Protocol, validation_cause: str, test_cause: str
) -> None:
    if not row_counts[2]:
        raise InputError(f"the test set is empty: {test_cause}.")
    if protocol.has_validation and not row_counts[1]:
        raise InputError(f"the validation set is empty: {validation_cause}.")


def _compute_pair_keys(block: Block, seed: int) -> IntArray:
    return compute_random_keys(block["user"].astype(np.int64) << 32 | block["item"], seed)


def _shuffle_user_pairs(
    block: Block, is_eligible: BoolArray, seed: int
) -> tuple[IntArray, IntArray]:
    """Return each pair's random rank within its user, eligible pairs first, and their number."""
    users = index_users(block["user"])
    order = compute_stable_order(users, ~is_eligible, _compute_pair_keys(block, seed))
    ranks = np.empty(len(users), np.int64)
    ranks[order] = np.arange(len(users)) - np.searchsorted(users, users)
    return ranks, np.bincount(users, is_eligible).astype(np.int64)[users]


def _select_share(ranks: IntArray, sizes: IntArray, share: Fraction, totals: IntArray) -> BoolArray:
    """Select share * total of each user's `sizes` pairs, rounded half up, but never all of them."""
    counts = (2 * share.numerator * totals + share.denominator) // (2 * share.denominator)
    return np.less(ranks, np.minimum(counts, sizes - 1))


SPLITTERS: dict[SplitName, Callable[[PairTable, Protocol], int | None]] = {
    "time-quantile": partial(split_by_time, QuantileTimeline),
    "time-span": partial(split_by_time, SpanTimeline),
    "leave-last-out": leave_last_out,
    "random": split_pairs_randomly,
    "user-random": split_users_randomly,
    "cold-items": split_items_randomly,
    "predefined": split_by_file,
}
