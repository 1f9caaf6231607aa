"""`benchbox data describe`: data set statistics, and plays over time with the cut marked."""

from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path

import numpy as np

from benchbox.contracts.arrays import Array
from benchbox.data.blocks import get_blocks
from benchbox.errors import ExperimentError, InputError
from benchbox.executors.interface import Failure
from benchbox.reports.data_section import build_data_section
from benchbox.reports.document import Document, Notes, Section, Table, format_value
from benchbox.runner.provenance import create_dataset_records
from benchbox.runner.state import Run
from benchbox.tasks.preparation import get_sorted_log
from benchbox.tasks.source import DataSource

DAY, DAY_COUNT = 86_400, 2**32 // 86_400 + 1
BAR_COUNT, BAR_WIDTH = 24, 40


@dataclass
class Timeline:
    label: str
    first_day: int
    rows_by_day: Array
    cut: int | None


def describe_datasets(run: Run) -> tuple[Document, list[Timeline]]:
    datasets = create_dataset_records(run.datasets)
    timed = [data for data in run.datasets if "time" in data.source.info.columns]
    counted = run.execute(
        "Counting days", [(d, d.source.create_task(_count_rows_by_day)) for d in timed]
    )
    for failure in [*(data.failure for data in run.datasets), *counted]:
        if isinstance(failure, Failure):
            raise ExperimentError(failure.cause)
    timelines = []
    for data, by_day in zip(timed, counted, strict=True):
        assert not isinstance(by_day, Failure)
        label, first = data.source.config.display_label, int(np.flatnonzero(by_day)[0])
        summary = datasets[label].split_summary
        timelines.append(
            Timeline(label, first, np.trim_zeros(by_day), summary.cut if summary else None)
        )
    sections = [
        build_data_section(datasets),
        *(Section(t.label, [_build_histogram(t)]) for t in timelines),
    ]
    if run.missing:
        missing = [f"{label}: {how}" for label, how in run.missing.items()]
        sections.append(Section("Missing data sets", [Notes(missing)]))
    return Document(run.suite.title, sections), timelines


def draw_timelines(timelines: list[Timeline], path: Path) -> None:
    from matplotlib.figure import Figure

    from benchbox.runtime import plotting

    if not timelines:
        raise InputError("--figure: none of the data sets has timestamps.")
    with plotting.use_style():
        figure = Figure((7, 2.2 * len(timelines)), layout="constrained")
        for axes, timeline in zip(
            figure.subplots(len(timelines), squeeze=False)[:, 0], timelines, strict=True
        ):
            days = (timeline.first_day + np.arange(len(timeline.rows_by_day))).astype(
                "datetime64[D]"
            )
            axes.fill_between(days, timeline.rows_by_day, step="post")
            axes.set(title=timeline.label, ylabel="rows per day")
            if timeline.cut:
                axes.axvline(np.datetime64(timeline.cut, "s"), color="black", ls="--", label="cut")
                axes.legend()
        figure.savefig(path, dpi=150)


def _count_rows_by_day(source: DataSource) -> Array:
    by_day = np.zeros(DAY_COUNT, np.int64)
    log = get_sorted_log(source)
    log.metadata.require_column("time")
    for block in get_blocks(log):
        by_day += np.bincount(block["time"] // DAY, minlength=DAY_COUNT)
    return by_day


def _build_histogram(timeline: Timeline) -> Table:
    step = -(-len(timeline.rows_by_day) // BAR_COUNT)
    counts = np.add.reduceat(timeline.rows_by_day, np.arange(0, len(timeline.rows_by_day), step))
    edges = (timeline.first_day + step * np.arange(len(counts) + 1)) * DAY
    rows = [
        [
            f"{datetime.fromtimestamp(start, UTC):%Y-%m-%d}",
            "█" * int(np.ceil(BAR_WIDTH * count / counts.max()))
            + " ← cut" * (start <= (timeline.cut or -1) < end),
            format_value(count),
        ]
        for (start, end), count in zip(pairwise(edges.tolist()), counts.tolist(), strict=True)
    ]
    return Table(["from", "", "rows"], rows, f"The whole log, {step} days per bar.", label_count=2)
