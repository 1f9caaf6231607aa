"""A data set as a worker opens it, and the cache keys of all that is derived from it."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Concatenate

from benchbox.contracts.dataset import Dataset
from benchbox.errors import DiskFullError, ExperimentError, InputError, MissingData, describe_error
from benchbox.readers.frames import coerce_dataset
from benchbox.registry.discovery import Registry
from benchbox.registry.fingerprints import get_core_fingerprint
from benchbox.runtime.cache import Cache
from benchbox.runtime.hashing import hash_values
from benchbox.runtime.notices import collect_notices
from benchbox.runtime.resources import measure_resource_usage
from benchbox.schemas.artifacts import Partition
from benchbox.schemas.run_record import ResourceUsage, StageUsage, add_usage
from benchbox.suite.configs import DatasetConfig, PluginConfig, canonicalize

SIMULATED_MARKER = "SIMULATED.txt"


@dataclass(frozen=True)
class DatasetInfo:
    """What opening a data set shows, without reading its events."""

    identity: str = ""
    columns: tuple[str, ...] = ()
    file_hashes: dict[str, str] = field(default_factory=dict)
    simulated: bool = False


@dataclass(frozen=True)
class TaskResult[R]:
    value: R
    usage: ResourceUsage
    notices: list[str]


@dataclass
class DataSource:
    cache: Cache
    registry: Registry
    config: DatasetConfig
    info: DatasetInfo = field(default_factory=DatasetInfo)
    usage: ResourceUsage = field(default_factory=dict)

    def create_task[**P, R](
        self, function: Callable[Concatenate[DataSource, P], R], *args: P.args, **kwargs: P.kwargs
    ) -> Callable[[], TaskResult[R]]:
        """Return a picklable call of `function` that also reports its resource usage."""

        def run_task() -> TaskResult[R]:
            source = replace(self, usage={})
            with collect_notices() as notices:
                value = function(source, *args, **kwargs)
            return TaskResult(value, source.usage, list(notices))

        return run_task

    @property
    def path(self) -> Path:
        return self._get_files()[0][1].path or Path()

    def open_dataset(self) -> Dataset:
        """Open the log or, for a predefined split, its training file."""
        return _open_dataset(self._get_files()[0][1])

    def open_partitions(self) -> dict[Partition | None, Dataset]:
        """Open each file of a predefined split, or the whole log under the key None."""
        return {partition: _open_dataset(config) for partition, config in self._get_files()}

    def make_key(self, stage: str, *parts: object) -> str:
        return f"{stage}-{hash_values(get_core_fingerprint(), self.info.identity, parts)}"

    def hash_config(self, config: PluginConfig) -> str:
        """Hash all that determines a plugin's output: code, options and the options' files."""

        def hash_text(value: str | Path) -> object:
            if isinstance(value, str):  # a plugin may open it, whatever its annotation says
                return (
                    [value, self.cache.hash_file_content(Path(value))]
                    if os.path.isfile(value)
                    else value
                )
            return [self.cache.hash_file_content(file) for file in _list_files(value)]

        options = canonicalize(config.options, hash_text)
        inputs = [self.hash_config(each) for each in config.nested_configs]
        return hash_values(config.plugin.fingerprint, options, inputs)

    def hash_files(self, *datasets: Dataset) -> dict[str, str]:
        """Return content hashes by file name, for the values of `open_partitions`."""
        if frame_hash := getattr(datasets[0].events, "content", None):
            return {"frame": frame_hash}
        files = [
            file
            for dataset, (_, config) in zip(datasets, self._get_files(), strict=False)
            for file in (
                _list_files(config.path or Path()) if dataset.files is None else dataset.files
            )
        ]
        root = os.path.commonpath([file.parent for file in files]) if files else ""
        return {f.relative_to(root).as_posix(): self.cache.hash_file_content(f) for f in files}

    @contextmanager
    def measure_stage(self, name: str) -> Iterator[None]:
        with measure_resource_usage() as usage:
            yield
        add_usage(self.usage, name, StageUsage(**usage))

    def _get_files(self) -> list[tuple[Partition | None, DatasetConfig]]:
        folds = self.config.predefined_folds
        return list(folds[0].items()) if folds else [(None, self.config)]


def inspect_dataset(source: DataSource) -> DatasetInfo:
    partitions = source.open_partitions()
    dataset, hashes = next(iter(partitions.values())), source.hash_files(*partitions.values())
    # The same files in other roles are another data set.
    roles = {
        str(name): [file.name for file in each.files or ()] for name, each in partitions.items()
    }
    directories = {source.path, *(file.parent for file in dataset.files or ())}
    return DatasetInfo(
        identity=hash_values(source.hash_config(source.config), list(hashes.items()), roles),
        columns=tuple(dataset.columns),
        file_hashes=hashes,
        simulated=dataset.simulated or any((d / SIMULATED_MARKER).exists() for d in directories),
    )


@contextmanager
def attribute_errors_to(config: PluginConfig) -> Iterator[None]:
    """Prefix the message of an unexpected exception with the plugin's kind and label."""
    try:
        yield
    except InputError, FileNotFoundError, DiskFullError:
        raise
    except Exception as error:
        cause = error.__cause__ if isinstance(error, ExperimentError) else error
        raise ExperimentError(f"{config}: {describe_error(error)}") from cause


def _open_dataset(config: DatasetConfig) -> Dataset:
    try:
        with attribute_errors_to(config):
            result = config(config.path)
    except FileNotFoundError as error:
        raise MissingData(f"{error.filename or error} does not exist.") from None
    return coerce_dataset(result)


def _list_files(path: Path) -> list[Path]:
    return [file for file in sorted([path, *path.rglob("*")]) if file.is_file()]
