"""A document as LaTeX. A table needs `booktabs` and nothing else, under any engine."""

import re
import unicodedata
from dataclasses import replace
from itertools import batched

from benchbox.reports.document import Document, FigureReference, Notes, Table, Value, sanitize_text

SYMBOLS = (
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {character: f"{{{character}}}" for character in "[]*"}  # else a preceding \\ parses them
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "`": r"\textasciigrave{}"}
    | {'"': r"\texttt{\char34}", "–": r"\textendash{}", "—": r"\textemdash{}", "…": r"\dots{}"}
    | {"†": r"$^\dagger$", "±": r"$\pm$", "×": r"$\times$", "−": "$-$", "→": r"$\to$"}
    | {"α": r"$\alpha$", "κ": r"$\kappa$", "τ": r"$\tau$", "λ": r"$\lambda$", "β": r"$\beta$"}
    | {"Δ": r"$\Delta$", "ρ": r"$\rho$", "≥": r"$\geq$", "≤": r"$\leq$", "²": "$^2$"}  # noqa: RUF001
    | {"ß": r"\ss{}", "ø": r"\o{}", "Ø": r"\O{}", "æ": r"\ae{}", "ł": r"\l{}", "\u2019": "'"}
)
ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327", "`'^~\"rvc", strict=True))
PREAMBLE = r"""\documentclass[a4paper]{article}
\usepackage[margin=15mm]{geometry}
\usepackage{array,booktabs,graphicx}
\setlength{\parindent}{0pt}
\sloppy
\begin{document}
"""
PAGE_ROWS = 40
PAGE_CHARACTERS = 120  # that fit across the page, in the tables' small type


def render_document(document: Document) -> str:
    chunks = [PREAMBLE + rf"{{\Large\bfseries {escape_text(document.title)}\par}}"]
    for section in document.sections:
        chunks += [rf"\subsection*{{{escape_text(section.heading)}}}"] * bool(section.heading)
        chunks += map(_render_part, section.parts)
    return "\n\n".join([*chunks, "\\end{document}\n"])


def escape_text(text: str) -> str:
    escaped = "".join(map(_escape_character, unicodedata.normalize("NFC", sanitize_text(text))))
    return re.sub(r"([-',])(?=\1)", r"\1{}", escaped)  # no ligatures


def _escape_character(character: str) -> str:
    if character in SYMBOLS or character.isascii():
        return SYMBOLS.get(character, character)
    match list(unicodedata.normalize("NFD", character)):
        case [letter, accent] if letter.isascii() and accent in ACCENTS:
            return rf"\{ACCENTS[accent]}{{{letter}}}"
    # pdfLaTeX cannot set it, and shows its code point; XeLaTeX and LuaLaTeX get the character.
    return rf"{{\ifdefined\Umathcode {character}\else[U+{ord(character):04X}]\fi}}"


def _render_part(part: Table | FigureReference | Notes) -> str:
    match part:
        case Notes(lines):
            items = "".join(f"\\item {escape_text(line)}\n" for line in lines)
            return f"{{\\small\\begin{{itemize}}\n{items}\\end{{itemize}}}}"
        case FigureReference(stem, caption):
            size = r"width=\linewidth,height=0.4\textheight,keepaspectratio"
            return (
                rf"\begin{{minipage}}{{\linewidth}}\centering\includegraphics[{size}]{{{stem}.pdf}}\par"
                f"\n{{\\small {escape_text(caption)}}}\\end{{minipage}}\\bigskip"
            )
    # One tabular per page: longtable would need a second pass to align its header.
    pages = [replace(part, rows=rows) for rows in batched(part.rows, PAGE_ROWS, strict=False)]
    lines = [r"{\footnotesize\setlength{\tabcolsep}{4pt}"]
    for page in pages or [part]:
        lines.append(rf"\begin{{tabular}}{{{_specify_columns(part)}}}")
        lines += [*render_rows(page), r"\end{tabular}\par\medskip"]
    return "\n".join([*lines, rf"{escape_text(part.caption)}\par}}\medskip"])


def _specify_columns(table: Table) -> str:
    """Return the column specification. Long text columns wrap, and share the remaining width."""
    rows = [table.header_values, *(row for block in table.group_rows() for row in block)]
    widths = [
        max(len(v.text + v.deviation) for v in column) + 2 for column in zip(*rows, strict=True)
    ]
    wrapped = [
        index for index, width in enumerate(widths) if width > 22 and sum(widths) > PAGE_CHARACTERS
    ]
    available = max(
        0.2, 0.95 - (sum(widths) - sum(widths[index] for index in wrapped)) / PAGE_CHARACTERS
    )
    share = available / max(1, sum(widths[index] for index in wrapped))
    return "".join(
        rf">{{\raggedright\arraybackslash}}p{{{share * width:.2f}\linewidth}}"
        if index in wrapped
        else "lr"[index >= table.label_count]
        for index, width in enumerate(widths)
    )


def render_rows(table: Table) -> list[str]:
    """Return the lines inside a `tabular` environment."""
    lines = [r"\toprule", " & ".join(map(render_cell, table.header_values)) + r" \\"]
    for block in table.group_rows():
        lines.append(r"\midrule")
        lines += [" & ".join(map(render_cell, row)) + r" \\" for row in block]
    return [*lines, r"\bottomrule"]


def render_cell(value: Value) -> str:
    text = f"{{{value.latex}}}" if value.latex else escape_text(value.text)
    text = rf"\textbf{{{text}}}" if value.best else text
    mark = r"\rlap{$^\dagger$}" * value.significant
    return (
        text + mark + (rf"\;\,{{\footnotesize$\pm${value.deviation}}}" if value.deviation else "")
    )
