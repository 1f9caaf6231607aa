"""The status of data sets on disk, and the writing of simulated ones."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchbox.errors import MissingData, format_suggestion
from benchbox.registry.discovery import Registry
from benchbox.registry.plugin import Plugin
from benchbox.runtime import progress
from benchbox.runtime.directories import create_output_directory
from benchbox.schemas.suite import SIMULATED_DATASET
from benchbox.suite.resolution import PluginResolver
from benchbox.suite.validation import ValidationErrors
from benchbox.tasks.source import SIMULATED_MARKER


def get_status(plugin: Plugin, data_dir: Path) -> str:
    """Return "present", "simulated", "unreadable" or "missing"."""
    directory = data_dir / plugin.name
    try:
        plugin.function(directory)
    except MissingData, FileNotFoundError:
        return "missing"
    except Exception:  # a run reports the cause
        return "unreadable" if directory.exists() else "missing"
    return "simulated" if (directory / SIMULATED_MARKER).exists() else "present"


def write_simulated(layout: str, output_directory: Path, options: dict[str, Any]) -> None:
    registry, errors = Registry(), ValidationErrors("data simulate")
    writers = {p.name: p.about.write for p in registry.list_plugins("dataset") if p.about.write}
    if layout not in writers:
        errors.add("--layout", f"no layout {layout!r}. {format_suggestion(layout, writers)}")
    entry = {"name": SIMULATED_DATASET, **options}
    config = PluginResolver(registry, errors, Path()).resolve("dataset", entry, "option")
    errors.raise_if_any()
    assert config

    def generate_frames() -> Iterator[Any]:
        row_count = 0
        for frame in config(output_directory).events():
            yield frame
            progress.report_progress(
                "Simulating", row_count := row_count + len(frame), config.options["events"]
            )

    with create_output_directory(output_directory) as directory:
        (directory / SIMULATED_MARKER).write_text(
            f"This log is simulated, with {config.options}.\n"
            "While this file is in its directory, benchbox labels its results as simulated.\n"
        )
        writers[layout](generate_frames(), directory)
