"""Music4All-Onion's plays and tags, with EMMA's ratings if their files are present."""

import ast
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import polars as pl

from benchbox import Dataset, Download, InputError, LogFile, about
from benchbox_builtin.datasets.discovery import (
    BadRows,
    create_dataset,
    find_file,
    get_root,
    open_table,
)
from benchbox_builtin.datasets.emma import Emma
from benchbox_builtin.datasets.writers import create_counts_writer
from benchbox_builtin.emotions import MOSCATI
from benchbox_builtin.references import get_bibtex

if TYPE_CHECKING:
    import pandas as pd

type Plays = Literal["counts", "timestamps"]

FILES: dict[Plays, str] = {
    "counts": "userid_trackid_count.tsv",
    "timestamps": "userid_trackid_timestamp.tsv",
}
TAGS = "id_tags_dict.tsv"
COLUMNS = {"user": ["user_id"], "track": ["track_id"], "time": ["timestamp"], "count": ["count"]}
ZENODO = "https://zenodo.org/records/15394646/files/{}.bz2?download=1"


@about(
    citation=f"Moscati et al., Music4All-Onion, 2022; {MOSCATI}",
    bibtex=get_bibtex("moscati2022", "moscati2024"),
    licence="Onion: CC BY 4.0. EMMA: see its source",
    source="For the raters' profiles, add EMMA_total_wide.csv and EMMA_total_prt.csv, on request "
    "from the EMMA team, or the export of https://musemap-tools.uibk.ac.at/emma/.",
    downloads=[
        Download(ZENODO.format(FILES["counts"]), "md5:314b51196a9c8f333c7fefc0711760a1"),
        Download(ZENODO.format(TAGS), "md5:9c1ca4a3e04a9696b9449ec54ac40cd5"),
    ],
    write=create_counts_writer(FILES["counts"], "track", "user_id", "track_id", "count"),
)
def read_onion_emma(
    directory: Path, *, plays: Plays | None = None, bad_rows: BadRows | None = None
) -> Dataset:
    """Onion's plays of the tracks that EMMA rated or, without EMMA's files, of all tracks.

    `plays` defaults to the counts, if their file is present. The timestamps file has one invalid
    row, so its bad rows are counted and skipped by default.
    """
    plays = plays or next((kind for kind in FILES if find_file(directory, FILES[kind])), "counts")
    log = open_table(directory, FILES[plays], columns=COLUMNS, optional=["time", "count"])
    log = replace(log, bad_rows=bad_rows or ("skip" if plays == "timestamps" else "stop"))
    root = get_root(directory)
    emma, tags = Emma.from_directory(root), find_file(root, TAGS)

    def list_rated_tracks() -> list[str] | None:
        return list(emma.intensities["item"]) if emma.files else None

    def stream_events() -> Iterable[Any]:
        if (tracks := list_rated_tracks()) is None:
            return log.read_events()

        is_unrated = ~pl.col("track").is_in(tracks)
        return create_dataset(
            log, filters={"plays of tracks that EMMA did not rate": is_unrated}
        ).events()

    tables: dict[str, Callable[[str], pd.DataFrame]] = {}
    if tags:
        tables["tags"] = lambda item: read_tags(tags, list_rated_tracks())
    if emma.files:
        tables["intensities"] = lambda item: emma.intensities
    if emma.raters:
        tables["ratings"] = lambda item: emma.ratings
    files = [log.path, *filter(None, [tags]), *emma.files]
    return replace(create_dataset(log), events=stream_events, files=files, tables=tables)


def read_tags(path: Path, tracks: list[str] | None = None) -> pd.DataFrame:
    """A track without tags gets one empty tag, so that it has a profile of zeros."""
    import pandas as pd

    file = LogFile(path, {"item": ["id"], "tags": ["(tag, weight)"]}, separator="\t")
    rows = file.read_table().unique("item", keep="last", maintain_order=True)
    if tracks is not None:
        rows = rows.filter(pl.col("item").is_in(tracks))
    tagged = [(track, "", 0.0) for track in sorted({*(tracks or ())} - {*rows["item"]})]
    for line, track, text in rows.iter_rows():
        try:
            weights = ast.literal_eval(text) or {"": 0}
            tagged += [(track, str(tag), float(weight)) for tag, weight in weights.items()]
        except SyntaxError, ValueError, TypeError, AttributeError:
            raise InputError(f"{file.location} {line:,}: expected {{'tag': weight, …}}.") from None
    return pd.DataFrame(tagged, columns=["item", "tag", "weight"])
