"""The commented suite that `benchbox init` writes."""

import json
import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchbox.readers.guessing import format_mapping
from benchbox.runner.inspection import ITEM_COLUMNS, LOG_PLUGIN, LogProfile

MIN_COLLABORATIVE_USERS = 10
#: EASE inverts a matrix of items × items.
MAX_EASE_ITEMS = 10_000

format_value = partial(json.dumps, ensure_ascii=False)  # JSON's strings and arrays are valid TOML


def format_suite(profile: LogProfile, log_path: Path, suite_directory: Path) -> str:
    """Return a suite for the log, to be saved in `suite_directory`."""
    path = log_path if log_path.is_absolute() else Path(os.path.relpath(log_path, suite_directory))
    sections = _format_systems(profile), _format_dataset(profile, path), _format_protocol(profile)
    return "\n\n".join(map("\n".join, sections)) + "\n"


def _format_systems(profile: LogProfile) -> Iterator[str]:
    recommenders = ["random", "most-popular"]
    if profile.user_count >= MIN_COLLABORATIVE_USERS:
        recommenders += ["item-knn", "rp3beta", "als"]
        recommenders += ["ease"] * (profile.is_complete and profile.item_count <= MAX_EASE_ITEMS)
    signals = ["playcounts", *["engagement"] * profile.has_times]
    signals += ["rating"] * ("rating" in profile.columns)
    yield "# `benchbox list` shows all recommenders, signals and metrics, with their options."
    yield "# These have default options. Tune them before you draw conclusions."
    yield f"recommender = {format_value(recommenders)}"
    yield f"# How plays become weights. This log also supports {', '.join(signals)}."
    yield 'signal = "binary"'
    yield 'metrics = ["ndcg@10", "recall@10", "coverage@10"]'
    yield "# Significance tests compare each row with this one."
    yield 'table.baseline = { recommender = "most-popular" }'


def _format_dataset(profile: LogProfile, path: Path) -> Iterator[str]:
    yield (
        f"# {'Plays' if profile.is_complete else 'Plays in the sample'}: {profile.row_count:,}. "
        f"Users: {profile.user_count:,}. {profile.item.title()}s: {profile.item_count:,}. "
        f"Columns: {', '.join(profile.columns)}."
    )
    for column, error in profile.column_errors.items():
        yield f"# The {column} column is not usable: {format_value(error)}"
    yield "[dataset]"
    yield f"name = {format_value(LOG_PLUGIN)}"
    yield f"path = {format_value(path.as_posix())}"
    for key, value in profile.options.items():
        line = f"{key} = {format_value(value)}" if isinstance(value, str) else format_mapping(value)
        yield line + "  # This is a guess: check it." * (key in {"columns", "user_from"})


def _format_protocol(profile: LogProfile) -> Iterator[str]:
    yield "[protocol]"
    others = [name for name in ITEM_COLUMNS if name in profile.columns and name != profile.item]
    yield "# What is recommended." + "".join(f' "{name}" is also possible.' for name in others)
    yield f'item = "{profile.item}"'
    if profile.has_times:
        yield "# The last 20% of the plays are the test set, so no model sees the future."
        yield 'split = "time-quantile"'
    else:
        yield "# The log has no times, so a random 20% of each user's items are the test set."
        yield 'split = "user-random"'
    yield "test = 0.2"
    has_few_users = profile.user_count < MIN_COLLABORATIVE_USERS
    yield "# Whether items that a user already played are recommended, and count as hits."
    if has_few_users and profile.has_times:
        yield "# With so few users, the training set has few items that are new to any of them."
    yield f"repeats = {format_value(has_few_users and profile.has_times)}"
