"""Music4All's listening history, with the artists from its table of songs."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import polars as pl

from benchbox import Dataset, InputError, SetAside, about
from benchbox_builtin.datasets import writers
from benchbox_builtin.datasets.discovery import (
    BadRows,
    create_dataset,
    drop_rows,
    get_root,
    open_table,
)
from benchbox_builtin.datasets.names import read_names
from benchbox_builtin.datasets.writers import ARTIST, DATETIME, TRACK, USER, Frames
from benchbox_builtin.references import get_bibtex

HISTORY, SONGS = "listening_history.csv", "id_information.csv"
SONG_ID = TRACK.cast(pl.String).str.pad_start(16, "s")


def write_music4all(frames: Frames, directory: Path) -> None:
    songs: list[pl.DataFrame] = []

    def collect_songs() -> Frames:
        for frame in frames:
            songs[:] = [pl.concat([*songs, frame.select(TRACK, ARTIST)]).unique("track")]
            yield frame

    user, time = pl.format("user_{}", USER), DATETIME.dt.to_string("%F %H:%M")
    writers.make_writer(HISTORY, True, user=user, song=SONG_ID, timestamp=time)(
        collect_songs(), directory
    )
    rows = (
        songs[0]
        .sort(TRACK)
        .select(
            id=SONG_ID,
            artist=pl.format("Artist {}", ARTIST),
            song=pl.format("Track {}", TRACK),
            album_name=pl.format("Album {}", TRACK // 10),
        )
    )
    rows.write_csv(directory / SONGS, separator="\t")


@about(
    citation="Santana et al., Music4All: A New Music Database and Its Applications, 2020",
    bibtex=get_bibtex("santana2020"),
    licence="On request; see its source",
    source=f"Ask its authors for it, and put {HISTORY} and {SONGS} in DATA_DIR/music4all/.",
    write=write_music4all,
)
def read_music4all(directory: Path, *, bad_rows: BadRows = "stop") -> Dataset:
    """Music4All: 5.1 million Last.fm plays, timed to the minute."""
    columns = {"user": ["user"], "track": ["song"], "time": ["timestamp"]}
    log = open_table(directory, HISTORY, columns=columns, separator="\t", bad_rows=bad_rows)
    columns = {"track": ["id"], "artist": ["artist"]}
    songs = open_table(get_root(directory), SONGS, columns=columns, separator="\t")

    def stream_events() -> Iterable[pl.DataFrame | SetAside]:
        table = songs.read_table(nullable=["artist"])
        for line, track, _ in table.filter(~TRACK.is_first_distinct()).head(1).rows():
            raise InputError(f"{songs.location} {line:,}: song {track!r} has a row already.")
        artists = table.drop("line")

        def derive(rows: pl.DataFrame) -> Iterator[pl.DataFrame | SetAside]:
            rows = rows.join(artists, on="track", how="left", maintain_order="left")
            has_no_artist = ARTIST.is_null() & TRACK.is_not_null()
            return drop_rows({"plays of tracks without an artist": has_no_artist}, rows)

        return log.read_events(derive)

    names, files = ["user", "artist", "track", "time"], [log.path, songs.path]
    tables = {"names": lambda item: read_names([(songs, "id", "song")] * (item == "track"))}
    return replace(
        create_dataset(log), events=stream_events, columns=names, files=files, tables=tables
    )
