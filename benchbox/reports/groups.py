"""The sections on results by group."""

from collections import defaultdict

from benchbox.evaluation.inference import ALPHA
from benchbox.reports.document import Section, Table, Value, format_value
from benchbox.reports.headers import get_header
from benchbox.reports.tables import get_row_labels
from benchbox.results.reader import Results
from benchbox.schemas.groups import GroupingRecord, GroupRecord, GroupValue
from benchbox.schemas.system_key import SystemKey

MAX_SHOWN_GROUPS = 8


def build_group_sections(results: Results) -> list[Section]:
    """Return a section with one table per grouping, and one with the tests of the gaps."""
    groupings = [each for each in results.record.groupings if each.systems]
    gap_tables = (_build_gap_table(results, each) for each in groupings)
    return [
        Section("Groups", [_build_value_table(results, each) for each in groupings]),
        Section("Gaps between groups", [each for each in gap_tables if each.rows], is_detail=True),
    ]


def _build_value_table(results: Results, grouping: GroupingRecord) -> Table:
    record, groups, is_items = results.record, _select_groups(grouping), grouping.axis == "items"
    metrics = list(dict.fromkeys(v.metric for _, each in grouping.systems for v in each.values))
    rows: list[list[str | Value]] = []
    omitted: dict[str, dict[str, None]] = defaultdict(dict)
    for system, estimates in grouping.systems:
        values = {(each.group, each.metric): each for each in estimates.values}
        for group in groups:
            cells = [values.get((group.name, metric)) for metric in metrics]
            shares = (group.share, group.training_share) if is_items else ()
            rows.append(
                [
                    _format_system(results, system),
                    group.name,
                    format_value(group.size),
                    *(format_value(share, record.table.digits) for share in shares),
                    *(_format_estimate(cell, record.table.digits) for cell in cells),
                ]
            )
            for cell in cells:
                if cell and isinstance(cell.interval, str):
                    omitted[cell.interval][cell.metric] = None
    header: list[str | Value] = [
        "System",
        grouping.label,
        *(["Items", "Catalogue share", "Training share"] if is_items else ["Evaluated users"]),
        *(get_header(record, metric) for metric in metrics),
    ]
    caption = [f"{grouping.dataset}: {grouping.axis} by {grouping.label}, with 95% intervals."]
    if len(groups) < len(grouping.groups):
        caption.append(f"The {len(groups)} largest of {len(grouping.groups)}; see groups.csv.")
    caption += [
        f"Where {', '.join(labels)} {'has' if len(labels) == 1 else 'have'} no interval, {reason}."
        for reason, labels in omitted.items()
    ]
    return Table(header, rows, " ".join(caption), 2, True)


def _build_gap_table(results: Results, grouping: GroupingRecord) -> Table:
    names = {group.name for group in _select_groups(grouping)}
    tests = [
        (system, test)
        for system, estimates in grouping.systems
        for test in estimates.gaps
        if {test.group, test.other_group} <= names
    ]
    rows: list[list[str | Value]] = [
        [
            _format_system(results, system),
            f"{test.group} − {test.other_group}",
            test.metric,
            Value(
                format_value(test.gap, results.record.table.digits),
                significant=test.p_holm is not None and test.p_holm < ALPHA,
            ),
            *map(_format_p_value, (test.p, test.p_holm)),
        ]
        for system, test in tests
    ]
    caption = [
        f"{grouping.dataset}: gaps by {grouping.label}. † marks p < {ALPHA}, Holm-corrected over "
        "all systems and pairs of groups within each metric."
    ]
    if grouping.axis == "items":
        caption.append("Relative exposure is the exposure share divided by the catalogue share.")
    else:
        caption.append(
            "A metric of a whole group, such as coverage, depends on the group's size, so its gap "
            "is tested against the gaps between random groups of the same sizes."
        )
    if results.summary["seeds"].min() == 1:
        caption.append("With one seed, a test describes that fitted model.")
    if len(names) < len(grouping.groups):
        caption.append("gaps.csv has the smaller groups too.")
    reasons = dict.fromkeys(test.p for _, test in tests if isinstance(test.p, str))
    caption += [f"Where there is no test, {', or '.join(reasons)}."] * bool(reasons)
    header = ["system", "groups", "metric", "gap", "p", "Holm p"]
    return Table(header, rows, " ".join(caption), 3, True)


def _select_groups(grouping: GroupingRecord) -> list[GroupRecord]:
    if len(grouping.groups) <= MAX_SHOWN_GROUPS:
        return grouping.groups
    return sorted(grouping.groups, key=lambda group: -group.size)[:MAX_SHOWN_GROUPS]


def _format_system(results: Results, system: SystemKey) -> str:
    return " / ".join(filter(None, get_row_labels(results, system)[1:]))


def _format_estimate(estimate: GroupValue | None, digits: int) -> str:
    value = format_value(estimate and estimate.value, digits)
    if not estimate or isinstance(estimate.interval, str):
        return value
    return f"{value} [{', '.join(format_value(limit, digits) for limit in estimate.interval)}]"


def _format_p_value(p: float | str | None) -> str:
    if p is None or isinstance(p, str):
        return format_value(None)
    return "< 0.0001" if p < 1e-4 else format_value(p)
