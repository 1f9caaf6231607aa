"""A run's values beside a paper's, where the data is the paper's, and the paper's claims."""

from collections.abc import Iterator

from benchbox.evaluation.inference import ALPHA
from benchbox.reports.data_section import format_density
from benchbox.reports.document import Notes, Section, Table, format_value
from benchbox.reports.headers import get_header
from benchbox.reports.tables import get_row_labels, index_summary
from benchbox.results.claims import evaluate_claim, get_plugin_names
from benchbox.results.reader import Results
from benchbox.schemas.artifacts import PARTITIONS, SplitSummary
from benchbox.schemas.run_record import DatasetRecord, PublishedRecord, PublishedRow

#: The relative difference up to which a data set's sizes count as the published ones.
SIZE_TOLERANCE = 0.1


def build_published_section(results: Results) -> Section:
    if not (published := results.record.published):
        return Section("", [])
    datasets = results.record.datasets
    sizes = {row["dataset"]: row for row in published.accounts}
    mismatches = {label: _find_mismatch(d, sizes.get(d.name)) for label, d in datasets.items()}
    matching = [label for label, mismatch in mismatches.items() if not mismatch]
    notes = [f"Source: {published.citation}."]
    notes += [f"{label} is not comparable: {why}." for label, why in mismatches.items() if why]
    parts: list[Table | Notes] = [Notes(notes)]
    if matching:
        rows = [
            row
            for label in matching
            for row in _compare_sizes(label, datasets[label], sizes[datasets[label].name])
        ]
        parts.append(_compare_values(results, published, matching))
        parts.append(Table(["dataset", "size", "this run", "published"], rows, "", 2, True))
    parts += _compare_findings(results, published, matching)
    parts += [Notes(published.notes)] * bool(published.notes and len(parts) > 1)
    names = {
        label: label if label in matching or dataset.simulated else f"{label} (other data)"
        for label, dataset in datasets.items()
    }
    claims = [
        [
            claim.text,
            ", ".join(names[label] for label in result.datasets) or "–",
            result.verdict + f" ({result.details})" * bool(result.details),
        ]
        for claim in published.claim
        for result in evaluate_claim(results, claim)
    ]
    caption = f"Paired tests at p < {ALPHA}, Holm-corrected within a claim's data set and metric."
    parts += [Table(["claim", "dataset", "verdict"], claims, caption, 3)] * bool(claims)
    return Section("Comparison with the paper", parts)


def _find_mismatch(dataset: DatasetRecord, published: PublishedRow | None) -> str | None:
    """Return the reason why `dataset` is not the paper's data, if there is one."""
    if dataset.simulated:
        return "it is simulated"
    if not published:
        return "the paper did not use it"
    if not (sizes := _get_sizes(dataset.split_summary)):
        return "it could not be prepared"
    for name in "users", "train_items", "train_pairs":
        size, expected = sizes[name], published.get(name)
        if _differs(size, expected):
            return f"it has {size:,} {name.replace('_', ' ')}, and the paper's had {expected:,.0f}"
    return None


def _get_sizes(summary: SplitSummary | None) -> dict[str, int]:
    """Return the sizes under the column names of `published.accounts`, such as `train_items`."""
    if not summary:
        return {}
    pair_count = sum(partition.pair_count for partition in summary.partitions.values())
    return {"users": summary.user_count, "pairs": pair_count} | {
        f"{name}_{unit}s": getattr(partition, f"{unit}_count")
        for name, partition in summary.partitions.items()
        for unit in ("row", "user", "item", "pair", "day")
    }


def _compare_values(results: Results, published: PublishedRecord, datasets: list[str]) -> Table:
    digits, rows = results.record.table.digits, []
    # Padding a published value with zeros would overstate its precision.
    decimals = max(
        (len(str(row["value"]).partition(".")[2]) for row in published.values), default=0
    )
    for system, by_metric in index_summary(results).items():
        names = get_plugin_names(results, system)._asdict()
        values = {
            row["metric"]: row["value"]
            for row in published.values
            if all((row[axis] or "") == name for axis, name in names.items() if axis in row)
        }
        if values and system.dataset in datasets:
            cells = [
                _format_pair(row.mean, values.get(m), digits, decimals)
                for m, row in by_metric.items()
            ]
            rows.append([*get_row_labels(results, system), *cells])
    header = [get_header(results.record, c) for c in (*results.row_axes, *results.record.metrics)]
    return Table(header, rows, "This run (published).", len(results.row_axes), True)


def _compare_findings(
    results: Results, published: PublishedRecord, matching: list[str]
) -> Iterator[Table]:
    """Yield the analyses' tables that have a published counterpart on the same data.

    A published table with an `items` column depends on the items alone, not on the log's size.
    """
    used = {row["dataset"] for row in published.accounts}
    for analysis in results.record.analyses:
        dataset = results.record.datasets[analysis.dataset]
        for finding in analysis.findings if dataset.name in used and not dataset.simulated else []:
            if not (expected := published.tables.get(finding.caption)) or not finding.table:
                continue
            columns, data = finding.table.columns, finding.table.data
            if "items" in expected[0] and "items" in columns and data:
                is_same = not _differs(data[0][columns.index("items")], expected[0]["items"])
            else:
                is_same = analysis.dataset in matching
            by_label = {next(iter(row.values())): row for row in expected}
            rows = [
                [str(label)]
                + [
                    _format_pair(value, by_label.get(label, {}).get(name.lower()), 3)
                    if name.lower() in expected[0]
                    else format_value(value, 3)
                    for name, value in zip(columns[1:], values, strict=True)
                ]
                for label, *values in data
            ]
            caption = f"{finding.caption}, {analysis.dataset}: this run (published)."
            yield from [Table(columns, rows, caption)] * is_same


def _differs(size: object, published: object) -> bool:
    if not isinstance(size, int | float) or not isinstance(published, int | float):
        return False
    return abs(size - published) > SIZE_TOLERANCE * published


def _format_pair(measured: object, published: object, digits: int, decimals: int = 3) -> str:
    digits = 0 if isinstance(measured, int) else digits
    return f"{format_value(measured, digits)} ({format_value(published, min(digits, decimals))})"


def _compare_sizes(
    label: str, dataset: DatasetRecord, published: PublishedRow
) -> Iterator[list[str]]:
    measured = _get_sizes(dataset.split_summary)
    expected = {name: size for name, size in published.items() if isinstance(size, int | float)}
    for name, size in expected.items():
        yield [label, name.replace("_", " "), format_value(measured.get(name)), f"{size:,.0f}"]
    for partition in PARTITIONS:
        names = [f"{partition}_pairs", "users", f"{partition}_items"]
        if expected.keys() >= {*names}:
            densities = (format_density(*(s[name] for name in names)) for s in (measured, expected))
            yield [label, f"{partition} density", *densities]
