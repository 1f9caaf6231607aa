"""The registry: installed plugins, built-in ones among them, and a suite's own files."""

import copyreg
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import Any

import pluggy

from benchbox.contracts.hooks import HOOKS, HookSpecifications, Kind
from benchbox.errors import InputError, describe_error, format_suggestion
from benchbox.registry.fingerprints import read_source
from benchbox.registry.import_paths import import_from_directory
from benchbox.registry.plugin import Plugin, PluginFile
from benchbox.runtime.hashing import hash_values


@dataclass(frozen=True)
class Provider:
    """The plugins of one module, or why it failed to load."""

    origin: str
    plugins: list[Plugin] = field(default_factory=list)
    failure: str | None = None


@dataclass(frozen=True)
class Registry:
    files: tuple[PluginFile, ...] = ()

    @classmethod
    def from_paths(cls, paths: Iterable[Path]) -> Registry:
        return cls(tuple(PluginFile(path.absolute(), read_source(path)) for path in paths))

    def __reduce__(self) -> tuple[Any, ...]:
        return _get_registry, (self.files,)

    @cached_property
    def providers(self) -> list[Provider]:
        # Copies, so that each suite recomputes fingerprints: a notebook outlives edits to code.
        loaded = [*_load_installed().values(), *map(_load_file, self.files)]
        return [replace(each, plugins=list(map(replace, each.plugins))) for each in loaded]

    @property
    def failures(self) -> list[str]:
        return [provider.failure for provider in self.providers if provider.failure]

    def list_plugins(self, kind: Kind) -> list[Plugin]:
        return [p for provider in self.providers for p in provider.plugins if p.kind == kind]

    def get(self, kind: Kind, name: str) -> Plugin:
        plugins = self.list_plugins(kind)
        found = [p for p in plugins if p.name == name] or [
            p for p in plugins if normalize_name(p.name) == normalize_name(name)
        ]
        if len(found) > 1:
            origins = " and ".join(plugin.origin for plugin in found)
            raise InputError(
                f"{origins} both define a {kind} called {name!r}. Rename or remove one."
            )
        if not found:
            hint = format_suggestion(name, (plugin.name for plugin in plugins))
            raise InputError(" ".join([f"no {kind} {name!r}. {hint}", *self.failures]))
        return found[0]


def normalize_name(name: str) -> str:
    """Names and keys match in any case, with hyphens or underscores."""
    return name.strip().casefold().replace("_", "-")


@cache
def _get_registry(files: tuple[PluginFile, ...]) -> Registry:
    """Cached only in workers, which live for one run."""
    return Registry(files)


@cache
def _load_installed() -> dict[str, Provider]:
    # Not pluggy's own loader: it drops duplicate names silently, and one failed import stops it.
    providers = {}
    for point in entry_points(group="benchbox"):
        origin = f"{point.dist.name} {point.dist.version}" if point.dist else point.value
        providers[point.value] = _create_provider(point.load, origin, point.value)
    return providers


@cache
def _load_file(file: PluginFile) -> Provider:
    def execute_file() -> ModuleType:
        module = ModuleType(f"benchbox_plugin_{hash_values(file.path, file.source)[:12]}")
        module.__file__ = str(file.path)
        sys.modules[module.__name__] = module
        with import_from_directory(file.path.parent):
            exec(compile(file.source, file.path, "exec"), vars(module))
        return module

    return _create_provider(execute_file, file.path.name, file)


def _create_provider(load: Callable[[], object], origin: str, module: str | PluginFile) -> Provider:
    manager = pluggy.PluginManager("benchbox")
    manager.add_hookspecs(HookSpecifications)
    try:
        manager.register(load())
        for hook in vars(manager.hook).keys() - HOOKS.values():
            raise InputError(f"no hook {hook!r}. {format_suggestion(hook, HOOKS.values())}")
        plugins = []
        for kind, hook in HOOKS.items():
            for functions in getattr(manager.hook, hook)():
                if not isinstance(functions, Mapping) or not all(map(callable, functions.values())):
                    raise InputError(f"{hook} must return a dict of names and functions.")
                plugins += [Plugin(kind, name, f, origin, module) for name, f in functions.items()]
        if not plugins:
            raise InputError("it defines no plugin. Is each hook marked with @benchbox.hookimpl?")
    except (Exception, SystemExit) as error:
        return Provider(origin, failure=f"Plugin {origin} failed to load: {describe_error(error)}")
    return Provider(origin, plugins)


def _find_plugin(kind: Kind, name: str, module: str | PluginFile) -> Plugin:
    if isinstance(module, PluginFile) and str(module.path.parent) not in sys.path:
        sys.path.append(str(module.path.parent))  # for imports inside the plugin's functions
    provider = (
        _load_file(module) if isinstance(module, PluginFile) else _load_installed().get(module)
    )
    for plugin in provider.plugins if provider else []:
        if (plugin.kind, plugin.name) == (kind, name):
            return plugin
    raise InputError(provider.failure if provider else f"the {kind} {name!r} is not installed.")


def _reduce_plugin(plugin: Plugin) -> tuple[Any, ...]:
    """Workers find a registered plugin by its name; only a function of a dict suite is pickled."""
    state = {"fingerprint": plugin.fingerprint}
    if plugin.module:
        return _find_plugin, (plugin.kind, plugin.name, plugin.module), state
    return Plugin, (plugin.kind, plugin.name, plugin.function, plugin.origin), state


copyreg.pickle(Plugin, _reduce_plugin)
