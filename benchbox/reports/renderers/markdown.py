"""A document as GitHub-flavoured Markdown."""

import re
from collections.abc import Iterable

from benchbox.reports.document import Document, FigureReference, Notes, Table, Value, sanitize_text


def render_document(document: Document) -> str:
    chunks = [f"# {escape_text(document.title)}"]
    for section in document.sections:
        chunks += [f"## {escape_text(section.heading)}"] * bool(section.heading)
        chunks += map(_render_part, section.parts)
    return "\n\n".join(chunks) + "\n"


def escape_text(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$#]|^[-+=]|(?<=\d)[.)](?= )", r"\\\g<0>", sanitize_text(text))


def _render_part(part: Table | FigureReference | Notes) -> str:
    match part:
        case Notes(lines):
            return "\n".join(f"- {escape_text(line)}" for line in lines)
        case FigureReference(stem, caption):
            return f"![{escape_text(caption)}]({stem}.png)\n\n{escape_text(caption)}"
    alignment = ["---" if index < part.label_count else "--:" for index in range(len(part.header))]
    rows = [map(_render_cell, row) for block in part.group_rows() for row in block]
    table = map(_render_row, [map(_render_cell, part.header_values), alignment, *rows])
    return "\n\n".join(filter(None, ["\n".join(table), escape_text(part.caption)]))


def _render_row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _render_cell(value: Value) -> str:
    text = f"**{escape_text(value.text)}**" if value.best else escape_text(value.text)
    return text + "†" * value.significant + (f" ± {value.deviation}" if value.deviation else "")
