"""Migrates stored runs of every released format to the current one, in memory."""

import json
from pathlib import Path
from typing import Any

import pandas as pd

from benchbox.errors import InputError
from benchbox.schemas.run_record import EXPERIMENT_COLUMNS, FORMAT
from benchbox.schemas.system_key import SystemKey


def read_stored_record(directory: Path) -> Any:
    """Return the JSON of `run.json`, migrated to the current format but not yet validated."""
    try:
        stored = json.loads((directory / "run.json").read_bytes())
        if (version := int(stored["format"])) == 1:
            _migrate_format_1(stored)
    except FileNotFoundError, NotADirectoryError:
        newest = max(directory.glob("*/run.json"), default=None)
        hint = f" Did you mean {newest.parent}?" if newest else ""
        raise InputError(f"{directory} is not a run directory: it has no run.json.{hint}") from None
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{directory / 'run.json'} is damaged ({error}).") from None
    if version > FORMAT:
        raise InputError(
            f"{directory} has format {version}, from a newer benchbox; this one reads up to "
            f"{FORMAT}. Upgrade benchbox to open it."
        )
    return stored


def migrate_frame(frame: pd.DataFrame) -> pd.DataFrame:
    """Add the key columns that format 1 lacks, with the only values that they could have."""
    if "name" in frame:  # item names, which format 1 does not have
        return frame
    defaults = SystemKey._field_defaults | {"fold": 0}
    columns = EXPERIMENT_COLUMNS if "seed" in frame else ["dataset", "fold"]
    for index, column in enumerate(columns):
        if column not in frame:
            frame.insert(index, column, defaults[column])
    if "item" in frame and "query" not in frame:
        frame.insert(list(frame).index("user") + 1, "query", 0)
    return frame


def _migrate_format_1(stored: Any) -> None:
    for experiment in stored["cells"]:
        experiment["plugins"]["reranker"] = []
    for dataset in stored["datasets"].values():
        dataset["fold_summaries"], protocol = [dataset["account"]], dataset["protocol"]
        if protocol["refit"] is None:  # any validation set was held out
            protocol["refit"] = not protocol["validation"]
