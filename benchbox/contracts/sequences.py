"""Plays in time order: the input and output of a sequential recommender."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from benchbox.contracts.arrays import Array, BoolArray, FloatArray, IntArray, make_read_only

if TYPE_CHECKING:
    from scipy.sparse import csr_array

PLAY_FIELDS = ("items", "times", "counts", "is_session_start")


@dataclass(frozen=True, kw_only=True, eq=False)
class Sequences:
    """One row of plays per user, ordered by time and then by file order. Arrays are read-only.

    Attributes
    ----------
    starts : int64 array of shape (rows + 1,)
        Row `r` owns the plays from index `starts[r]` up to `starts[r + 1]`. No row is empty.
    items : int32 array of shape (plays,)
        Column indices of the catalogue.
    times : int64 array of shape (plays,)
        Unix seconds.
    counts : int array of shape (plays,)
        The log's `count` column, or 1 if it has none.
    is_session_start : bool array of shape (plays,)
        True for the first play of each session, and so for the first play of each row.
    item_count : int
        The size of the catalogue.
    """

    starts: IntArray
    items: IntArray
    times: IntArray
    counts: IntArray
    is_session_start: BoolArray
    item_count: int

    def __post_init__(self) -> None:
        for field in fields(self):
            if isinstance(values := getattr(self, field.name), np.ndarray):
                vars(self)[field.name] = make_read_only(values)

    def __len__(self) -> int:
        """Return the number of rows."""
        return len(self.starts) - 1

    @cached_property
    def rows(self) -> IntArray:
        """int array of shape (plays,): the row of each play."""
        return make_read_only(np.arange(len(self)).repeat(np.diff(self.starts)))

    @cached_property
    def session_starts(self) -> IntArray:
        """int array of shape (sessions + 1,): like `starts`, for sessions."""
        return make_read_only(np.append(np.flatnonzero(self.is_session_start), len(self.items)))

    @property
    def last_items(self) -> IntArray:
        """int array of shape (rows,): the item of each row's last play."""
        return self.items[self.starts[1:] - 1]

    def append_plays(
        self, users: IntArray, items: IntArray, times: ArrayLike, counts: ArrayLike = 1
    ) -> Sequences:
        """Return a copy with one more session at the end of some rows.

        Parameters
        ----------
        users, items : int array of shape (new plays,)
            A user's new plays keep their order.
        times, counts : int, or int array of shape (new plays,)
            No time may precede the user's last play.
        """
        order = np.argsort(users, kind="stable")
        users = users[order]
        columns: list[Array] = [
            np.broadcast_to(values, len(users))[order] for values in (items, times, counts)
        ]
        columns.append(np.diff(users, prepend=-1) > 0)
        return Sequences(
            starts=self.starts + np.searchsorted(users, np.arange(len(self) + 1)),
            item_count=self.item_count,
            **{
                name: np.insert(getattr(self, name), self.starts[users + 1], values)
                for name, values in zip(PLAY_FIELDS, columns, strict=True)
            },
        )


@dataclass(frozen=True, kw_only=True, eq=False)
class Contexts(Sequences):
    """One row per query: a copy of the user's plays that precede the query's target.

    A batch has at most one query per user, and a user's queries arrive in time order.

    Attributes
    ----------
    users : int array of shape (rows,)
        Each query's row in `Training.weights` and `Training.sequences`.
    """

    users: IntArray


@dataclass(frozen=True)
class SequentialModel:
    """A model that scores items from each query's context.

    Attributes
    ----------
    score : callable
        Takes `Contexts`, and returns a float array or csr_array of shape (rows, items). An item is
        never recommended if its score is -inf or not stored. A row's scores must not depend on
        other rows.
    max_length : int, optional
        Limits each context to its most recent plays, which saves copying the others.
    session_only : bool
        Limits each context to its last session.
    """

    score: Callable[[Contexts], FloatArray | csr_array[np.float32] | csr_array[np.float64]]
    max_length: int | None = None
    session_only: bool = False

    def __post_init__(self) -> None:
        if self.max_length is not None and self.max_length < 1:
            raise ValueError(f"max_length must be at least 1; got {self.max_length}")
