"""A process that imports the libraries once, and then forks workers that start in milliseconds.

It runs no task and loads no plugin, so it has no thread pool or plugin state to pass on.
"""

import importlib
import os
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle
from typing import NoReturn

from benchbox.executors.child import call_initializer, serve_tasks
from benchbox.runtime import resources


def serve_requests() -> NoReturn:
    connection = Connection(os.dup(0))
    initial_variables, has_forked = set(os.environ), False
    with suppress(EOFError, ConnectionError):
        import_paths, initializer, later_initializer = connection.recv()
        call_initializer(import_paths, initializer)
        while True:
            match connection.recv():
                case "poll", pid:
                    exited_pid, status = os.waitpid(pid, os.WNOHANG)
                    connection.send(os.waitstatus_to_exitcode(status) if exited_pid else None)
                case "fork", directory, environment:
                    if has_forked:
                        call_initializer(import_paths, later_initializer)
                    removed = initial_variables - environment.keys()
                    _fork_worker(connection, partial(_run_worker, directory, environment, removed))
                    has_forked = True
    os._exit(0)


def _fork_worker(connection: Connection, run_worker: Callable[[], NoReturn]) -> None:
    """Receive the worker's three standard streams, and reply with its process id."""
    streams = [recv_handle(connection) for _ in range(3)]
    # jemalloc's and OpenBLAS's threads handle a fork. Polars' only one deletes spill files, which
    # its next process would also do.
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        pid = os.fork()
    for number, stream in enumerate(streams):
        if not pid:
            os.dup2(stream, number)
        os.close(stream)
    if not pid:
        connection.close()
        run_worker()
    connection.send(pid)


def _run_worker(directory: str, environment: dict[str, str], removed: set[str]) -> NoReturn:
    """Restore what a new interpreter would have, and serve tasks."""
    import numpy as np
    import polars as pl

    os.setsid()
    os.chdir(directory)
    importlib.invalidate_caches()
    np.random.seed()  # otherwise all workers would draw the same unseeded numbers
    for name in removed:
        os.environ.pop(name, None)
    # Numba rejects a change of its maximum.
    os.environ |= environment | {"NUMBA_NUM_THREADS": os.environ["NUMBA_NUM_THREADS"]}
    pl.Config.reload_env_vars()
    resources.set_thread_count(resources.get_core_count())
    serve_tasks()


if __name__ == "__main__":
    serve_requests()
