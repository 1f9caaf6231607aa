"""Finding, checking and preparing a suite's data sets."""

import os
from collections.abc import Collection
from pathlib import Path

from benchbox.errors import InputError
from benchbox.executors.interface import Failure
from benchbox.registry.plugin import Plugin
from benchbox.runner.state import DatasetState, ExperimentState, Run
from benchbox.suite.configs import DatasetConfig, PluginConfig, Suite, deduplicate
from benchbox.suite.resolution import DATA_PREFIX
from benchbox.tasks.experiments import prepare_evaluation
from benchbox.tasks.fitting import resolve_device
from benchbox.tasks.preparation import prepare_signals
from benchbox.tasks.requirements import check_plugin_columns, check_protocol_columns
from benchbox.tasks.source import DataSource, inspect_dataset


def get_data_directory(option: str | Path | None) -> Path:
    directory = Path(option or os.environ.get("BENCHBOX_DATA") or "data").expanduser().absolute()
    if option and not directory.is_dir():
        raise InputError(f"--data-dir {option}: no such directory.")
    return directory


def get_dataset_path(dataset: DatasetConfig, data_directory: Path) -> Path:
    return dataset.path or data_directory / dataset.plugin.name


def bind_data_directory(suite: Suite, directory: Path) -> None:
    """Make absolute the paths that start with `$DATA`, and the data sets' default paths."""

    def bind[T](value: T) -> T | Path:
        is_relative = isinstance(value, Path) and value.is_relative_to(DATA_PREFIX)
        return directory.joinpath(*Path(str(value)).parts[1:]) if is_relative else value

    for config in suite.configs:
        config.options = {name: bind(value) for name, value in config.options.items()}
        if isinstance(config, DatasetConfig):
            config.path = bind(get_dataset_path(config, directory))


def describe_acquisition(plugin: Plugin) -> str:
    command = f"Run: benchbox data fetch {plugin.name}" if plugin.about.downloads else ""
    return " ".join(filter(None, [plugin.about.source, command]))


def find_datasets(run: Run, data_dir: str | Path | None) -> None:
    """Inspect the data sets, and raise `InputError` if any cannot serve the suite."""
    configs, directory = run.suite.datasets, get_data_directory(data_dir)
    errors = _inspect_datasets(run, [each for each in configs if not each.demo])
    if not (run.datasets or errors or data_dir or os.environ.get("BENCHBOX_DATA")):
        errors = _inspect_datasets(run, [each for each in configs if each.demo])
    if not (run.datasets or errors):
        missing = [f"{label}: {advice}" for label, advice in run.missing.items()]
        errors = [f"None of the suite's data sets is in {directory}.", *missing]
    datasets = [each for each in run.datasets if not each.failure]
    jobs = [
        (d, d.source.create_task(check_protocol_columns)) for d in datasets if _needs_split(run, d)
    ]
    jobs += [
        (d, d.source.create_task(check_plugin_columns, _list_inputs(run, d))) for d in datasets
    ]
    for result in run.execute("Checking data", jobs):
        errors += [] if isinstance(result, Failure) else result
    if errors:
        raise InputError(*dict.fromkeys(errors))


def prepare_datasets(run: Run) -> None:
    datasets = [each for each in run.datasets if not each.failure and _needs_split(run, each)]
    tuned = {
        state.dataset
        for state in run.experiments
        if state.experiment.search_space or state.experiment.recommender.has_trait("stops_early")
    }
    jobs = [(each, each.source.create_task(prepare_evaluation, each in tuned)) for each in datasets]
    results = run.execute("Preparing data", jobs)
    if errors := [r.cause for r in results if isinstance(r, Failure) and r.kind != "cell"]:
        raise InputError(*dict.fromkeys(errors))
    for dataset, result in zip(datasets, results, strict=True):
        if isinstance(result, Failure):
            dataset.failure = result
        else:
            dataset.split, dataset.test_rows = result
    for state in run.experiments:
        state.result = state.dataset.failure


def resolve_devices(run: Run) -> None:
    """A worker names each recommender's device, since that may import a large library."""
    states = [
        s for s in run.experiments if s.is_pending and s.experiment.recommender.plugin.about.device
    ]
    configs = deduplicate(state.experiment.recommender for state in states)
    jobs = [(states[0], states[0].dataset.source.create_task(resolve_device, c)) for c in configs]
    for config, result in zip(configs, run.execute("Finding devices", jobs), strict=True):
        if isinstance(result, Failure):
            raise InputError(result.cause)
        config.device = result


def compute_signals(run: Run) -> None:
    jobs = []
    for dataset in run.datasets:
        pending = (state.experiment for state in run.get_experiments(dataset) if state.is_pending)
        used = (each.signal for each in pending if each.recommender.has_trait("uses_weights"))
        if dataset.split and (signals := deduplicate(each for each in used if not each.tune)):
            task = dataset.source.create_task(prepare_signals, dataset.split, signals)
            jobs.append((dataset, task))
    run.execute("Computing signals", jobs)


def _inspect_datasets(run: Run, configs: list[DatasetConfig]) -> list[str]:
    """Add the data sets that are present to `run`, and return error messages for the others."""
    datasets = [DatasetState(DataSource(run.cache, run.suite.registry, c)) for c in configs]
    results = run.execute(
        "Finding data", [(d, d.source.create_task(inspect_dataset)) for d in datasets]
    )
    errors = []
    for config, dataset, result in zip(configs, datasets, results, strict=True):
        if not isinstance(result, Failure):
            dataset.source.info, config.simulated = result, result.simulated
            choose_item_column(config, result.columns)
        elif result.kind == "cell":
            dataset.failure = result
        else:
            advice = describe_acquisition(config.plugin) if result.kind == "missing" else ""
            if result.kind == "missing" and config.optional:
                run.missing[config.label] = advice or result.cause
            else:
                errors.append(f"{result.cause} {advice}".strip())
            continue
        run.datasets.append(dataset)
        experiments = (each for each in run.suite.experiments if each.dataset is config)
        run.experiments += (ExperimentState(each, dataset) for each in experiments)
    if partial := {each.source.config.label for each in run.datasets} & run.missing.keys():
        errors += (f"data set {label!r}: some folds' files are missing." for label in partial)
    return errors


def _list_inputs(run: Run, dataset: DatasetState) -> list[PluginConfig]:
    """Return the signals, features and metrics that will be computed from a data set."""
    configs = [c for state in run.get_experiments(dataset) for c in state.experiment.configs]
    for analysis in run.suite.analyses:
        if analysis.applies_to(dataset.source.config):
            configs += [*analysis.signals, *analysis.features]
    return deduplicate([*configs, *run.suite.metrics])


def _needs_split(run: Run, dataset: DatasetState) -> bool:
    analyses = (each for each in run.suite.analyses if each.applies_to(dataset.source.config))
    return bool(run.suite.experiments) or any(each.signals for each in analyses)


def choose_item_column(config: DatasetConfig, columns: Collection[str]) -> None:
    """A log with a generic `item` column needs no `protocol.item`."""
    is_default = "item" not in config.base_protocol.model_fields_set
    if "item" in columns and "artist" not in columns and (is_default or "track" not in columns):
        config.protocol = config.protocol.model_copy(update={"item": "item"})
        config.base_protocol = config.base_protocol.model_copy(update={"item": "item"})
