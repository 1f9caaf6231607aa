"""Item features: computed from side tables, validated, cached, and aligned with a catalogue."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from benchbox.errors import ExperimentError, InputError, MissingColumnError
from benchbox.runtime.cache import CacheEntry
from benchbox.runtime.notices import warn, withhold_notices
from benchbox.schemas.fits import FeaturesMetadata
from benchbox.splitting.split import LazyIds, Split
from benchbox.suite.configs import PluginConfig
from benchbox.tasks.side_tables import FilteredTables
from benchbox.tasks.source import DataSource, attribute_errors_to

if TYPE_CHECKING:
    import pandas as pd


def get_features(
    source: DataSource, config: PluginConfig, split: Split | None = None
) -> pd.DataFrame:
    """Return a plugin's features. With `split`, they do not depend on its held-out pairs."""
    import pandas as pd

    with withhold_notices():  # those of unfiltered tables would not describe this split
        depends_on_split = _get_entry(source, config, None).metadata.depends_on_split
    entry = _get_entry(source, config, split if depends_on_split else None)
    return pd.read_parquet(entry.directory / "features.parquet")


def align_features(
    source: DataSource, split: Split, configs: Sequence[PluginConfig]
) -> pd.DataFrame:
    """Return the concatenated features of each catalogue item; zeros where it has none."""
    import pandas as pd

    items = pd.Index(list(LazyIds(split, "items")))
    frames = [get_features(source, config, split) for config in configs]
    for config, frame in zip(configs, frames, strict=True):
        if not (matched := int(items.isin(frame.index).sum())):
            raise ExperimentError(
                f"{config}: none of its ids is in the catalogue, whose ids look like {items[0]!r}"
            )
        if matched < len(items):
            warn(
                f"{config}: {len(items) - matched:,} of {len(items):,} items have no row, so zeros."
            )
        if matched < len(frame) and config.options.get("path"):  # a user's file, not side tables
            warn(f"{config}: {len(frame) - matched:,} of its ids are not in the catalogue.")
    return _concatenate(configs, frames).reindex(items, fill_value=0.0)


def _concatenate(configs: Sequence[PluginConfig], frames: list[pd.DataFrame]) -> pd.DataFrame:
    import pandas as pd

    if len(frames) == 1:
        return frames[0]
    prefixed = [f.add_prefix(f"{c.label}: ") for c, f in zip(configs, frames, strict=True)]
    return pd.concat(prefixed, axis=1, sort=True).fillna(0.0)


def _get_entry(
    source: DataSource, config: PluginConfig, split: Split | None
) -> CacheEntry[FeaturesMetadata]:
    def build_entry(directory: Path) -> FeaturesMetadata:
        tables = FilteredTables(source, split)
        frames = [get_features(source, each, split) for each in config.inputs]
        inputs = [_concatenate(config.inputs, frames)] if frames else []
        try:
            with source.measure_stage("features"), attribute_errors_to(config):
                frame = validate_features(config(tables, *inputs))
        except MissingColumnError as error:
            label = source.config.label
            raise InputError(f"{config} cannot be used on {label!r}: {error}.") from None
        frame.to_parquet(directory / "features.parquet")
        with withhold_notices():
            nested = [_get_entry(source, each, None).metadata for each in config.inputs]
        depends_on_split = tables.has_user_rows or any(each.depends_on_split for each in nested)
        return FeaturesMetadata(depends_on_split=depends_on_split)

    item, split_key = source.config.protocol.item, split and split.entry.directory.name
    key = source.make_key("features", item, split_key, source.hash_config(config))
    return source.cache.get_or_build(key, build_entry, FeaturesMetadata)


def validate_features(result: Any) -> pd.DataFrame:
    import pandas as pd

    if not isinstance(result, pd.DataFrame) or not len(result.columns):
        raise ExperimentError("must return a pandas frame with a row per item id")
    frame = result.astype(np.float64).rename(index=str, columns=str)
    if not (frame.index.is_unique and frame.columns.is_unique):
        raise ExperimentError("returned an item or a feature twice")
    if not np.isfinite(frame.to_numpy()).all():
        raise ExperimentError("returned a feature that is NaN or infinite")
    return frame
