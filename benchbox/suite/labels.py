"""Default labels: a plugin's name, plus the options that differ among plugins of that name."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from benchbox.suite.configs import DatasetConfig, PluginConfig


def assign_labels(configs: Iterable[PluginConfig]) -> None:
    """Label the configurations that have no label, so that different ones get different labels."""
    by_name = defaultdict(list)
    for config in configs:
        # One labelled data set under two protocols needs two labels too.
        if not config.label or config.swept or isinstance(config, DatasetConfig):
            by_name[config.label or config.default_label].append(config)
    for name, group in by_name.items():
        settings = [config.settings for config in group]
        values = {key: {repr(each.get(key)) for each in settings} for s in settings for key in s}
        paths = {value for each in settings for value in each.values() if isinstance(value, Path)}
        are_names_unique = len({path.name for path in paths}) == len(paths)
        by_label = defaultdict(list)
        for config, own in zip(group, settings, strict=True):
            options = {
                key: f"{key}={_format_option(value, are_names_unique)}"
                for key, value in own.items()
                if len(values[key]) > 1 and value is not None
            }
            by_label[" ".join([name, *options.values()])].append(config)
            fixed = (text for key, text in options.items() if key not in config.swept)
            config.series = " ".join([name, *fixed]) if config.swept else ""
        for label, duplicates in by_label.items():
            # Two frames or two lambdas have one name and no option that differs.
            identities = list(dict.fromkeys(config.identity for config in duplicates))
            for config in duplicates:
                is_numbered = len(identities) > 1 and not config.label
                config.label = label + f" {identities.index(config.identity) + 1}" * is_numbered


def _format_option(value: Any, use_file_name: bool) -> str:
    if isinstance(value, Path):
        return value.name if use_file_name else "/".join(value.parts[-3:])
    return str(value).lower() if isinstance(value, bool) else str(value)
