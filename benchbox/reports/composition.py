"""A run's report, section by section."""

from collections.abc import Iterable
from dataclasses import replace

from benchbox.reports.caption import build_caption, build_terminal_legend
from benchbox.reports.data_section import build_data_section
from benchbox.reports.document import Document, FigureReference, Notes, Section, Table, build_table
from benchbox.reports.groups import build_group_sections
from benchbox.reports.provenance import build_provenance_section
from benchbox.reports.published import build_published_section
from benchbox.reports.rounds import build_rounds_section
from benchbox.reports.tables import build_interval_table, build_main_table, build_tuning_tables
from benchbox.results.reader import Results
from benchbox.schemas.run_record import AnalysisRecord

MAX_EXPANDED_ROWS, MAX_SUMMARY_NOTICES = 30, 5


def compose_report(
    results: Results,
    figures: Iterable[FigureReference] = (),
    round_figures: Iterable[FigureReference] = (),
) -> Document:
    record = results.record
    main, tuning, details = _build_experiment_sections(results, figures)
    sections = [
        *main,
        build_notes_section("Failures", results.failures),
        build_notes_section("Notices", record.notices),
        build_rounds_section(results, round_figures),
        *tuning,
        *build_group_sections(results),
        build_data_section(record.datasets),
        build_notes_section("Missing data sets", [f"{k}: {v}" for k, v in record.missing.items()]),
        *map(_build_analysis_section, record.analyses),
        build_published_section(results),
        *details,
        build_provenance_section(record),
    ]
    return Document(record.title, [section for section in sections if section.parts])


def compose_summary(results: Results) -> Document:
    """Return what the terminal shows by default: the main table, its legend and any problems."""
    record = results.record
    if results.experiments:
        sections = [Section("", [build_main_table(results, build_terminal_legend(results))])]
    else:
        analyses = map(_build_analysis_section, record.analyses)
        sections = [replace(s, parts=list(filter(_is_short, s.parts))) for s in analyses]
    notices = record.notices[:MAX_SUMMARY_NOTICES]
    if remaining := len(record.notices) - len(notices):
        notices.append(f"{remaining:,} more are in the report.")
    if record.simulation:
        notices.append(
            "The table shows round 0. The simulated rounds are in the report and rounds.csv."
        )
    notices += [f"Data sets not found: {', '.join(record.missing)}."] * bool(record.missing)
    sections += [
        build_notes_section("", notices),
        build_notes_section("Failures", results.failures),
    ]
    return Document(record.title, sections)


def build_notes_section(heading: str, lines: list[str]) -> Section:
    return Section(heading, [Notes(lines)] if lines else [])


def _build_analysis_section(analysis: AnalysisRecord) -> Section:
    parts = [
        build_table(finding.table.columns, finding.table.data, finding.caption)
        if finding.table
        else FigureReference(str(finding.figure), finding.caption)
        for finding in analysis.findings
    ]
    is_long = not all(map(_is_short, parts))
    return Section(f"{analysis.name}: {analysis.dataset}", parts, is_detail=is_long)


def _is_short(part: object) -> bool:
    return not isinstance(part, Table) or len(part.rows) <= MAX_EXPANDED_ROWS


def _build_experiment_sections(
    results: Results, figures: Iterable[FigureReference]
) -> tuple[list[Section], list[Section], list[Section]]:
    """Return the leading, middle and trailing sections that a suite without experiments lacks."""
    if not results.experiments:
        return [], [], []
    selected, trials = build_tuning_tables(results)
    return (
        [Section("", [build_main_table(results, build_caption(results)), *figures])],
        [Section("Tuning", [selected] if selected.rows else [])],
        [
            Section("Intervals and tests", [build_interval_table(results)], is_detail=True),
            Section("Tuning trials", [trials] if trials.rows else [], is_detail=True),
        ],
    )
