"""The main table as a paper shows it: no constant columns, a short legend and raw LaTeX labels."""

import re
from collections import Counter
from dataclasses import replace

from benchbox.reports.caption import build_paper_legend
from benchbox.reports.document import PaperTable, Value
from benchbox.reports.headers import get_header
from benchbox.reports.renderers.latex import escape_text
from benchbox.reports.tables import build_main_table, index_summary
from benchbox.results.reader import Results
from benchbox.schemas.system_key import SystemKey


def build_paper_table(results: Results) -> PaperTable:
    record, systems = results.record, list(index_summary(results))
    table = build_main_table(results, record.table.caption or record.title)
    axes = [axis for axis in results.row_axes if len({getattr(s, axis) for s in systems}) > 1]
    axes = axes or ["recommender"]
    columns = [_build_label_column(results, systems, axis) for axis in axes]
    table = replace(
        table,
        header=[*(get_header(record, axis) for axis in axes), *table.header[table.label_count :]],
        rows=[
            [*labels, *row[table.label_count :]]
            for *labels, row in zip(*columns, table.rows, strict=True)
        ],
        label_count=len(axes),
        blocks=axes[0] == "dataset",
    )
    simulated = [label for label, dataset in record.datasets.items() if dataset.simulated]
    scope = f": {', '.join(simulated)}" * (len(simulated) < len(record.datasets))
    return PaperTable(
        table,
        label=record.table.label or f"tab:{re.sub('[^A-Za-z0-9_]+', '-', record.name)}",
        width=record.table.width,
        legend=build_paper_legend(results, axes),
        caveat=f"Simulated data{scope}." * bool(simulated),
    )


def _build_label_column(results: Results, systems: list[SystemKey], axis: str) -> list[Value]:
    latex = {getattr(system, axis): _get_latex(results, system, axis) for system in systems}
    counts = Counter(latex.values())
    for label, raw in latex.items():
        if raw and counts[raw] > 1:  # the systems of a sweep share one entry, and differ in options
            latex[label] = raw + escape_text("".join(re.findall(r" (?:\w+=\S+|#\d+)", label)))
    return [Value(getattr(system, axis), latex=latex[getattr(system, axis)]) for system in systems]


def _get_latex(results: Results, system: SystemKey, axis: str) -> str | None:
    if axis == "dataset":
        return results.record.datasets[system.dataset].latex
    plugins = results.experiments[system][0].plugins.get(axis, [])
    if not any(plugin.latex for plugin in plugins):
        return None
    return "+".join(plugin.latex or escape_text(plugin.name) for plugin in plugins)
