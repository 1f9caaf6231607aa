"""Imports and compilation in further workers, while the first prepares new data."""

from collections.abc import Callable
from functools import partial

from benchbox.runner.analyses import list_analyses
from benchbox.runner.state import Run
from benchbox.runtime import resources
from benchbox.tasks.fitting import warm_up_recommenders
from benchbox.tasks.preparation import make_split_key


def has_new_data(run: Run) -> bool:
    """Return whether a split is uncached, in which case so is all that derives from it."""
    sources = (each.source for each in run.datasets if run.get_experiments(each))
    keys = (make_split_key(each, each.config.protocol.get_final_protocol()) for each in sources)
    return not all(map(run.cache.contains, keys))


def start_workers(run: Run) -> Callable[[], object] | None:
    """Return a function that waits until the recommenders' kernels are compiled, if any are."""
    if (run.jobs or resources.get_core_count()) == 1:
        return None
    # One configuration per plugin: the fits of a sweep compile other variants concurrently.
    recommenders = (state.experiment.recommender for state in reversed(run.experiments))
    configs = {each.plugin.name: each for each in recommenders if each.plugin.about.warm_up}
    task = partial(warm_up_recommenders, list(configs.values()))
    wait = run.executor.start_warm_up(task, run.suite.timeout) if configs else None
    if list_analyses(run):  # in their own worker, so that only it imports pandas and matplotlib
        run.executor.start_background_worker("benchbox.tasks.startup:preload_plotting")
    return wait
