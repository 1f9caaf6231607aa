"""Stratified stochastic gradient descent (Gemulla et al., 2011), so that threads never race.

Users are divided into groups once, and items at random in each epoch. A triple's two items are of
one group. Blocks of triples that share no user group and no item group run concurrently. The number
of groups depends on the data alone, so the result is the same at any thread count.
"""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from benchbox import Factors, Training
from benchbox_builtin.recommenders.als.vectors import LANES, allocate_aligned
from benchbox_builtin.recommenders.bpr.kernel import Triples, apply_updates, sample_triples
from benchbox_builtin.recommenders.sparse.chunks import Matrix, get_csr_arrays, map_chunks

MAX_GROUPS = 16
MIN_BLOCK_PAIRS, MIN_GROUP_ITEMS = 20_000, 64
INITIAL_DEVIATION = 0.01


class TripleSampler:
    """Pairs each (user, positive item) with a uniformly drawn negative item, in random order."""

    def __init__(self, weights: Matrix, rng: np.random.Generator) -> None:
        self.rng, self.arrays, self.item_count = rng, get_csr_arrays(weights), weights.shape[1]
        limit = min(
            MAX_GROUPS, (weights.nnz / MIN_BLOCK_PAIRS) ** 0.5, self.item_count / MIN_GROUP_ITEMS
        )
        self.group_count = 1 << int(np.log2(max(1, limit)))
        targets = np.linspace(0, weights.nnz, self.group_count + 1)
        self.bounds = np.searchsorted(weights.indptr, targets).tolist()

    def sample_epoch(self, threads: int) -> list[list[Triples]]:
        """Return the triples of one draw per pair, by user group and then by item group."""
        shuffled = self.rng.permutation(self.item_count).astype(np.uint32)
        item_groups = np.empty(self.item_count, np.uint8)
        item_groups[shuffled] = np.arange(self.item_count) % self.group_count
        seeds = self.rng.integers(2**64, size=self.group_count, dtype=np.uint64)

        def sample_group(group: int) -> list[Triples]:
            start, stop = self.bounds[group : group + 2]
            triples, starts, stops = sample_triples(
                self.arrays, start, stop, shuffled, item_groups, self.group_count, seeds[group]
            )
            return [triples[first:last] for first, last in zip(starts, stops, strict=True)]

        return map_chunks(sample_group, range(self.group_count), threads)


def solve_bpr(
    training: Training, factors: int, learning_rate: float, regularization: float, epochs: int
) -> Factors:
    rng = np.random.default_rng(training.seed)
    users, items = (initialize_factors(count, factors, rng) for count in training.weights.shape)
    users[np.diff(training.weights.indptr) == 0] = 0
    sampler = TripleSampler(training.weights, rng)
    lines = (0,) * (users.shape[1] // LANES)
    update = partial(
        apply_updates, users, items, lines, np.float32(learning_rate), np.float32(regularization)
    )
    for epoch in range(epochs):
        blocks = sampler.sample_epoch(training.threads)
        for shift in range(len(blocks)):
            stratum = [row[(group + shift) % len(row)] for group, row in enumerate(blocks)]
            map_chunks(update, stratum, training.threads)
        training.progress(epoch + 1, epochs)
    if not (np.isfinite(users).all() and np.isfinite(items).all()):
        raise FloatingPointError(f"the factors diverged. Lower learning_rate = {learning_rate:g}")
    return Factors(users[:, :factors], items[:, :factors])


def initialize_factors(count: int, factors: int, rng: np.random.Generator) -> NDArray[np.float32]:
    """Return random rows, padded with zeros to whole cache lines. The padding stays 0."""
    rows = allocate_aligned(count, -(-factors // LANES) * LANES)
    rows[:, :factors] = INITIAL_DEVIATION * rng.standard_normal((count, factors), np.float32)
    return rows
