"""The `[published]` table with its files read in, so that a stored run needs none of them."""

from collections.abc import Collection
from pathlib import Path

from benchbox.errors import InputError
from benchbox.schemas.run_record import PublishedRecord, PublishedRow
from benchbox.schemas.suite import PublishedSettings
from benchbox.schemas.system_key import AXES
from benchbox.suite.resolution import PluginResolver


def read_published(settings: PublishedSettings, resolver: PluginResolver) -> PublishedRecord:
    def read_file(path: Path, key: str, required: Collection[str]) -> list[PublishedRow]:
        try:
            return _read_rows(resolver.resolve_path(path), required)
        except InputError as error:
            resolver.errors.add(f"published.{key}", str(error))
            return []

    rows = {
        "values": read_file(settings.values, "values", ["dataset", "metric", "value"]),
        "accounts": read_file(settings.accounts, "accounts", ["dataset", "users"]),
        "tables": {name: read_file(path, "tables", []) for name, path in settings.tables.items()},
    }
    return PublishedRecord.model_validate(dict(settings) | rows)


def _read_rows(path: Path, required: Collection[str]) -> list[PublishedRow]:
    from benchbox.readers.log_file import LogFile

    header = LogFile(path, {name: [name] for name in required}).header
    names = [*required, *(name.lower() for name in header if name and name.lower() not in required)]
    text_columns = {*AXES, "metric"} if required else {names[0]}
    file = LogFile(path, {name: [name] for name in names}, trim=True)
    rows = file.read_table(numbers=set(names) - text_columns, nullable=set(names) - {*required})
    return rows.drop("line").to_dicts()
