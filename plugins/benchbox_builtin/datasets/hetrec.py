"""HetRec 2011's Last.fm data: play counts and tags."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from benchbox import Dataset, Download, InputError, LogFile, MissingData, about
from benchbox_builtin.datasets.discovery import BadRows, create_dataset, get_root, open_table
from benchbox_builtin.datasets.names import read_names
from benchbox_builtin.datasets.writers import create_counts_writer
from benchbox_builtin.references import get_bibtex

if TYPE_CHECKING:
    import pandas as pd

ARCHIVE = "hetrec2011-lastfm-2k.zip"
CHECKSUM = "md5:296d61afe4e8632b173fc2dd3be20ce2"
ASSIGNMENTS = {"user": ["userID"], "item": ["artistID"], "id": ["tagID"]}
TAG_NAMES = {"id": ["tagID"], "tag": ["tagValue"]}


@about(
    citation="Cantador, Brusilovsky and Kuflik, HetRec 2011",
    bibtex=get_bibtex("cantador2011"),
    licence="Non-commercial",
    downloads=[Download(f"https://files.grouplens.org/datasets/hetrec2011/{ARCHIVE}", CHECKSUM)],
    write=create_counts_writer("user_artists.dat", "artist", "userID", "artistID", "weight"),
)
def read_hetrec_lastfm(directory: Path, *, bad_rows: BadRows = "stop") -> Dataset:
    """92,834 play counts of 1,892 users, and artists' tags. No times and no tracks."""
    columns = {"user": ["userID"], "artist": ["artistID"], "count": ["weight"]}
    log = open_table(directory, "user_artists.dat", ARCHIVE, columns=columns, bad_rows=bad_rows)
    root, files = get_root(directory), [log.path]
    tables: dict[str, Callable[[str], pd.DataFrame]] = {}
    with suppress(MissingData):
        assignments = open_table(root, "user_taggedartists.dat", ARCHIVE, columns=ASSIGNMENTS)
        tags = open_table(root, "tags.dat", ARCHIVE, columns=TAG_NAMES, encoding="latin-1")
        tables["tags"] = lambda item: _read_tags(assignments, tags)
        files += [assignments.path, tags.path]
    with suppress(MissingData):
        artists = open_table(root, "artists.dat", ARCHIVE, columns={})
        tables["names"] = lambda item: read_names([(artists, "id", "name")])
        files.append(artists.path)
    dataset = create_dataset(log, track_ids=False)
    return replace(dataset, files=list(dict.fromkeys(files)), tables=tables)


def _read_tags(assignments: LogFile, names: LogFile) -> pd.DataFrame:
    """Return one row per user, artist and tag, so that the core can remove held-out pairs."""
    tags = names.read_table().drop("line")
    rows = assignments.read_table().join(tags, on="id", how="left", maintain_order="left")
    for line, tag_id in rows.filter(rows["tag"].is_null()).select("line", "id").head(1).rows():
        raise InputError(f"{assignments.location} {line:,}: tag {tag_id} is not in tags.dat.")
    return (
        rows.select("user", "item", "tag").unique(maintain_order=True).to_pandas().assign(weight=1)
    )
