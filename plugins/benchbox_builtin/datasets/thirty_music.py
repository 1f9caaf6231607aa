"""30Music, whose fields are JSON."""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from benchbox import Dataset, InputError, LogFile, SetAside, about
from benchbox_builtin.datasets.discovery import BadRows, open_table
from benchbox_builtin.datasets.writers import write_idomaar
from benchbox_builtin.references import get_bibtex

ARCHIVE = "ThirtyMusic.tar.gz"
PLAY_COLUMNS = {"time": 2, "links": 4}
MAX_TRACK_ID = 1 << 28
# Nearly every row has this serialisation, and slicing strings is faster than parsing JSON.
PLAY = '{"subjects":[{"type":"user","id":', '}], "objects":[{"type":"track","id":', "}]}"
FIRST_ARTIST = '{"artists":[{"type":"person","id":'


@about(
    citation="Turrin, Quadrana, Condorelli, Pagano and Cremonesi, "
    "30Music Listening and Playlists Dataset, 2015",
    bibtex=get_bibtex("turrin2015"),
    licence="See its source",
    source=f"Download {ARCHIVE} from https://recsys.deib.polimi.it/datasets/ "
    "into DATA_DIR/30music/.",
    write=write_idomaar,
)
def read_30music(directory: Path, *, bad_rows: BadRows = "stop") -> Dataset:
    """30Music: 31 million plays. A track's artist is the first in its last row."""
    open_file = partial(open_table, archive=ARCHIVE, field_count=5)
    plays = open_file(directory, "events.idomaar", columns=PLAY_COLUMNS, bad_rows=bad_rows)
    root = directory.parents[1] if directory.is_file() and not plays.member else directory
    tracks = open_file(root, "tracks.idomaar", columns={"track": 1, "links": 4})

    def stream_events() -> Iterable[pl.DataFrame | SetAside]:
        track_artists = _read_track_artists(tracks)

        def derive(rows: pl.DataFrame) -> Iterator[pl.DataFrame | SetAside]:
            ids = rows["links"].str.strip_prefix(PLAY[0]).str.strip_suffix(PLAY[2])
            user, track = ids.str.splitn(PLAY[1], 2).struct.unnest()
            user = _parse_ids(user, rows["links"], "$.subjects[0].id")
            track = _parse_ids(track, rows["links"], "$.objects[0].id")
            index = track.fill_null(-1).to_numpy().clip(-1, len(track_artists) - 1)
            rows = rows.drop("links").with_columns(
                user=user, track=track, artist=track_artists[index] - 1
            )
            has_no_artist = (rows["artist"] < 0) & track.is_not_null()
            yield SetAside("plays of tracks without an artist", int(has_no_artist.sum()))
            yield rows.filter(~has_no_artist)

        return plays.read_events(derive)

    columns = ["user", "artist", "track", "time"]
    files = list(dict.fromkeys([plays.path, tracks.path]))
    return Dataset(events=stream_events, columns=columns, files=files, track_ids=True)


def _read_track_artists(tracks: LogFile) -> NDArray[Any]:
    """Return artist id + 1 by track id, or 0. The last element is 0, for ids out of range."""
    parts = []
    for rows in tracks.read_batches():
        first = rows["links"].str.strip_prefix(FIRST_ARTIST).str.splitn("}", 2).struct[0]
        track = rows["track"].cast(pl.Int64, strict=False)
        is_valid = track.is_between(0, MAX_TRACK_ID).fill_null(False)
        for line in rows["line"].filter(~is_valid).head(1):
            raise InputError(f"{tracks.location} {line:,}: expected an id up to {MAX_TRACK_ID:,}.")
        artist = _parse_ids(first, rows["links"], "$.artists[0].id").fill_null(-1)
        parts.append((track.to_numpy(), artist.to_numpy() + 1))
    track_artists = np.zeros(max(ids.max(initial=0) for ids, _ in parts) + 2, np.int64)
    for ids, artists in parts:
        track_artists[ids] = artists  # the last row of a duplicated id takes precedence
    return track_artists


def _parse_ids(substrings: pl.Series, json: pl.Series, path: str) -> pl.Series:
    ids = substrings.cast(pl.Int64, strict=False)
    if len(irregular := ids.is_null().arg_true()):
        ids.scatter(
            irregular, json[irregular].str.json_path_match(path).cast(pl.Int64, strict=False)
        )
    return ids
