"""The input of a signal."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from benchbox.contracts.arrays import Array, FloatArray, IntArray, make_read_only
from benchbox.errors import MissingColumnError

type Weights = Array
type Day = Literal["rolling", "calendar"]


class History:
    """One partition's plays for a block of whole users, sorted by user, item and time.

    A row of an aggregated log stands for all its plays: `sum` counts it `count` times. All arrays
    are read-only. An attribute whose column the data lacks raises `MissingColumnError`.

    Attributes
    ----------
    user, item : integer array of shape (pairs,)
        The codes of each user-item pair.
    starts : integer array of shape (pairs + 1,)
        Pair `p` owns the plays from index `starts[p]` up to `starts[p + 1]`.
    """

    def __init__(
        self,
        user: IntArray,
        item: IntArray,
        starts: IntArray,
        columns: Mapping[str, Array],
        day: Day = "rolling",
        end: int | None = None,
        column_errors: Mapping[str, str] | None = None,
    ) -> None:
        self.user = make_read_only(user)
        self.item = make_read_only(item)
        self.starts = make_read_only(starts)
        self._columns = columns
        self._day = day
        self._end = end
        self._column_errors = column_errors or {}

    def __len__(self) -> int:
        """Return the number of pairs."""
        return len(self.user)

    @cached_property
    def time(self) -> IntArray:
        """Unix seconds: int64 array of shape (plays,)."""
        return make_read_only(self._get_column("time").astype(np.int64))

    @property
    def end(self) -> int:
        """The Unix time of the partition's last play, over all blocks. Measure ages from it."""
        return int(self.time.max(initial=0)) if self._end is None else self._end

    @cached_property
    def track(self) -> IntArray:
        """Opaque codes, equal for plays of the same track: integer array of shape (plays,)."""
        return make_read_only(self._get_column("track"))

    @cached_property
    def rating(self) -> FloatArray:
        """The data's `rating` column: float32 array of shape (plays,)."""
        return make_read_only(self._get_column("rating"))

    @cached_property
    def day_number(self) -> IntArray:
        """Each play's listening day within its pair, from 1: int64 array of shape (plays,).

        `protocol.day` defines a day.
        """
        from benchbox.contracts.segments import compute_day_numbers

        return make_read_only(compute_day_numbers(self.time, self.starts, self._day == "calendar"))

    def sum(self, per_play: ArrayLike) -> FloatArray:
        """Return each pair's sum over its plays.

        Parameters
        ----------
        per_play : number, or array of shape (plays,)
            The value of each play.

        Returns
        -------
        float64 array of shape (pairs,)
        """
        if np.ndim(per_play) == 0 and "count" not in self._columns:
            return np.diff(self.starts) * np.asarray(per_play, dtype=np.float64)
        values = self._broadcast_to_plays(per_play).astype(np.float64, copy=False)
        if "count" in self._columns:
            values = values * self._columns["count"]
        return np.add.reduceat(values, self.starts[:-1])

    def distinct(self, per_play: ArrayLike) -> IntArray:
        """Return the number of distinct values among each pair's plays.

        Parameters
        ----------
        per_play : array of shape (plays,)
            The value of each play, of any sortable dtype.

        Returns
        -------
        int64 array of shape (pairs,)
        """
        from benchbox.contracts.segments import count_distinct

        values = self._broadcast_to_plays(per_play)
        if values.dtype.kind not in "biu":
            values = np.unique_inverse(values).inverse_indices
        return count_distinct(
            make_read_only(np.ascontiguousarray(values, dtype=np.int64)), self.starts
        )

    def _broadcast_to_plays(self, values: ArrayLike) -> Array:
        array, plays = np.asarray(values), int(self.starts[-1])
        if array.shape not in {(), (plays,)}:
            raise ValueError(f"expected a value for each of {plays} plays, got shape {array.shape}")
        return np.broadcast_to(array, plays)

    def _get_column(self, name: str) -> Array:
        if name not in self._columns:
            raise MissingColumnError(
                self._column_errors.get(name, f"the data has no {name} column")
            )
        return self._columns[name]


def isolate_users(history: History) -> Iterator[tuple[slice, History]]:
    """Yield the first and the last user's pairs, each with a history of that user alone."""
    users, starts = history.user, history.starts
    for user in users[[0, -1]] if len(users) and users[0] != users[-1] else ():
        first, stop = np.searchsorted(users, [user, user + 1])
        columns = {name: v[starts[first] : starts[stop]] for name, v in history._columns.items()}
        pairs, offsets = slice(first, stop), starts[first : stop + 1] - starts[first]
        end = history.end if "time" in columns else None
        yield (
            pairs,
            History(users[pairs], history.item[pairs], offsets, columns, history._day, end),
        )
