"""Published logs that consist of one table."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import polars as pl

from benchbox import Dataset, Download, about
from benchbox_builtin.datasets.discovery import BadRows, create_dataset, find_file, open_table
from benchbox_builtin.datasets.writers import ARTIST, DATETIME, TIME, TRACK, USER, make_writer
from benchbox_builtin.references import get_bibtex

LASTFM_1K = "userid-timestamp-artid-artname-traid-traname.tsv"
NOWPLAYING_RS = "context_content_features.csv"


@about(
    citation="Schedl, The LFM-1b Dataset for Music Retrieval and Recommendation, 2016",
    bibtex=get_bibtex("schedl2016"),
    licence="Withdrawn by its publisher",
    source="It is no longer offered. If your lab holds LFM-1b.zip, put it in DATA_DIR/lfm-1b/.",
    write=make_writer(
        "LFM-1b_LEs.txt", False, user=USER, artist=ARTIST, album=TRACK // 10, track=TRACK, time=TIME
    ),
)
def read_lfm_1b(directory: Path, *, bad_rows: BadRows = "stop") -> Dataset:
    """LFM-1b: 1.09 billion Last.fm plays."""
    columns = {"user": 0, "artist": 1, "track": 3, "time": 4}
    log = open_table(directory, "LFM-1b_LEs.txt", "LFM-1b.zip", columns=columns, field_count=5)
    return create_dataset(replace(log, bad_rows=bad_rows, integers=True))


@about(
    citation="Zangerle, Pichl, Gassler and Specht, #nowplaying Music Dataset, 2014",
    bibtex=get_bibtex("zangerle2014"),
    licence="See its source",
    source="Get nowplaying.csv from the data directory that https://github.com/rn5l/session-rec "
    "links to, and put it in DATA_DIR/nowplaying/.",
    write=make_writer(
        "nowplaying.csv",
        True,
        UserId=USER,
        SessionId=TIME // 3600,
        ItemId=TRACK,
        Time=TIME,
        ArtistId=ARTIST,
    ),
)
def read_nowplaying(directory: Path, *, bad_rows: BadRows = "stop") -> Dataset:
    """#nowplaying, or 30music-200ks.csv, in session-rec's layout."""
    names = ["nowplaying.csv", "30music-200ks.csv"]
    name = next((name for name in names if find_file(directory, name)), names[0])
    columns = {"user": ["UserId"], "session": 1, "track": 2, "time": 3, "artist": 4}
    log = open_table(directory, name, columns=columns, bad_rows=bad_rows, integers=True)
    return create_dataset(log)


@about(
    citation="Poddar, Zangerle and Yang, #nowplaying-RS, 2018",
    bibtex=get_bibtex("poddar2018"),
    licence="CC BY 4.0",
    downloads=[Download("https://zenodo.org/records/3248543/files/nowplayingrs.zip")],
    write=make_writer(
        NOWPLAYING_RS,
        True,
        ",",
        track_id=TRACK,
        artist_id=ARTIST,
        created_at=DATETIME.dt.to_string("%F %T"),
        user_id=USER,
    ),
)
def read_nowplaying_rs(directory: Path, *, bad_rows: BadRows = "skip") -> Dataset:
    """#nowplaying-RS: 11.6 million plays from tweets. Malformed rows are counted and skipped."""
    columns = {name: [f"{name}_id"] for name in ("user", "artist", "track")}
    columns["time"] = ["created_at"]
    log = open_table(directory, NOWPLAYING_RS, "nowplayingrs.zip", columns=columns)
    return create_dataset(replace(log, bad_rows=bad_rows))


@about(
    citation="Celma, Music Recommendation and Discovery in the Long Tail, 2010",
    bibtex=get_bibtex("celma2010"),
    licence="Non-commercial, by permission of Last.fm",
    downloads=[
        Download(
            "https://zenodo.org/records/6090214/files/lastfm-dataset-1K.tar.gz",
            "md5:a79a6808f54f73354789a9fb02cb1e41",
        )
    ],
    write=make_writer(
        LASTFM_1K,
        False,
        user=pl.format("user_{}", USER.cast(pl.String).str.zfill(6)),
        time=DATETIME.dt.to_string("%FT%TZ"),
        artist_mbid=pl.lit(None, pl.String),
        artist=pl.format("Artist {}", ARTIST),
        track_mbid=pl.lit(None, pl.String),
        track=pl.format("Track {}", TRACK),
    ),
)
def read_lastfm_1k(directory: Path, *, bad_rows: BadRows = "stop") -> Dataset:
    """Last.fm-1K: 19 million plays. Names identify artists and tracks, as MBIDs are sparse."""
    columns = {"user": 0, "time": 1, "artist": 3, "track": 5}
    log = open_table(directory, LASTFM_1K, "lastfm-dataset-1K.tar.gz", columns=columns)
    log = replace(log, field_count=6, bad_rows=bad_rows)

    def fill_missing_titles(rows: pl.DataFrame) -> list[pl.DataFrame]:
        return [rows.with_columns(TRACK.fill_null("(untitled)"))]

    events = partial(log.read_events, fill_missing_titles)
    return replace(create_dataset(log, track_ids=False), events=events)
