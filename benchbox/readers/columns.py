"""The columns of a log: their aliases, and the columns that only qualify others."""

from collections.abc import Iterator, Mapping, Sequence

import polars as pl

from benchbox.contracts.dataset import SetAside
from benchbox.errors import InputError
from benchbox.readers.header import Columns, normalize_name

#: For each column: a header name, a zero-based index, or "" to leave the column unread.
type ColumnMapping = Mapping[str, str | int]

COLUMN_ALIASES = {
    column: names.split()
    for column, names in {
        "user": "user user_id uid listener listener_id username customer customer_id",
        "artist": "artist_id artist artist_name",
        "track": "track_id song_id track track_name song song_name title track_title song_title "
        "content_name track_uri",
        "item": "item item_id",
        "time": "uts timestamp time ts datetime played_at created_at listened_at utc_time "
        "event_start_timestamp date",
        "count": "count plays playcount playcounts n_plays num_plays listens listen_count weight",
        "rating": "rating",
        "session": "session session_id",
    }.items()
}
#: Columns that `apply_auxiliary_columns` consumes.
AUXILIARY_ALIASES = {
    "other_time": COLUMN_ALIASES["time"],
    "date": ["date"],
    "played_ms": ["ms_played", "played_ms", "play_duration_milliseconds"],
}
MAPPABLE_COLUMNS = [*COLUMN_ALIASES, "played_ms"]
MIN_PLAY_MILLISECONDS = 30_000
#: Below this (1973), a number next to another time column is a duration or a clock time.
MIN_UNIX_SECONDS = 10**8


def merge_columns(
    mapping: ColumnMapping, aliases: Mapping[str, Sequence[str]] | None = None
) -> tuple[Columns, set[str]]:
    """Return `aliases` (by default a log's) overridden by `mapping`, and the optional columns."""
    columns: dict[str, int | Sequence[str]] = dict(aliases or COLUMN_ALIASES | AUXILIARY_ALIASES)
    if "time" in mapping:
        columns.pop("other_time", None)
    if len({type(source) for source in mapping.values() if source != ""}) > 1:
        raise InputError(
            f"columns = {dict(mapping)} mixes indices, which are for a file with no header, "
            "and header names."
        )
    if any(isinstance(source, int) for source in mapping.values()):
        columns = {}
    for column, source in mapping.items():
        if source == "":
            columns.pop(column, None)
        else:
            columns[column] = source if isinstance(source, int) else [source]
    return columns, columns.keys() - mapping.keys()


def is_id_name(name: str) -> bool:
    """Return whether a column called `name` holds identifiers, as opposed to titles."""
    return normalize_name(name).endswith(("id", "uri"))


def apply_auxiliary_columns(rows: pl.DataFrame) -> Iterator[pl.DataFrame | SetAside]:
    """Complete `time` from the other time columns, and drop plays that `played_ms` shows short."""
    if "time" in rows and ("other_time" in rows or "date" in rows):
        rows = _combine_time_columns(rows)
    if "played_ms" in rows:
        duration = rows["played_ms"].cast(pl.Float64, strict=False)
        if (is_invalid := duration.is_null() & rows["played_ms"].is_not_null()).any():
            error = pl.when(is_invalid).then(
                pl.format("played_ms '{}' is not a number", "played_ms")
            )
            rows = rows.with_columns(error=pl.coalesce(pl.col("^error$"), error))
        is_short = (duration < MIN_PLAY_MILLISECONDS).fill_null(False)
        yield SetAside("plays under 30 seconds", int(is_short.sum()))
        rows = rows.filter(~is_short)
    yield rows.drop(AUXILIARY_ALIASES, strict=False)


def _combine_time_columns(rows: pl.DataFrame) -> pl.DataFrame:
    if rows.schema["time"] in (pl.Datetime, pl.Date):
        return rows
    if rows.schema["time"].is_numeric() and not (rows["time"] < MIN_UNIX_SECONDS).any():
        return rows
    text = {name: pl.col(name).cast(pl.String) for name in ("date", "other_time") if name in rows}
    # A spreadsheet stores a clock time on its day zero, and a date at midnight.
    time = pl.col("time").cast(pl.String).str.replace(r"^1899-12-3\d ", "")
    date = pl.coalesce(text.values()).str.replace(r"[ T]00:00:00(\.0+)?$", "")
    is_clock_time = time.str.contains(r"^\d\d?:\d\d")
    combined = pl.when(is_clock_time & ~date.str.contains(r":|^\d{9,}")).then(date + " " + time)
    if "other_time" in text:
        is_relative = is_clock_time | (time.cast(pl.Float64, strict=False) < MIN_UNIX_SECONDS)
        return rows.with_columns(
            time=combined.when(is_relative).then(text["other_time"]).otherwise(time)
        )
    return rows.with_columns(time=combined.otherwise(time))
