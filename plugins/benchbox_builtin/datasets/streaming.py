"""Logs that streaming services published: Yambda, Deezer's sessions and the Taste Profile."""

import io
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Literal

import polars as pl
from pydantic import NonNegativeInt

from benchbox import Dataset, Download, MissingData, about
from benchbox_builtin.datasets import writers
from benchbox_builtin.datasets.discovery import BadRows, create_dataset, open_shards, open_table
from benchbox_builtin.datasets.simulated import START
from benchbox_builtin.datasets.writers import TIME, TRACK, USER, Frames
from benchbox_builtin.references import get_bibtex

YAMBDA = "listens.parquet"
DEEZER = "recsys24_deezer_dataset.tar.gz"
TRIPLETS = "train_triplets.txt"


def write_yambda(frames: Frames, directory: Path) -> None:
    writers.write_parquet(
        directory / YAMBDA,
        frames,
        uid=USER.cast(pl.UInt32),
        timestamp=((TIME - START) // 5 * 5).cast(pl.UInt32),
        item_id=TRACK.cast(pl.UInt32),
        is_organic=pl.lit(1, pl.UInt8),
        played_ratio_pct=pl.lit(100, pl.UInt16),
        track_length_seconds=pl.lit(210, pl.UInt32),
    )


def write_deezer(frames: Frames, directory: Path) -> None:
    def create_members() -> Iterator[tuple[str, bytes]]:
        for index, frame in enumerate(frames):
            session = USER.cast(pl.Int64) * 2**20 + TIME // 3600
            rows = frame.select(user_id=USER, track_id=TRACK, session_id=session, ts=TIME)
            rows.cast(pl.Int64).write_parquet(content := io.BytesIO())
            yield f"user_sessions/{index:03}.parquet", content.getvalue()

    writers.write_tar(directory / DEEZER, create_members())


@about(
    citation="Ploshkin et al., Yambda-5B: A Large-Scale Multi-modal Dataset for Ranking and "
    "Retrieval, 2025",
    bibtex=get_bibtex("ploshkin2025"),
    licence="Apache 2.0",
    source="For a larger size, put flat/500m/ or flat/5b/ of "
    "https://huggingface.co/datasets/yandex/yambda in DATA_DIR/yambda/.",
    downloads=[
        Download(f"https://huggingface.co/datasets/yandex/yambda/resolve/main/flat/50m/{YAMBDA}")
    ],
    write=write_yambda,
)
def read_yambda(
    directory: Path,
    *,
    size: Literal["50m", "500m", "5b"] = "50m",
    min_played_percent: NonNegativeInt = 50,
    exclude: tuple[NonNegativeInt, NonNegativeInt] | None = None,
    bad_rows: BadRows = "stop",
) -> Dataset:
    """Yambda: 46 million to 4.6 billion Yandex Music listens of tracks, with relative times.

    `exclude = [start, end]` drops the listens from second `start` up to `end`, for a gap at a cut.
    """
    candidates = [directory / "flat" / size / YAMBDA, directory / size / YAMBDA]
    candidates += [directory, *[directory / YAMBDA] * (size == "50m")]
    if not (path := next(filter(Path.is_file, candidates), None)):
        raise MissingData(f"{directory} has no flat/{size}/{YAMBDA}.")
    columns = {"user": ["uid"], "track": ["item_id"], "time": ["timestamp"]}
    log = open_table(path, YAMBDA, columns=columns | {"percent": ["played_ratio_pct"]})
    filters = {f"listens under {min_played_percent}%": pl.col("percent") < min_played_percent}
    if exclude:
        filters["listens in the excluded interval"] = TIME.is_between(*exclude, closed="left")
    return create_dataset(replace(log, time_format="seconds", bad_rows=bad_rows), filters=filters)


@about(
    citation="Tran, Salha-Galvan, Sguerra and Hennequin, Transformers Meet ACT-R, 2024",
    bibtex=get_bibtex("tran2024"),
    licence="See its source",
    downloads=[
        Download(
            f"https://zenodo.org/records/13890194/files/{DEEZER}",
            "md5:7e2990b694e056d260139f09c9c72243",
        )
    ],
    write=write_deezer,
)
def read_deezer(directory: Path, *, bad_rows: BadRows = "stop") -> Dataset:
    """Deezer's sessions: 705 million plays of tracks, in sessions of 10."""
    columns = {name: [f"{name}_id"] for name in ("user", "track", "session")} | {"time": ["ts"]}
    pattern = r"(?i)^(?!.*embed).*(\.parquet|session[^.]*)$"
    return create_dataset(
        open_shards(directory, pattern, DEEZER, columns=columns, bad_rows=bad_rows)
    )


@about(
    citation="Bertin-Mahieux, Ellis, Whitman and Lamere, The Million Song Dataset, 2011",
    bibtex=get_bibtex("bertinmahieux2011"),
    licence="See its source",
    downloads=[
        Download(f"http://millionsongdataset.com/sites/default/files/challenge/{TRIPLETS}.zip")
    ],
    write=writers.create_counts_writer(TRIPLETS, "track"),
)
def read_taste_profile(directory: Path, *, bad_rows: BadRows = "stop") -> Dataset:
    """The Echo Nest Taste Profile: 48 million play counts of songs. No times and no artists."""
    columns = {"user": 0, "track": 1, "count": 2}
    log = open_table(directory, TRIPLETS, columns=columns, field_count=3, bad_rows=bad_rows)
    return create_dataset(log)
