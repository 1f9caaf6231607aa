import os
import time
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import benchbox
from benchbox import Factors, about
from benchbox.executors.local import LocalExecutor
from tests.executors.stalling import wait_until
from tests.executors.test_local import create_exclusive_task
from tests.workbench import SMALL


@pytest.fixture
def executor():
    with closing(LocalExecutor()) as executor:
        executor.start_background_worker("")
        yield executor


def create_handshake(own, other):
    """Return a task that completes only while the task `other` also runs."""

    def wait_for_other():
        Path(own).touch()
        while not Path(other).exists():
            time.sleep(0.01)
        return os.getpid()

    return wait_for_other


def test_submitted_tasks_run_in_one_other_worker_concurrently_with_later_tasks(executor):
    tasks = [os.getpid, create_handshake("a", "b")]
    collect = executor.submit("", tasks, concurrency=2, timeout=30)
    [pid] = executor.run("", [create_handshake("b", "a")], concurrency=2, timeout=30)
    first, second = collect()
    assert first == second != pid
    assert isinstance(pid, int)


def test_submitted_tasks_count_towards_the_concurrency(executor):
    executor.submit("", [int])()
    executor.run("", [int])  # both workers are now ready
    collect = executor.submit("", [create_exclusive_task()] * 2)
    pids = executor.run("", [create_exclusive_task()] * 2) + collect()
    assert all(isinstance(pid, int) for pid in pids)


def test_collecting_moves_waiting_tasks_to_the_other_workers(executor):
    tasks = [create_handshake("a", "b"), create_handshake("b", "a"), partial(str, 3)]
    collect = executor.submit("", tasks, concurrency=2, timeout=30)
    wait_until(Path("a").exists)
    first, second, third = collect()
    assert (type(first), type(second), third) == (int, int, "3")


def test_a_crash_in_the_background_fails_only_its_task(executor):
    collect = executor.submit("", [partial(os._exit, 3), Path("done").touch], concurrency=2)
    wait_until(Path("done").exists)
    failure, value = collect()
    assert (failure.cause, value) == ("its process exited with status 3", None)


def test_closing_ends_a_background_task(executor):
    collect = executor.submit("", [create_handshake("a", "b"), int], concurrency=2)
    wait_until(Path("a").exists)
    executor.close()
    running, waiting = collect()
    assert "killed" in running.cause
    assert waiting.cause == "the run was cancelled"


@pytest.mark.parametrize("warm_up_fails", [False, True])
def test_a_recommender_is_warmed_up_once_before_it_is_fitted_to_new_data(run, warm_up_fails):
    def warm_up(options):
        with Path("calls").open("a") as file:
            file.write(f"warm up {options['factors']}\n")
        assert not warm_up_fails

    @about(warm_up=warm_up)
    def fit_constant(training, *, factors=2):
        with Path("calls").open("a") as file:
            file.write("fit\n")
        return Factors(*(np.ones((count, factors)) for count in training.weights.shape))

    for seeds in [1, 2], [3]:
        assert not run(jobs=2, recommender=fit_constant, signal="binary", seed=seeds).failures
    assert Path("calls").read_text().splitlines() == ["warm up 2", "fit", "fit", "fit"]


def test_overlapping_analyses_change_no_result():
    analyses = [
        {"name": "signal-distribution", "signal": s, "label": s}
        for s in ("playcounts", "daycounts")
    ]
    suite = SMALL | {"figure": [], "seed": [1, 2], "analysis": analyses}
    serial, overlapped = (
        benchbox.run(suite, jobs=jobs, out=f"run-{jobs}", cache_dir=f"cache-{jobs}")
        for jobs in (1, 2)
    )
    assert [len(each.findings) for each in overlapped.record.analyses] == [2, 2]
    assert overlapped.record.analyses == serial.record.analyses
    assert overlapped.values.equals(serial.values)
