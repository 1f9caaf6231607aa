"""The main table, and the tables of intervals and tuning."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from benchbox.evaluation.inference import ALPHA
from benchbox.reports.document import Table, Value, format_options, format_value
from benchbox.reports.headers import get_header
from benchbox.reports.statistics import describe_intervals
from benchbox.results.reader import Results
from benchbox.schemas.run_record import OptionValues, Trial, TuningRecord
from benchbox.schemas.system_key import AXES, SystemKey

STATUS_MARKS = {"failed": "failed", "not applicable": "n/a", "no value": "–"}


class SummaryRow(NamedTuple):
    """The columns of `Results.summary` that reports show."""

    status: str
    seeds: int
    mean: float
    spread: float
    low: float
    high: float
    p: float
    p_holm: float


@lru_cache(1)
def index_summary(results: Results) -> dict[SystemKey, dict[str, SummaryRow]]:
    """Return the summary by system and metric. Systems are grouped by the table's row axes."""
    rows: dict[SystemKey, dict[str, SummaryRow]] = {}
    indexed = results.summary.set_index([*AXES, "metric"])[list(SummaryRow._fields)]
    for (*system, metric), *values in indexed.itertuples(name=None):
        rows.setdefault(SystemKey(*system), {})[metric] = SummaryRow(*values)
    ranks: dict[tuple[str, ...], int] = {}

    def get_sort_key(system: SystemKey) -> list[int]:
        labels = get_row_labels(results, system)
        return [ranks.setdefault(tuple(labels[: n + 1]), len(ranks)) for n in range(len(labels))]

    return {system: rows[system] for system in sorted(rows, key=get_sort_key)}


def get_row_labels(results: Results, system: SystemKey) -> list[str]:
    return [getattr(system, axis) for axis in results.row_axes]


def build_main_table(results: Results, caption: str) -> Table:
    metrics, digits, summary = results.record.metrics, results.record.table.digits, results.summary
    signed = summary["mean"] * summary["metric"].map(lambda metric: metrics[metric].sign)
    best = signed.groupby([summary["dataset"], summary["metric"]]).max().to_dict()

    def format_cell(dataset: str, metric: str, row: SummaryRow) -> Value:
        if row.status != "ok":
            return Value(STATUS_MARKS[row.status])
        return Value(
            format_value(row.mean, digits),
            format_value(row.spread, digits) if row.seeds > 1 else "",
            best=row.mean * metrics[metric].sign == best[dataset, metric],
            significant=row.p_holm < ALPHA,
        )

    rows: list[list[str | Value]] = [
        [*get_row_labels(results, s), *(format_cell(s.dataset, m, by_metric[m]) for m in metrics)]
        for s, by_metric in index_summary(results).items()
    ]
    header = [get_header(results.record, column) for column in (*results.row_axes, *metrics)]
    return Table(header, rows, caption, len(results.row_axes), True)


def build_interval_table(results: Results) -> Table:
    rows = [
        [
            *get_row_labels(results, system),
            metric,
            *(format_value(v, results.record.table.digits) for v in (row.mean, row.low, row.high)),
            *("< 0.0001" if p < 1e-4 else format_value(p) for p in (row.p, row.p_holm)),
        ]
        for system, by_metric in index_summary(results).items()
        for metric, row in by_metric.items()
        if row.status == "ok"
    ]
    header = [*results.row_axes, "metric", "mean", "low", "high", "p", "Holm p"]
    return Table(header, rows, describe_intervals(results), len(results.row_axes) + 1, True)


def build_tuning_tables(results: Results) -> tuple[Table, Table]:
    """Return the table of selected options, and the table of all trials."""
    record = results.record
    objectives = record.tuning.metrics or list(record.metrics)[:1]
    has_folds = any(experiment.fold for experiment in record.experiments)

    def format_row(system: SystemKey, fold: int, trial: Trial, is_bold: bool) -> list[str | Value]:
        padded: Sequence[float | None] = [trial.value, *[None] * (len(objectives) - 1)]
        values = trial.values or padded
        return [
            *get_row_labels(results, system),
            *[str(fold)] * has_folds,
            _format_trial(trial.options),
            *(Value(format_value(value, record.table.digits), best=is_bold) for value in values),
        ]

    selected = []
    # The members of a Pareto set share one search.
    searches: dict[tuple[SystemKey, int, str], list[TuningRecord]] = {}
    for system in index_summary(results):
        experiments = results.experiments[system]
        for fold, tuning in {e.fold: e.tuning for e in experiments if e.tuning}.items():
            trial = next(trial for trial in tuning.trials if trial.options == tuning.chosen)
            selected.append([*format_row(system, fold, trial, False), f"{len(tuning.trials):,}"])
            owner = experiments[0].series if len(objectives) > 1 else None
            searches.setdefault((owner or system, fold, repr(tuning.trials)), []).append(tuning)
    trials = [
        format_row(system, fold, trial, any(trial.options == each.chosen for each in members))
        for (system, fold, _), members in searches.items()
        for trial in members[0].trials
    ]
    axes = results.row_axes + ["fold"] * has_folds
    rule = "The Pareto set of" if len(objectives) > 1 else "Selected by"
    caption = f"{rule} {' and '.join(objectives)} on the validation set, with the first seed."
    trial_caption = "On the validation set, in the order of the search. Selected trials are bold."
    return (
        Table([*axes, "selected", *objectives, "trials"], selected, caption, len(axes) + 1, True),
        Table([*axes, "options", *objectives], trials, trial_caption, len(axes) + 1, True),
    )


def _format_trial(options: OptionValues) -> str:
    return format_options({name.partition(".")[2]: value for name, value in options.items()})
