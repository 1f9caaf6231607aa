"""Test logs, and splits built directly from frames without a suite or a cache."""

from datetime import UTC, datetime
from pathlib import Path
from tempfile import mkdtemp

import pandas as pd
import polars as pl

from benchbox import Dataset
from benchbox.data.ingestion import ingest_events
from benchbox.data.sorting import sort_events
from benchbox.runtime.cache import CacheEntry
from benchbox.schemas.protocol import Protocol
from benchbox.splitting.matrices import build_split
from benchbox.splitting.split import Split
from benchbox.splitting.weights import compute_weights
from benchbox_builtin.datasets.simulated import simulate_dataset


def build_entry(build):
    directory = Path(mkdtemp(dir="."))
    return CacheEntry(directory, build(directory))


def create_dataset(rows, columns=("user", "artist", "time")):
    frame = rows if isinstance(rows, pl.DataFrame) else pl.DataFrame(rows, columns, orient="row")
    return Dataset(events=lambda: [frame], columns=frame.columns)


class PreparedSplit:
    """`files` is a list of (user, artist, time) rows, or a dictionary of them by partition."""

    def __init__(self, files, protocol=None, **keys):
        files = files if isinstance(files, dict) else {None: files}
        protocol = protocol or Protocol(**keys)
        datasets = {key: create_dataset(rows) for key, rows in files.items()}
        events = build_entry(lambda directory: ingest_events(datasets, "log", directory))
        merge = not protocol.validation_file
        self.log = build_entry(lambda output: sort_events(events, protocol.item, output, merge))
        self.split = Split(
            build_entry(lambda path: build_split(self.log, protocol, path)), protocol
        )
        self.summary = self.split.entry.metadata
        used_row_count = sum(partition.row_count for partition in self.summary.partitions.values())
        row_count = used_row_count + sum(self.summary.dropped_rows.values())
        assert row_count == self.summary.rows_read == sum(map(len, files.values()))

    def get_pairs(self, partition):
        users = self.split.read_ids("users")[self.split.get_pair_users(partition)]
        items = self.split.read_ids("items")[self.split.get_pairs(partition)[1]]
        return list(zip(users, items, strict=True))

    def get_weights(self, partition, signal=lambda history: history.sum(1)):
        weights = compute_weights(self.log, self.split, partition, {"": signal})[""]
        if isinstance(weights, Exception):
            raise weights
        return dict(zip(self.get_pairs(partition), weights.tolist(), strict=True))

    def get_masked_pairs(self, partition):
        users, items = self.split.get_mask(partition).nonzero()
        ids = self.split.read_ids("users")[users], self.split.read_ids("items")[items]
        return set(zip(*ids, strict=True))


def convert_to_datetime(second):
    return datetime.fromtimestamp(second, UTC)


def simulate_log():
    frames = simulate_dataset(None, users=60, artists=40, events=3000, artists_per_user=10).events()
    return pd.concat(frame.to_pandas() for frame in frames)
