"""From `[[run]]` blocks to experiments: the cross product of each block's axes."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

from benchbox.schemas.protocol import Protocol
from benchbox.schemas.suite import BlockSettings, coerce_list
from benchbox.schemas.system_key import AXES, SystemKey
from benchbox.suite.configs import DatasetConfig, Experiment, PluginConfig
from benchbox.suite.datasets import expand_folds, resolve_dataset
from benchbox.suite.labels import assign_labels
from benchbox.suite.resolution import PluginResolver
from benchbox.suite.validation import RawTable, ValidationErrors

MAX_EXPERIMENTS = 10_000
AXIS_DEFAULTS = {axis: SystemKey._field_defaults.get(axis) or [] for axis in AXES}
BLOCK_KEYS = [*AXES, *BlockSettings.model_fields, "protocol", "groups"]


@dataclass
class Block:
    location: str
    datasets: list[DatasetConfig]
    #: The alternatives of each other axis. Features may concatenate several plugins.
    alternatives: dict[str, list[list[PluginConfig]]]
    seeds: list[int]


def expand_blocks(
    suite: RawTable, resolver: PluginResolver
) -> tuple[list[DatasetConfig], list[Experiment]]:
    """Return the data sets and the experiments, both expanded into folds."""
    errors = resolver.errors
    tables = {}
    for number, table in enumerate(coerce_list(suite.get("run", [{}])), 1):
        location = f"run {number}" if "run" in suite else ""
        tables[location] = errors.validate_keys(table, BLOCK_KEYS, location)
    size = sum(
        math.prod(len(coerce_list((suite | table).get(axis))) or 1 for axis in (*AXES, "seed"))
        for table in tables.values()
    )
    if not _validate_size(size, errors):
        return [], []
    blocks = [_parse_block(suite, table, location, resolver) for location, table in tables.items()]
    sizes = (
        len(b.datasets) * len(b.seeds) * math.prod(len(a) or 1 for a in b.alternatives.values())
        for b in blocks
    )
    if not _validate_size(sum(sizes) or 1, errors):  # now with sweeps
        return [], []
    assign_labels(dataset for block in blocks for dataset in block.datasets)
    for axis in AXES[1:]:
        assign_labels(c for block in blocks for each in block.alternatives[axis] for c in each)
    _merge_datasets(blocks, errors)

    experiments: dict[tuple[SystemKey, int], Experiment] = {}
    identities: dict[SystemKey, list[str]] = {}
    for block in blocks:
        for experiment in _cross_axes(block, errors):
            system, identity = experiment.system, [c.identity for c in experiment.configs]
            if identities.setdefault(system, identity) != identity:
                message = f"two different systems have the label {str(system)!r}. Change one label."
                errors.add(block.location or "run", message)
            experiments.setdefault((system, experiment.seed), experiment)
    folds = {each.label: expand_folds(each) for block in blocks for each in block.datasets}
    if experiments and not _validate_size(
        sum(len(folds[s.dataset]) for s, _ in experiments), errors
    ):
        return [], []
    return [fold for each in folds.values() for fold in each], [
        replace(experiment, dataset=fold)
        for experiment in experiments.values()
        for fold in folds[experiment.dataset.label]
    ]


def _validate_size(size: int, errors: ValidationErrors) -> bool:
    if not (is_valid := 0 < size <= MAX_EXPERIMENTS):
        errors.add("run", f"{size:,} experiments; a suite may have 1 to {MAX_EXPERIMENTS:,}.")
    return is_valid


def _parse_block(
    suite: RawTable, table: RawTable, location: str, resolver: PluginResolver
) -> Block:
    errors, merged = resolver.errors, AXIS_DEFAULTS | suite | table

    def locate(key: str) -> str:
        return f"{location}, {key}" if location and (key in table or key not in suite) else key

    def resolve_parts(axis: Any, entry: Any) -> list[PluginConfig]:
        parts = coerce_list(entry) if axis == "features" else [entry]
        return [config for each in parts if (config := resolver.resolve(axis, each, locate(axis)))]

    is_analysis_only = "analysis" in suite and "metrics" not in suite
    for axis in ["dataset"] if is_analysis_only else [*AXES, "seed"]:
        if not coerce_list(merged.get(axis)) and axis != "features":
            errors.add(locate(axis), f"missing. Name at least one {axis}.")
    plain = {key: merged[key] for key in BlockSettings.model_fields if key in merged}
    settings = errors.validate_model(BlockSettings, plain, location) or BlockSettings()
    shared = errors.validate_keys(suite.get("protocol", {}), Protocol.model_fields, "protocol")
    own = errors.validate_keys(table.get("protocol", {}), Protocol.model_fields, locate("protocol"))
    groups = resolver.resolve_all("groups", merged.get("groups", []), locate("groups"))
    datasets = [
        replace(dataset, optional=settings.optional, demo=settings.demo, groups=groups)
        for entry in resolver.expand_sweeps(merged["dataset"], locate("dataset"))
        if (
            dataset := resolve_dataset(
                entry, shared | own, locate("dataset"), locate("protocol"), resolver
            )
        )
    ]
    alternatives = {
        axis: [
            parts
            for each in resolver.expand_sweeps(merged[axis], locate(axis))
            if (parts := resolve_parts(axis, each))
        ]
        for axis in AXES[1:]
    }
    return Block(location, datasets, alternatives, settings.seed)


def _merge_datasets(blocks: list[Block], errors: ValidationErrors) -> None:
    """Make all blocks that name the same data set share one configuration."""
    by_label: dict[str, DatasetConfig] = {}
    for block in blocks:
        for index, dataset in enumerate(block.datasets):
            block.datasets[index] = first = by_label.setdefault(dataset.label, dataset)
            first.optional &= dataset.optional
            first.demo &= dataset.demo
            first.groups = list({g.identity: g for g in first.groups + dataset.groups}.values())
            if first.identity != dataset.identity:
                message = f"two different data sets have the label {first.label!r}. Change one."
                errors.add(block.location or "dataset", message)


def _cross_axes(block: Block, errors: ValidationErrors) -> Iterator[Experiment]:
    for dataset, [recommender] in product(block.datasets, block.alternatives["recommender"]):
        features, parameter = block.alternatives["features"], recommender.plugin.features_parameter
        if parameter and parameter.default is parameter.empty and not features:
            errors.add(
                ", ".join(filter(None, [block.location, "features"])),
                f'{recommender} needs features. Name some, e.g. features = "tags".',
            )
        alternatives: dict[str, list[list[PluginConfig]]] = block.alternatives | {
            "features": features if parameter and features else [[]],
            "recommender": [[recommender]],
        }
        for combination, seed in product(product(*alternatives.values()), block.seeds):
            yield Experiment(dataset, dict(zip(alternatives, combination, strict=True)), seed)
