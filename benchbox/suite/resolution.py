"""From a plugin entry of a suite to a validated `PluginConfig`."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.util import find_spec
from inspect import Parameter
from itertools import product
from pathlib import Path
from typing import Any

from benchbox.contracts.hooks import Kind
from benchbox.errors import InputError
from benchbox.registry.discovery import Registry, normalize_name
from benchbox.registry.plugin import Plugin
from benchbox.schemas.run_record import OptionValues
from benchbox.schemas.suite import Range, coerce_list
from benchbox.suite.configs import MetricConfig, PluginConfig
from benchbox.suite.labels import assign_labels
from benchbox.suite.search_spaces import accepts_fraction, get_bounds, parse_search_space
from benchbox.suite.validation import RawTable, ValidationErrors

ENTRY_KEYS = ["name", "label", "latex", "tune", "sweep", "path"]
#: Carries the names of the swept options from `expand_sweeps` to `resolve`.
SWEPT_KEY = "\0swept"
MAX_K, MAX_SWEEP_SIZE = 1_000, 1_000
#: A path that starts with this is relative to the data directory, which only a run knows.
DATA_PREFIX = "$DATA"


@dataclass
class PluginResolver:
    registry: Registry
    errors: ValidationErrors
    #: The directory that relative paths start from.
    base_directory: Path

    def resolve(self, kind: Kind, entry: Any, location: str) -> PluginConfig | None:
        table = self.expand_entry(entry, location)
        label, tune = table.pop("label", ""), table.pop("tune", {})
        latex, swept = table.pop("latex", None), table.pop(SWEPT_KEY, ())
        for key, text in ("label", label), ("latex", latex or ""):
            if not isinstance(text, str):
                self.errors.add(f"{location}.{key}", f"expected text, got {text!r}.")
        if not (plugin := self.find_plugin(kind, table, location)):
            return None
        inputs = [] if kind == "recommender" else self._resolve_inputs(plugin, table, location)
        space = parse_search_space(plugin, tune, table, f"{location}.tune", self.errors)
        for name in space.keys() & table.keys():
            self.errors.add(f"{location}.{name}", "is both set and tuned. Keep one.")
        table |= {name: get_bounds(values)[0] for name, values in space.items()}
        if (options := self._validate_options(plugin, table, location)) is None:
            return None
        for name, values in space.items():
            candidates = (table | {name: value} for value in get_bounds(values))
            validated = (self._validate_options(plugin, each, location) for each in candidates)
            bounds = [each[name] for each in validated if each]
            if isinstance(values, list):
                space[name] = bounds
            elif len(bounds) == 2:
                if accepts_fraction(plugin, options, name, sum(bounds)):
                    bounds = list(map(float, bounds))
                space[name] = Range(low=bounds[0], high=bounds[1], log=values.log)
        return PluginConfig(plugin, options, str(label), space, latex, swept=swept, inputs=inputs)

    def resolve_all(self, kind: Kind, entries: Any, location: str) -> list[PluginConfig]:
        """Return the valid ones of one or more entries, labelled."""
        configs = [
            c
            for each in self.expand_sweeps(entries, location)
            if (c := self.resolve(kind, each, location))
        ]
        assign_labels(configs)
        return configs

    def resolve_metric(self, entry: Any, location: str) -> MetricConfig | None:
        table = self.expand_entry(entry, location)
        name, k = table.get("name"), table.pop("k", None if "@" in str(table.get("name")) else 10)
        if isinstance(name, str) and "@" in name:
            table["name"], _, k = (part.strip() for part in name.rpartition("@"))
        config = self.resolve("metric", table, location)
        if not (str(k).isdecimal() and len(str(k)) < 9 and 1 <= int(k) <= MAX_K):
            self.errors.add(location, f"k must be from 1 to {MAX_K:,}; got {k!r}.")
            return None
        return MetricConfig(**vars(config), k=int(k)) if config else None

    def expand_sweeps(self, entries: Any, location: str) -> list[Any]:
        """Return one or more entries, with one for each combination of each `sweep` table."""
        expanded: list[Any] = []
        for entry in coerce_list(entries):
            if isinstance(entry, list | tuple):  # a concatenation of features
                expanded += map(list, product(*(self.expand_sweeps([e], location) for e in entry)))
                continue
            table = self.expand_entry(entry, location)
            sweep = self.errors.validate_keys(table.pop("sweep", {}), [], f"{location}.sweep", True)
            grids = {normalize_name(k).replace("-", "_"): coerce_list(v) for k, v in sweep.items()}
            for name in grids.keys() & table.keys():
                self.errors.add(f"{location}.{name}", "is both set and swept. Keep one.")
            if not 0 < math.prod(map(len, grids.values())) <= MAX_SWEEP_SIZE:
                self.errors.add(f"{location}.sweep", f"must have 1 to {MAX_SWEEP_SIZE:,} points.")
                continue
            for values in product(*grids.values()):
                expanded.append(
                    table | dict(zip(grids, values, strict=True)) | {SWEPT_KEY: (*grids,)}
                )
        return expanded

    def expand_entry(self, entry: Any, location: str) -> RawTable:
        """Return `entry` as a table: `"name"` is short for `{ name = "name" }`."""
        table = entry if isinstance(entry, Mapping) else {"name": entry}
        return self.errors.validate_keys(table, ENTRY_KEYS, location, allow_extra=True)

    def resolve_path(self, path: Path | str) -> Path:
        path = Path(path).expanduser()
        return path if path.is_relative_to(DATA_PREFIX) else self.base_directory / path

    def find_plugin(self, kind: Kind, table: RawTable, location: str) -> Plugin | None:
        """Remove from `table` the keys that identify the plugin, and return that plugin."""
        name = table.pop("name", None)
        try:
            if kind == "dataset" and hasattr(name, "columns"):
                from benchbox.readers.frames import FrameSource

                source = FrameSource(name, table.pop("columns", None))
                return Plugin(kind, "frame", source, "Python")
            if not (callable(name) or isinstance(name, str)):
                raise InputError(f'expected "name" or {{ name = "…", option = … }}, got {name!r}.')
            plugin = Plugin.wrap(kind, name) if callable(name) else self.registry.get(kind, name)
            for module, command in (plugin.about.requires or {}).items():
                if not find_spec(module):
                    raise InputError(f"{plugin.name!r} needs {module}. Install it with: {command}")
        except InputError as error:
            self.errors.add(location, str(error))
            return None
        return plugin

    def _resolve_inputs(self, plugin: Plugin, table: RawTable, location: str) -> list[PluginConfig]:
        """Remove from `table` the features and groups that `plugin` receives, and return them."""
        inputs = []
        for kind, parameter in plugin.input_parameters.items():
            if kind not in table and parameter.default is Parameter.empty:
                self.errors.add(f"{location}.{kind}", f"missing. Name a {kind} plugin.")
            inputs += self.resolve_all(kind, table.pop(kind, []), f"{location}.{kind}")
        return inputs

    def _validate_options(
        self, plugin: Plugin, table: RawTable, location: str
    ) -> OptionValues | None:
        if (model := self.errors.validate_model(plugin.schema, table, location)) is None:
            return None
        options = {name: getattr(model, f"option_{name}") for name in plugin.options}
        options |= model.model_extra or {}
        for name, value in options.items():
            if isinstance(value, Path):
                options[name] = path = self.resolve_path(value)
                if plugin.kind != "dataset" and path.is_absolute() and not path.exists():
                    self.errors.add(f"{location}.{name}", f"{path} does not exist.")
        if plugin.about.check and (message := plugin.about.check(options)):
            self.errors.add(location, message)
        return options
