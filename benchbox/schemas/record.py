"""The base class of all records that are stored as JSON."""

from pydantic import BaseModel, ConfigDict

#: The keys of `run.json` are a released format. These fields are stored under another name.
STORED_KEYS = {
    "catalogue_size": "catalogue",
    "day_count": "days",
    "dropped_rows": "set_aside",
    "experiments": "cells",
    "item_count": "items",
    "pair_count": "pairs",
    "partitions": "sides",
    "reference": "rival",
    "row_count": "rows",
    "split_summary": "account",
    "user_count": "users",
}


class Record(BaseModel):
    model_config = ConfigDict(
        alias_generator=lambda name: STORED_KEYS.get(name, name),
        defer_build=True,
        ser_json_inf_nan="constants",
        serialize_by_alias=True,
        validate_by_name=True,
    )
