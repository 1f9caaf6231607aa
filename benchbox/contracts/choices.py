"""The input of a choice model."""

from dataclasses import dataclass

import numpy as np

from benchbox.contracts.arrays import FloatArray, IntArray


@dataclass(frozen=True, kw_only=True)
class Exposure:
    """The recommendations that users see in one round of a feedback loop.

    A choice model returns an int array of shape (users, k): how often each user plays each item.
    It receives no test data.

    Attributes
    ----------
    items : int array of shape (users, k)
        Column indices of the catalogue, best first. A short list is padded with -1.
    scores : float array of shape (users, k)
        The recommender's scores; -inf for padding.
    popularity : int array of shape (items,)
        Each item's number of listeners so far, simulated ones included.
    round : int
        From 0.
    rng : numpy.random.Generator
        Seeded by the experiment's seed and the round.
    """

    items: IntArray
    scores: FloatArray
    popularity: IntArray
    round: int
    rng: np.random.Generator
