"""A validated suite: experiments, each of which is a set of plugins with their options."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Any

from benchbox.registry.discovery import Registry
from benchbox.registry.plugin import CORE_OPTIONS, Plugin
from benchbox.runtime.hashing import hash_object, hash_values
from benchbox.schemas.artifacts import Partition
from benchbox.schemas.protocol import Protocol
from benchbox.schemas.run_record import OptionValues, PublishedRecord
from benchbox.schemas.suite import (
    FigureSettings,
    Range,
    SimulationSettings,
    TableSettings,
    TuningSettings,
)
from benchbox.schemas.system_key import NO_RERANKER, Selector, SystemKey

type PartitionFiles = dict[Partition, DatasetConfig]
type SearchSpace = dict[str, list[Any] | Range]


def canonicalize(value: Any, convert_text: Callable[[str | Path], object] = str) -> object:
    """Return JSON that is equal for equal option values, with `convert_text` applied to text."""
    match value:
        case str() | Path():
            return convert_text(value)
        case dict():
            return {str(key): canonicalize(each, convert_text) for key, each in value.items()}
        case list() | tuple():
            return [canonicalize(each, convert_text) for each in value]
        case int() | float() | None:
            return value
        case set() | frozenset():
            return sorted(map(repr, value))
    return hash_object(value)  # a repr may omit most of an array


@dataclass
class PluginConfig:
    """A plugin with all its options, defaults included. Calling it calls the plugin."""

    plugin: Plugin
    options: OptionValues = field(default_factory=dict)
    #: Only for display: `identity` tells configurations apart.
    label: str = ""
    tune: SearchSpace = field(default_factory=dict)
    latex: str | None = None
    #: The options whose values this configuration has from a sweep.
    swept: tuple[str, ...] = ()
    #: The label without the options that a sweep or the choice of a Pareto set varies.
    series: str = ""
    #: The features and groups that a plugin other than a recommender receives.
    inputs: list[PluginConfig] = field(default_factory=list)
    #: Resolved by a worker, for a recommender that declares one.
    device: str | None = None

    def __call__(self, *inputs: Any, **named_inputs: Any) -> Any:
        reserved = {option.name for option in CORE_OPTIONS.get(self.plugin.kind, ())}
        options = {name: value for name, value in self.options.items() if name not in reserved}
        return self.plugin.function(*inputs, **named_inputs, **options)

    def __str__(self) -> str:
        return f"{self.plugin.kind} {self.label or self.plugin.name!r}"

    @property
    def settings(self) -> OptionValues:
        """The values from which a default label is made."""
        return self.options | self.input_labels | dict.fromkeys(self.tune, "tuned")

    @property
    def input_labels(self) -> dict[str, str]:
        groups = groupby(self.inputs, lambda each: each.plugin.kind)
        return {kind: "+".join(each.label for each in group) for kind, group in groups}

    @property
    def default_label(self) -> str:
        column = self.options.get("column") if self.plugin.kind == "groups" else None
        return column if isinstance(column, str) else self.plugin.name

    @cached_property
    def identity(self) -> str:
        inputs = [each.identity for each in self.nested_configs]
        return hash_values(self.plugin.identity, canonicalize(self.settings), self.tune, inputs)

    @property
    def nested_configs(self) -> list[PluginConfig]:
        return [config for each in self.inputs for config in (each, *each.nested_configs)]

    def has_trait(self, name: str) -> bool:
        value = getattr(self.plugin.about, name)
        return bool(value(self.options) if callable(value) else value)


@dataclass(kw_only=True)
class MetricConfig(PluginConfig):
    k: int

    @property
    def default_label(self) -> str:
        return f"{self.plugin.name}@{self.k}"

    @property
    def sign(self) -> int:
        return -1 if self.plugin.about.lower_is_better else 1


@dataclass(kw_only=True)
class DatasetConfig(PluginConfig):
    """A data set under a protocol."""

    path: Path | None
    protocol: Protocol
    #: The protocol as the suite declares it, before it is expanded into folds.
    base_protocol: Protocol
    fold: int = 0
    #: The files of a predefined split. After expansion, only those of this fold.
    predefined_folds: list[PartitionFiles] = field(default_factory=list)
    groups: list[PluginConfig] = field(default_factory=list)
    optional: bool = False
    demo: bool = False
    #: Known only once the data set has been inspected.
    simulated: bool = False

    @property
    def settings(self) -> OptionValues:
        protocol = self.protocol.model_dump(mode="json")
        renamed = {f"protocol.{k}" if k in self.options else k: v for k, v in protocol.items()}
        return self.options | {"path": self.path} | renamed

    @property
    def nested_configs(self) -> list[PluginConfig]:
        return [config for files in self.predefined_folds for config in files.values()]

    @property
    def display_label(self) -> str:
        is_unmarked = self.simulated and "simulated" not in self.label.lower()
        return f"{self.label} (simulated)" if is_unmarked else self.label


@dataclass(kw_only=True)
class AnalysisConfig(PluginConfig):
    #: Labels or names of the data sets that it applies to. Empty for all.
    datasets: list[str]
    signals: list[PluginConfig]
    features: list[PluginConfig]

    def applies_to(self, dataset: DatasetConfig) -> bool:
        return not self.datasets or bool({dataset.label, dataset.plugin.name} & {*self.datasets})


@dataclass
class Experiment:
    dataset: DatasetConfig
    #: By axis, for all axes but the data set. Only features have none, or more than one.
    plugins: dict[str, list[PluginConfig]]
    seed: int

    def __str__(self) -> str:
        has_folds = self.dataset.fold or self.dataset.protocol != self.dataset.base_protocol
        return f"{self.system}{f', fold {self.dataset.fold}' * bool(has_folds)}, seed {self.seed}"

    @property
    def signal(self) -> PluginConfig:
        return self.plugins["signal"][0]

    @property
    def recommender(self) -> PluginConfig:
        return self.plugins["recommender"][0]

    @property
    def reranker(self) -> PluginConfig | None:
        [config] = self.plugins["reranker"]
        return None if config.plugin.name == NO_RERANKER else config

    @property
    def series(self) -> SystemKey | None:
        """The key that the systems on one curve of a trade-off figure share."""
        axes = {"dataset": [self.dataset]} | self.plugins
        labels = {axis: "+".join(c.series or c.label for c in each) for axis, each in axes.items()}
        return SystemKey(**labels) if any(config.series for config in self.configs) else None

    @property
    def configs(self) -> list[PluginConfig]:
        return [self.dataset, *(config for each in self.plugins.values() for config in each)]

    @property
    def system(self) -> SystemKey:
        labels = {axis: "+".join(c.label for c in each) for axis, each in self.plugins.items()}
        return SystemKey(self.dataset.display_label, **labels)

    @property
    def search_space(self) -> SearchSpace:
        """The tuned options of all axes, with keys of the form `axis.option`."""
        return {f"{c.plugin.kind}.{name}": c.tune[name] for c in self.configs for name in c.tune}

    def get_candidate_count(self, k: int) -> int:
        """Return how many items the recommender must rank for final lists of length k."""
        return max(k, self.reranker.options["candidates"]) if self.reranker else k

    def get_names(self, axis: str) -> set[str]:
        """Return the labels and plugin names that select this experiment on `axis`."""
        if axis == "seed":
            return {str(self.seed)}
        configs = self.plugins.get(axis, [self.dataset])
        names = ((c.label, c.series or c.label, c.plugin.name) for c in configs)
        return set(map("+".join, zip(*names, strict=True))) or {""}

    def matches(self, selector: Selector) -> bool:
        return all(name in self.get_names(axis) for axis, name in selector.items())


@dataclass
class SimulationConfig:
    settings: SimulationSettings
    choice_model: PluginConfig


@dataclass(kw_only=True)
class Suite:
    name: str
    title: str
    directory: Path
    #: The TOML source, if the suite is a file.
    text: str = ""
    registry: Registry
    #: One per data set and fold.
    datasets: list[DatasetConfig]
    experiments: list[Experiment]
    metrics: list[MetricConfig]
    #: The metrics to tune for.
    objectives: list[MetricConfig]
    analyses: list[AnalysisConfig]
    simulation: SimulationConfig | None
    table: TableSettings
    tuning: TuningSettings
    figures: list[FigureSettings]
    published: PublishedRecord | None
    timeout: float | None

    @property
    def configs(self) -> list[PluginConfig]:
        configs = [
            *(config for dataset in self.datasets for config in (dataset, *dataset.groups)),
            *(config for experiment in self.experiments for config in experiment.configs),
            *self.metrics,
            *self.objectives,
            *([self.simulation.choice_model] if self.simulation else []),
            *(c for each in self.analyses for c in (each, *each.signals, *each.features)),
        ]
        return deduplicate(c for config in configs for c in (config, *config.nested_configs))


def deduplicate[C: PluginConfig](configs: Iterable[C]) -> list[C]:
    return list({id(config): config for config in configs}.values())
