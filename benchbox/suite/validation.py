"""Collects all validation errors of a suite, each with its key and a suggested fix."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from benchbox.errors import InputError, format_suggestion
from benchbox.registry.discovery import normalize_name
from benchbox.schemas.protocol import Protocol
from benchbox.schemas.suite import SuiteSettings
from benchbox.schemas.system_key import AXES

#: A table of a suite before validation.
type RawTable = dict[str, Any]

TOP_LEVEL_KEYS = [
    *SuiteSettings.model_fields,
    *AXES,
    *(
        "seed",
        "groups",
        "metrics",
        "protocol",
        "simulation",
        "run",
        "table",
        "tuning",
        "analysis",
        "figure",
        "published",
    ),
]


class ValidationErrors:
    def __init__(self, source: str) -> None:
        self._source = source
        self._messages: dict[str, None] = {}

    def __len__(self) -> int:
        return len(self._messages)

    def add(self, location: str, message: str) -> None:
        self._messages[f"{self._source}: {location}: {message}"] = None

    def raise_if_any(self) -> None:
        if self._messages:
            raise InputError(*self._messages)

    def validate_keys(
        self, table: Any, known: Iterable[str], location: str, allow_extra: bool = False
    ) -> RawTable:
        """Return `table` with its keys spelt as in `known`."""
        if not isinstance(table, Mapping):
            self.add(location, f"expected a table, got {table!r}.")
            return {}
        names, result = {normalize_name(name): name for name in known}, {}
        for key, value in table.items():
            name = names.get(normalize_name(str(key)), str(key))
            key_location = join_keys(location, str(key))
            if name in result:
                self.add(key_location, f"{name!r} is given twice.")
            elif allow_extra or name in names.values():
                result[name] = value
            else:
                hint = _suggest_key(str(key), names.values(), location)
                self.add(key_location, f"unknown key. {hint}")
        return result

    def validate_model[M: BaseModel](self, model: type[M], table: Any, location: str) -> M | None:
        fields = {field.alias or name: name for name, field in model.model_fields.items()}
        allow_extra = model.model_config.get("extra") == "allow"
        table = self.validate_keys(table, fields, location, allow_extra)
        try:
            result = model.model_validate(table)
        except ValidationError as error:
            # Each member of a union reports the same key; the first message is kept.
            details = {_get_keys(detail, table): detail for detail in reversed(error.errors())}
            for keys, detail in reversed(details.items()):
                self.add(join_keys(location, *keys), _format_error(detail))
            return None
        for key, value in table.items():
            if type(value) is bool and type(getattr(result, fields.get(key, key))) is not bool:
                self.add(join_keys(location, key), f"expected a number, got {str(value).lower()}.")
        return result


def join_keys(*keys: str) -> str:
    return ".".join(filter(None, keys))


def _suggest_key(key: str, known: Iterable[str], location: str) -> str:
    hint = format_suggestion(key, known)
    if key in TOP_LEVEL_KEYS and location and "Did you" not in hint:
        return "It belongs at the top of the file, above the first [table]."
    if key in Protocol.model_fields and not location.endswith("protocol"):
        return f"It belongs to the protocol: write protocol.{key}."
    return hint


def _get_keys(detail: ErrorDetails, table: Any) -> tuple[str, ...]:
    """Return the keys that lead to an error, without pydantic's names for union members."""
    keys = []
    for key in detail["loc"]:
        if isinstance(table, Mapping) and (key in table or detail["type"] == "missing"):
            keys.append(str(key))
            table = table.get(key)
        elif isinstance(table, list) and isinstance(key, int):
            keys.append(str(key + 1))
            table = table[key]
    return tuple(keys)


def _format_error(detail: ErrorDetails) -> str:
    match detail["type"]:
        case "missing":
            return "this key is required."
        case "extra_forbidden":
            return "unknown key."
        case "value_error":
            return re.sub(r"(?<![.?])$", ".", str(detail["ctx"]["error"]))
        case "literal_error" if names := re.findall("'([^']*)'", detail["ctx"]["expected"]):
            value = detail["input"]
            return f"{value!r} is not a choice. {format_suggestion(str(value), names)}"
    return f"{detail['msg'].replace('Input should', 'should')}; got {detail['input']!r}."
