"""Exports a suite's splits for other tools."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from benchbox.errors import ExperimentError, InputError
from benchbox.executors.interface import Failure
from benchbox.results.trec import FileNames
from benchbox.runner.datasets import resolve_devices
from benchbox.runner.state import ExperimentState, Run
from benchbox.runner.tuning import tune_experiments
from benchbox.schemas.system_key import SystemKey
from benchbox.splitting.rows import iterate_rows
from benchbox.splitting.split import Split
from benchbox.suite.configs import PluginConfig
from benchbox.tasks.preparation import get_sorted_log, get_weights
from benchbox.tasks.source import SIMULATED_MARKER, DataSource

BATCH_ROWS = 1 << 20
#: The `events` reader takes a column named `track` for titles.
CSV_HEADERS = {"track": "track_id", "time": "timestamp"}
RECBOLE_PARTITIONS = {"train": "train", "validation": "valid", "test": "test"}
RECBOLE_HEADERS = {
    "user": "user_id:token",
    "item": "item_id:token",
    "count": "count:float",
    "rating": "rating:float",
}


def export_training(run: Run, directory: Path) -> None:
    """Write the files of each data set and fold to a subdirectory of `directory`."""
    # A tuned signal's weights depend on the search, so those searches have to run.
    if tuned := [state for state in run.experiments if state.experiment.signal.tune]:
        resolve_devices(run)
        fixed = [state for state in run.experiments if not state.experiment.signal.tune]
        run = replace(run, experiments=tuned)
        tune_experiments(run)
        run.experiments += fixed
    fold_counts = Counter(dataset.source.config.display_label for dataset in run.datasets)
    names, jobs = FileNames(), []
    roots = {label: directory / names.allocate_name(label) for label in fold_counts}
    for dataset in run.datasets:
        label, fold = dataset.source.config.display_label, dataset.source.config.fold
        if not dataset.split:
            raise ExperimentError(dataset.failure.cause if dataset.failure else label)
        signals = _name_signal_columns(run.get_experiments(dataset))
        output = roots[label] / f"fold-{fold}" if fold_counts[label] > 1 else roots[label]
        task = dataset.source.create_task(_write_split, dataset.split, signals, output)
        jobs.append((dataset, task))
    for result in run.execute("Exporting", jobs):
        if isinstance(result, Failure):
            raise ExperimentError(result.cause)


def _name_signal_columns(states: Sequence[ExperimentState]) -> dict[str, PluginConfig]:
    """Return one column per signal, or one per system where tuning chose different options."""
    by_label: defaultdict[str, dict[SystemKey, PluginConfig]] = defaultdict(dict)
    for state in states:
        signal, system = state.experiment.signal, state.experiment.system
        if isinstance(state.result, Failure):
            raise ExperimentError(f"{system}: {state.result.cause}")
        if state.tuning or not signal.tune:  # a system that is not applicable is never tuned
            by_label[signal.label][system] = signal
    columns = {}
    for label, signals in by_label.items():
        first = next(iter(signals.values()))
        if all(signal.options == first.options for signal in signals.values()):
            columns[label] = first
        else:
            columns |= {str(key._replace(dataset="")): signal for key, signal in signals.items()}
    if reserved := columns.keys() & {"user", "item"}:
        raise InputError(f"the signal label {min(reserved)!r} is an id column. Set another label.")
    return columns


def _write_split(
    source: DataSource, split: Split, signals: Mapping[str, PluginConfig], directory: Path
) -> None:
    directory.mkdir(parents=True)
    _write_training(source, split, signals, directory)
    protocol = source.config.protocol
    log = get_sorted_log(source, not protocol.validation_file)
    for partition, plays, pairs in iterate_rows(log, protocol, directory):
        plays = plays.rename(CSV_HEADERS, strict=False)
        if partition != "validation" or protocol.has_validation:
            _append_rows(directory / "partitions" / f"{partition}.csv", plays)
        # RecBole needs all three files, even if the validation set is empty.
        path = directory / "recbole" / f"recbole.{RECBOLE_PARTITIONS[partition]}.inter"
        _append_rows(path, pairs.rename(RECBOLE_HEADERS, strict=False), "\t")
    for path in [directory, *directory.glob("*/")] if source.info.simulated else []:
        (path / SIMULATED_MARKER).write_text("These files hold simulated data.\n", "utf-8")


def _write_training(
    source: DataSource, split: Split, signals: Mapping[str, PluginConfig], directory: Path
) -> None:
    users, items = split.read_ids("users"), split.read_ids("items")
    rows, columns = split.get_pair_users("train"), split.get_pairs("train")[1]
    configs = list(signals.values())
    weights = {
        name: get_weights(source, split, "train", signals[name], configs) for name in signals
    }
    for start in range(0, len(rows), BATCH_ROWS):
        batch = slice(start, start + BATCH_ROWS)
        ids = {"user": users[rows[batch]], "item": items[columns[batch]]}
        frame = pl.DataFrame(ids | {label: values[batch] for label, values in weights.items()})
        _append_rows(directory / "train.csv", frame)
    candidates = items[np.flatnonzero(split.get_candidates("test"))]
    _append_rows(directory / "candidates.csv", candidates.to_frame("item"))


def _append_rows(path: Path, rows: pl.DataFrame, separator: str = ",") -> None:
    path.parent.mkdir(exist_ok=True)
    with path.open("ab") as file:
        rows.write_csv(file, include_header=not file.tell(), separator=separator)
