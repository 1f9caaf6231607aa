"""Creation of output directories, without overwriting existing files."""

import os
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

from benchbox.errors import InputError
from benchbox.runtime.disk import detect_full_disk

PARTIAL_NAME = re.compile(r"\..+\.[0-9a-f]{8}\.partial")


def check_output_directory(directory: Path) -> None:
    if directory.exists() and not (directory.is_dir() and not any(directory.iterdir())):
        raise InputError(f"{directory} already exists. Choose a new or empty directory.")
    check_writable(directory.absolute().parent)


def check_writable(directory: Path) -> None:
    """Raise `InputError` unless `directory` is writable or can be created."""
    path = directory.absolute()
    ancestor = next(each for each in (path, *path.parents) if each.exists())
    if not (ancestor.is_dir() and os.access(ancestor, os.W_OK)):
        raise InputError(f"Cannot write into {directory}: {ancestor} is not a writable directory.")


def create_run_directory(suite_name: str) -> Path:
    timestamp = datetime.now(UTC).strftime("%Y%m%d-%H%M%S")
    for attempt in count(1):
        directory = Path(
            "reports", suite_name, timestamp if attempt == 1 else f"{timestamp}-{attempt}"
        )
        try:
            directory.mkdir(parents=True)
        except FileExistsError:
            continue
        return directory
    raise AssertionError


@contextmanager
def create_output_directory(directory: Path) -> Iterator[Path]:
    """Yield a temporary directory that becomes `directory` if the block succeeds."""
    check_output_directory(directory)
    directory = directory.resolve()
    for sibling in directory.parent.glob(".*.partial"):
        if PARTIAL_NAME.fullmatch(sibling.name):
            # The lock is free only if the process that created the directory was killed.
            with suppress(OSError), _own_partial_directory(sibling):
                pass
    partial = directory.with_name(f".{directory.name}.{uuid.uuid4().hex[:8]}.partial")
    with _own_partial_directory(partial), detect_full_disk(directory.parent):
        partial.mkdir()
        yield partial
        check_output_directory(directory)
        if directory.exists():  # it may be a mount point or a working directory
            # run.json marks a complete run, so it is moved last.
            for path in sorted(partial.iterdir(), key=lambda path: path.name == "run.json"):
                shutil.move(path, directory)
        else:
            partial.rename(directory)


@contextmanager
def _own_partial_directory(partial: Path) -> Iterator[None]:
    """Lock `partial` or raise `TimeoutError`. On exit, remove it and its lock file."""
    from filelock import FileLock

    lock_path = partial.with_name(f"{partial.name}.lock")
    lock = FileLock(lock_path, timeout=0)
    lock.acquire()
    try:
        yield
    finally:
        shutil.rmtree(partial, ignore_errors=True)
        lock.release()
        lock_path.unlink(missing_ok=True)
