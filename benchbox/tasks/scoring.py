"""Calls metrics, and serves the signals and features that they request."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from benchbox.contracts.arrays import FloatArray
from benchbox.contracts.hooks import Kind, Options
from benchbox.contracts.ranking import Ranking, Signal
from benchbox.evaluation.evaluator import Evaluator, validate_metric_values
from benchbox.registry.discovery import Registry
from benchbox.registry.plugin import Plugin
from benchbox.runtime.hashing import hash_values
from benchbox.schemas.artifacts import Partition
from benchbox.splitting.split import Split, map_array
from benchbox.suite.configs import MetricConfig, PluginConfig
from benchbox.tasks.features import align_features
from benchbox.tasks.groupings import PluginInputs, get_plugin_inputs
from benchbox.tasks.preparation import get_weights
from benchbox.tasks.queries import get_queries
from benchbox.tasks.source import DataSource, attribute_errors_to

if TYPE_CHECKING:
    import pandas as pd


def create_evaluator(source: DataSource, split: Split, partition: Partition) -> Evaluator:
    def get_signal(signal: Signal, options: Options) -> FloatArray:
        config = resolve_request(source.registry, "signal", signal, options)
        return get_weights(source, split, partition, config).astype(np.float64)

    def get_features(name: str, options: Options) -> pd.DataFrame:
        config = resolve_request(source.registry, "features", name, options)
        return align_features(source, split, [config])

    inputs: dict[str, PluginInputs] = {}

    def get_inputs(metric: PluginConfig) -> Options:
        if metric.identity not in inputs:
            inputs[metric.identity] = get_plugin_inputs(source, split, metric)
        return inputs[metric.identity]

    queries = get_queries(source, split, partition)
    return Evaluator(queries, _memoize(get_signal), _memoize(get_features), get_inputs)


def load_ranking(evaluator: Evaluator, items_path: Path, k: int) -> Ranking:
    """Return the first k columns of stored recommendations as a ranking."""
    items, scores = (
        map_array(path)[:, :k] for path in (items_path, items_path.with_stem("scores"))
    )
    return evaluator.create_ranking(items, scores=scores)


def resolve_request(registry: Registry, kind: Kind, name: Signal, options: Options) -> PluginConfig:
    """Return the plugin that a metric requests, by name or as a function."""
    plugin = Plugin.wrap(kind, name) if callable(name) else registry.get(kind, name)
    return PluginConfig(plugin, dict(options))


def compute_metric(metric: PluginConfig, ranking: Ranking) -> FloatArray:
    with attribute_errors_to(metric):
        result = metric(ranking, **ranking.data.get_inputs(metric) if metric.inputs else {})
        return validate_metric_values(result, ranking, metric.has_trait("omits_users"))


def hash_metric(source: DataSource, metric: MetricConfig) -> str:
    """A metric may request any signal or features by name, so their code is part of its hash."""
    plugins = [*source.registry.list_plugins("signal"), *source.registry.list_plugins("features")]
    return hash_values(source.hash_config(metric), metric.k, [p.fingerprint for p in plugins])


def _memoize[K, R](function: Callable[[K, Options], R]) -> Callable[[K, Options], R]:
    """Like `functools.cache`, for options that are not hashable."""
    results: dict[tuple[K, str], R] = {}

    def get_result(name: K, options: Options) -> R:
        if (key := (name, repr(options))) not in results:
            results[key] = function(name, options)
        return results[key]

    return get_result
