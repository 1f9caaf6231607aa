"""From the state of a run to the files of its directory."""

import shutil
from collections.abc import Iterator
from dataclasses import asdict
from itertools import groupby
from pathlib import Path

import numpy as np
import polars as pl

from benchbox.contracts.arrays import BoolArray, IntArray
from benchbox.data.ordering import find_key_indices
from benchbox.evaluation.evaluator import compute_mean
from benchbox.executors.interface import Failure
from benchbox.results.writer import RowGroup, write_csv, write_parquet, write_record
from benchbox.runner.provenance import create_run_record
from benchbox.runner.sources import save_sources
from benchbox.runner.state import ExperimentState, Run
from benchbox.schemas.run_record import (
    GROUP_ROUND_COLUMNS,
    ROUND_COLUMNS,
    VALUE_COLUMNS,
    AnalysisRecord,
    FailureRecord,
)
from benchbox.splitting.split import Split
from benchbox.tasks.experiments import Evaluation, TestRows


def save_run(run: Run, directory: Path) -> None:
    """Write the values, the record and the analyses, which are all that reports read."""
    rows = (
        (*_get_key(state).values(), metric.label, *_get_value(state, metric.label))
        for state in run.experiments
        for metric in run.suite.metrics
    )
    write_csv(directory / "results.csv", VALUE_COLUMNS, rows)
    if run.suite.simulation:
        for name, columns in ("rounds", ROUND_COLUMNS), ("group_rounds", GROUP_ROUND_COLUMNS):
            write_csv(directory / f"{name}.csv", columns, _iterate_rounds(run, columns))
    save_sources(run.suite, directory)
    write_record(directory, create_run_record(run, list(_save_analyses(run, directory))))


def save_rows(run: Run, directory: Path) -> None:
    """Write the Parquet files."""
    write_parquet(directory, "per_user", _iterate_user_values(run))
    write_parquet(directory, "lists", _iterate_recommendations(run))
    write_parquet(directory, "truth", _iterate_ground_truth(run))
    write_parquet(directory, "item_names", _iterate_item_names(run))


def _get_key(state: ExperimentState) -> dict[str, str | int]:
    experiment = state.experiment
    return experiment.system._asdict() | {"fold": experiment.dataset.fold, "seed": experiment.seed}


def _get_value(state: ExperimentState, label: str) -> tuple[float | None, str]:
    if state.result is None:
        return None, "not applicable"
    if isinstance(state.result, Failure) or label in state.result.failures:
        return None, "failed"
    value = compute_mean(state.result.scores[label])
    return (None, "no value") if np.isnan(value) else (value, "ok")


def _iterate_rounds(run: Run, columns: list[str]) -> Iterator[list[object]]:
    for state in run.experiments:
        for each in state.rounds:
            if bool(each.grouping) == ("grouping" in columns):
                value = None if np.isnan(each.value) else each.value
                row = _get_key(state) | each._asdict() | {"value": value}
                yield [row[column] for column in columns]


def _iterate_user_values(run: Run) -> Iterator[RowGroup]:
    for state in run.experiments:
        if isinstance(state.result, Evaluation) and (rows := state.dataset.test_rows):
            evaluated = np.flatnonzero(np.bincount(rows.users, np.diff(rows.ground_truth[0])))
            users = state.split.read_ids("users")[evaluated]
            for label, values in state.result.scores.items():
                if values.ndim:
                    key = _get_key(state) | {"metric": label}
                    yield key, pl.DataFrame({"user": users, "value": values}).drop_nans("value")


def _iterate_recommendations(run: Run) -> Iterator[RowGroup]:
    for state in run.experiments:
        if isinstance(state.result, Evaluation) and (rows := state.dataset.test_rows):
            path = state.result.recommendations
            items, scores = np.load(path), np.load(path.with_stem("scores"))
            indices, ranks = np.nonzero(items >= 0)
            recommended = items[indices, ranks]
            columns = _identify_rows(state.split, rows, indices) | {
                "rank": ranks + 1,
                "item": state.split.read_ids("items")[recommended],
                "score": scores[indices, ranks],
                "hit": _find_hits(rows, indices, recommended),
            }
            yield _get_key(state), pl.DataFrame(columns)


def _iterate_ground_truth(run: Run) -> Iterator[RowGroup]:
    for dataset in run.datasets:
        if (split := dataset.split) and (rows := dataset.test_rows):
            config, (indices, items) = dataset.source.config, _list_ground_truth_pairs(rows)
            columns = _identify_rows(split, rows, indices) | {
                "item": split.read_ids("items")[items]
            }
            yield {"dataset": config.display_label, "fold": config.fold}, pl.DataFrame(columns)


def _iterate_item_names(run: Run) -> Iterator[RowGroup]:
    for label, folds in groupby(run.datasets, lambda each: each.source.config.display_label):
        if frames := [pl.read_parquet(d.item_names, glob=False) for d in folds if d.item_names]:
            yield {"dataset": label}, pl.concat(frames).unique("item", maintain_order=True)


def _list_ground_truth_pairs(rows: TestRows) -> tuple[IntArray, IntArray]:
    """Return each pair's row index and item."""
    starts, items = rows.ground_truth
    return np.repeat(np.arange(len(rows.users)), np.diff(starts)), items


def _find_hits(rows: TestRows, indices: IntArray, items: IntArray) -> BoolArray:
    relevant_rows, relevant_items = _list_ground_truth_pairs(rows)
    relevant_keys = np.sort(relevant_rows << 32 | relevant_items)
    return find_key_indices(relevant_keys, indices << 32 | items) >= 0


def _identify_rows(split: Split, rows: TestRows, indices: IntArray) -> dict[str, object]:
    """Return each row's user id, and its number among that user's rows."""
    numbers = np.arange(len(rows.users)) - np.searchsorted(rows.users, rows.users)
    return {"user": split.read_ids("users")[rows.users[indices]], "query": numbers[indices]}


def _save_analyses(run: Run, directory: Path) -> Iterator[AnalysisRecord]:
    figure_count = 0
    for dataset in run.datasets:
        for analysis, result in dataset.analyses:
            record = AnalysisRecord(
                name=analysis.label, dataset=dataset.source.config.display_label, findings=[]
            )
            if isinstance(result, Failure):
                record.failure = FailureRecord(**asdict(result))
            else:
                record.findings = result.metadata.findings
                for finding in (finding for finding in record.findings if finding.figure):
                    figure_count += 1
                    (directory / "analyses").mkdir(exist_ok=True)
                    cached, finding.figure = finding.figure, f"analyses/figure-{figure_count}"
                    for suffix in "png", "pdf":
                        target = directory / f"{finding.figure}.{suffix}"
                        shutil.copy(result.directory / f"{cached}.{suffix}", target)
            yield record
