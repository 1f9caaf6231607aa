"""The figures of a feedback loop: each metric by round, overall and by group."""

import math
from collections.abc import Iterator
from itertools import batched, count, cycle

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from benchbox.reports.document import (
    FigureReference,
    sanitize_text,
)
from benchbox.reports.headers import get_header
from benchbox.results.reader import Results
from benchbox.runtime import plotting
from benchbox.schemas.system_key import AXES

LINE_STYLES = ["-", "--", ":", "-."]
MAX_PANELS, MAX_GROUPS = 6, 6


def draw_round_figures(results: Results) -> Iterator[FigureReference]:
    """Save, for each data set, a figure of all users and one for each grouping."""
    if not results.record.simulation:
        return
    overall = results.rounds.assign(grouping="", group="")
    frame, numbers = pd.concat([overall, results.group_rounds]).dropna(subset="value"), count(1)
    for (dataset, grouping), rows in frame.groupby(["dataset", "grouping"], sort=False):
        sizes = {
            group.name: group.size
            for each in results.record.groupings
            if (each.dataset, each.label) == (dataset, grouping)
            for group in each.groups
        }
        groups = sorted(rows["group"].unique(), key=lambda name: -sizes.get(name, 0))
        scope = f", by {grouping}" if grouping else ""
        if len(groups) > MAX_GROUPS:
            scope += f" (its {MAX_GROUPS} largest groups; group_rounds.csv has all)"
        rows = rows[rows["group"].isin(groups[:MAX_GROUPS])]
        for metrics in batched(rows["metric"].unique(), MAX_PANELS, strict=False):
            stem = f"figures/rounds-{next(numbers)}"
            (results.folder / "figures").mkdir(exist_ok=True)
            with plotting.use_style():
                figure = _draw_panels(results, rows[rows["metric"].isin(metrics)])
                plotting.save_figure(figure, results.folder / stem, simulated=True)
            yield FigureReference(stem, f"{dataset}: each metric by simulated round{scope}.")


def _draw_panels(results: Results, rows: pd.DataFrame) -> Figure:
    """Line styles distinguish systems. Colours distinguish groups, or systems if there is none."""
    axes_names = [axis for axis in AXES if rows[axis].nunique() > 1] or ["recommender"]
    rows = rows.assign(system=rows[axes_names].agg(" / ".join, axis=1))
    has_groups, metrics = rows["group"].any(), rows["metric"].unique()
    colours = dict(zip(rows["group" if has_groups else "system"].unique(), cycle(plotting.COLOURS)))
    styles = dict(
        zip(rows["system"].unique(), zip(cycle(LINE_STYLES), cycle(plotting.MARKERS)), strict=False)
    )
    is_wide = any(settings.width == "page" for settings in results.record.figures)
    width = plotting.WIDTHS["page" if is_wide else "column"]
    column_count = min(3, len(metrics)) if is_wide else 1 + (len(metrics) > 3)
    row_count, handles = math.ceil(len(metrics) / column_count), {}
    line_count = len(rows.groupby(["system", "group"]))
    figure = Figure((width, 1.5 * row_count + 0.3 + 0.13 * line_count), layout="constrained")
    for number, metric in enumerate(metrics, 1):
        axes = figure.add_subplot(row_count, column_count, number)
        for (system, group), line in rows[rows["metric"] == metric].groupby(
            ["system", "group"], sort=False
        ):
            means, (style, marker) = line.groupby("round")["value"].mean(), styles[system]
            # The space keeps matplotlib from hiding a label that starts with an underscore.
            label = " " + sanitize_text(f"{group}: {system}" if group else str(system))[:52]
            [handles[label]] = axes.plot(
                means, style, c=colours[group or system], lw=1, marker=marker, ms=3, markevery=0.25
            )
        axes.set(xlabel="round", title=sanitize_text(get_header(results.record, metric).text))
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    legend_columns = max(1, int(width / (max(map(plotting.measure_text, handles)) + 0.5)))
    figure.legend(handles.values(), handles, loc="outside upper center", ncols=legend_columns)
    return figure
