"""Logs that MetaBrainz publishes: the ListenBrainz dumps and MLHD+."""

from collections.abc import Iterable, Iterator
from compression import zstd
from dataclasses import replace
from pathlib import Path

import polars as pl

from benchbox import Dataset, Download, InputError, SetAside, about
from benchbox_builtin.datasets.discovery import BadRows, create_dataset, drop_rows, open_shards
from benchbox_builtin.datasets.writers import ARTIST, TIME, TRACK, USER, Frames, write_tar
from benchbox_builtin.references import get_bibtex

DUMP_COLUMNS = {
    "user": ["user_id", "user_name"],
    "artist": ["track_metadata.artist_name", "artist_name"],
    "track": ["track_metadata.track_name", "recording_name"],
    "time": ["timestamp", "listened_at"],
}
MLHD_URL = "https://data.musicbrainz.org/pub/musicbrainz/listenbrainz/mlhd"


def write_dump(frames: Frames, directory: Path) -> None:
    def create_members() -> Iterator[tuple[str, bytes]]:
        for index, frame in enumerate(frames):
            rows = frame.select(
                user_id=USER,
                user_name=pl.format("user{}", USER),
                timestamp=TIME,
                track_metadata=pl.struct(
                    artist_name=pl.format("Artist {}", ARTIST),
                    track_name=pl.format("Track {}", TRACK),
                ),
                recording_msid=_format_mbid(TRACK),
            )
            name = f"dump/listens/{2013 + index // 12}/{index % 12 + 1}.listens"
            yield name, rows.write_ndjson().encode()

    write_tar(directory / "listenbrainz-listens-dump-simulated.tar.zst", create_members())


def write_mlhd_plus(frames: Frames, directory: Path) -> None:
    def create_members() -> Iterator[tuple[str, bytes]]:
        for frame in frames:
            mbids = {"artist": ARTIST, "release": TRACK // 10, "track": TRACK, "user": USER}
            rows = frame.select(TIME, **{name: _format_mbid(ids) for name, ids in mbids.items()})
            for (user,), plays in rows.partition_by(
                "user", as_dict=True, include_key=False
            ).items():
                text = plays.write_csv(include_header=False, separator="\t")
                yield f"{user[:2]}/{user}.txt.zst", zstd.compress(text.encode())

    write_tar(directory / "mlhdplus-complete-0.tar", create_members())


@about(
    citation="MetaBrainz Foundation, ListenBrainz data dumps",
    licence="CC0",
    source="Dumps rotate, so they have no fixed address. Put one listens or Spark dump from "
    "https://listenbrainz.org/data/ in DATA_DIR/listenbrainz/.",
    write=write_dump,
)
def read_listenbrainz(directory: Path, *, bad_rows: BadRows = "stop") -> Dataset:
    """A ListenBrainz dump in JSON or Parquet. Names identify artists and tracks."""
    pattern, archive = r"\.(listens|parquet)$", "listenbrainz-*.tar*"
    log = open_shards(directory, pattern, archive, columns=DUMP_COLUMNS, bad_rows=bad_rows)
    paths = [log.path, *log.more_paths]
    has_full_dump = any("-full" in path.name for path in paths)
    if len({path.suffix for path in paths}) > 1 or (has_full_dump and len(paths) > 1):
        raise InputError(
            f"{directory} has several dumps, which may hold the same listens. Set path."
        )
    has_no_name = pl.any_horizontal(pl.col("artist", "track").fill_null("") == "")
    return create_dataset(log, track_ids=False, filters={"listens without names": has_no_name})


@about(
    citation="Vigliensoni and Fujinaga, The Music Listening Histories Dataset, 2017",
    bibtex=get_bibtex("vigliensoni2017"),
    licence="See its source",
    source=f"The download is the first of 32 archives. Others from {MLHD_URL}/ are read with it.",
    downloads=[Download(f"{MLHD_URL}/mlhdplus-complete-0.tar")],
    write=write_mlhd_plus,
)
def read_mlhd_plus(directory: Path, *, bad_rows: BadRows = "stop") -> Dataset:
    """MLHD+: Last.fm plays by MBID, in a file for each user. A track's artist is its first."""
    columns = {"artist": 1, "track": 3, "time": 0}
    log = open_shards(directory, r"-.*\.txt(\.zst)?$", "mlhdplus-*.tar", columns=columns)
    log = replace(log, field_count=4, bad_rows=bad_rows)
    filters = {"plays without an artist or recording": ARTIST.is_null() | TRACK.is_null()}

    def stream_events() -> Iterable[pl.DataFrame | SetAside]:
        labels: list[str] = []

        def derive(rows: pl.DataFrame) -> Iterator[pl.DataFrame | SetAside]:
            first_file = rows["file"][0] if len(rows) else 0
            users = pl.Series("user", labels[first_file:]).str.extract(r"([^/\\(]+)\.txt[^/\\]*$")
            # An MBID has 36 characters.
            rows = rows.with_columns(users.gather(rows["file"] - first_file), ARTIST.str.head(36))
            return drop_rows(filters, rows)

        return log.read_events(derive, labels)

    return replace(create_dataset(log), events=stream_events, columns=["user", *columns])


def _format_mbid(ids: pl.Expr) -> pl.Expr:
    return pl.format("00000000-0000-4000-8000-{}", ids.cast(pl.String).str.zfill(12))
