"""The files of a run directory that are rendered from its results."""

import re
from collections.abc import Callable
from itertools import count

from benchbox.errors import InputError
from benchbox.reports.composition import compose_report
from benchbox.reports.document import Document
from benchbox.reports.figure_cache import write_figures
from benchbox.reports.paper import build_paper_table
from benchbox.reports.provenance import list_citations
from benchbox.reports.renderers import bibtex, html, latex, latex_table, markdown
from benchbox.results.reader import Results
from benchbox.results.writer import write_csv
from benchbox.runtime.cache import Cache

#: By file name. Each receives the report and the results, and returns the file's content or None.
RENDERERS: dict[str, Callable[[Document, Results], str | None]] = {
    "report.md": lambda report, _: markdown.render_document(report),
    "report.html": lambda report, results: html.render_document(report, results.folder),
    "report.tex": lambda report, _: latex.render_document(report),
    "table.tex": lambda _, r: (
        latex_table.render_float(build_paper_table(r)) if r.experiments else None
    ),
    "tabular.tex": lambda _, r: (
        latex_table.render_tabular(build_paper_table(r)) if r.experiments else None
    ),
    "references.bib": lambda _, results: bibtex.render_references(list_citations(results.record)),
}


def write_reports(results: Results, cache: Cache | None = None) -> None:
    figures = write_figures(results, cache)
    report = compose_report(results, figures.main, figures.rounds)
    try:
        texts = {name: render(report, results) for name, render in RENDERERS.items()}
    except FileNotFoundError as error:
        raise InputError(f"{error.filename} is missing from the run directory.") from None
    for name, text in texts.items():
        if text is not None:
            (results.folder / name).write_text(text, "utf-8")
    frames = {"summary": results.summary, "groups": results.groups, "gaps": results.gaps}
    for name, frame in frames.items():
        if len(frame):
            rows = frame.astype(object).where(frame.notna(), None).to_numpy().tolist()
            write_csv(results.folder / f"{name}.csv", list(frame.columns), rows)
    _write_analysis_tables(results)


def _write_analysis_tables(results: Results) -> None:
    """Write `analyses/LABEL.csv`, with the data set and a number added where names would repeat."""
    record, stems = results.record, set[str]()
    for analysis in record.analyses:
        label = analysis.name + f" {analysis.dataset}" * (len(record.datasets) > 1)
        slug = "-".join(re.findall(r"\w+", label.lower()))[:60] or "table"
        mark = ["simulated"] * record.datasets[analysis.dataset].simulated
        for table in (finding.table for finding in analysis.findings if finding.table):
            stem = next(s for n in count(1) if (s := f"{slug}-{n}" if n > 1 else slug) not in stems)
            stems.add(stem)
            (results.folder / "analyses").mkdir(exist_ok=True)
            rows = ([*row, *[True] * len(mark)] for row in table.data)
            write_csv(results.folder / "analyses" / f"{stem}.csv", [*table.columns, *mark], rows)
