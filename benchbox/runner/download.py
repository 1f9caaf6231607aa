"""Downloading of a data set's public files."""

import hashlib
import os
from importlib.metadata import version
from pathlib import Path
from urllib.parse import urlsplit

import requests
from requests.adapters import HTTPAdapter
from urllib3.util import Retry

from benchbox.contracts.hooks import Download
from benchbox.errors import InputError
from benchbox.runtime import progress

TIMEOUT_SECONDS = 60
RETRY = Retry(
    total=6,
    connect=1,
    backoff_factor=1,
    status_forcelist=[429, 500, 502, 503, 504],
    retry_after_max=300,
)


def download_file(file: Download, directory: Path) -> None:
    """Save `file` in `directory` unless it is there. Nothing is kept of a failed download."""
    path = directory / Path(urlsplit(file.url).path).name
    if path.exists():
        if problem := _verify_content(path, path.name, file.checksum):
            raise InputError(f"{path} {problem}. Move it away first.")
        return
    directory.mkdir(parents=True, exist_ok=True)
    partial_path = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        _save_response(file.url, partial_path, f"Downloading {path.name}")
        if problem := _verify_content(partial_path, path.name, file.checksum):
            raise InputError(f"Could not fetch {file.url}: the response {problem}.")
        partial_path.replace(path)
    except requests.RequestException as error:
        raise InputError(f"Could not fetch {file.url}: {error}") from None
    finally:
        partial_path.unlink(missing_ok=True)


def _save_response(url: str, path: Path, activity: str) -> None:
    # Zenodo rejects some requests that have a library's default User-Agent.
    headers = {"User-Agent": f"benchbox/{version('benchbox-music')}", "Accept-Encoding": "identity"}
    with requests.Session() as session:
        for scheme in "http://", "https://":
            session.mount(scheme, HTTPAdapter(max_retries=RETRY))
        with session.get(url, headers=headers, stream=True, timeout=TIMEOUT_SECONDS) as response:
            response.raise_for_status()
            size = int(response.headers.get("Content-Length", 0)) or None
            with path.open("wb") as file:
                for chunk in response.iter_content(1 << 20):
                    file.write(chunk)
                    progress.report_progress(activity, file.tell(), size)


def _verify_content(path: Path, name: str, checksum: str | None) -> str | None:
    """Return what is wrong with the file, as a predicate, or None."""
    with path.open("rb") as file:
        head = file.read(1024).lstrip().lower()
        if head.startswith((b"<!doctype html", b"<html")) and not name.endswith(".html"):
            return f"is an HTML page, not {name}"
        if checksum:
            algorithm, _, expected = checksum.lower().rpartition(":")
            file.seek(0)
            actual = hashlib.file_digest(file, algorithm or "sha256").hexdigest()
            if actual != expected:
                return f"has the checksum {actual}, not {expected}"
    return None
