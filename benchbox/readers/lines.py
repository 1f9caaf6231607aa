"""Line numbers that run through all the files of a table, and their mapping back to each file."""

from bisect import bisect_left
from dataclasses import dataclass, field

import numpy as np
import polars as pl


@dataclass
class LineIndex:
    #: What a number counts: "line", "row" or "entry".
    unit: str
    #: The number of header lines in each file, which the running numbers count only once.
    header_lines: int = 0
    labels: list[str] = field(default_factory=list)
    #: For each file, the running number that precedes its first line.
    offsets: list[int] = field(default_factory=list)

    def add_file(self, label: str, offset: int) -> None:
        self.labels.append(label)
        self.offsets.append(offset)

    def locate(self, line: int) -> str:
        """Return the file and its own line number, for an error message."""
        index = bisect_left(self.offsets, line) - 1
        number = line - self.offsets[index] + self.header_lines
        return f"{self.labels[index]}, {self.unit} {number:,}"

    def find_files(self, lines: pl.Series) -> pl.Series:
        """Return the index of the file of each of the ascending `lines`."""
        starts = np.searchsorted(lines.to_numpy(), self.offsets, side="right")
        row_counts = np.diff(starts, append=len(lines))
        return pl.Series("file", np.arange(len(starts), dtype=np.uint32).repeat(row_counts))
