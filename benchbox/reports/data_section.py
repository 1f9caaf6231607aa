"""The section on the data sets' statistics, per fold."""

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime

from benchbox.reports.document import Notes, Section, Table, format_value
from benchbox.schemas.artifacts import SplitSummary
from benchbox.schemas.run_record import DatasetRecord

HEADER = ["dataset", "partition", "rows", "users", "items", "pairs", "days", "density"]
CAPTION = (
    "For validation and test, the users, items and pairs are those of the ground truth. "
    "Density is pairs / (all users × the partition's items)."
)


def build_data_section(datasets: Mapping[str, DatasetRecord]) -> Section:
    summaries = {
        label + f", fold {fold}" * (len(dataset.fold_summaries) > 1): summary
        for label, dataset in datasets.items()
        for fold, summary in enumerate(dataset.fold_summaries)
        if summary
    }
    rows = [
        [
            label,
            name,
            *map(
                format_value, (p.row_count, p.user_count, p.item_count, p.pair_count, p.day_count)
            ),
            format_density(p.pair_count, summary.user_count, p.item_count),
        ]
        for label, summary in summaries.items()
        for name, p in summary.partitions.items()
        if p.row_count
    ]
    notes = [f"{label}: {' '.join(_describe_split(each))}" for label, each in summaries.items()]
    return Section("Data", [Table(HEADER, rows, CAPTION, 2, True), Notes(notes)] if rows else [])


def format_density(pair_count: float, user_count: float, item_count: float) -> str:
    return f"{100 * pair_count / (user_count * item_count):.3g}%" if pair_count else "–"


def _describe_split(summary: SplitSummary) -> Iterator[str]:
    reasons = "; ".join(f"{reason}: {n:,} rows" for reason, n in summary.dropped_rows.items())
    yield (
        f"{summary.rows_read:,} rows read = "
        f"{sum(partition.row_count for partition in summary.partitions.values()):,} used + "
        f"{sum(summary.dropped_rows.values()):,} dropped{f' ({reasons})' * bool(reasons)}."
    )
    excluded = summary.user_count - summary.partitions["test"].user_count
    yield f"{excluded:,} users have no ground truth, and are excluded from per-user metrics."
    if summary.query_counts:
        counts = " and ".join(f"{n:,} {name} queries" for name, n in summary.query_counts.items())
        yield f"Next-item task: {counts}. Metrics are averaged within users, then over users."
    if summary.cut:
        yield f"Cut at {datetime.fromtimestamp(summary.cut, UTC):%Y-%m-%d %H:%M:%S} UTC."
    if overlap := summary.file_overlap:
        yield (
            f"{overlap.shared_pair_count:,} test pairs also occur in the training or validation "
            f"file. {overlap.test_only_user_count:,} users occur only in the test file, and are "
            f"dropped. {overlap.test_only_item_count:,} items occur only there: they stay in the "
            "ground truth, and are never recommended."
        )
