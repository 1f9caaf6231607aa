"""The entries of a file: the file itself, decompressed, or the members of a zip or tar archive."""

import os
import re
import tarfile
import zipfile
from collections.abc import Callable, Collection, Generator, Iterable, Iterator
from compression import bz2, gzip, lzma, zlib, zstd
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import IO, Any

from benchbox.errors import InputError
from benchbox.runtime import progress

#: The base name of one archive member, a pattern to search in full names, or the full names.
type Members = str | re.Pattern[str] | Collection[str] | None

DECOMPRESSORS: dict[str, Callable[[Any], Any]] = {
    "gz": gzip.open,
    "tgz": gzip.open,
    "bz2": bz2.open,
    "xz": lzma.open,
    "zst": zstd.open,
}
READ_ERRORS = (
    *(OSError, EOFError, zlib.error, lzma.LZMAError, zstd.ZstdError),
    *(zipfile.BadZipFile, tarfile.TarError),
)
MAX_EXPANSION_RATIO = 200
MIN_EXPANSION_LIMIT = 256 << 20
MAX_NESTING_DEPTH = 2
#: Small, so that reading only the start of each of many files is cheap.
BUFFER_BYTES = 8192


@dataclass(slots=True)
class Budget:
    """Bounds the bytes that one file expands to, and reports the progress through that file."""

    path: Path
    file: IO[bytes]
    size: int
    expanded_bytes: int = 0

    def consume(self, byte_count: int) -> None:
        self.expanded_bytes += byte_count
        if self.expanded_bytes > 1 << 20:
            position = self.file.tell()
            self.check(self.expanded_bytes, position)
            progress.report_progress(f"Reading {self.path.name}", position, self.size)

    def check(self, expanded_bytes: int, compressed_bytes: int) -> None:
        if expanded_bytes > max(MIN_EXPANSION_LIMIT, MAX_EXPANSION_RATIO * compressed_bytes):
            raise InputError(
                f"{self.path}: the archive expands to over {MIN_EXPANSION_LIMIT >> 20} MiB and "
                f"over {MAX_EXPANSION_RATIO} times its size, which is the limit. If that is "
                "expected, extract it first."
            )


@dataclass(slots=True)
class Entry:
    """An open stream of decompressed bytes. `member` is empty outside an archive."""

    path: Path
    member: str
    #: The base name in lower case, without compression suffixes.
    name: str
    stream: IO[bytes]
    budget: Budget

    @property
    def label(self) -> str:
        return f"{self.path} ({self.member})" if self.member else str(self.path)

    def read_all(self, limit: int, kind: str) -> bytes:
        """Return the whole content, which is a `kind` of at most `limit` bytes."""
        content = self.stream.read(limit + 1)
        self.budget.consume(len(content))
        if len(content) > limit:
            raise InputError(
                f"{self.label}: larger than {limit >> 20} MiB, the limit for {kind}. Larger logs "
                "are read from CSV, JSON Lines or extracted Parquet files."
            )
        return content


def map_entries[T](
    path: Path, members: Members, read: Callable[[Entry], Iterable[T]]
) -> Iterator[T]:
    """Yield from `read` of each selected entry. Without `members`, an archive must hold one."""
    try:
        with open(path, "rb", BUFFER_BYTES) as file:
            budget = Budget(path, file, os.fstat(file.fileno()).st_size)
            entry_count = 0
            for entry in _walk(Entry(path, "", path.name.lower(), file, budget), members, 0):
                if entry_count and members is None:
                    raise InputError(f"{path}: the archive must hold one file. Extract it.")
                entry_count += 1
                yield from read(entry)
                if isinstance(members, str):
                    break  # the rest of a tar archive would be decompressed for nothing
            if not entry_count:
                expected = members if isinstance(members, str) else "file of this data set"
                raise InputError(f"{path}: the archive holds no {expected}.")
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise InputError(f"{path}: {error.strerror}.") from None
    except READ_ERRORS as error:
        raise InputError(
            f"{path}: the file is truncated, corrupt, or not a {path.suffix} file ({error})."
        ) from None


def _walk(entry: Entry, members: Members, depth: int) -> Iterator[Entry]:
    stem, _, suffix = entry.name.rpartition(".")
    if suffix in DECOMPRESSORS:
        with DECOMPRESSORS[suffix](entry.stream) as stream:
            name = f"{stem}.tar" if suffix == "tgz" else stem
            yield from _walk(replace(entry, name=name, stream=stream), members, depth)
    elif suffix in {"zip", "tar"} and depth < MAX_NESTING_DEPTH:
        with closing(_list_zip(entry) if suffix == "zip" else _list_tar(entry)) as listing:
            for name, open_member in listing:
                member = f"{entry.member}/{name}".lstrip("/")
                base_name = name.rpartition("/")[2]
                if _is_selected(member, base_name, members):
                    with open_member() as stream:
                        child = replace(entry, member=member, name=base_name.lower(), stream=stream)
                        yield from _walk(child, members, depth + 1)
    else:
        yield entry


def _is_selected(member: str, base_name: str, members: Members) -> bool:
    if base_name.startswith("."):
        return False
    if members is None or base_name.lower().endswith(".zip"):
        return True
    if isinstance(members, re.Pattern):
        return bool(members.search(member))
    return base_name == members if isinstance(members, str) else member in members


def _list_zip(entry: Entry) -> Generator[tuple[str, Callable[[], Any]]]:
    with zipfile.ZipFile(entry.stream) as archive:
        members = sorted(archive.infolist(), key=lambda member: member.filename)
        entry.budget.check(sum(member.file_size for member in members), entry.budget.size)
        for member in members:
            if member.flag_bits & 1:
                raise InputError(f"{entry.label}: the archive is encrypted. Extract it first.")
            if not member.is_dir():
                yield member.filename, partial(archive.open, member)


def _list_tar(entry: Entry) -> Generator[tuple[str, Callable[[], Any]]]:
    with tarfile.open(fileobj=entry.stream, mode="r:") as archive:
        for member in archive:
            entry.budget.check(member.offset_data + member.size, entry.budget.size)
            if member.isfile():
                yield member.name.removeprefix("./"), partial(archive.extractfile, member)
