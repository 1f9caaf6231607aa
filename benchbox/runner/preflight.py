"""Checks that every Dask worker has the client's code, libraries, data and cache."""

import tempfile
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from benchbox.contracts.hooks import Kind
from benchbox.errors import InputError
from benchbox.executors.dask import DaskExecutor
from benchbox.executors.interface import Failure
from benchbox.registry.discovery import Registry
from benchbox.registry.fingerprints import Fingerprint, get_core_fingerprint
from benchbox.runtime.cache import Cache
from benchbox.suite.configs import DatasetConfig, Suite


def check_workers(suite: Suite, cache: Cache, executor: DaskExecutor) -> None:
    plugins = {
        (config.plugin.kind, config.plugin.name): config.plugin.fingerprint
        for config in suite.configs
        if config.plugin.module
    }
    values = [value for config in suite.configs for value in config.options.values()]
    values += (config.path for config in suite.configs if isinstance(config, DatasetConfig))
    paths = {value for value in values if isinstance(value, Path)}
    existing = {path if path.exists() else path.parent for path in paths}
    cache.root.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=cache.root) as token:
        required = [path for path in existing if path.exists()]
        arguments = get_core_fingerprint(), suite.registry, plugins, required, Path(token.name)
        results = executor.run_on_all_workers(partial(find_mismatches, *arguments))
    mismatches = [
        f"Dask worker {address}: {mismatch}"
        for address, result in results.items()
        for mismatch in ([result.cause] if isinstance(result, Failure) else result)
    ]
    if mismatches:
        raise InputError(*mismatches)


def find_mismatches(
    core: Fingerprint,
    registry: Registry,
    plugins: Mapping[tuple[Kind, str], Fingerprint],
    paths: Sequence[Path],
    cache_token: Path,
) -> list[str]:
    """Run on a worker, and describe each difference from the client's environment."""
    mismatches = _compare_fingerprints("benchbox", core, get_core_fingerprint())
    for (kind, name), expected in plugins.items():
        try:
            mismatches += _compare_fingerprints(
                f"{kind} {name!r}", expected, registry.get(kind, name).fingerprint
            )
        except InputError as error:
            mismatches.append(str(error))
    mismatches += [f"it cannot access {path}." for path in paths if not path.exists()]
    if not cache_token.exists():
        mismatches.append(f"it does not share the cache {cache_token.parents[1]}. Set --cache-dir.")
    return mismatches


def _compare_fingerprints(name: str, expected: Fingerprint, actual: Fingerprint) -> list[str]:
    libraries = [
        f"{name} needs {library} {version}; it has {actual.libraries.get(library, 'none')}."
        for library, version in expected.libraries.items()
        if actual.libraries.get(library) != version
    ]
    return libraries + [f"its code of {name} differs."] * (actual.code != expected.code)
