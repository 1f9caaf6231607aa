"""A run from start to end."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from benchbox.executors.dask import DaskExecutor
from benchbox.executors.interface import Executor, Failure
from benchbox.executors.local import LocalExecutor
from benchbox.runner.analyses import submit_analyses
from benchbox.runner.datasets import (
    bind_data_directory,
    compute_signals,
    find_datasets,
    get_data_directory,
    prepare_datasets,
    resolve_devices,
)
from benchbox.runner.groups import evaluate_groups, prepare_groupings
from benchbox.runner.preflight import check_workers
from benchbox.runner.requirements import get_requirements
from benchbox.runner.scheduling import choose_concurrency
from benchbox.runner.simulation import run_feedback_loops
from benchbox.runner.state import Run
from benchbox.runner.tuning import tune_experiments
from benchbox.runner.uncertainty import estimate_uncertainty
from benchbox.runner.warm_up import has_new_data, start_workers
from benchbox.runtime.cache import Cache
from benchbox.splitting.split import Split
from benchbox.suite.configs import PluginConfig, Suite
from benchbox.tasks.experiments import evaluate_experiment
from benchbox.tasks.fitting import make_fit_key
from benchbox.tasks.item_names import get_item_names


@contextmanager
def start_run(
    suite: Suite,
    data_dir: str | Path | None,
    cache_dir: str | Path | None,
    jobs: int | None = None,
    executor: Executor | None = None,
) -> Iterator[Run]:
    """Yield a run whose data sets are found. No worker or partial cache entry outlives it."""
    cache = Cache.from_directory(cache_dir)
    run = Run(suite, cache, executor or LocalExecutor(), jobs)
    with cache.hold(), closing(run.executor):
        bind_data_directory(suite, get_data_directory(data_dir))
        if isinstance(run.executor, DaskExecutor):
            check_workers(suite, cache, run.executor)
        find_datasets(run, data_dir)
        yield run


def execute_suite(run: Run, on_cache_miss: Callable[[], object]) -> None:
    """Run all stages. `on_cache_miss` is called as soon as the run is known to need a new fit."""
    wait_for_kernels = None
    if has_new_data(run):
        on_cache_miss()
        wait_for_kernels = start_workers(run)
    prepare_datasets(run)
    prepare_groupings(run)
    resolve_devices(run)
    compute_signals(run)
    tune_experiments(run)
    # Loading cached experiments takes less time than starting another worker.
    if fits := _list_uncached_fits(run):
        on_cache_miss()
    concurrency = choose_concurrency(run.jobs, fits)
    collect_analyses = submit_analyses(run, concurrency)
    if wait_for_kernels:
        wait_for_kernels()
    _evaluate_experiments(run, concurrency)
    estimate_uncertainty(run, concurrency)
    evaluate_groups(run, concurrency)
    collect_analyses()
    run_feedback_loops(run)
    _read_item_names(run)


def _list_uncached_fits(run: Run) -> list[tuple[Split, PluginConfig]]:
    k = max((metric.k for metric in run.suite.metrics), default=1)
    return [
        (s.split, s.experiment.recommender)
        for s in run.experiments
        if s.is_pending
        and not run.cache.contains(make_fit_key(s.dataset.source, s.split, s.experiment, k))
    ]


def _evaluate_experiments(run: Run, concurrency: int) -> None:
    pending, metrics = [state for state in run.experiments if state.is_pending], run.suite.metrics
    jobs = [
        (s, s.dataset.source.create_task(evaluate_experiment, s.split, s.experiment, metrics))
        for s in pending
    ]
    labels = [str(state.experiment) for state in pending]
    requirements = [
        get_requirements(state.split, state.experiment.recommender) for state in pending
    ]
    results = run.execute(
        "Experiments", jobs, concurrency, labels=labels, requirements=requirements
    )
    for state, result in zip(pending, results, strict=True):
        state.result = result


def _read_item_names(run: Run) -> None:
    jobs = [(d, d.source.create_task(get_item_names, d.split)) for d in run.datasets if d.split]
    for (dataset, _), result in zip(jobs, run.execute("Item names", jobs), strict=True):
        if isinstance(result, Failure):
            run.notices.append(f"{dataset.source.config.label}: no item names: {result.cause}")
        else:
            dataset.item_names = result
