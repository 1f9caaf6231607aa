"""Figures of a run's results, at the width of a paper's column or page."""

import math
import textwrap
from collections.abc import Iterator, Sequence
from itertools import batched, cycle
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from benchbox.contracts.arrays import FloatArray
from benchbox.evaluation.pareto import find_pareto_set
from benchbox.reports.document import FigureReference, sanitize_text
from benchbox.reports.headers import get_header
from benchbox.reports.statistics import list_omissions
from benchbox.reports.tables import SummaryRow, get_row_labels, index_summary
from benchbox.results.reader import Results
from benchbox.runtime import plotting
from benchbox.schemas.run_record import RunRecord
from benchbox.schemas.suite import FigureSettings
from benchbox.schemas.system_key import NO_RERANKER, SystemKey

# Lengths are in inches.
MIN_PANEL_WIDTH, MAX_HEIGHT, LINE_HEIGHT = 0.9, 8, 0.12
MAX_ROWS, MAX_CHARACTERS = 30, 32


class Point(NamedTuple):
    """One system in a figure."""

    label: str
    values: dict[str, SummaryRow]
    is_baseline: bool
    #: The label of the system's sweep or Pareto set, or else its own.
    series: str


def draw_figures(results: Results) -> Iterator[FigureReference]:
    """Save each figure of each data set under `figures/`."""
    record, summary, number = results.record, index_summary(results), 0
    baselines, omissions = set(results.baselines.values()), list_omissions(results)
    for label, dataset in record.datasets.items():
        points = [
            Point(
                _format_label(results, system),
                values,
                system in baselines,
                _format_label(results, results.experiments[system][0].series or system),
            )
            for system, values in summary.items()
            if system.dataset == label
        ]
        for settings in record.figures if points else []:
            draw = {"intervals": _draw_interval_pages, "tradeoff": draw_tradeoff}[settings.kind]
            with plotting.use_style():
                for figure, caption in draw(points, settings, record):
                    number += 1
                    (results.folder / "figures").mkdir(exist_ok=True)
                    stem = f"figures/{settings.kind}-{number}"
                    plotting.save_figure(figure, results.folder / stem, dataset.simulated)
                    yield FigureReference(stem, " ".join([f"{label}: {caption}.", *omissions]))


def _draw_interval_pages(
    points: list[Point], settings: FigureSettings, record: RunRecord
) -> Iterator[tuple[Figure, str]]:
    width = plotting.WIDTHS[settings.width or "column"]
    for page in batched(points, MAX_ROWS, strict=False):
        # Manual layout: a layout engine would double the reporting time of a small run.
        labels = [_wrap_label(point.label) for point in page]
        margin = min(0.15 + max(map(plotting.measure_text, labels)), width - MIN_PANEL_WIDTH)
        heights = np.array([LINE_HEIGHT * (label.count("\n") + 1.15) for label in labels])
        positions, row_height = heights.cumsum() - heights / 2, heights.sum() + 0.46
        max_columns = max(1, int((width - margin) / MIN_PANEL_WIDTH))
        panel_count = max_columns * max(1, int(MAX_HEIGHT / row_height))
        for metrics in batched(settings.metrics or record.metrics, panel_count, strict=False):
            row_count = math.ceil(len(metrics) / max_columns)
            column_count = math.ceil(len(metrics) / row_count)
            step, height = (width - margin) / column_count, row_height * row_count + 0.1
            figure = Figure((width, height))
            for index, metric in enumerate(metrics):
                row, column = divmod(index, column_count)
                left, bottom = margin + column * step, height - (row + 1) * row_height + 0.24
                box = left / width, bottom / height, (step - 0.2) / width, heights.sum() / height
                axes, colour = figure.add_axes(box), plotting.COLOURS[0]
                mean, low, high = _get_intervals(page, metric)
                faces = ["white" if point.is_baseline else colour for point in page]
                axes.hlines(positions, low, high, color=colour)
                axes.scatter(mean, positions, 16, faces, edgecolors=colour, zorder=3)
                axes.set_title(sanitize_text(get_header(record, metric).text), y=1, pad=3)
                axes.set_ylim(heights.sum(), 0)
                axes.set_yticks(*((positions, labels) if column == 0 else ([],)))
                axes.xaxis.set_major_locator(MaxNLocator(2 if step < 1.5 else 4))
                axes.margins(x=0.1)
            hollow = "; the baseline has a hollow marker" * any(p.is_baseline for p in page)
            yield figure, f"means and 95% intervals{hollow}"


