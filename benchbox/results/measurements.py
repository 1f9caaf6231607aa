"""The values of a run that `compare` reads: of the table, of groups and of a feedback loop."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

from benchbox.results.differences import get_simulation_settings
from benchbox.results.reader import Results
from benchbox.results.summary import KEYS, average_folds
from benchbox.schemas.system_key import SystemKey

#: A system, and a metric's label followed by any group or round.
type MeasurementKey = tuple[SystemKey, str]


@dataclass(frozen=True)
class Measurement:
    value: float = math.nan
    status: str = "absent"
    #: The label of the suite's metric. Empty for the metrics of item groups.
    metric: str = ""
    #: 1 if higher is better, -1 if lower is better, and 0 if neither is.
    sign: int = 1
    #: What must be equal for two measurements to answer the same question.
    definition: object = None
    seed_values: list[float] = field(default_factory=list)
    #: Half the width of the 95% interval.
    margin: float = math.nan
    #: Whether `per_user.parquet` may have the values behind it.
    is_in_table: bool = False


def index_measurements(results: Results, last_round: int) -> dict[MeasurementKey, Measurement]:
    return dict(
        [*_read_table(results), *_read_groups(results), *_read_round(results, last_round)],
    )


def _read_table(results: Results) -> Iterator[tuple[MeasurementKey, Measurement]]:
    seed_values = average_folds(results.values).groupby(KEYS).agg(list).to_dict()
    rows = results.summary[[*KEYS, "mean", "status", "low", "high"]].itertuples(index=False)
    for *labels, metric, mean, status, low, high in rows:
        system = SystemKey(*labels)
        sign, definition = _describe_metric(results, system, metric)
        seeds, margin = seed_values[*labels, metric], (high - low) / 2
        measurement = Measurement(mean, status, metric, sign, definition, seeds, margin, True)
        yield (system, metric), measurement


def _read_groups(results: Results) -> Iterator[tuple[MeasurementKey, Measurement]]:
    for grouping in results.record.groupings:
        sizes = {group.name: group.size for group in grouping.groups}
        for system, each in ((s, each) for s, result in grouping.systems for each in result.values):
            metric = each.metric if grouping.axis == "users" else ""
            sign, definition = _describe_metric(results, system, metric)
            low, high = (math.nan,) * 2 if isinstance(each.interval, str) else each.interval
            measurement = Measurement(
                math.nan if each.value is None else each.value,
                "no value" if each.value is None else "ok",
                metric,
                0 if not metric and each.metric.startswith("exposure-share") else sign,
                (definition, sizes[each.group]),
                margin=(high - low) / 2,
            )
            yield (system, f"{each.metric}, {grouping.label} = {each.group}"), measurement


def _read_round(results: Results, number: int) -> Iterator[tuple[MeasurementKey, Measurement]]:
    settings = get_simulation_settings(results) | {"rounds": number}
    by_seed = average_folds(results.rounds[results.rounds["round"] == number])
    rows = by_seed.groupby(KEYS, sort=False).agg(list).reset_index().itertuples(index=False)
    for *labels, metric, seeds in rows:
        system, mean = SystemKey(*labels), sum(seeds) / len(seeds)
        sign, definition = _describe_metric(results, system, metric)
        status = "no value" if math.isnan(mean) else "ok"
        measurement = Measurement(mean, status, metric, sign, (definition, settings), seeds)
        yield (system, f"{metric}, round {number}"), measurement


def _describe_metric(results: Results, system: SystemKey, label: str) -> tuple[int, object]:
    """Return the metric's sign, and its definition together with the split."""
    folds = results.record.datasets[system.dataset].fold_summaries
    digests = [fold and fold.digest for fold in folds]
    if metric := results.record.metrics.get(label):
        return metric.sign, (digests, metric.name, metric.k, metric.options)
    return 1, digests
