"""A document as one self-contained HTML page, with navigation and sortable tables."""

import base64
import hashlib
from html import escape
from importlib.resources import files
from pathlib import Path

from benchbox.reports.document import Document, FigureReference, Notes, Section, Table, Value

PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:;
      style-src 'unsafe-inline'; script-src 'sha256-{script_hash}'">
<link rel="icon" href="data:,">
<title>{title}</title>
<style>{style}</style>
<nav aria-label="Sections">{links}</nav>
<main>
<h1>{title}</h1>
{sections}
</main>
<script>{script}</script>
</html>
"""


def render_document(document: Document, directory: Path) -> str:
    """Return the page, with the figures in `directory` embedded."""
    style, script = (
        files(__package__).joinpath(f"report.{kind}").read_text("utf-8") for kind in ("css", "js")
    )
    sections = {f"section-{index}": section for index, section in enumerate(document.sections)}
    return PAGE.format(
        title=escape(document.title),
        style=style,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        links="".join(
            f'<a href="#{anchor}">{escape(section.heading or "Results")}</a>'
            for anchor, section in sections.items()
        ),
        sections="\n".join(_render_section(*entry, directory) for entry in sections.items()),
    )


def _render_section(anchor: str, section: Section, directory: Path) -> str:
    content = "\n".join(_render_part(part, directory) for part in section.parts)
    if not section.heading:
        return f'<section id="{anchor}">{content}</section>'
    summary = f"<summary><h2>{escape(section.heading)}</h2></summary>"
    return f'<details id="{anchor}"{" open" * (not section.is_detail)}>{summary}{content}</details>'


def _render_part(part: Table | FigureReference | Notes, directory: Path) -> str:
    match part:
        case Notes(lines):
            return f"<ul>{''.join(f'<li>{escape(line)}</li>' for line in lines)}</ul>"
        case FigureReference(stem, caption):
            data = base64.b64encode((directory / f"{stem}.png").read_bytes()).decode()
            content = f'<img alt="{escape(caption)}" src="data:image/png;base64,{data}">'
        case Table():
            content = _render_table(part)
    return f"<figure>{content}<figcaption>{escape(part.caption)}</figcaption></figure>"


def _render_table(table: Table) -> str:
    def render_row(tag: str, cells: list[str]) -> str:
        classes = [' class="number"' * (index >= table.label_count) for index in range(len(cells))]
        elements = (f"<{tag}{c}>{cell}</{tag}>" for c, cell in zip(classes, cells, strict=True))
        return f"<tr>{''.join(elements)}</tr>\n"

    head = render_row("th", [f"<button>{escape(v.text)}</button>" for v in table.header_values])
    bodies = []
    for block in table.group_rows():
        # Any row can be sorted to the top, so each has the block's name; the style hides repeats.
        rows = [[block[0][0], *row[1:]] for row in block] if table.blocks else block
        body = "".join(render_row("td", list(map(_render_cell, row))) for row in rows)
        bodies.append(f"<tbody>{body}</tbody>")
    return (
        f"<table{' class="blocks"' * table.blocks}><thead>{head}</thead>{''.join(bodies)}</table>"
    )


def _render_cell(value: Value) -> str:
    text = f"<b>{escape(value.text)}</b>" if value.best else escape(value.text)
    text += "<sup>†</sup>" * value.significant
    return text + (f"<small>&ensp;±{value.deviation}</small>" if value.deviation else "")
