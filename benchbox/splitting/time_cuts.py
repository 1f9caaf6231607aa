"""Where a split by time cuts the log."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from datetime import UTC, datetime
from fractions import Fraction
from functools import partial
from typing import NamedTuple

from benchbox.contracts.arrays import IntArray
from benchbox.data.ordering import compute_quantile
from benchbox.errors import InputError
from benchbox.schemas.protocol import Protocol, convert_to_seconds
from benchbox.splitting.pairs import MAX_UINT32, PairTable


class Cuts(NamedTuple):
    """The Unix times at which the validation and test sets start, and the test set ends."""

    validation: int
    test: int
    end: int


class Timeline(ABC):
    """The timestamps in the protocol's window. A subclass defines what a share of them is."""

    def __init__(self, pairs: PairTable, protocol: Protocol) -> None:
        self._pairs, self._protocol = pairs, protocol

    @abstractmethod
    def measure_size(self, limit: int) -> int:
        """Return the size of the part of the log that precedes `limit`."""

    @abstractmethod
    def find_cut(self, share: Fraction, limit: int) -> int:
        """Return the time at which `share` of the part that precedes `limit` has passed."""

    def find_cuts(self) -> Cuts:
        protocol = self._protocol
        later_fold_count = protocol.folds - 1 - protocol.fold
        share = 1 - (later_fold_count + 1) * protocol.test_share
        cut = convert_to_seconds(protocol.cut) if protocol.cut else self.find_cut(share, MAX_UINT32)
        end = MAX_UINT32
        if later_fold_count:
            end = self.find_cut(share + protocol.test_share, MAX_UINT32)
        if not protocol.validation or (protocol.cut and not self.count_plays(0, cut)):
            return Cuts(cut, cut, end)
        if protocol.cut:
            share = Fraction(self.measure_size(cut), self.measure_size(MAX_UINT32) or 1)
            if share <= protocol.validation_share:
                raise InputError(
                    f"the training set is empty: validation = {protocol.validation} is a share of "
                    f"the whole log, of which only {float(share):.1%} precedes cut."
                )
        return Cuts(self.find_cut(1 - protocol.validation_share / share, cut), cut, end)

    def describe_empty_partition(self, index: int, cuts: Cuts) -> InputError:
        """Return the error for the partition with this index, in which `cuts` leave no play."""
        start, end = (0, *cuts)[index : index + 2]
        tied_count = self.count_plays(end, end + 1)
        is_explicit = self._protocol.cut and end == cuts.test
        if end == MAX_UINT32:
            cause = f"no play is at or after {_format_time(start)}"
        elif tied_count > 1 and not is_explicit:
            cause = (
                f"it ends at {_format_time(end)}, the timestamp of {tied_count:,} of "
                f"{self.count_plays(0, MAX_UINT32):,} plays, and plays with equal timestamps "
                'stay in one partition. Change test or validation, or use split = "random"'
            )
        else:
            after = f" and at or after {_format_time(start)}" if index else ""
            cause = f"no play is before {_format_time(end)}{after}"
        return InputError(f"the {('training', 'validation', 'test')[index]} set is empty: {cause}.")

    def count_plays(self, start: int, end: int) -> int:
        return sum(
            int((times >= start).sum() if counts is None else counts[times >= start].sum())
            for times, counts in self._stream_times(end)
        )

    def _stream_times(self, limit: int) -> Iterator[tuple[IntArray, IntArray | None]]:
        """Yield each block's timestamps below `limit`, with their play counts if it has any."""
        since, until = self._protocol.time_window
        for block in self._pairs.blocks:
            times, end = block["time"], min(limit, until)
            inside = (times >= since) & (times < end) if since or end < MAX_UINT32 else ...
            has_counts = "count" in self._pairs.log.columns
            yield times[inside], block["count"][inside] if has_counts else None


class QuantileTimeline(Timeline):
    """Shares of the number of plays."""

    def measure_size(self, limit: int) -> int:
        return self.count_plays(0, limit)

    def find_cut(self, share: Fraction, limit: int) -> int:
        return compute_quantile(partial(self._stream_times, limit), share)


class SpanTimeline(Timeline):
    """Shares of the time from the first play to the last."""

    def measure_size(self, limit: int) -> int:
        first, last = self._find_range(limit)
        return last - first

    def find_cut(self, share: Fraction, limit: int) -> int:
        first, last = self._find_range(limit)
        return math.ceil(first + share * (last - first))

    def _find_range(self, limit: int) -> tuple[int, int]:
        chunks = (times for times, _ in self._stream_times(limit) if len(times))
        ends = [int(end) for times in chunks for end in (times.min(), times.max())]
        return min(ends, default=0), max(ends, default=0)


def _format_time(timestamp: int) -> str:
    return f"{datetime.fromtimestamp(timestamp, UTC):%Y-%m-%d %H:%M:%S} UTC"
