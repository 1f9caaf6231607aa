"""The section on a run's provenance, and its citations."""

from collections.abc import Iterator

from benchbox.reports.document import Notes, Section, Table, format_options
from benchbox.schemas.run_record import (
    PluginRecord,
    ResourceUsage,
    RunRecord,
    add_usage,
)


def list_citations(record: RunRecord) -> Iterator[tuple[str, str, str]]:
    """Yield the name, citation and BibTeX of each plugin, and of the paper that is reproduced."""
    yield from ((plugin.name, plugin.citation, plugin.bibtex) for plugin in _list_plugins(record))
    if record.published:
        yield "published values", record.published.citation, record.published.bibtex


def _list_plugins(record: RunRecord) -> list[PluginRecord]:
    return [
        *record.datasets.values(),
        *(p for each in record.experiments for plugins in each.plugins.values() for p in plugins),
        *record.metrics.values(),
    ]


def build_provenance_section(record: RunRecord) -> Section:
    environment, plugins = record.environment, _list_plugins(record)
    libraries = environment.libraries | {k: v for p in plugins for k, v in p.libraries.items()}
    notes = [
        f"Run at {record.created} by benchbox {environment.benchbox} "
        f"on {environment.machine}{f' ({environment.processor})' * bool(environment.processor)}.",
        f"Libraries: {', '.join(f'{name} {version}' for name, version in libraries.items())}.",
    ]
    if seeds := sorted({experiment.seed for experiment in record.experiments}):
        notes.append(f"Seeds: {', '.join(map(str, seeds))}.")
    for label, dataset in record.datasets.items():
        files = [f"{name} ({digest[:12]})" for name, digest in dataset.files.items()]
        listed = ", ".join(files[:5]) + f" and {len(files) - 5:,} more" * (len(files) > 5)
        details = [f"Files, with XXH3 hashes: {listed}" * bool(files), dataset.licence]
        notes += [f"{label}: {'. '.join(filter(None, details))}."] * any(details)
    cited: dict[str, dict[str, None]] = {}
    for plugin in plugins:
        cited.setdefault(plugin.citation, {})[plugin.name] = None
    notes += [f"Cite for {', '.join(names)}: {text}." for text, names in cited.items() if text]
    rows = dict.fromkeys((p.name, format_options(p.options), p.origin, p.code[:8]) for p in plugins)
    table = Table(["plugin", "options", "origin", "code"], list(rows), label_count=4)
    header = ["dataset", "stage", "seconds", "peak MiB"]
    caption = "Summed over experiments. A stage that was loaded from the cache is absent."
    usage = Table(header, list(_sum_resource_usage(record)), caption, 2, True)
    return Section("Provenance", [Notes(notes), table, usage], is_detail=True)


def _sum_resource_usage(record: RunRecord) -> Iterator[list[str]]:
    for label, dataset in record.datasets.items():
        total: ResourceUsage = {}
        experiments = (each.stages for each in record.experiments if each.system.dataset == label)
        for stages in dataset.stages, *experiments:
            for stage, usage in stages.items():
                add_usage(total, stage, usage)
        for stage, usage in total.items():
            yield [label, stage, f"{usage.seconds:,.2f}", f"{usage.peak_bytes / 2**20:,.0f}"]
