"""The files of a user's own log: discovery, the user of each file, and detection of copies."""

import glob
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from benchbox import InputError, LogFile, MissingData
from benchbox_builtin.datasets.exports import HISTORY_PATHS, MIXED_DOWNLOAD

COMPRESSION = r"(\.(gz|bz2|xz|zst|zip))?"
LOG_NAME = re.compile(rf"[^.].*\.(csv|tsv|parquet|json|jsonl|ndjson){COMPRESSION}", re.IGNORECASE)
#: Read from a directory only if it has no other log, as they often hold notes or backups.
OTHER_NAME = re.compile(rf"[^.~].*\.(xlsx|xls|inter|zip|tar|tgz){COMPRESSION}", re.IGNORECASE)
HISTORY_HINT = re.compile("history|endsong|listens/|activity", re.IGNORECASE)
SUFFIXES = re.compile(rf"\.\w+{COMPRESSION}$")


@dataclass(slots=True)
class LogPath:
    path: Path
    #: The name inside the archive `path`, or "".
    member: str
    #: The first decompressed bytes.
    head: bytes
    #: The absolute path that the file would have if its archive were extracted to a directory.
    name: str
    #: The directory of the service's download, if this is one of its history files.
    export_root: str | None

    def __str__(self) -> str:
        return f"{self.path} ({self.member})" if self.member else str(self.path)


def find_logs(path: Path) -> tuple[list[LogPath], list[str]]:
    """Return the logs in a file, directory or glob, and the names of the files that are ignored."""
    paths = _list_files(path)
    unopened = []
    if path.is_dir() and any(LOG_NAME.fullmatch(file.name) for file in paths):
        unopened = [x for x in paths if OTHER_NAME.fullmatch(x.name) and x.suffix.lower() != ".zip"]
    files = [entry for file in paths if file not in unopened for entry in _list_entries(file)]
    roots = tuple({f"{file.export_root}/" for file in files if file.export_root})
    mixed_roots = tuple(root for root in roots if MIXED_DOWNLOAD.fullmatch(root[:-1]))

    def is_log(file: LogPath) -> bool:
        if file.export_root:
            return file.head.strip() not in {b"", b"[]"}
        if file.name.startswith(mixed_roots):
            return False
        is_json = file.name.lower().endswith((".json", ".jsonl"))
        return not (is_json and file.name.startswith(roots)) or b"ms_played" in file.head

    logs = list(filter(is_log, files))
    if path.is_dir():
        logs = [x for x in logs if x.export_root or LOG_NAME.fullmatch(x.path.name)] or logs
    if not logs:
        raise MissingData(f"{path}: no such file, and no log matches it.")
    if html := next((log for log in logs if log.name.endswith(".html") and log.export_root), None):
        raise InputError(f"{html}: HTML is not read. In Takeout, choose JSON for the history.")
    names = {log.name for log in logs}
    return logs, [str(file) for file in files if file.name not in names] + list(map(str, unopened))


def get_user_ids(logs: Sequence[LogPath], user_from: str | None) -> list[str]:
    """Return each file's user: its name, or its directory if that holds one user's files."""
    root = os.path.commonpath({log.name.rpartition("/")[0] or "/" for log in logs})
    prefix = root.replace(os.sep, "/").rstrip("/") + "/"

    def get_user_id(log: LogPath) -> str:
        is_split = log.export_root and not any(x.fullmatch(log.name) for x in HISTORY_PATHS[2:])
        if user_from == "file" or not (user_from or is_split):
            return SUFFIXES.sub("", log.name.removeprefix(prefix))
        directory = log.export_root or log.name.rpartition("/")[0]
        is_below_root = directory.startswith(prefix)
        return directory.removeprefix(prefix) if is_below_root else directory.rpartition("/")[2]

    return list(map(get_user_id, logs))


def reject_copies(logs: Sequence[LogPath], compare_content: bool) -> None:
    """Raise if two files differ only in format or compression, or start with the same rows."""
    seen: dict[object, LogPath] = {}
    for log in logs:
        keys: set[object] = {re.sub(r"\.[a-zA-Z]\w*" + COMPRESSION + "$", "", log.name)}
        if log.member and log.export_root:  # the archive may be extracted in place
            keys.add(SUFFIXES.sub("", (log.path.absolute().parent / log.member).as_posix()))
        if compare_content and log.head.count(b"\n") > 1 and not log.head.startswith(b"PAR1"):
            keys.add(log.head)
        for key in keys:
            if (other := seen.setdefault(key, log)) is not log:
                raise InputError(
                    f"{other} and {log} appear to hold the same plays, which would count twice. "
                    "Remove one, or set path to a glob that matches only the other."
                )


def _list_files(path: Path) -> list[Path]:
    if path.is_file():
        return [path]
    if path.is_dir():
        return [
            Path(directory, name)
            for directory, name in sorted(
                ((directory, name) for directory, _, names in os.walk(path) for name in names),
                key=lambda file: (*file[0].split(os.sep), file[1]),
            )
            if LOG_NAME.fullmatch(name)
            or OTHER_NAME.fullmatch(name)
            or name == "watch-history.html"
        ]
    # Only the part below the last existing directory is a pattern.
    root = next(parent for parent in path.absolute().parents if parent.is_dir())
    names = glob.glob(str(path.absolute().relative_to(root)), root_dir=root, recursive=True)
    return sorted(file for file in map(root.joinpath, names) if file.is_file())


def _list_entries(path: Path) -> list[LogPath]:
    entries, file_name = LogFile.list_entries(path), os.path.abspath(path).replace(os.sep, "/")
    logs = []
    for member, head in entries:
        name = f"{SUFFIXES.sub('', file_name)}/{member}" if member else file_name
        matches = (x.fullmatch(name) for x in HISTORY_PATHS if HISTORY_HINT.search(name))
        root = next((match["root"] for match in matches if match), None)
        if len(entries) == 1 and not root:
            logs.append(LogPath(path, member, head, file_name, None))
        elif root or LOG_NAME.fullmatch(member.rpartition("/")[2]) or member.endswith(".inter"):
            logs.append(LogPath(path, member, head, name, root))
    return logs
