import os
import sys
from contextlib import closing
from functools import partial
from pathlib import Path

import psutil
import pytest

from benchbox.executors.local import LocalExecutor
from tests.executors.stalling import has_exited, wait_until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has the fork server")


def run_in_new_worker(task):
    with closing(LocalExecutor()) as executor:
        return executor.run("", [task])[0]


def test_runs_share_the_server_and_no_worker_state():
    def mark_process():
        import numpy as np

        was_marked, sys.marked = hasattr(sys, "marked"), True
        return os.getppid(), was_marked, np.random.random(), os.getpid()

    first, second = (run_in_new_worker(mark_process) for _ in range(2))
    assert first[:2] == second[:2] == (first[0], False)
    assert first[0] != os.getpid()
    assert first[2] != second[2]
    assert not psutil.pid_exists(second[3])


def test_a_worker_has_the_current_directory_environment_and_standard_error(monkeypatch, capfd):
    def describe_process():
        print("from the worker", file=sys.stderr, flush=True)
        return Path.cwd().name, os.getenv("ADDED"), os.getenv("REMOVED")

    monkeypatch.setenv("REMOVED", "1")
    monkeypatch.setenv("NUMBA_WARNINGS", "0")  # so that a new server inherits REMOVED
    server = run_in_new_worker(os.getppid)
    Path("other").mkdir()
    monkeypatch.chdir("other")
    monkeypatch.delenv("REMOVED")
    monkeypatch.setenv("ADDED", "2")
    assert run_in_new_worker(describe_process) == ("other", "2", None)
    assert capfd.readouterr().err == "from the worker\n"
    assert run_in_new_worker(os.getppid) == server


def test_a_variable_that_a_library_reads_on_import_replaces_the_server(monkeypatch):
    def get_numba_cache_directory():
        import numba

        return numba.config.CACHE_DIR

    server = psutil.Process(run_in_new_worker(os.getppid))
    monkeypatch.setenv("NUMBA_CACHE_DIR", "kernels")
    assert run_in_new_worker(get_numba_cache_directory) == "kernels"
    wait_until(lambda: has_exited(server))


def test_a_worker_has_the_current_umask():
    run_in_new_worker(int)
    previous = os.umask(0o077)
    try:
        assert run_in_new_worker(partial(os.umask, 0)) == 0o077
    finally:
        os.umask(previous)


def test_installing_a_package_replaces_the_server(monkeypatch):
    Path("site").mkdir()
    monkeypatch.setattr("site.getusersitepackages", lambda: "site")
    server = run_in_new_worker(os.getppid)
    os.utime("site", (0, 0))
    assert run_in_new_worker(os.getppid) != server


def test_each_worker_imports_the_installed_plugins_again(monkeypatch):
    Path("site/example-1.dist-info").mkdir(parents=True)
    Path("site/example-1.dist-info/METADATA").write_text("Name: example\nVersion: 1\n")
    Path("site/example-1.dist-info/entry_points.txt").write_text("[benchbox]\nexample = example")
    Path("site/example.py").write_text("import os\nPID = os.getpid()")
    monkeypatch.syspath_prepend(Path("site").absolute())
    monkeypatch.setenv("PYTHONUNBUFFERED", "plugins")  # so that a new server has that path
    assert run_in_new_worker(lambda: os.getpid() == sys.modules["example"].PID) is True


def test_an_edit_to_a_plugins_helper_takes_effect_in_the_next_run(run):
    Path("plugin.py").write_text(
        "import benchbox\n"
        "def compute_value(ranking):\n    from constants import VALUE\n    return VALUE\n"
        "@benchbox.hookimpl\ndef benchbox_metrics():\n    return {'value': compute_value}\n"
    )
    values = []
    for text in "VALUE = 0.5", "VALUE = 0.25":
        Path("constants.py").write_text(text)
        results = run(plugins=["plugin.py"], metrics="value")
        values.append(results.values["value"].iloc[0])
    assert values == [0.5, 0.25]


def test_each_library_gets_the_workers_share_of_threads(monkeypatch):
    def count_threads():
        import numba
        import polars as pl
        from threadpoolctl import threadpool_info

        blas_counts = (each["num_threads"] for each in threadpool_info())
        return {pl.thread_pool_size(), numba.get_num_threads(), *blas_counts}

    monkeypatch.setenv("BENCHBOX_THREADS", "2")
    with closing(LocalExecutor()) as executor:
        assert executor.run("", [count_threads, sys.exit])[0] == {2}  # and the first worker exits
        assert executor.run("", [count_threads], concurrency=2) == [{1}]


def test_a_run_continues_after_its_server_is_killed():
    with closing(LocalExecutor()) as executor:
        [server] = executor.run("", [os.getppid])
        psutil.Process(server).kill()
        wait_until(lambda: psutil.Process(server).status() == psutil.STATUS_ZOMBIE)
        value, failure, parent = executor.run("", [int, partial(os._exit, 1), os.getppid])
        assert (value, parent) == (0, os.getpid())
        assert "killed" in failure.cause  # its exit status went to the server
    assert run_in_new_worker(os.getppid) not in {server, os.getpid()}


def test_other_platforms_start_a_new_interpreter(monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    assert run_in_new_worker(os.getppid) == os.getpid()
