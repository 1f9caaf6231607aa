"""The format-independent model of a report. All text is plain; each renderer escapes it."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import batched, groupby
from typing import Literal

BEST_IS_BOLD = "Bold marks the best"


@dataclass(frozen=True)
class Value:
    text: str
    #: The formatted standard deviation.
    deviation: str = ""
    best: bool = False
    significant: bool = False
    #: Raw LaTeX that replaces `text` in the LaTeX formats.
    latex: str | None = None


@dataclass(frozen=True)
class Table:
    header: Sequence[str | Value]
    rows: Sequence[Sequence[str | Value]]
    caption: str = ""
    #: The number of leading columns that hold labels; the other columns hold numbers.
    label_count: int = 1
    #: Whether the first column groups the rows into blocks.
    blocks: bool = False

    @property
    def header_values(self) -> list[Value]:
        return _wrap_cells(self.header)

    def group_rows(self) -> list[list[list[Value]]]:
        """Return blocks of rows. Only a block's first row has the block's name."""
        rows = list(map(_wrap_cells, self.rows))
        if not self.blocks:
            return [rows]
        groups = [list(group) for _, group in groupby(rows, key=lambda row: row[0].text)]
        return [[first, *([Value(""), *row[1:]] for row in rest)] for first, *rest in groups]


@dataclass(frozen=True)
class PaperTable:
    """A table as a float in a two-column paper."""

    table: Table
    #: The argument of `\\label`.
    label: str
    #: None selects the narrower width that the table fits.
    width: Literal["column", "page"] | None = None
    #: The legend below the table.
    legend: str = ""
    #: A caveat that stays with the values even in a bare `tabular`.
    caveat: str = ""


@dataclass(frozen=True)
class FigureReference:
    #: The path of its .png and .pdf within the run directory, without the suffix.
    stem: str
    caption: str


@dataclass(frozen=True)
class Notes:
    lines: Sequence[str]


@dataclass(frozen=True)
class Section:
    heading: str
    parts: Sequence[Table | FigureReference | Notes]
    #: Whether the section is collapsed in HTML, and omitted from the terminal by default.
    is_detail: bool = False


@dataclass(frozen=True)
class Document:
    title: str
    sections: list[Section] = field(default_factory=list)


def sanitize_text(text: str) -> str:
    """Replace line breaks and control characters with spaces."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]", " ", text)


def format_value(value: object, digits: int = 4) -> str:
    match value:
        case bool():
            return str(value).lower()
        case int():
            return f"{value:,}"
        case float() if value == value:
            return f"{value:,.{digits}f}"
        case None | float():
            return "–"
    return str(value)


def format_options(options: Mapping[str, object]) -> str:
    return ", ".join(
        f"{name} = {format_value(value) if isinstance(value, bool) else value}"
        for name, value in options.items()
        if value is not None
    )


def build_table(
    header: Sequence[str], rows: Iterable[Sequence[object]], caption: str, digits: int = 3
) -> Table:
    """Format raw values as a table, whose leading text columns are its labels."""
    rows = list(rows)
    is_text = [all(isinstance(row[index], str) for row in rows) for index in range(len(header))]
    formatted = [[format_value(value, digits) for value in row] for row in rows]
    return Table(header, formatted, caption, [*is_text, False].index(False))


def partition_columns(columns: range, widths: Sequence[float], available: float) -> list[list[int]]:
    """Split `columns` into the fewest groups of equal length whose `widths` fit `available`."""
    for count in range(1, len(columns)):
        groups = list(map(list, batched(columns, -(-len(columns) // count), strict=False)))
        if all(sum(widths[index] for index in group) <= available for group in groups):
            return groups
    return [[index] for index in columns] or [[]]


def _wrap_cells(cells: Sequence[str | Value]) -> list[Value]:
    return [cell if isinstance(cell, Value) else Value(cell) for cell in cells]
