"""Makes Numba's on-disk cache safe for read-only installations and concurrent compilation.

Numba has no setting for either, so two of its classes are patched when it is imported. That covers
every `@njit(cache=True)`, in third-party plugins too, without importing Numba early.
"""

import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

CACHING_MODULE = "numba.core.caching"


@cache
def configure_numba_cache() -> None:
    if CACHING_MODULE in sys.modules:
        _patch_caching(sys.modules[CACHING_MODULE])
    else:
        sys.meta_path.insert(0, _PatchingFinder())


class _PatchingFinder:
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name != CACHING_MODULE or not (spec := PathFinder.find_spec(name, path)):
            return None
        loader: Any = spec.loader
        execute_module = loader.exec_module

        def execute_and_patch(module: ModuleType) -> None:
            execute_module(module)
            _patch_caching(module)

        loader.exec_module = execute_and_patch
        return spec


def _patch_caching(caching: Any) -> None:
    class TemporaryCacheLocator(caching.UserWideCacheLocator):  # type: ignore[misc]
        """The last resort, if neither the installation nor the home directory is writable."""

        def get_cache_path(self) -> str:
            subpath = self.get_suitable_cache_subpath(self._py_file)
            return os.path.join(_get_private_directory(), subpath)

    caching.CacheImpl._locator_classes.append(TemporaryCacheLocator)
    caching.IndexDataCacheFile.save = _save_overload


def _save_overload(cache_file: Any, key: object, data: object) -> None:
    """Write the machine code under a name derived from `key`, then add it to the index.

    Numba numbers these files, so two processes can assign one file to different signatures. With
    unique names, the only possible race loses an index entry, which costs one recompilation.
    """
    import hashlib

    number = int.from_bytes(hashlib.sha256(cache_file._dump(key)).digest()[:8])
    with suppress(OSError):  # the compiled function works without its cache entry
        cache_file._save_data(name := cache_file._data_name(number), data)
        cache_file._save_index(cache_file._load_index() | {key: name})


@cache
def _get_private_directory() -> str:
    """Return a directory that no other user can modify, because Numba unpickles its files."""
    import atexit
    import shutil
    import tempfile

    if sys.platform != "win32":
        directory = os.path.join(tempfile.gettempdir(), f"benchbox-numba-{os.getuid()}")
        with suppress(FileExistsError):
            os.mkdir(directory, 0o700)
        status = os.lstat(directory)
        if status.st_uid == os.getuid() and not status.st_mode & 0o077:
            return directory
    directory = tempfile.mkdtemp(prefix="benchbox-numba-")
    atexit.register(shutil.rmtree, directory, ignore_errors=True)
    return directory
