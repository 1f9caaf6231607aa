"""The imports that most workers need, which run while their parent loads the suite.

A fork server outlives the run, so it must load no plugin and start no thread pool.
"""

from importlib import import_module

from benchbox.registry.discovery import Registry
from benchbox.registry.fingerprints import get_core_fingerprint


def preload_modules() -> None:
    """Import what even a cached run needs."""
    get_core_fingerprint()
    for name in "readers.log_file", "tasks.experiments", "tasks.uncertainty":
        import_module(f"benchbox.{name}")


def preload_plugins() -> None:
    """For a worker only."""
    preload_modules()
    Registry().list_plugins("dataset")


def preload_plotting() -> None:
    """For the worker that runs analyses."""
    preload_plugins()
    for name in "pandas", "benchbox.runtime.plotting":
        import_module(name)


def preload_kernels() -> None:
    from numba.core.registry import cpu_target

    for name in "data.ingestion", "data.sorting", "ranking.factors":
        import_module(f"benchbox.{name}")
    cpu_target.target_context.refresh()  # Numba's own lazy imports
