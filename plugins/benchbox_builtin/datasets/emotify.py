"""Emotify: per-rater emotion labels of 400 tracks, with optional audio features."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from benchbox import Dataset, InputError, LogFile, about
from benchbox_builtin.datasets.discovery import find_file, get_root, open_table
from benchbox_builtin.emotions import EMOTIONS
from benchbox_builtin.references import get_bibtex

if TYPE_CHECKING:
    import pandas as pd

#: Emotify's column for each emotion that it names differently from GEMS-9.
RENAMED = {"wonder": "amazement", "transcendence": "solemnity", "peacefulness": "calmness"}
TRACK_ID = {"item": ["track id", "track_id"]}


@about(
    citation="Aljanaki, Wiering and Veltkamp, Studying Emotion Induced by Music Through a "
    "Crowdsourcing Game, 2016",
    bibtex=get_bibtex("aljanaki2016"),
    licence="See its source",
    source="Put Emotify's data.csv, from Utrecht University, in DATA_DIR/emotify/, and "
    "tracks.csv and musicnn_tags.csv in DATA_DIR/emotify-features/.",
)
def read_emotify(directory: Path) -> Dataset:
    """8,407 binary GEMS-9 ratings of 400 tracks. It has no plays, so it serves analyses only."""
    columns = TRACK_ID | {"genre": ["genre"]} | {e: [RENAMED.get(e, e)] for e in EMOTIONS}
    ratings = open_table(directory, "data.csv", columns=columns, trim=True)
    files = [ratings.path]
    tables: dict[str, Callable[[str], pd.DataFrame]] = {
        "ratings": lambda _: _read_ratings(ratings),
        "genres": lambda _: _read_frame(ratings)[["item", "genre"]].drop_duplicates(),
    }
    root = get_root(directory)
    for name, file_name, read in [
        ("artists", "tracks.csv", _read_artists),
        ("audio-tags", "musicnn_tags.csv", _read_audio_tags),
    ]:
        if path := find_file(root, file_name) or find_file(
            root.parent / "emotify-features", file_name
        ):
            files.append(path)
            tables[name] = partial(read, path)
    return Dataset(events=list, columns=[], files=files, track_ids=True, tables=tables)


def _read_frame(file: LogFile, numbers: Sequence[str] = ()) -> pd.DataFrame:
    return file.read_table(numbers).to_pandas().set_index("line")


def _read_ratings(file: LogFile) -> pd.DataFrame:
    rows = _read_frame(file, EMOTIONS)
    for line in rows.index[~rows[EMOTIONS].isin([0, 1]).all(axis=1)][:1]:
        raise InputError(f"{file.location} {line:,}: each emotion must be 0 or 1.")
    return rows[["item", *EMOTIONS]]


def _read_artists(path: Path, item: str) -> pd.DataFrame:
    return _read_track_table(LogFile(path, TRACK_ID | {"artist": ["artist"]}), [])


def _read_audio_tags(path: Path, item: str) -> pd.DataFrame:
    tags = LogFile(path, TRACK_ID).header[1:]
    return _read_track_table(LogFile(path, TRACK_ID | {tag: [tag] for tag in tags}), tags)


def _read_track_table(file: LogFile, numbers: list[str]) -> pd.DataFrame:
    rows = _read_frame(file, numbers)
    for line in rows.index[rows["item"].duplicated()][:1]:
        raise InputError(f"{file.location} {line:,}: track {rows['item'][line]} occurs twice.")
    return rows
