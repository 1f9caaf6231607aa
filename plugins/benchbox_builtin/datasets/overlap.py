"""Plays that occur in more than one file of a log."""

from collections.abc import Iterable, Iterator, Sequence

import polars as pl

from benchbox import InputError, SetAside

MAX_SAMPLE_ROWS = 1 << 16
#: Files that were cut from one log share a few rows if that log has repeated rows.
MAX_SHARED_FRACTION = 0.01


def drop_overlap(
    batches: Iterable[pl.DataFrame | SetAside], user_ids: Sequence[str], key: Sequence[str]
) -> Iterator[pl.DataFrame | SetAside]:
    """Drop each row whose `key` occurred in an earlier file. Repeats within a file are kept.

    `user_ids` has the user of each value of the column `file`. Only the hashes of users with
    unread files are retained, so memory grows with one user's history.
    """
    last_files = {user_id: index for index, user_id in enumerate(user_ids)}
    last_file_by_file = pl.Series([last_files[user_id] for user_id in user_ids])
    seen = pl.DataFrame(schema={"hash": pl.UInt64, "file": pl.UInt32})
    has_times = True
    for rows in batches:
        has_times &= not _invalidates_times(rows)
        if isinstance(rows, SetAside) or rows.is_empty() or not has_times:
            yield rows
            continue
        seen = seen.vstack(rows.select(hash=_hash_rows(key), file="file"))
        is_first = seen.select(pl.col("file") == pl.col("file").first().over("hash")).to_series()
        kept = rows.filter(is_first.tail(len(rows)))
        yield SetAside("plays that an earlier file also holds", len(rows) - len(kept))
        yield kept
        seen = seen.filter(is_first & (last_file_by_file[seen["file"]] >= rows["file"][-1]))


def reject_overlap(
    batches: Iterable[pl.DataFrame | SetAside], labels: Sequence[object], key: Sequence[str]
) -> Iterator[pl.DataFrame | SetAside]:
    """Yield `batches`, then raise if a file repeats rows of an earlier one.

    Memory is bounded by comparing only the rows whose time hashes below a falling threshold.
    """
    sample: list[pl.DataFrame] = []
    row_count, threshold, has_times = 0, 2**64 - 1, True
    for rows in batches:
        yield rows
        has_times &= not _invalidates_times(rows)
        if isinstance(rows, pl.DataFrame):
            row_count += len(rows)
            threshold = (2**64 - 1) // (1 + row_count // MAX_SAMPLE_ROWS)
            is_sampled = pl.col("time").hash() <= pl.lit(threshold, pl.UInt64)
            hashes = rows.filter(is_sampled).select("time", "file", hash=_hash_rows(key))
            sample = [pl.concat([*sample, hashes]).filter(is_sampled)]
    if not sample or not has_times:
        return
    files = sample[0].select(
        "file", earlier=pl.col("file").first().over("hash"), size=pl.len().over("file")
    )
    shared = (
        files.filter(pl.col("earlier") != pl.col("file")).group_by("file", "earlier", "size").len()
    )
    overlaps = shared.filter(
        pl.col("len") > pl.max_horizontal(1, MAX_SHARED_FRACTION * pl.col("size"))
    )
    for file, earlier, size, count in overlaps.sort("file", "earlier").head(1).rows():
        raise InputError(
            f"{labels[file]}: {count / size:.0%} of its plays are also in {labels[earlier]}, and "
            'would count twice. Remove them, or set overlap = "keep" if they are separate plays.'
        )


def _hash_rows(key: Sequence[str]) -> pl.Expr:
    # An id is an integer in some batches and text in others.
    return pl.struct(
        pl.col(name).cast(pl.String) if name != "time" else name for name in key
    ).hash()


def _invalidates_times(batch: pl.DataFrame | SetAside) -> bool:
    """Return whether `batch` announces that the times are filler values from here on."""
    return isinstance(batch, SetAside) and getattr(batch, "column", None) == "time"
