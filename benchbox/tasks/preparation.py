"""From a data set to matrices: encoded events, sorted log, split and weights, each cached.

A step requests the previous one only when it has to be built, so a cached run reads no events.
"""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np

from benchbox.contracts.arrays import FloatArray
from benchbox.errors import ExperimentError, InputError
from benchbox.runtime.cache import CacheEntry
from benchbox.schemas.artifacts import EventsSummary, LogSummary, Partition, SplitSummary
from benchbox.schemas.protocol import Protocol
from benchbox.splitting.matrices import build_split
from benchbox.splitting.queries import build_queries
from benchbox.splitting.split import Split, map_array
from benchbox.splitting.weights import compute_weights
from benchbox.suite.configs import PluginConfig
from benchbox.tasks.source import DataSource, attribute_errors_to


def get_encoded_events(source: DataSource) -> CacheEntry[EventsSummary]:
    def build_entry(directory: Path) -> EventsSummary:
        from benchbox.data.ingestion import ingest_events

        with source.measure_stage("read"):
            datasets = source.open_partitions()
            with attribute_errors_to(source.config):
                summary = ingest_events(datasets, source.config.label, directory)
            if source.hash_files(*datasets.values()) != source.info.file_hashes:
                raise InputError(f"{source.path} changed while it was read. Run again.")
            return summary

    return source.cache.get_or_build(source.make_key("events"), build_entry, EventsSummary)


def get_sorted_log(source: DataSource, merge_validation: bool = True) -> CacheEntry[LogSummary]:
    """Return the sorted log. `merge_validation` turns a validation file into training rows."""
    item = source.config.protocol.item

    def build_entry(directory: Path) -> LogSummary:
        from benchbox.data.sorting import sort_events

        events = get_encoded_events(source)
        with source.measure_stage("sort"):
            return sort_events(events, item, directory, merge_validation)

    key = source.make_key("log", item, merge_validation)
    return source.cache.get_or_build(key, build_entry, LogSummary)


def make_split_key(source: DataSource, protocol: Protocol) -> str:
    settings = protocol.model_dump(exclude={"day", "refit"})
    return source.make_key("split", settings, protocol.fold, protocol.validation_file)


def get_split(source: DataSource, protocol: Protocol) -> Split:
    def build_entry(directory: Path) -> SplitSummary:
        log = get_sorted_log(source, not protocol.validation_file)
        try:
            with source.measure_stage("split"):
                summary = build_split(log, protocol, directory)
                if protocol.task == "next-item":
                    split = Split(CacheEntry(directory, summary), protocol)
                    return build_queries(get_encoded_events(source), split)
                return summary
        except InputError as error:
            raise InputError(f"data set {source.config.label!r}: {error}") from None

    key = make_split_key(source, protocol)
    return Split(source.cache.get_or_build(key, build_entry, SplitSummary), protocol)


def make_signal_key(
    source: DataSource, split: Split, partition: Partition, signal: PluginConfig
) -> str:
    split_key, day = split.entry.directory.name, split.protocol.day
    return source.make_key("signal", split_key, day, partition, source.hash_config(signal))


def get_weights(
    source: DataSource,
    split: Split,
    partition: Partition,
    signal: PluginConfig,
    other_signals: Sequence[PluginConfig] = (),
) -> FloatArray:
    """Return a signal's weights. `other_signals` are computed in the same pass, and cached."""
    key = make_signal_key(source, split, partition, signal)
    results: dict[str, FloatArray | Exception] = {}

    def save_weights(weights: FloatArray, directory: Path) -> None:
        np.save(directory / "weights.npy", weights)

    def build_entry(directory: Path) -> None:
        others = {make_signal_key(source, split, partition, each): each for each in other_signals}
        uncached = {name: each for name, each in others.items() if not source.cache.contains(name)}
        log = get_sorted_log(source, not split.protocol.validation_file)
        with source.measure_stage("signals"):
            results.update(compute_weights(log, split, partition, uncached | {key: signal}))
        with attribute_errors_to(signal):
            if isinstance(weights := results.pop(key), Exception):
                raise weights
        save_weights(weights, directory)

    try:
        return map_array(source.cache.get_or_build(key, build_entry).directory / "weights.npy")
    finally:
        for other_key, weights in results.items():
            if not isinstance(weights, Exception):
                source.cache.get_or_build(other_key, partial(save_weights, weights))


def prepare_splits(source: DataSource, needs_validation: bool) -> Split:
    """Return the final split. The tuning split is built now too, so that its errors come early."""
    split = get_split(source, source.config.protocol.get_final_protocol())
    if needs_validation:
        get_split(source, source.config.protocol.get_tuning_protocol())
    return split


def prepare_signals(source: DataSource, split: Split, signals: Sequence[PluginConfig]) -> None:
    """Compute all signals in one pass. One that fails here fails again in its own experiments."""
    for signal in signals:
        with suppress(ExperimentError):
            get_weights(source, split, "train", signal, signals)
