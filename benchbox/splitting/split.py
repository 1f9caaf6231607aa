"""A prepared split, memory-mapped from its cache entry."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from scipy.sparse import csr_array

from benchbox.contracts.arrays import Array, BoolArray, IntArray
from benchbox.runtime.cache import CacheEntry
from benchbox.schemas.artifacts import Partition, SplitSummary
from benchbox.schemas.protocol import Protocol

if TYPE_CHECKING:
    import polars as pl


def map_array(path: Path) -> Array:
    """Map an array copy-on-write: processes share it, and a write changes a private copy."""
    return np.asarray(np.load(path, mmap_mode="c"))


@dataclass(frozen=True)
class Split:
    entry: CacheEntry[SplitSummary]
    protocol: Protocol

    @property
    def shape(self) -> tuple[int, int]:
        return self.entry.metadata.user_count, self.entry.metadata.catalogue_size

    def get_pairs(self, partition: Partition) -> tuple[IntArray, IntArray]:
        """Return CSR `indptr` and `indices`. Ground truth is unsorted and may exceed `shape`."""
        return self._map_file(f"{partition}.indptr"), self._map_file(f"{partition}.indices")

    def get_last_timestamp(self, partition: Partition) -> int | None:
        """Return the Unix time of the partition's last play, or None without timestamps."""
        return max(self._map_file(f"{partition}.period").tolist(), default=None)

    def get_pair_users(self, partition: Partition) -> IntArray:
        return np.repeat(np.arange(self.shape[0]), np.diff(self.get_pairs(partition)[0]))

    def build_matrix(self, weights: Array) -> csr_array[Any]:
        indptr, indices = self.get_pairs("train")
        return csr_array((weights, indices, indptr), shape=self.shape)

    def get_training_pattern(self) -> csr_array[np.bool_]:
        return self.build_matrix(np.ones(self.entry.metadata.partitions["train"].pair_count, bool))

    def get_mask(self, partition: Partition) -> csr_array[np.bool_]:
        """Return the items to exclude when evaluating `partition`: those of earlier partitions."""
        if not self.protocol.masks_seen:
            return csr_array(self.shape, dtype=bool)
        if partition == "validation" or not self.protocol.has_validation:
            return self.get_training_pattern()
        users, items = self.get_pair_users("validation"), self.get_pairs("validation")[1]
        is_known = items < self.shape[1]
        validation = csr_array(
            (is_known[is_known], (users[is_known], items[is_known])), shape=self.shape
        )
        return self.get_training_pattern() + validation

    def get_candidates(self, partition: Partition) -> BoolArray:
        if self.protocol.split != "cold-items":
            return np.ones(self.shape[1], bool)
        return np.bincount(self.get_pairs(partition)[1], minlength=self.shape[1]) > 0

    def read_ids(self, axis: Literal["users", "items"]) -> pl.Series:
        """Return the original ids by row or column, including items past the catalogue."""
        import polars as pl

        return pl.read_parquet(self.entry.directory / f"{axis}.parquet", glob=False)["id"]

    def _map_file(self, name: str) -> Array:
        return map_array(self.entry.directory / f"{name}.npy")


class LazyIds(Sequence[str]):
    """A split's user or catalogue ids, read on first access."""

    def __init__(self, split: Split, axis: Literal["users", "items"]) -> None:
        self._split, self._axis = split, axis

    @cached_property
    def _ids(self) -> list[str]:
        return self._split.read_ids(self._axis).head(len(self)).to_list()

    def __len__(self) -> int:
        return self._split.shape[self._axis == "items"]

    def __getitem__(self, index: Any) -> Any:
        return self._ids[index]

    def __iter__(self) -> Iterator[str]:
        return iter(self._ids)
