"""A block of whole users, as arrays of 32-bit numbers on disk."""

import mmap
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchbox.contracts.arrays import Array
from benchbox.runtime.cache import CacheEntry
from benchbox.schemas.artifacts import LogSummary

PLAY_COLUMNS = ("time", "track", "count", "rating", "partition")
NO_INDEX = 2**32 - 1  # the index of a pair that is not in its partition's matrix


@dataclass(frozen=True)
class Block:
    """In a sorted log, `user`, `item` and `starts` are per pair, and `PLAY_COLUMNS` per play."""

    directory: Path
    number: int

    def __getitem__(self, name: str) -> Array:
        # Mapped on each access, so that the memory is released with the array.
        with self.get_path(name).open("rb") as file:
            content = file.peek(1) and mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        return np.frombuffer(content, _get_dtype(name))

    def __setitem__(self, name: str, values: Array) -> None:
        self.get_path(name).write_bytes(np.ascontiguousarray(values, _get_dtype(name)).ravel().data)

    def get_path(self, name: str) -> Path:
        return self.directory / f"{self.number}.{name}"


def get_blocks(log: CacheEntry[LogSummary]) -> list[Block]:
    return [Block(log.directory, number) for number in range(log.metadata.block_count)]


def _get_dtype(name: str) -> str:
    if name == "rating":
        return "<f4"
    return "<u4" if name in PLAY_COLUMNS or name.endswith("entries") else "<i4"
