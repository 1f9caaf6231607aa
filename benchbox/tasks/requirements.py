"""Checks, before any event is read, that a data set has the columns that a suite needs."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from benchbox.contracts.hooks import Options
from benchbox.contracts.ranking import Signal
from benchbox.contracts.samples import sample_history, sample_ranking
from benchbox.errors import ExperimentError, InputError, MissingColumnError
from benchbox.runtime.notices import withhold_notices
from benchbox.suite.configs import PluginConfig
from benchbox.tasks.features import get_features
from benchbox.tasks.scoring import resolve_request
from benchbox.tasks.source import DataSource


def check_protocol_columns(source: DataSource) -> list[str]:
    """Return an error message for each column that the protocol needs and the data lacks."""
    protocol, columns = source.config.protocol, source.info.columns
    required = {"user": "every protocol", protocol.item: f'item = "{protocol.item}"'}
    if protocol.needs_time:
        required["time"] = (
            f'split = "{protocol.split}"' if protocol.is_chronological else "since or until"
        )

    def suggest_fix(column: str) -> str:
        advise = source.open_dataset().advise
        advice = advise(column) if advise else f"It has: {', '.join(columns)}."
        if column == "time" and not advise:
            return f'{advice} Without times, use split = "random".'
        return advice + ' Or set item = "track".' * (column == "artist" and "track" in columns)

    return [
        f"data set {source.config.label!r} has no {column} column, which {setting} needs. "
        + suggest_fix(column)
        for column, setting in required.items()
        if column not in columns
    ]


def check_plugin_columns(source: DataSource, configs: Sequence[PluginConfig]) -> list[str]:
    """Call each plugin on a sample with only this data set's columns; return error messages."""
    history = sample_history(4, 6, source.info.columns)

    def call_signal(signal: Signal, options: Options) -> None:
        resolve_request(source.registry, "signal", signal, options)(history)

    checks: dict[str, Callable[[PluginConfig], object]] = {
        "features": partial(get_features, source)
    }
    if not {"time", "track"} <= set(source.info.columns):
        checks["signal"] = lambda config: config(history)
        checks["metric"] = lambda config: config(sample_ranking(4, 6, 3, call_signal))
    messages = [
        f"{config} cannot be used on {source.config.label!r}: the data has no {column} column."
        for config in configs
        for column in config.plugin.about.requires_columns
        if column not in source.info.columns
    ]
    for config in (config for config in configs if config.plugin.kind in checks):
        # Any other error is reported by the plugin's own experiments.
        with (
            withhold_notices(),
            suppress(ExperimentError if config.plugin.kind == "features" else Exception),
        ):
            try:
                checks[config.plugin.kind](config)
            except MissingColumnError as error:
                messages.append(f"{config} cannot be used on {source.config.label!r}: {error}.")
            except InputError as error:
                messages.append(str(error))
    return messages
