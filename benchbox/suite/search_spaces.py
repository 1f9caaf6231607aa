"""The `tune` key of a plugin entry."""

from collections.abc import Mapping
from inspect import Parameter
from typing import Any

from pydantic import ValidationError

from benchbox.registry.plugin import Plugin
from benchbox.schemas.run_record import OptionValues
from benchbox.schemas.suite import Range
from benchbox.schemas.system_key import TUNABLE_AXES
from benchbox.suite.configs import SearchSpace
from benchbox.suite.validation import RawTable, ValidationErrors


def parse_search_space(
    plugin: Plugin, tune: Any, fixed_options: RawTable, location: str, errors: ValidationErrors
) -> SearchSpace:
    if not tune:
        return {}
    if plugin.kind not in TUNABLE_AXES:
        errors.add(location, f"only these axes can be tuned: {', '.join(TUNABLE_AXES)}.")
        return {}
    if tune is True:
        defaults = plugin.about.search_space or {}
        if not (tune := {name: defaults[name] for name in defaults if name not in fixed_options}):
            message = f"{plugin.name!r} has no default search space for its unset options."
            errors.add(location, f"{message} Write tune.OPTION = [...].")
    space: SearchSpace = {}
    table = errors.validate_keys(tune, plugin.options, location, plugin.accepts_any_option)
    for name, values in table.items():
        if isinstance(values, Mapping):
            if bounds := errors.validate_model(Range, values, f"{location}.{name}"):
                space[name] = bounds
        elif isinstance(values, list) and values:
            space[name] = values
        else:
            errors.add(f"{location}.{name}", "expected a list of values, or { low = …, high = … }.")
    return space


def accepts_fraction(plugin: Plugin, options: OptionValues, name: str, bound_sum: float) -> bool:
    """Whether an annotation or the plugin's check allows a non-integer inside an option's range."""
    annotated = name in plugin.options and plugin.options[name].annotation is not Parameter.empty
    if not (annotated or (plugin.about.check and name not in plugin.options)):
        return False
    value = (bound_sum - 1) // 2 + 0.5
    try:
        plugin.schema.model_validate(options | {name: value})
    except ValidationError as error:
        if any(detail["loc"][:1] == (name,) for detail in error.errors()):
            return False
    return not (plugin.about.check and plugin.about.check(options | {name: value}))


def get_bounds(values: list[Any] | Range) -> list[Any]:
    return [values.low, values.high] if isinstance(values, Range) else values
