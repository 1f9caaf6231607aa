"""The encoded events as one sequence of plays per user, with sessions."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from benchbox.contracts.arrays import Array, BoolArray, IntArray
from benchbox.contracts.sequences import PLAY_FIELDS, Sequences
from benchbox.data.ordering import compute_stable_order
from benchbox.errors import MissingColumnError
from benchbox.runtime.cache import CacheEntry
from benchbox.schemas.artifacts import EventsSummary
from benchbox.schemas.protocol import Protocol

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True)
class Plays:
    """Columns ordered by user, time and file order. `item` is -1 for an item that is not kept."""

    columns: dict[str, Array]

    def __getitem__(self, name: str) -> Array:
        return self.columns[name]

    def select(self, mask: BoolArray) -> Plays:
        return Plays({name: values[mask] for name, values in self.columns.items()})

    def number_sessions(self, gap: int) -> Plays:
        """Replace `session` by a number that increases at each change of session or user."""
        users, is_start = self["user"], np.ones(len(self["user"]), bool)
        if "session" in self.columns:
            is_start[1:] = self["session"][1:] != self["session"][:-1]
        else:
            is_start[1:] = np.diff(self["time"]) > gap
        is_start[1:] |= users[1:] != users[:-1]
        return Plays(self.columns | {"session": np.cumsum(is_start, dtype=np.uint32)})


def read_plays(
    events: CacheEntry[EventsSummary], protocol: Protocol, user_ids: pl.Series, item_ids: pl.Series
) -> Plays:
    """Return the plays of `user_ids` in the protocol's time window, with ids as their indices."""
    summary = events.metadata
    if "time" not in summary.columns:
        raise MissingColumnError("the data has no time column, so its plays have no order")
    names = [name for name in ("time", "count", "session", "partition") if name in summary.columns]
    for name in names:
        summary.require_column(name)
    rows = np.memmap(events.directory / "events.bin", np.uint32, "r")
    columns = dict(zip(summary.columns, rows.reshape(summary.row_count, -1).T, strict=True))
    users = _index_ids(events.directory, "user", columns["user"], user_ids)
    (since, until), times = protocol.time_window, columns["time"]
    kept = np.flatnonzero((users >= 0) & (times >= since) & (times < until))
    kept = kept[compute_stable_order(users[kept], times[kept])]
    items = _index_ids(events.directory, protocol.item, columns[protocol.item][kept], item_ids)
    return Plays({"user": users[kept], "item": items} | {n: columns[n][kept] for n in names})


def save_sequences(plays: Plays, user_count: int, directory: Path) -> None:
    """Write the arrays of `Sequences`, given plays of catalogue items with numbered sessions."""
    arrays = {
        "starts": np.searchsorted(plays["user"], np.arange(user_count + 1, dtype=np.int32)),
        "items": plays["item"],
        "times": plays["time"].astype(np.int64),
        "counts": plays["count"].astype(np.int64) if "count" in plays.columns else np.ones(1, int),
        "is_session_start": np.diff(plays["session"], prepend=np.uint32(0)) > 0,
    }
    for name, values in arrays.items():
        np.save(directory / f"sequences.{name}.npy", values)


def load_sequences(directory: Path, item_count: int) -> Sequences:
    arrays = {
        name: np.asarray(np.load(directory / f"sequences.{name}.npy", mmap_mode="r"))
        for name in ("starts", *PLAY_FIELDS)
    }
    arrays["counts"] = np.broadcast_to(arrays["counts"], arrays["items"].shape)
    return Sequences(**arrays, item_count=item_count)


def _index_ids(directory: Path, column: str, codes: IntArray, kept_ids: pl.Series) -> IntArray:
    """Return the index in `kept_ids` of each code's id, or -1."""
    from benchbox.data.id_encoding import rank_ids

    ids, ranks = rank_ids(directory, column)
    indices = np.full(len(ids), -1, np.int32)
    indices[ids.search_sorted(kept_ids).to_numpy()] = np.arange(len(kept_ids))
    return indices[ranks[codes]]
