import errno
import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path

import cloudpickle
import pytest

from benchbox import InputError
from benchbox.cli.console import show_progress
from benchbox.executors import interpreter
from benchbox.executors.interface import Requirements
from benchbox.executors.local import LocalExecutor
from benchbox.executors.pool import WorkerPool
from benchbox.runtime import resources
from benchbox.runtime.cache import Cache


@pytest.fixture
def executor():
    with closing(LocalExecutor()) as executor:
        yield executor


def create_failing_task(error):
    def raise_error(*_):
        raise error

    return raise_error


def create_exclusive_task():
    """Return a task that raises `FileExistsError` if it overlaps with another such task."""

    def run_exclusively():
        Path("running").mkdir()
        time.sleep(0.2)
        Path("running").rmdir()
        return os.getpid()

    return run_exclusively


@pytest.mark.parametrize(
    ("error", "is_reused"),
    [(RuntimeError("device-side assert triggered"), False), (InputError("bad option"), True)],
)
def test_a_worker_is_replaced_after_an_unexpected_exception(executor, error, is_reused):
    before, failure, after = executor.run("", [os.getpid, create_failing_task(error), os.getpid])
    assert str(error) in failure.cause
    assert (before == after) == is_reused


@pytest.mark.parametrize(
    "error", [OSError("3 tracks requested and 2 found"), OSError(errno.ENOSPC, "No space left")]
)
def test_an_os_error_from_a_plugin_fails_only_its_task(executor, error):
    task = partial(Cache.from_directory(None).get_or_build, "fit-0", create_failing_task(error))
    failure, value = executor.run("", [task, int])
    assert (failure.cause, value) == (f"OSError: {error}", 0)


def test_piped_output_has_one_line_per_labelled_task(executor, capsys):
    with show_progress():
        executor.run("Preparing", [int])
        executor.run("Fitting", [int, create_failing_task(InputError())], labels=["[b]als", "fm"])
    assert capsys.readouterr().err.splitlines() == ["[1/2] [b]als: finished", "[2/2] fm: failed"]


def test_gpu_tasks_run_one_at_a_time_in_one_process(executor):
    requirements = [Requirements(uses_gpu=True)] * 3 + [Requirements()]
    tasks = [create_exclusive_task()] * 3 + [os.getpid]
    *gpu_pids, cpu_pid = executor.run("", tasks, concurrency=3, requirements=requirements)
    assert gpu_pids == [gpu_pids[0]] * 3
    assert isinstance(cpu_pid, int)


@pytest.mark.parametrize("memory_bytes", [6, 11])
def test_tasks_that_together_exceed_the_memory_budget_run_sequentially(memory_bytes):
    payload = cloudpickle.dumps(create_exclusive_task())
    with closing(WorkerPool(memory_budget=10)) as pool, ThreadPoolExecutor() as threads:
        required = Requirements(memory_bytes)
        futures = [threads.submit(pool.run_task, payload, 1, None, required) for _ in range(3)]
        pids = [future.result() for future in futures]
    assert pids == [pids[0]] * 3


def test_an_invalid_gpu_task_limit_is_refused(monkeypatch):
    monkeypatch.setenv("BENCHBOX_GPU_JOBS", "0")
    with pytest.raises(InputError, match="BENCHBOX_GPU_JOBS must be a positive integer"):
        LocalExecutor()


def test_workers_limit_the_threads_of_apples_blas(executor):
    task = partial(os.getenv, "VECLIB_MAXIMUM_THREADS")
    assert executor.run("", [task], concurrency=4096) == ["1"]


def test_a_reused_worker_limits_blas_to_the_threads_of_each_task(monkeypatch):
    def describe_threads():
        import numpy  # noqa: F401
        from threadpoolctl import threadpool_info

        counts = {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}
        return os.getpid(), resources.get_core_count(), counts

    monkeypatch.setenv("BENCHBOX_THREADS", "2")
    with closing(LocalExecutor()) as executor:
        results = [executor.run("", [describe_threads], concurrency=n)[0] for n in (2, 1, 2)]
    pid, most = results[0][0], min(2, os.process_cpu_count())
    assert results[::2] == [(pid, 1, {1})] * 2
    assert results[1][:2] == (pid, 2)
    assert min(results[1][2]) >= most


def test_workers_get_a_new_process_group_on_windows(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(interpreter.sys, "platform", "win32")
        patch.setattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 512, raising=False)
        patch.setattr(subprocess, "Popen", lambda command, **options: options)
        options = interpreter.start_python([])
    assert options["creationflags"] == 512