def draw_tradeoff(
    points: list[Point], settings: FigureSettings, record: RunRecord
) -> Iterator[tuple[Figure, str]]:
    """Yield a figure with one panel per metric, in which each series is one curve."""
    against = settings.against or next(iter(record.metrics))
    metrics = [m for m in settings.metrics or record.metrics if m != against] or [against]
    curves: dict[str, list[int]] = {}
    for index, point in enumerate(points):
        curves.setdefault(point.series, []).append(index)
    labels = list(map(_wrap_label, curves))
    width = plotting.WIDTHS[settings.width or "column"]
    legend_columns = max(1, int(width / (max(map(plotting.measure_text, labels)) + 0.45)))
    legend_lines = math.ceil(sum(label.count("\n") + 1.2 for label in labels) / legend_columns)
    column_count = min(len(metrics), 3 if settings.width == "page" else 1)
    row_count = math.ceil(len(metrics) / column_count)
    height = min(2 * row_count + 0.4 + LINE_HEIGHT * legend_lines, MAX_HEIGHT)
    figure = Figure(
        (width, max(height, row_count + LINE_HEIGHT * legend_lines)), layout="constrained"
    )
    x, x_low, x_high = _get_intervals(points, against)
    for number, metric in enumerate(metrics, 1):
        axes = figure.add_subplot(row_count, column_count, number)
        y, y_low, y_high = _get_intervals(points, metric)
        signed = np.c_[x * record.metrics[against].sign, y * record.metrics[metric].sign]
        front = (signed[:, None] == signed[find_pareto_set(signed)]).all(axis=2).any(axis=1)
        axes.hlines(y, x_low, x_high, "0.85", lw=0.8, zorder=1)
        axes.vlines(x, y_low, y_high, "0.85", lw=0.8, zorder=1)
        axes.plot(np.sort(x[front]), y[front][np.argsort(x[front])], ":", color="0.3", lw=1)
        handles = []
        styles = zip(curves.values(), cycle(plotting.MARKERS), cycle(plotting.COLOURS))
        for indices, marker, colour in styles:
            line = marker + "-" * (len(indices) > 1)
            handles += axes.plot(x[indices], y[indices], line, c=colour, mfc="white", ms=4.5, lw=1)
            filled = [index for index in indices if front[index]]
            axes.plot(x[filled], y[filled], marker, c=colour, ms=4.5)
        axes.set_xlabel(sanitize_text(get_header(record, against).text))
        axes.set_ylabel(sanitize_text(get_header(record, metric).text))
        axes.xaxis.set_major_locator(MaxNLocator(5))
    # The space keeps matplotlib from hiding a label that starts with an underscore.
    entries = [f" {label}" for label in labels]
    figure.legend(handles, entries, loc="outside upper center", ncols=legend_columns)
    yield figure, "filled markers on the dotted line are the Pareto front; bars are 95% intervals"


def _format_label(results: Results, system: SystemKey) -> str:
    labels = get_row_labels(results, system)[1:]
    return " / ".join(label for label in labels if label not in {"", NO_RERANKER}) or NO_RERANKER


def _wrap_label(label: str) -> str:
    return textwrap.fill(sanitize_text(label), MAX_CHARACTERS, max_lines=3, placeholder="…")


def _get_intervals(points: Sequence[Point], metric: str) -> FloatArray:
    """Return an array of shape (3, points): the means, lower bounds and upper bounds."""
    rows = (point.values[metric] for point in points)
    return np.array([(row.mean, row.low, row.high) for row in rows]).T
