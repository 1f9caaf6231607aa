"""The input and output of a groups plugin."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Literal

import numpy as np

from benchbox.contracts.arrays import IntArray, make_read_only

if TYPE_CHECKING:
    from scipy.sparse import csr_array

type GroupAxis = Literal["users", "items"]

UNKNOWN_GROUP = "unknown"


@dataclass(frozen=True, kw_only=True)
class GroupData:
    """All the data that a groups plugin receives. It holds no validation or test data.

    Attributes
    ----------
    training : bool csr_array of shape (users, items)
        The training pairs.
    user_ids : sequence of str of length users
    item_ids : sequence of str of length items
    """

    training: csr_array[np.bool_]
    user_ids: Sequence[str]
    item_ids: Sequence[str]

    @cached_property
    def popularity(self) -> IntArray:
        """int array of shape (items,): each item's number of training listeners."""
        return make_read_only(np.bincount(self.training.indices, minlength=self.training.shape[1]))


@dataclass(frozen=True)
class Grouping:
    """A partition of the users or of the catalogue items.

    Attributes
    ----------
    axis : "users" or "items"
    names : sequence of str of length groups
        Distinct names, in the order in which reports show them.
    codes : int array of shape (users,) or (items,)
        Each member's index into `names`. A groups plugin may return -1 for a member without a
        value. Other plugins receive such members as the group `unknown`, and never see -1.
    """

    axis: GroupAxis
    names: Sequence[str]
    codes: IntArray
