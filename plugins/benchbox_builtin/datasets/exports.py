"""The layouts in which streaming services and scrobblers export one user's history."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl

from benchbox import SetAside
from benchbox_builtin.datasets.discovery import drop_rows

ARTIST, TRACK, TIME = pl.col("artist"), pl.col("track"), pl.col("time")
HAS_NO_NAME = pl.any_horizontal(pl.col("^(artist|track)$").is_null())
UNNAMED = "podcasts and other entries without names"


@dataclass(frozen=True)
class Export:
    #: Patterns that must each match a header name, ignoring case.
    signature: Sequence[str]
    #: The header names of each column. By default a log's usual names apply.
    columns: Mapping[str, Sequence[str]] = field(default_factory=dict)
    #: Columns to compute. One whose inputs the file lacks is skipped.
    derived: Mapping[str, pl.Expr] = field(default_factory=dict)
    #: For each reason, the rows to drop. A filter whose inputs the file lacks is skipped.
    filters: Mapping[str, pl.Expr] = field(default_factory=dict)

    def matches(self, header: Sequence[str]) -> bool:
        return all(
            any(re.fullmatch(pattern, name, re.IGNORECASE) for name in header)
            for pattern in self.signature
        )

    def apply(self, rows: pl.DataFrame) -> Iterator[pl.DataFrame | SetAside]:
        def is_applicable(expression: pl.Expr) -> bool:
            return all(name in rows for name in expression.meta.root_names())

        rows = rows.with_columns(**{k: x for k, x in self.derived.items() if is_applicable(x)})
        return drop_rows({k: x for k, x in self.filters.items() if is_applicable(x)}, rows)


# `ts` of an offline play is the time of its upload. `offline_timestamp` is 0 or 1 if unknown.
OFFLINE_TIME = (
    pl.col("offline_timestamp").cast(pl.Float64, strict=False).cast(pl.Int64, strict=False)
)
IS_OFFLINE = pl.col("offline").cast(pl.String).str.to_lowercase().is_in(["true", "1", "1.0"])

SPOTIFY_EXTENDED = Export(
    ["ts", "master_metadata_track_name"],
    {
        "artist": ["master_metadata_album_artist_name"],
        "track": ["master_metadata_track_name"],
        "time": ["ts"],
        "played_ms": ["ms_played"],
        "offline": ["offline"],
        "offline_timestamp": ["offline_timestamp"],
    },
    {
        "time": pl.when(IS_OFFLINE & (OFFLINE_TIME > 10**9))
        .then(OFFLINE_TIME.cast(pl.String))
        .otherwise(TIME.cast(pl.String))
    },
    {UNNAMED: HAS_NO_NAME},
)
SPOTIFY_ACCOUNT = Export(
    ["endTime", "msPlayed"],
    {
        "artist": ["artistName"],
        "track": ["trackName"],
        "time": ["endTime"],
        "played_ms": ["msPlayed"],
    },
    filters={UNNAMED: HAS_NO_NAME | ((ARTIST == "Unknown Artist") & (TRACK == "Unknown Track"))},
)
LISTENBRAINZ = Export(
    [r"track_metadata\.artist_name"],
    {
        "artist": ["track_metadata.artist_name"],
        "track": ["track_metadata.track_name"],
        "time": ["listened_at", "timestamp"],
    },
)
APPLE_MUSIC = Export(
    ["Event Start Timestamp"],
    {
        "artist": ["Artist Name"],
        "track": ["Song Name", "Content Name"],
        "time": ["Event Start Timestamp"],
        "end_time": ["Event End Timestamp"],
        "played_ms": ["Play Duration Milliseconds"],
        "event_type": ["Event Type"],
    },
    {"time": pl.coalesce("time", "end_time")},
    {
        "events other than the end of a play": pl.col("event_type") != "PLAY_END",
        UNNAMED: HAS_NO_NAME,
        "plays without a time": TIME.is_null(),
    },
)
YOUTUBE_MUSIC = Export(
    ["header", "title", "time"],
    {"artist": ["subtitles.0.name"], "track": ["title"], "time": ["time"], "product": ["header"]},
    {"artist": ARTIST.str.strip_suffix(" - Topic"), "track": TRACK.str.strip_prefix("Watched ")},
    {"videos outside YouTube Music": pl.col("product") != "YouTube Music", UNNAMED: HAS_NO_NAME},
)
#: lastfm-to-csv has no header, so `HEADERLESS_LASTFM` identifies it. A playing track has no time.
LASTFM_TO_CSV = Export([], filters={"plays without a time": TIME.is_null()})
HEADERLESS_LASTFM = re.compile(rb'(.*,\r?\n)?.*,.*,.*,"?\d\d \w{3} \d{4},? \d\d:\d\d"?\r?(\n|$)')

EXPORTS = [
    SPOTIFY_EXTENDED,
    SPOTIFY_ACCOUNT,
    LISTENBRAINZ,
    APPLE_MUSIC,
    YOUTUBE_MUSIC,
    Export(["uts"]),  # Last.fm
    Export(["artist", "albumId", "track", "date(#.*)?"]),  # lastfmstats
]

#: The history files in each service's download. `root` is the directory of one user's download.
HISTORY_PATHS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"(?P<root>.*)/(Streaming_?History|endsong)[^/]*",
        r"(?P<root>.*)/listens/\d{4}/\d+\.jsonl",
        r"(?P<root>.*?/Takeout(?=/)|.*)(/.*)?/watch-history\.(json|html)",
        r"(?P<root>.*?/Apple[_ ]M[^/]*(?=/)|.*)(/.*)?/Apple Music Play Activity[^/]*",
    )
]
#: Downloads whose other files are of any type. In the others they are JSON.
MIXED_DOWNLOAD = re.compile(r".*/(Takeout|Apple[_ ]M[^/]*)", re.IGNORECASE)
