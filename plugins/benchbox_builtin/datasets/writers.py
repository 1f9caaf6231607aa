"""Writers of simulated plays in each data set's official layout."""

import io
import tarfile
from collections.abc import Callable, Iterable
from compression import gzip, zstd
from contextlib import ExitStack
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO, Any

import polars as pl

type Frames = Iterable[pl.DataFrame]

USER, ARTIST, TRACK, TIME = map(pl.col, ["user", "artist", "track", "time"])
DATETIME = pl.from_epoch(TIME, "s")


def make_writer(
    name: str, header: bool, separator: str = "\t", **columns: pl.Expr
) -> Callable[[Frames, Path], None]:
    """Return a writer of one delimited file, sorted by user and time."""

    def write(frames: Frames, directory: Path) -> None:
        with (directory / name).open("wb") as file:
            for frame in frames:
                rows = frame.sort(USER * 2**32 + TIME).select(**columns)
                _append_rows(file, rows, header, separator)

    return write


def create_counts_writer(name: str, item: str, *header: str) -> Callable[[Frames, Path], None]:
    """Return a writer of each pair's play count, with a header if one is given."""

    def write(frames: Frames, directory: Path) -> None:
        with (directory / name).open("wb") as file:
            for frame in frames:
                summed = frame.group_by("user", item).len().sort("user", item)
                summed.columns = list(header or summed.columns)
                _append_rows(file, summed, bool(header))

    return write


def write_parquet(path: Path, frames: Frames, **columns: pl.Expr) -> None:
    import pyarrow.parquet

    tables = (frame.sort(USER * 2**32 + TIME).select(**columns).to_arrow() for frame in frames)
    first = next(tables)
    with pyarrow.parquet.ParquetWriter(path, first.schema, compression="zstd") as writer:
        for table in chain([first], tables):
            writer.write_table(table)


def write_tar(path: Path, members: Iterable[tuple[str, bytes]]) -> None:
    """Write the members, given as name and content, compressed as the suffix of `path` says."""
    openers: dict[str, Any] = {".gz": partial(gzip.open, compresslevel=1), ".zst": zstd.open}
    with (
        openers.get(path.suffix, open)(path, "wb") as file,
        tarfile.open(fileobj=file, mode="w") as archive,
    ):
        for name, content in members:
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))


def write_idomaar(frames: Frames, directory: Path) -> None:
    def format_json(template: str, *values: pl.Expr) -> pl.Expr:
        parts = [pl.lit(text) for text in template.split("?")]
        return pl.concat_str(
            parts[0], *(p for pair in zip(values, parts[1:], strict=True) for p in pair)
        )

    with ExitStack() as stack:
        for part in "relations", "entities":
            (directory / part).mkdir()
        events = stack.enter_context((directory / "relations/events.idomaar").open("wb"))
        tracks, row_count = pl.DataFrame(), 0
        for frame in frames:
            rows = frame.sort(USER * 2**32 + TIME).select(
                kind=pl.lit("event.play"),
                id=pl.int_range(row_count, row_count := row_count + len(frame)),
                time=TIME,
                properties=pl.lit('{"playtime":210}'),
                links=format_json(
                    '{"subjects":[{"type":"user","id":?}], "objects":[{"type":"track","id":?}]}',
                    USER,
                    TRACK,
                ),
            )
            _append_rows(events, rows)
            tracks = pl.concat([tracks, frame.select(TRACK, ARTIST)], how="diagonal").unique(
                "track"
            )
        rows = tracks.sort(TRACK).select(
            kind=pl.lit("track"),
            id=TRACK,
            time=pl.lit(-1),
            properties=format_json(
                '{"duration":210000,"playcount":1,"MBID":null,"name":"Track+?"}', TRACK
            ),
            links=format_json(
                '{"artists":[{"type":"person","id":?}],"albums":null,"tags":null}', ARTIST
            ),
        )
        _append_rows(stack.enter_context((directory / "entities/tracks.idomaar").open("wb")), rows)


def _append_rows(
    file: IO[bytes], rows: pl.DataFrame, header: bool = False, separator: str = "\t"
) -> None:
    rows.write_csv(
        file, include_header=header and not file.tell(), separator=separator, quote_style="never"
    )
    file.flush()
