"""The input and output of a recommender."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, Protocol, cast

import numpy as np

from benchbox.contracts.arrays import FloatArray, IntArray
from benchbox.contracts.sequences import Sequences, SequentialModel
from benchbox.errors import ExperimentError, MissingColumnError

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class Factors(NamedTuple):
    """A model whose scores are `users @ items.T`, which ranks faster than a scoring function.

    Attributes
    ----------
    users : float array of shape (users, factors)
    items : float array of shape (items, factors)
    """

    users: FloatArray
    items: FloatArray


#: Factors, or a function from user indices of shape (n,) to scores of shape (n, items). An item is
#: never recommended if its score is -inf or, in a sparse result, not stored.
type Model = Factors | SequentialModel | Callable[[IntArray], FloatArray | csr_array[np.float32]]


class Validate(Protocol):
    def __call__(self, model: Model, /, sample: int | None = None) -> float:
        """Return nDCG@10 on the validation set, for all users or a fixed sample of that size."""


def reject_validation(model: Model, /, sample: int | None = None) -> float:
    raise ExperimentError("early stopping needs a validation set. Set protocol.validation = 0.2")


def _reject_sequences() -> Sequences:
    raise MissingColumnError("the data has no time column")


@dataclass(frozen=True, kw_only=True)
class Training:
    """All the data that a recommender receives.

    Attributes
    ----------
    weights : float32 csr_array of shape (users, items)
        The signal's positive weights, with sorted indices. It is the recommender's own copy.
    seed : int
    threads : int
        The number of cores that this fit may use.
    depth : int
        The maximum number of recommendations per user that the model is asked for.
    cold : bool
        True under the cold-item split, where only items without training plays are ranked.
    tuning : bool
        True during a tuning trial, when more fits of the same weights are likely to follow.
    previous : Factors, optional
        In a feedback loop, the read-only factors of the previous fit, to start from.
    user_ids : sequence of str of length users
    item_ids : sequence of str of length items
    validate : callable
        Takes a `Model` and an optional sample size, and returns nDCG@10 on the validation set.
        In a refit, it returns the values of the fit without the validation set, in order.
    progress : callable
        Takes the completed and the maximum number of steps, and updates the progress bar.
    """

    weights: csr_array[np.float32]
    seed: int = 1
    threads: int = 1
    depth: int = 100
    cold: bool = False
    tuning: bool = False
    previous: Factors | None = None
    user_ids: Sequence[str] = ()
    item_ids: Sequence[str] = ()
    validate: Validate = reject_validation
    progress: Callable[[int, int], None] = lambda done, total: None
    _memo: dict[Hashable, object] = field(default_factory=dict, repr=False)
    _load_sequences: Callable[[], Sequences] = field(default=_reject_sequences, repr=False)

    @cached_property
    def sequences(self) -> Sequences:
        """Sequences: each user's training plays in order of time. It needs a `time` column."""
        return self._load_sequences()

    def memoize[R](self, key: Hashable, compute: Callable[[], R]) -> R:
        """Share an intermediate result among consecutive fits of the same weights.

        Parameters
        ----------
        key : hashable
            Must include every option, and the seed, on which the result depends.
        compute : callable
            Called without arguments, unless this worker has a result under `key`.

        Returns
        -------
        The result of `compute`, which the caller must not modify.
        """
        if key not in self._memo:
            self._memo[key] = compute()
        return cast("R", self._memo[key])
