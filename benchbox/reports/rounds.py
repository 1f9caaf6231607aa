"""The report's section on a feedback loop."""

from collections.abc import Iterable

from benchbox.reports.document import (
    FigureReference,
    Section,
    Table,
    format_options,
    format_value,
)
from benchbox.reports.headers import get_header
from benchbox.results.reader import Results


def build_rounds_section(results: Results, figures: Iterable[FigureReference]) -> Section:
    if not (simulation := results.record.simulation) or results.rounds.empty:
        return Section("", [])
    keys, digits = [*results.row_axes, "metric"], results.record.table.digits
    means = results.rounds.pivot_table("value", keys, "round", sort=False, dropna=False).dropna(
        how="all"
    )
    numbers = list(dict.fromkeys([0, 1, simulation.rounds // 2, simulation.rounds]))
    rows = [
        [*labels, get_header(results.record, metric), *(format_value(v, digits) for v in values)]
        for (*labels, metric), *values in means[numbers].itertuples()
    ]
    model = simulation.choice_model
    caption = (
        f"Rounds after 0 are simulated: users see {simulation.k} items and choose by {model.name} "
        f"({format_options(model.options)}), with a refit every {simulation.refit_every}. Values "
        "are means over seeds and folds, against the original test set and popularity."
    )
    header = [*keys, *(f"round {number}" for number in numbers)]
    return Section(
        "Simulated feedback loop", [Table(header, rows, caption, len(keys), True), *figures]
    )
