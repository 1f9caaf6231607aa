"""An on-disk cache that tolerates concurrent runs, interruption and corrupt entries.

An entry is a directory of arrays, Parquet and JSON, so loading it never executes code. It is built
under a lock in a `.partial` directory, renamed when complete, and verified before use.
"""

import json
import os
import re
import shutil
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout
from platformdirs import user_cache_path
from pydantic import BaseModel

from benchbox.runtime.disk import detect_full_disk
from benchbox.runtime.hashing import hash_file, hash_values
from benchbox.runtime.notices import collect_notices, warn
from benchbox.runtime.resources import map_in_threads

MANIFEST = "manifest.json"
ENTRY_NAME = re.compile(r"([a-z]+-[0-9a-f]{32})(\.partial)?")

# A file is hashed once per process, unless its inode, size or timestamps change.
_verified: set[tuple[object, ...]] = set()


class NoMetadata(BaseModel):
    """The metadata of an entry that has only files."""


class FileHash(BaseModel):
    value: str


@dataclass(frozen=True)
class CacheEntry[M]:
    directory: Path
    metadata: M
    #: False if this call had to build it.
    cached: bool = True


@dataclass(frozen=True)
class Cache:
    root: Path

    @classmethod
    def from_directory(cls, directory: str | Path | None) -> Cache:
        root = directory or os.environ.get("BENCHBOX_CACHE") or user_cache_path("benchbox")
        return cls(Path(root).expanduser().resolve() / "entries")

    def contains(self, key: str) -> bool:
        """Return whether the entry exists, without verifying it."""
        return (self.root / key).is_dir()

    def get[M: BaseModel](self, key: str, schema: type[M]) -> CacheEntry[M] | None:
        directory = self.root / key
        try:
            manifest = json.loads((directory / MANIFEST).read_bytes())
            if manifest.pop("digest") != hash_values(key, manifest):
                return None
            for name, expected in manifest["files"].items():
                if (state := _get_file_state(directory / name)) not in _verified:
                    if hash_file(directory / name) != expected:
                        return None
                    _verified.add(state)
        except OSError, ValueError, KeyError, TypeError, AttributeError:
            return None
        with suppress(OSError):  # another user's entry is still readable
            os.utime(directory)  # records the last use, for pruning
        for notice in manifest["notices"]:
            warn(notice)
        return CacheEntry(directory, schema.model_validate(manifest["metadata"]))

    def get_or_build[M: BaseModel = NoMetadata](
        self,
        key: str,
        build: Callable[[Path], M | None],
        schema: type[M] = NoMetadata,  # type: ignore[assignment]
    ) -> CacheEntry[M]:
        """Return the entry. If it is absent, `build` fills a directory and returns the metadata."""
        if entry := self.get(key, schema):
            return entry
        self.root.mkdir(parents=True, exist_ok=True)
        with ExitStack() as cleanup, detect_full_disk(self.root):
            cleanup.enter_context(self._create_lock(key))
            if entry := self.get(key, schema):
                return entry
            directory, partial = self.root / key, self.root / f"{key}.partial"
            for stale in directory, partial:
                shutil.rmtree(stale, ignore_errors=True)
            # The removal frees space, so it must follow the check for a full disk.
            cleanup.callback(shutil.rmtree, partial, ignore_errors=True)
            partial.mkdir()
            with collect_notices() as notices:
                metadata = (build(partial) or NoMetadata()).model_dump(mode="json")
            paths = {path.name: path for path in partial.iterdir()}
            files = dict(zip(paths, map_in_threads(hash_file, paths.values()), strict=True))
            manifest = {"metadata": metadata, "files": files, "notices": list(notices)}
            digest = hash_values(key, manifest)
            (partial / MANIFEST).write_text(json.dumps(manifest | {"digest": digest}))
            partial.rename(directory)
            _verified.update(_get_file_state(directory / name) for name in files)
        return CacheEntry(directory, schema.model_validate(metadata), cached=False)

    def hash_file_content(self, path: Path) -> str:
        """Return a file's hash. A large file is read again only if its status has changed."""
        status = path.stat()
        # An edit within the timestamp resolution would not change the timestamps.
        if status.st_size < 1 << 24 or time.time() - status.st_ctime < 3:
            return hash_file(path)
        key = f"hash-{hash_values(_get_file_state(path.resolve()))}"
        return self.get_or_build(
            key, lambda _: FileHash(value=hash_file(path)), FileHash
        ).metadata.value

    def iterate_entries(self) -> Iterator[Path]:
        """Yield the entry directories, and skip all other files."""
        if self.root.is_dir():
            for directory in self.root.iterdir():
                if ENTRY_NAME.fullmatch(directory.name) and not directory.is_symlink():
                    yield directory

    def remove(self, directory: Path) -> bool:
        """Remove an entry, unless it is being built."""
        with (
            suppress(OSError),
            self._create_lock(directory.name.removesuffix(".partial"), timeout=0),
        ):
            shutil.rmtree(directory, ignore_errors=True)
            return True
        return False

    def remove_partial_entries(self) -> None:
        """Remove the incomplete entries of killed processes."""
        for directory in self.iterate_entries():
            if directory.suffix == ".partial":
                self.remove(directory)

    @contextmanager
    def hold(self) -> Iterator[None]:
        """Protect all entries from pruning, and remove partial entries on entry and on exit."""
        with ExitStack() as cleanup:
            with suppress(OSError), self._create_lock("prune"):  # a read-only cache is still usable
                run_lock = self._create_lock(f"run-{uuid.uuid4().hex}")
                cleanup.callback(_remove_lock_file, run_lock)
                cleanup.enter_context(run_lock)
            self.remove_partial_entries()
            cleanup.callback(self.remove_partial_entries)
            yield

    def prune(self, max_age_seconds: float) -> list[int] | None:
        """Remove entries last used more than `max_age_seconds` ago, and return their sizes.

        While any run holds the cache, remove no complete entry and return None.
        """
        if not self.root.is_dir():
            return []
        self.remove_partial_entries()
        with self._create_lock("prune"):
            for path in (self.root / "locks").glob("run-*"):
                try:
                    with self._create_lock(path.name, timeout=0) as stale_lock:
                        pass
                except Timeout, PermissionError:
                    return None
                _remove_lock_file(stale_lock)
            sizes = {
                directory: get_entry_size(directory)
                for directory in self.iterate_entries()
                if time.time() - directory.stat().st_mtime > max_age_seconds
            }
            return [size for directory, size in sizes.items() if self.remove(directory)]

    def _create_lock(self, key: str, timeout: float = -1) -> FileLock:
        return FileLock(self.root / "locks" / key, timeout=timeout)


def get_entry_size(directory: Path) -> int:
    with suppress(FileNotFoundError):  # a run may rename a partial entry concurrently
        return sum(file.stat().st_size for file in directory.iterdir())
    return 0


def _remove_lock_file(lock: BaseFileLock) -> None:
    with suppress(OSError):
        os.unlink(lock.lock_file)


def _get_file_state(path: Path) -> tuple[object, ...]:
    status = path.stat()
    return str(path), status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
