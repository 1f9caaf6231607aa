"""The works to cite for a run, as BibTeX."""

import re
import unicodedata
from collections.abc import Iterable, Iterator

from benchbox.reports.renderers.latex import escape_text

ENTRY_START = re.compile(r"^(?=@\w+\s*\{)", re.MULTILINE)


def render_references(sources: Iterable[tuple[str, str, str]]) -> str:
    """Return one entry per distinct work.

    Args:
        sources: For each plugin or paper: its name, its citation as text, and its BibTeX entries.
            Without BibTeX, the citation becomes the note of a `@misc` entry.
    """
    users: dict[str, dict[str, None]] = {}
    for name, citation, bibtex in sources:
        for entry in ENTRY_START.split(bibtex) if bibtex else _convert_citation(citation):
            if entry.strip():
                users.setdefault(entry.strip(), {})[name] = None
    chunks, keys = [], set[str]()
    for entry, names in users.items():
        head, comma, fields = entry.partition(",")
        kind, brace, key = head.partition("{")
        while key.lower() in keys:  # BibTeX refuses a repeated key
            key += "b"
        keys.add(key.lower())
        # BibTeX has no comment syntax: an at sign would start an entry.
        comment = re.sub(r"[^\w ,+-]", " ", ", ".join(names))
        chunks.append(f"% {comment}\n{kind}{brace}{key}{comma}{fields}\n")
    return "\n".join(chunks)


def _convert_citation(citation: str) -> Iterator[str]:
    for work in filter(None, citation.split("; ")):
        letters = unicodedata.normalize("NFKD", work).encode("ascii", "ignore").decode()
        author = next(iter(re.findall(r"[A-Za-z]+", letters)), "work")
        years = re.findall(r"\b(?:19|20)\d\d\b", work)[-1:]
        # BibTeX counts escaped braces too, so they are written as commands.
        text = escape_text(work).replace(r"\{", r"\textbraceleft{}")
        text = text.replace(r"\}", r"\textbraceright{}")
        fields = [f"key = {{{author}}}", f"note = {{{text}}}", *(f"year = {{{y}}}" for y in years)]
        yield f"@misc{{{author.lower()}{''.join(years)},\n  {',\n  '.join(fields)},\n}}"
