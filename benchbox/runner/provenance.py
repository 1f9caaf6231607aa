"""From the state of a run to its record."""

import os
import platform
from collections.abc import Iterator
from dataclasses import asdict
from datetime import UTC, datetime
from importlib import metadata
from itertools import groupby
from pathlib import Path

from benchbox.executors.interface import Failure
from benchbox.registry.fingerprints import get_core_fingerprint
from benchbox.runner.sources import describe_commit
from benchbox.runner.state import DatasetState, ExperimentState, Run
from benchbox.runtime import resources
from benchbox.runtime.cache import Cache
from benchbox.runtime.hashing import hash_values
from benchbox.schemas.run_record import (
    FORMAT,
    AnalysisRecord,
    DatasetRecord,
    Environment,
    ExperimentRecord,
    FailureRecord,
    MetricRecord,
    PluginRecord,
    RunRecord,
    SimulationRecord,
    add_usage,
)
from benchbox.suite.configs import PluginConfig, SimulationConfig
from benchbox.tasks.experiments import Evaluation

MIN_EVALUATED_SHARE = 0.1
#: These change which instructions the numerical libraries use, and so how results round.
DISPATCH_VARIABLES = [
    "NUMBA_CPU_NAME",
    "NUMBA_CPU_FEATURES",
    "OPENBLAS_CORETYPE",
    "NPY_DISABLE_CPU_FEATURES",
]


def create_run_record(run: Run, analyses: list[AnalysisRecord]) -> RunRecord:
    suite, core = run.suite, get_core_fingerprint()
    return RunRecord(
        format=FORMAT,
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        name=suite.name,
        title=suite.title,
        environment=Environment(
            benchbox=metadata.version("benchbox-music"),
            core=core.code,
            libraries={"python": platform.python_version()} | core.libraries,
            machine=f"{platform.system()} {platform.machine()}, {resources.get_core_count()} cores",
            commit=describe_commit(suite.directory),
            processor=_describe_processor(),
        ),
        metrics={
            each.label: MetricRecord(
                **dict(create_plugin_record(run.cache, each)),
                k=each.k,
                sign=each.sign,
                help=each.plugin.help.split("\n")[0],
            )
            for each in suite.metrics
        },
        table=suite.table,
        tuning=suite.tuning.model_copy(update={"metrics": [m.label for m in suite.objectives]}),
        figures=suite.figures,
        published=suite.published,
        datasets=create_dataset_records(run.datasets),
        missing=run.missing,
        experiments=[_create_experiment_record(run.cache, state) for state in run.experiments],
        analyses=analyses,
        simulation=_create_simulation_record(run.cache, suite.simulation),
        groupings=run.groupings,
        notices=list(dict.fromkeys([*suite.registry.failures, *run.notices, *_list_notices(run)])),
        **dict(run.statistics),
    )


def create_dataset_records(datasets: list[DatasetState]) -> dict[str, DatasetRecord]:
    records = {}
    for label, group in groupby(datasets, lambda each: each.source.config.display_label):
        folds = list(group)
        config, info = folds[0].source.config, folds[0].source.info
        summaries = [fold.split.entry.metadata if fold.split else None for fold in folds]
        records[label] = record = DatasetRecord(
            **dict(create_plugin_record(folds[0].source.cache, config)),
            licence=config.plugin.about.licence,
            simulated=info.simulated,
            columns=list(info.columns),
            files={},
            protocol=config.base_protocol,
            split_summary=summaries[0],
            fold_summaries=summaries,
            stages={},
        )
        for index, fold in enumerate(folds):
            for name, value in fold.source.info.file_hashes.items():
                # Folds may have files of the same name in different directories.
                is_taken = record.files.get(name, value) != value
                record.files[f"fold {index}: {name}" if is_taken else name] = value
            for stage, usage in fold.usage.items():
                add_usage(record.stages, stage, usage)
    return records


def _create_simulation_record(
    cache: Cache, config: SimulationConfig | None
) -> SimulationRecord | None:
    if not config:
        return None
    choice_model = create_plugin_record(cache, config.choice_model)
    return SimulationRecord.model_validate(dict(config.settings) | {"choice_model": choice_model})


def _describe_processor() -> str:
    from llvmlite import binding

    features = hash_values(binding.get_host_cpu_features().flatten())[:8]
    variables = (f"{name}={os.environ[name]}" for name in DISPATCH_VARIABLES if name in os.environ)
    return " ".join([binding.get_host_cpu_name(), f"(instruction sets {features})", *variables])


def _create_experiment_record(cache: Cache, state: ExperimentState) -> ExperimentRecord:
    experiment, result = state.experiment, state.result
    failures = result.failures if isinstance(result, Evaluation) else {"": result} if result else {}
    return ExperimentRecord(
        system=experiment.system,
        fold=experiment.dataset.fold,
        seed=experiment.seed,
        plugins={
            axis: [create_plugin_record(cache, config) for config in configs]
            for axis, configs in experiment.plugins.items()
        },
        deterministic=experiment.recommender.plugin.about.deterministic,
        uses_seed=experiment.recommender.has_trait("uses_seed"),
        device=experiment.recommender.device,
        history=result.history if isinstance(result, Evaluation) else [],
        series=experiment.series,
        tuning=state.tuning,
        failures={metric: FailureRecord(**asdict(each)) for metric, each in failures.items()},
        stages=state.usage,
    )


def create_plugin_record(cache: Cache, config: PluginConfig) -> PluginRecord:
    def describe_option(value: object) -> object:
        """A file is recorded by name and content, since its path differs between machines."""
        if not isinstance(value, Path):
            return value
        return value.name + (f" ({cache.hash_file_content(value)[:12]})" if value.is_file() else "")

    return PluginRecord(
        name=config.plugin.name,
        options={
            name: describe_option(value)
            for name, value in (config.options | config.input_labels).items()
        },
        origin=config.plugin.origin,
        citation=config.plugin.about.citation,
        bibtex=config.plugin.about.bibtex,
        latex=config.latex,
        code=config.plugin.fingerprint.code,
        definition=config.plugin.fingerprint.definition,
        libraries=config.plugin.fingerprint.libraries,
    )


def _list_notices(run: Run) -> Iterator[str]:
    for dataset in run.datasets:
        if split := dataset.split:
            count, total = split.entry.metadata.partitions["test"].user_count, split.shape[0]
            if count < MIN_EVALUATED_SHARE * total:
                label = dataset.source.config.display_label
                yield f"{label}: only {count:,} of {total:,} users have ground truth."
    signals: dict[tuple[str, str], set[str]] = {}
    for state in run.experiments:
        system = state.experiment.system
        if not state.experiment.recommender.has_trait("uses_weights"):
            signals.setdefault((system.dataset, system.recommender), set()).add(system.signal)
        if state.tuning and not isinstance(state.result, Failure):
            for name in state.tuning.on_edge:
                yield f"{system}: the chosen {name} lies on the edge of its range."
            if count := sum(trial.value is None for trial in state.tuning.trials):
                yield f"{system}: {count} tuning trials failed or had no value."
    for (_, recommender), labels in signals.items():
        if len(labels) > 1:
            yield f"{recommender} ignores weights, so one fit serves all its signals."
