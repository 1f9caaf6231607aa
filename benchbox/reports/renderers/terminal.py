"""A document for the terminal. A table that is too wide is split by column, never cropped."""

from collections.abc import Iterator

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from benchbox.reports.document import (
    BEST_IS_BOLD,
    Document,
    Notes,
    Table,
    Value,
    partition_columns,
    sanitize_text,
)

GAP = 2


def print_document(document: Document, console: Console) -> None:
    console.print(Text(sanitize_text(document.title), "bold"))
    for section in document.sections:
        parts = [part for part in section.parts if isinstance(part, Table | Notes)]
        if section.is_detail or not parts:
            continue
        if section.heading:
            console.print(Text(f"\n{sanitize_text(section.heading)}", "bold"))
        for part in parts:
            if isinstance(part, Notes):
                for line in part.lines:
                    console.print(Text(f"• {sanitize_text(line)}"))
                continue
            for table in _build_tables(part, console.width):
                console.print("", table, sep="")
            if part.caption:
                caption = part.caption.replace(BEST_IS_BOLD, "* marks the best")
                console.print(Text(f"\n{sanitize_text(caption)}", "dim"))


def _build_tables(table: Table, width: int) -> Iterator[RichTable]:
    first = int(table.blocks)  # a block's name becomes its table's title
    header = [Text(sanitize_text(value.text)) for value in table.header_values]
    for block in table.group_rows():
        for deviation_below in False, True:
            rows = [[_render_value(value, deviation_below) for value in row] for row in block]
            widths = [
                GAP + max(cell_len(line) for text in column for line in text.plain.split("\n"))
                for column in zip(header, *rows, strict=True)
            ]
            if sum(widths[first:]) - GAP <= width:
                break
        available = width + GAP - min(sum(widths[first : table.label_count]), width * 3 // 5)
        for columns in partition_columns(range(table.label_count, len(header)), widths, available):
            title = Text(sanitize_text(block[0][0].text), "bold cyan") if table.blocks else None
            rich_table = RichTable(
                title=title,
                title_justify="left",
                box=box.SIMPLE_HEAD,
                show_edge=False,
                pad_edge=False,
                collapse_padding=True,
                min_width=min(width, len(title or "")),
            )
            labels = range(first, table.label_count)
            for index in labels:
                rich_table.add_column(header[index], overflow="fold")
            for index in columns:
                no_wrap = widths[index] < 26
                rich_table.add_column(
                    header[index], justify="right", overflow="fold", no_wrap=no_wrap
                )
            for row in rows:
                rich_table.add_row(*(row[index] for index in [*labels, *columns]))
            yield rich_table


def _render_value(value: Value, deviation_below: bool) -> Text:
    """Marks precede the value, so that a column's digits stay aligned."""
    marks = "*" * value.best + "†" * value.significant
    text = Text(marks + sanitize_text(value.text), "bold green" if value.best else "")
    if value.deviation:
        text.append(("\n±" if deviation_below else " ±") + value.deviation, "dim")
    return text
