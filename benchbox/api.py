"""benchbox from Python. The command line is a thin layer over these functions."""

import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from benchbox.errors import InputError
from benchbox.runtime.directories import (
    check_output_directory,
    check_writable,
    create_output_directory,
    create_run_directory,
)

if TYPE_CHECKING:
    from benchbox.results.comparison import Comparison
    from benchbox.results.reader import Results
    from benchbox.suite.loading import SuiteSource


def run(
    suite: SuiteSource,
    *,
    data_dir: str | Path | None = None,
    out: str | Path | None = None,
    cache_dir: str | Path | None = None,
    only: Sequence[str] = (),
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Results:
    """Run a suite, and save its results and reports in a directory.

    Parameters
    ----------
    suite : str, Path or dict
        A TOML file, the name of a shipped suite, or a dict with a suite's keys. In a dict, a frame
        serves as a data set and a function as any plugin.
    data_dir : str or Path, optional
        The directory of the data sets. By default `$BENCHBOX_DATA`, else `./data`.
    out : str or Path, optional
        A new or empty output directory. By default a new one under `reports/`.
    cache_dir : str or Path, optional
        By default `$BENCHBOX_CACHE`, else the user's cache directory.
    only : sequence of str
        Filters of the form `AXIS=VALUE`. Only the experiments that match them run.
    jobs : int, optional
        The number of concurrent experiments. By default it follows from their size.
    scheduler : str, optional
        The address of a Dask scheduler to run on.

    Returns
    -------
    Results
        A failed experiment does not raise: it is listed in `Results.failures`.

    Raises
    ------
    InputError
        If the suite or its data is invalid.
    """
    from benchbox.executors.dask import DaskExecutor
    from benchbox.executors.local import LocalExecutor

    if jobs is not None and (scheduler or not 1 <= jobs <= 4096):
        raise InputError("--jobs takes a number from 1 to 4,096, and does not go with --scheduler.")
    with ExitStack() as stack:
        # This precedes the imports here, so that the workers' imports run concurrently.
        local = None if scheduler else stack.enter_context(closing(LocalExecutor()))

        from benchbox.runner.orchestration import execute_suite, start_run
        from benchbox.suite.loading import load_suite

        loaded = load_suite(suite, [only] if isinstance(only, str) else only)
        check_output_directory(Path(out)) if out else check_writable(Path("reports", loaded.name))
        # A fingerprint changes `sys.path` temporarily, which must not happen during an import.
        for config in loaded.configs:
            _ = config.plugin.fingerprint
        executor = DaskExecutor(scheduler) if scheduler else local
        with _import_in_background() as preload:
            preload("benchbox.reports.files")
            state = stack.enter_context(start_run(loaded, data_dir, cache_dir, jobs, executor))
            # A run without a new fit probably has cached figures.
            execute_suite(state, on_cache_miss=partial(preload, "benchbox.reports.figures"))

        from benchbox.reports.files import write_reports
        from benchbox.runner.recording import save_rows, save_run

        state.executor.close()
        directory = Path(out) if out else create_run_directory(loaded.name)
        with create_output_directory(directory) as temporary, ThreadPoolExecutor(1) as pool:
            saving = pool.submit(save_rows, state, temporary)
            save_run(state, temporary)
            write_reports(load(temporary), state.cache)
            saving.result()
    return load(directory)


def load(folder: str | Path) -> Results:
    """Read a stored run.

    Parameters
    ----------
    folder : str or Path
        A run directory, written by this or any earlier release.

    Returns
    -------
    Results
    """
    from benchbox.results.reader import Results

    return Results(folder)


def compare(
    old: Results | str | Path,
    new: Results | str | Path,
    *,
    tolerance: float = 0.001,
    max_slowdown: float | None = None,
    max_memory_growth: float | None = None,
) -> Comparison:
    """Compare each system and metric of `new` with `old`.

    Parameters
    ----------
    old, new : Results, str or Path
        Two runs, or their directories.
    tolerance : float
        The share of the old value within which a change is ignored.
    max_slowdown, max_memory_growth : float, optional
        Ratios, new to old, above which a stage that both runs computed fails the comparison.

    Returns
    -------
    Comparison
    """
    from benchbox.results.comparison import Comparison

    runs = [load(each) if isinstance(each, str | Path) else each for each in (old, new)]
    return Comparison(runs[0], runs[1], tolerance, max_slowdown, max_memory_growth)


@contextmanager
def _import_in_background() -> Iterator[Callable[[str], object]]:
    """Yield a function that imports a module while this process waits for its workers."""
    with ExitStack() as stack, ThreadPoolExecutor(1) as pool:
        # By default, the other threads would wait 5 ms for the GIL after each system call.
        stack.callback(sys.setswitchinterval, sys.getswitchinterval())
        sys.setswitchinterval(1e-4)
        yield lambda name: pool.submit(import_module, name)
