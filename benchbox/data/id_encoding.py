"""A column's ids as 32-bit codes, and their decoding.

A small integer is its own code, whether it came as an integer or as text, so a log of numbered
ids needs no dictionary. Any other id gets the next code from `TEXT_OFFSET` on, and is
identified by its 64-bit hash: among 32 million ids, P(any collision) is 1 in 36,000.
"""

from contextlib import ExitStack
from pathlib import Path

import numpy as np
import polars as pl

from benchbox.contracts.arrays import Array, BoolArray, IntArray, make_read_only
from benchbox.data.hash_table import FIBONACCI_MULTIPLIER, HashTable
from benchbox.runtime.kernels import compile_loop

TEXT_OFFSET = 1 << 26
#: The smallest number with each count of digits. A smaller one has a sign or a leading 0.
MIN_BY_LENGTH = np.array([TEXT_OFFSET, 0, *(10**n for n in range(1, 8)), TEXT_OFFSET], np.uint32)


class IdEncoder(ExitStack):
    """Encodes one column, and writes the files that `rank_ids` and `compute_content_keys` read."""

    def __init__(self, directory: Path, column: str) -> None:
        super().__init__()
        self._table = HashTable()
        self._flags: BoolArray = np.zeros(0, bool)
        self._names = self.enter_context((directory / f"{column}.ids").open("wb"))
        self._hashes = self.enter_context((directory / f"{column}.hashes").open("wb"))
        self.callback(lambda: np.save(directory / f"{column}.npy", np.packbits(self._flags)))

    def encode(self, ids: pl.Series) -> IntArray:
        codes = _parse_numeric_ids(ids)
        if codes.max() < TEXT_OFFSET:
            self._record_numbers(codes)
            return codes
        is_text = codes >= TEXT_OFFSET
        self._record_numbers(codes[~is_text])
        text = ids.filter(is_text).cast(pl.String)
        codes = codes.copy()
        codes[is_text] = self._encode_hashes(text.hash(0).to_numpy(), text)
        return codes

    def encode_titles(self, artists: pl.Series, titles: pl.Series) -> IntArray:
        """Encode (artist, title) tuples: a title alone does not identify a track."""
        artists, titles = artists.cast(pl.String), titles.cast(pl.String)
        hashes = titles.hash(0).to_numpy() + artists.hash(0).to_numpy() * FIBONACCI_MULTIPLIER
        return self._encode_hashes(hashes, artists, titles)

    def _record_numbers(self, numbers: IntArray) -> None:
        if (size := int(numbers.max(initial=0)) + 1) > len(self._flags):
            self._flags = np.pad(self._flags, (0, (1 << size.bit_length()) - len(self._flags)))
        _set_flags(self._flags, make_read_only(numbers))

    def _encode_hashes(self, hashes: Array, *parts: pl.Series) -> IntArray:
        codes, new = self._table.encode(hashes)
        if len(new):
            names = pl.select(pl.concat_str((part.gather(new) for part in parts), separator="\t"))
            self._names.write(names.write_csv(include_header=False).encode())
            self._hashes.write(hashes[new].data)
        return codes + TEXT_OFFSET


@compile_loop
def _set_flags(flags: BoolArray, indices: IntArray) -> None:
    for index in indices:
        flags[index] = True


def _parse_numeric_ids(ids: pl.Series) -> IntArray:
    """Return the ids as numbers; `TEXT_OFFSET` or more for an id that is not its own code."""
    cast = ids.cast(pl.UInt32, strict=False)
    numbers = (cast.fill_null(TEXT_OFFSET) if cast.has_nulls() else cast).to_numpy()
    if ids.dtype.is_integer() or numbers.min() >= TEXT_OFFSET:
        return numbers
    minimum = MIN_BY_LENGTH.take(ids.str.len_bytes().to_numpy(), mode="clip")
    return np.where(numbers >= minimum, numbers, TEXT_OFFSET)


def rank_ids(directory: Path, column: str) -> tuple[pl.Series, IntArray]:
    """Return the ids as text in code point order, and each code's index in that order."""
    numbers = np.flatnonzero(np.unpackbits(np.load(directory / f"{column}.npy")))
    text = pl.read_csv(
        directory / f"{column}.ids",
        has_header=False,
        schema={"id": pl.String},
        glob=False,
        raise_if_empty=False,
    )["id"]
    codes = np.concatenate([numbers, TEXT_OFFSET + np.arange(len(text))])
    ids = pl.concat([pl.Series("id", numbers).cast(pl.String), text])
    order = ids.arg_sort()
    ranks = np.empty(codes[-1] + 1, np.int32)  # the gaps are never touched, and take no memory
    ranks[codes[order.to_numpy()]] = np.arange(len(order))
    return ids[order], ranks


def compute_content_keys(directory: Path, column: str, codes: IntArray) -> IntArray:
    """Return a 32-bit key of each code's id, which does not depend on the order of the rows."""
    keys = codes.copy()
    if (is_text := codes >= TEXT_OFFSET).any():
        hashes = np.memmap(directory / f"{column}.hashes", np.uint64, "r")
        keys[is_text] = hashes[codes[is_text] - TEXT_OFFSET] >> np.uint64(32)
    return keys
