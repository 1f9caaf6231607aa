"""The main table for a two-column paper, laid out to fit ACM's `sigconf` format.

A table that is too wide is set in a smaller font, then split into stacked groups of metrics.
"""

import math
from dataclasses import replace
from itertools import batched, starmap

from benchbox.reports.document import PaperTable, Table, Value, partition_columns
from benchbox.reports.renderers.latex import escape_text, render_cell, render_rows

# All lengths are in points.
LINE_WIDTHS = {"column": 241, "page": 506}
FONT_SIZES = {r"\small": 8, r"\footnotesize": 7}
COLUMN_GAP = 8
MAX_LABEL_SHARE, MAX_LINES, HEADER_LINES = 0.6, 50, 3
# Character widths are estimates, so the typeset box is measured too, where graphicx is loaded.
FIT_TO_LINE = (
    r"\ifdefined\resizebox\ifdim\wd0>\linewidth\sbox0{\resizebox{\linewidth}{!}{\usebox0}}\fi\fi"
    "\n"
    r"\centerline{\usebox0}\smallskip"
)


def render_tabular(paper: PaperTable) -> str:
    """Return the bare `tabular`, for a float that the author writes."""
    return _render_tabular(paper.table, paper.caveat) + "\n"


def render_float(paper: PaperTable) -> str:
    """Return a complete float, for `\\input`. A table taller than a page continues in another."""
    table = paper.table
    fits_column = sum(_measure_columns(table, 7)) - COLUMN_GAP <= LINE_WIDTHS["column"]
    width = paper.width or ("column" if fits_column else "page")
    environment = "table" if width == "column" else "table*"
    font, row_height, parts = _fit_table(table, LINE_WIDTHS[width])
    page_rows = min(len(table.rows), max(1, (MAX_LINES - HEADER_LINES) // row_height))
    tabulars = [
        replace(part, rows=rows)
        for part in parts
        for rows in batched(part.rows, page_rows, strict=False)
    ]
    pages = batched(
        tabulars, max(1, MAX_LINES // (page_rows * row_height + HEADER_LINES)), strict=False
    )
    lines = [r"% Needs \usepackage{booktabs}"]
    for number, page in enumerate(pages):
        caption = escape_text(table.caption) + " (continued)" * bool(number)
        lines += [rf"\begin{{{environment}}}", rf"\caption{{{caption}}}"]
        lines += [rf"\label{{{paper.label}}}"] * (not number)
        lines.append(rf"{font}\setlength{{\tabcolsep}}{{{COLUMN_GAP // 2}pt}}")
        for tabular in page:
            lines += [rf"\sbox0{{{_render_tabular(tabular)}", "}%", FIT_TO_LINE]
        legend = escape_text(f"{paper.caveat} {paper.legend}".strip())
        lines += [rf"\parbox{{\linewidth}}{{\centering\footnotesize {legend}\par}}"]
        lines.append(rf"\end{{{environment}}}")
    return "\n".join(lines) + "\n"


def _fit_table(table: Table, line_width: float) -> tuple[str, int, list[Table]]:
    """Return the largest font that needs the fewest groups, the lines per row, and the groups."""
    layouts = []
    for font, size in FONT_SIZES.items():
        widths = _measure_columns(table, size)
        label_width = sum(widths[: table.label_count])
        fitted, row_height = table, 1
        if sum(widths) - COLUMN_GAP > line_width and label_width > MAX_LABEL_SHARE * line_width:
            label_width = MAX_LABEL_SHARE * line_width
            fitted, row_height = _wrap_labels(table, widths, label_width)
        metrics = range(table.label_count, len(widths))
        groups = partition_columns(metrics, widths, line_width + COLUMN_GAP - label_width)
        parts = [_select_columns(fitted, group) for group in groups]
        layouts.append(((len(parts), row_height), font, row_height, parts))
    return min(layouts, key=lambda layout: layout[0])[1:]


def _wrap_labels(table: Table, widths: list[float], available: float) -> tuple[Table, int]:
    """Set the widest label columns as paragraphs, so that all label columns fit `available`.

    Returns the table and the estimated number of lines in its tallest row.
    """
    limit = available
    while sum(min(width, limit) for width in widths[: table.label_count]) > available:
        limit -= 1

    def wrap_cell(index: int, cell: str | Value) -> str | Value:
        if index >= table.label_count or widths[index] <= limit:
            return cell
        value = cell if isinstance(cell, Value) else Value(cell)
        box = rf"\parbox[t]{{{limit - COLUMN_GAP:.0f}pt}}"
        return replace(value, latex=rf"{box}{{\raggedright {render_cell(value)}\strut}}")

    rows = [list(starmap(wrap_cell, enumerate(row))) for row in table.rows]
    return replace(table, rows=rows), math.ceil(1.2 * max(widths[: table.label_count]) / limit)


def _select_columns(table: Table, metrics: list[int]) -> Table:
    indices = [*range(table.label_count), *metrics]
    header, *rows = ([row[index] for index in indices] for row in [table.header, *table.rows])
    return replace(table, header=header, rows=rows)


def _measure_columns(table: Table, font_size: float) -> list[float]:
    """Estimate each column's width, including one gap between columns."""
    rows = [table.header_values, *(row for block in table.group_rows() for row in block)]
    return [
        font_size * max(map(_measure_cell, column)) + COLUMN_GAP
        for column in zip(*rows, strict=True)
    ]


def _measure_cell(value: Value) -> float:
    """Estimate a cell's width in em, for a serif text font."""
    text = value.text + (f"  @{value.deviation}" if value.deviation else "")
    return sum(
        0.29 if c in " .,:-/()fijlrt" else 0.75 if c.isupper() or c in "@mw" else 0.5 for c in text
    )


def _render_tabular(table: Table, caveat: str = "") -> str:
    columns = "l" * table.label_count + "r" * (len(table.header) - table.label_count)
    lines = [rf"\begin{{tabular}}{{@{{}}{columns}@{{\,\,}}}}", *render_rows(table)]
    if caveat:
        cell = rf"\footnotesize {escape_text(caveat)}"
        lines.append(rf"\multicolumn{{{len(columns)}}}{{@{{}}l}}{{{cell}}} \\")
    return "\n".join([*lines, r"\end{tabular}%"])
