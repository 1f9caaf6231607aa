"""The code behind a run: its git commit, and the source of its suite and local plugins."""

import inspect
import subprocess
from contextlib import suppress
from pathlib import Path

from benchbox.suite.configs import Suite


def describe_commit(directory: Path) -> str | None:
    """Return the commit checked out at `directory`, with `-dirty` if a tracked file is modified."""
    command = ["git", "describe", "--always", "--abbrev=40", "--dirty", "--exclude=*"]
    with suppress(OSError, subprocess.SubprocessError):
        return subprocess.run(
            command, cwd=directory, capture_output=True, text=True, check=True, timeout=10
        ).stdout.strip()
    return None


def save_sources(suite: Suite, directory: Path) -> None:
    """Write the suite's file, its plugin files, their local imports and its functions."""
    sources = {(f"{suite.name}.toml", suite.text)} if suite.text else set()
    for plugin in (config.plugin for config in suite.configs):
        sources |= set(plugin.fingerprint.sources)
        with suppress(
            OSError, TypeError
        ):  # a frame has no source, nor a function typed at a prompt
            if not plugin.module:
                sources.add((f"{plugin.name}.py", inspect.getsource(plugin.function)))
    for name, text in sorted(sources):
        path = directory / "sources" / name
        while path.exists():
            path = path.with_stem(f"{path.stem}_")
        path.parent.mkdir(exist_ok=True)
        path.write_text(text, "utf-8", "surrogateescape")
