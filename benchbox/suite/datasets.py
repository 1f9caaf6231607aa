"""From a suite's `dataset` entries to configurations: paths, predefined splits and folds."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from benchbox.schemas.artifacts import PARTITIONS, Partition
from benchbox.schemas.protocol import Protocol
from benchbox.schemas.suite import coerce_list
from benchbox.suite.configs import DatasetConfig, PartitionFiles
from benchbox.suite.resolution import PluginResolver
from benchbox.suite.validation import RawTable


def resolve_dataset(
    entry: Any, protocol: RawTable, location: str, protocol_location: str, resolver: PluginResolver
) -> DatasetConfig | None:
    errors = resolver.errors
    table = resolver.expand_entry(entry, location)
    table = errors.validate_keys(table, PARTITIONS, location, allow_extra=True)
    plugin = resolver.find_plugin("dataset", dict(table), location)
    own_options = plugin.options if plugin else {}
    entries = {p: coerce_list(table.pop(p)) for p in PARTITIONS if p in table.keys() - own_options}
    defaults = {"split": "predefined"} if entries else {}
    parsed = errors.validate_model(Protocol, defaults | protocol, protocol_location)
    if parsed and (parsed.split == "predefined") != bool(entries):
        errors.add(location, 'train and test files go with split = "predefined", and only with it.')
    parsed = (parsed or Protocol()).model_copy(update={"validation_file": "validation" in entries})

    def resolve_files(overrides: Any) -> DatasetConfig | None:
        options = table | (
            dict(overrides) if isinstance(overrides, Mapping) else {"path": overrides}
        )
        if not isinstance(path := options.pop("path", None), str | Path | None):
            errors.add(f"{location}.path", f"expected a path, got {path!r}.")
        elif config := resolver.resolve("dataset", options, location):
            path = resolver.resolve_path(path) if path else None
            return DatasetConfig(**vars(config), path=path, protocol=parsed, base_protocol=parsed)
        return None

    if not entries:
        return resolve_files({})
    if not entries.keys() >= {"train", "test"} or len({*map(len, entries.values())} - {0}) != 1:
        errors.add(
            location, "a predefined split needs train and test, with one file per fold each."
        )
        return None
    folds: list[PartitionFiles] = []
    for overrides in zip(*entries.values(), strict=False):
        files: dict[Partition, DatasetConfig] = {}
        for partition, config in zip(entries, map(resolve_files, overrides), strict=True):
            if not config:
                return None
            files[partition] = config
        if len({config.identity for config in files.values()}) < len(files):
            errors.add(location, f"{' and '.join(files)} must be different files.")
        folds.append(files)
    return replace(folds[0]["train"], predefined_folds=folds) if folds else None


def expand_folds(dataset: DatasetConfig) -> list[DatasetConfig]:
    """Return one configuration per fold, each with a single split."""
    combinations = [
        (files, protocol)
        for files in dataset.predefined_folds or [{}]
        for protocol in dataset.protocol.expand_folds()
    ]
    return [
        replace(dataset, fold=fold, protocol=protocol, predefined_folds=[files] * bool(files))
        for fold, (files, protocol) in enumerate(combinations)
    ]
