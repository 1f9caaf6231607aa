"""EMMA's ratings, from the authors' two files or from the public export."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from benchbox import InputError, LogFile
from benchbox_builtin.datasets.discovery import find_file
from benchbox_builtin.emotions import EMOTIONS

if TYPE_CHECKING:
    import pandas as pd

COLUMNS = {
    "wonder": ["wond", "Wonder"],
    "transcendence": ["tran", "Transcendence"],
    "tenderness": ["tend", "Tenderness"],
    "nostalgia": ["nost", "Nostalgia"],
    "peacefulness": ["peac", "Peacefulness", "Peacfulness"],
    "joyful_activation": ["joya", "Joy"],
    "power": ["ener", "Power"],
    "sadness": ["sadn", "Sadness"],
    "tension": ["tens", "Tension"],
    "item": ["song_code", "Spotify ID"],
    "version": ["gems_version"],
}


@dataclass
class Emma:
    means: Path | None
    raters: Path | None
    export: Path | None
    metadata: Path | None

    @classmethod
    def from_directory(cls, directory: Path) -> Emma:
        means, raters = (find_file(directory, f"EMMA_total_{name}.csv") for name in ("wide", "prt"))
        export = None if means or raters else find_file(directory, "EMMA*.csv")
        metadata = export and find_file(directory, "id_metadata.csv")
        if export and not metadata:
            raise InputError(
                f"{export} has no Onion ids. Put Music4All's id_metadata.csv beside it."
            )
        return cls(means, raters, export, metadata)

    @property
    def files(self) -> list[Path]:
        return [path for path in (self.means, self.raters, self.export, self.metadata) if path]

    @cached_property
    def ratings(self) -> pd.DataFrame:
        """One row per rater and track."""
        assert self.raters
        return _read_gems_9(self.raters)

    @cached_property
    def intensities(self) -> pd.DataFrame:
        """One row per track."""
        if self.export and self.metadata:
            file = LogFile(self.metadata, {"onion": ["id"], "item": ["spotify_id"]})
            ids = file.read_table(nullable=["item"]).drop("line").to_pandas()
            rows = _read_gems_9(self.export).merge(ids.dropna(), on="item")
            if rows.empty:
                raise InputError(
                    f"{self.export}: none of its Spotify IDs is in {self.metadata.name}."
                )
            rows = rows.assign(item=rows["onion"])
        else:
            rows = _read_gems_9(self.means) if self.means else self.ratings
        return rows.groupby("item")[EMOTIONS].mean().reset_index()


def _read_gems_9(path: Path) -> pd.DataFrame:
    file = LogFile(path, COLUMNS, encoding="latin-1", trim=True)
    rows = file.read_table(numbers=EMOTIONS, nullable=COLUMNS).to_pandas()
    rows = rows[
        (rows["version"].str.lower() == "gems-9") & rows["item"].notna() & (rows["item"] != "NA")
    ]
    if rows.empty:
        raise InputError(f"{path}: no row has the GEMS version gems-9.")
    return rows[["item", *EMOTIONS]].reset_index(drop=True)
