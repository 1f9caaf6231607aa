"""Loading a suite. All its validation errors are reported together, before any data is read."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from benchbox.registry.discovery import Registry
from benchbox.schemas.suite import (
    FigureSettings,
    PublishedSettings,
    SuiteSettings,
    TableSettings,
    TuningSettings,
    coerce_list,
)
from benchbox.suite.combinations import validate_combination
from benchbox.suite.configs import AnalysisConfig, MetricConfig, Suite, deduplicate
from benchbox.suite.expansion import expand_blocks
from benchbox.suite.files import find_suite, read_toml
from benchbox.suite.labels import assign_labels
from benchbox.suite.published import read_published
from benchbox.suite.references import (
    filter_experiments,
    validate_metric_references,
    validate_system_references,
)
from benchbox.suite.resolution import PluginResolver
from benchbox.suite.simulation import resolve_simulation
from benchbox.suite.validation import TOP_LEVEL_KEYS, ValidationErrors

type SuiteSource = str | Path | Mapping[str, Any]


def load_suite(source: SuiteSource, only: Sequence[str] = ()) -> Suite:
    """Return the suite at a path, of a shipped name or in a dict, filtered by `only`."""
    if isinstance(source, Mapping):
        suite = _validate_suite(source, "suite", ValidationErrors("suite"), Path.cwd())
    else:
        path = find_suite(source)
        errors = ValidationErrors(str(path))
        suite = _validate_suite(read_toml(path), path.stem, errors, path.absolute().parent)
        suite.text = path.read_text("utf-8-sig")
    if not only:
        return suite
    experiments = filter_experiments(suite.experiments, only)
    return replace(
        suite, datasets=deduplicate(e.dataset for e in experiments), experiments=experiments
    )


def _validate_suite(
    source: Mapping[str, Any], name: str, errors: ValidationErrors, directory: Path
) -> Suite:
    raw = errors.validate_keys(source, TOP_LEVEL_KEYS, "")
    plain = {key: raw[key] for key in SuiteSettings.model_fields if key in raw}
    settings = errors.validate_model(SuiteSettings, plain, "") or SuiteSettings()
    paths = {directory / path.expanduser(): None for path in settings.plugins}
    for path in (path for path in paths if not path.is_file()):
        errors.add("plugins", f"{path} does not exist.")
    resolver = PluginResolver(Registry.from_paths(filter(Path.is_file, paths)), errors, directory)
    datasets, experiments = expand_blocks(raw, resolver)
    are_experiments_valid, error_count = not errors, len(errors)
    metrics = _resolve_metrics(resolver.expand_sweeps(raw.get("metrics", []), "metrics"), resolver)
    if not raw.get("metrics") and (experiments or not raw.get("analysis")):
        errors.add("metrics", 'missing. Name at least one, e.g. metrics = ["ndcg@10"].')
    are_metrics_valid = len(errors) == error_count
    analyses = [
        analysis
        for number, entry in enumerate(
            resolver.expand_sweeps(raw.get("analysis", []), "analysis"), 1
        )
        if (analysis := _resolve_analysis(entry, f"analysis {number}", resolver))
    ]
    table = errors.validate_model(TableSettings, raw.get("table", {}), "table") or TableSettings()
    tuning = errors.validate_model(TuningSettings, raw.get("tuning", {}), "tuning")
    figures = [
        figure
        for number, entry in enumerate(coerce_list(raw.get("figure", [{}])), 1)
        if (figure := errors.validate_model(FigureSettings, entry, f"figure {number}"))
    ]
    published = None
    if "published" in raw:
        parsed = errors.validate_model(PublishedSettings, raw["published"], "published")
        published = read_published(parsed, resolver) if parsed else None
    tuning = tuning or TuningSettings()
    objectives = _find_objectives(tuning.metrics, metrics, resolver) if are_metrics_valid else []
    for experiment in experiments:
        validate_combination(experiment, metrics + objectives, len(objectives) > 1, errors)
    simulation = None
    if "simulation" in raw:
        simulation = resolve_simulation(raw["simulation"], datasets, metrics, resolver)
    suite = Suite(
        name=name,
        title=name if settings.title is None else settings.title,
        directory=directory,
        registry=resolver.registry,
        datasets=datasets,
        experiments=experiments,
        metrics=metrics,
        analyses=analyses,
        simulation=simulation,
        table=table,
        tuning=tuning,
        objectives=objectives,
        figures=figures,
        published=published,
        timeout=settings.timeout,
    )
    # A reference to an invalid entry would only repeat that entry's error.
    if are_experiments_valid:
        validate_system_references(suite, errors)
    if are_metrics_valid:
        validate_metric_references(suite, errors)
    errors.raise_if_any()
    return suite


def _resolve_metrics(entries: list[Any], resolver: PluginResolver) -> list[MetricConfig]:
    metrics = [metric for each in entries if (metric := resolver.resolve_metric(each, "metrics"))]
    assign_labels(metrics)
    labels = [metric.label for metric in metrics]
    for duplicate in {label for label in labels if labels.count(label) > 1}:
        resolver.errors.add("metrics", f"{duplicate!r} is listed twice.")
    return metrics


def _find_objectives(
    names: list[str], metrics: list[MetricConfig], resolver: PluginResolver
) -> list[MetricConfig]:
    """Return the metrics to tune for: by default the first. They need not be in the table."""
    by_label = {metric.label: metric for metric in metrics}
    found = [
        by_label.get(name) or resolver.resolve_metric(name, "tuning.metrics") for name in names
    ]
    assign_labels(objectives := [metric for metric in found if metric])
    return objectives or metrics[:1]


def _resolve_analysis(entry: Any, location: str, resolver: PluginResolver) -> AnalysisConfig | None:
    axes = ["dataset", "signal", "features"]
    table = resolver.expand_entry(entry, location)
    table = resolver.errors.validate_keys(table, axes, location, allow_extra=True)
    datasets = [str(name) for name in coerce_list(table.pop("dataset", []))]
    signals = resolver.resolve_all("signal", table.pop("signal", []), f"{location}, signal")
    features = resolver.resolve_all("features", table.pop("features", []), f"{location}, features")
    if not (config := resolver.resolve("analysis", table, location)):
        return None
    swept = (f"{name}={config.options[name]}" for name in config.swept)
    config.label = " ".join([config.label or config.default_label, *swept])
    return AnalysisConfig(**vars(config), datasets=datasets, signals=signals, features=features)
