"""A split's groupings: computed from training data, validated and cached."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict

import numpy as np

from benchbox.contracts.arrays import make_read_only
from benchbox.contracts.groups import UNKNOWN_GROUP, GroupData, Grouping
from benchbox.errors import ExperimentError, InputError
from benchbox.schemas.groups import GroupingMetadata
from benchbox.splitting.split import LazyIds, Split, map_array
from benchbox.suite.configs import PluginConfig
from benchbox.tasks.features import align_features
from benchbox.tasks.source import DataSource, attribute_errors_to

if TYPE_CHECKING:
    import pandas as pd


class PluginInputs(TypedDict, total=False):
    features: pd.DataFrame
    groups: Grouping


def get_grouping(source: DataSource, split: Split, config: PluginConfig) -> Grouping:
    """Return a grouping in which each kept user, or each catalogue item, has a code from 0."""

    def build_entry(directory: Path) -> GroupingMetadata:
        data = GroupData(
            training=split.get_training_pattern(),
            user_ids=LazyIds(split, "users"),
            item_ids=LazyIds(split, "items"),
        )
        with source.measure_stage("groups"), attribute_errors_to(config):
            grouping = validate_grouping(config(data), split.shape)
        np.save(directory / "codes.npy", grouping.codes)
        return GroupingMetadata(axis=grouping.axis, names=list(grouping.names))

    key = source.make_key("grouping", split.entry.directory.name, source.hash_config(config))
    entry = source.cache.get_or_build(key, build_entry, GroupingMetadata)
    codes = make_read_only(map_array(entry.directory / "codes.npy"))
    return Grouping(entry.metadata.axis, tuple(entry.metadata.names), codes)


def get_plugin_inputs(source: DataSource, split: Split, config: PluginConfig) -> PluginInputs:
    """Return the `features` and `groups` that the entry of a re-ranker or a metric names."""
    inputs = PluginInputs()
    if features := [each for each in config.inputs if each.plugin.kind == "features"]:
        inputs["features"] = align_features(source, split, features)
    if groups := [each for each in config.inputs if each.plugin.kind == "groups"]:
        if len(groups) > 1:
            raise InputError(f"{config}: groups takes one plugin; got {len(groups)}.")
        inputs["groups"] = get_grouping(source, split, groups[0])
    return inputs


def validate_grouping(result: Any, shape: tuple[int, int]) -> Grouping:
    """Return a plugin's grouping, with the members whose code is -1 in the group `unknown`."""
    if not isinstance(result, Grouping) or result.axis not in {"users", "items"}:
        raise ExperimentError('must return a Grouping whose axis is "users" or "items"')
    names, codes = list(map(str, result.names)), np.asarray(result.codes)
    if len(set(names)) < len(names) or not all(names):
        raise ExperimentError("returned a group name that is empty or not unique")
    size = shape[result.axis == "items"]
    if codes.shape != (size,) or codes.dtype.kind not in "biu":
        raise ExperimentError(
            f"returned {codes.dtype} codes of shape {codes.shape}; expected an integer for each "
            f"of {size:,} {result.axis}"
        )
    if size and not -1 <= codes.min() <= codes.max() < len(names):
        raise ExperimentError(f"returned a code outside the range from -1 to {len(names) - 1}")
    codes = codes.astype(np.int32)
    if (is_unknown := codes < 0).any():
        names += [UNKNOWN_GROUP] * (UNKNOWN_GROUP not in names)
        codes[is_unknown] = names.index(UNKNOWN_GROUP)
    return Grouping(result.axis, names, codes)
