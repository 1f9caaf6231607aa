"""Contract checks for plugin authors' tests. The built-in plugins pass the same ones.

Each plugin is run twice on empty, tiny and ordinary input. It must return the right shape and
finite values, the same both times, and leave its input unchanged.
"""

from contextlib import suppress
from functools import partial
from importlib.util import find_spec
from types import ModuleType
from typing import Any

import numpy as np

from benchbox.contracts.hooks import HOOKS, Kind
from benchbox.contracts.samples import sample_history, sample_ranking
from benchbox.errors import InputError, describe_error
from benchbox.registry.plugin import Plugin
from benchbox.testing.cases import CASES, NotChecked, PluginFunction

__all__ = ["NotChecked", "check", "check_module", "sample_history", "sample_ranking"]


def check(kind: Kind, function: PluginFunction, /, **options: Any) -> None:
    """Raise AssertionError unless a function keeps the contract of its kind.

    Parameters
    ----------
    kind : str
        A plugin kind, such as "signal" or "recommender".
    function : callable
    **options
        The options to call it with.
    """
    check_plugin(Plugin.wrap(kind, function), **options)


def check_module(module: ModuleType) -> None:
    """Check every plugin that a module's hooks return, with default options.

    Parameters
    ----------
    module : module
        Any of its plugins that needs an option, a library or data is skipped: pass that to `check`.
    """
    hooks = {kind: getattr(module, hook) for kind, hook in HOOKS.items() if hasattr(module, hook)}
    if not hooks:
        raise AssertionError(f"{module.__name__} has none of the hooks {', '.join(HOOKS.values())}")
    for kind, hook in hooks.items():
        for function in hook().values():
            with suppress(NotChecked):
                check(kind, function)


def check_plugin(plugin: Plugin, /, **options: Any) -> None:
    if unset := [n for n, p in plugin.options.items() if p.default is p.empty and n not in options]:
        raise NotChecked(f"it needs the option {unset[0]}")
    if absent := [module for module in plugin.about.requires or () if not find_spec(module)]:
        raise NotChecked(f"it needs {absent[0]}")
    for size, run_case in CASES[plugin.kind](plugin, partial(plugin.function, **options)):
        try:
            first, second = run_case(), run_case()
        except NotChecked:
            raise
        except Exception as error:
            # These kinds may need a minimum of data, if they say so.
            if (
                isinstance(error, InputError)
                and plugin.kind in {"features", "analysis"}
                and size != "ordinary"
            ):
                continue
            raise AssertionError(f"on {size} input: {describe_error(error)}") from error
        if plugin.about.deterministic:
            message = f"on {size} input, two runs with one seed returned different results"
            np.testing.assert_equal(first, second, message)
