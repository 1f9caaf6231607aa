"""Draws a run's figures, or copies those of an earlier run with the same results."""

import os
import shutil
from importlib import metadata
from pathlib import Path

from pydantic import BaseModel
from pydantic.main import IncEx

from benchbox.registry.fingerprints import CORE_DIRECTORY
from benchbox.reports.document import FigureReference
from benchbox.results.reader import Results
from benchbox.runtime.cache import Cache
from benchbox.runtime.hashing import hash_file, hash_values

#: The fields of the run record that differ between two runs with the same results.
VOLATILE_FIELDS: dict[str, IncEx | bool] = {
    "created": True,
    "datasets": {"__all__": {"stages"}},
    "experiments": {"__all__": {"stages"}},
}


class Figures(BaseModel):
    main: list[FigureReference] = []
    rounds: list[FigureReference] = []


def write_figures(results: Results, cache: Cache | None) -> Figures:
    """Fill the run's `figures` directory."""
    if not ((results.record.figures and results.experiments) or results.record.simulation):
        return Figures()
    if not (cache and os.access(cache.root, os.W_OK)):
        return _draw_all(results)
    output_directory = results.folder / "figures"

    def build_entry(directory: Path) -> Figures:
        figures = _draw_all(results)
        for path in output_directory.glob("*"):
            shutil.copy(path, directory)
        return figures

    entry = cache.get_or_build(_make_key(results), build_entry, Figures)
    if entry.cached:
        ignore = shutil.ignore_patterns("*.json")
        shutil.copytree(entry.directory, output_directory, ignore=ignore)
    return entry.metadata


def _draw_all(results: Results) -> Figures:
    from benchbox.reports.figures import draw_figures
    from benchbox.reports.round_figures import draw_round_figures

    return Figures(main=list(draw_figures(results)), rounds=list(draw_round_figures(results)))


def _make_key(results: Results) -> str:
    record = results.record.model_dump_json(exclude=VOLATILE_FIELDS, fallback=str)
    code = [p for name in ("reports", "results") for p in (CORE_DIRECTORY / name).glob("*.py")]
    hashes = [hash_file(path) for path in [*code, *results.folder.glob("*.csv")]]
    return f"figures-{hash_values(record, sorted(hashes), metadata.version('matplotlib'))}"
