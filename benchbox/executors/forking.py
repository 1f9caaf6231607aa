"""The parent's handles on the fork server and on the workers that it forks. Linux only."""

import os
import re
import signal
import site
import subprocess
import sys
import threading
import time
import weakref
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from multiprocessing import Pipe
from multiprocessing.reduction import send_handle
from pathlib import Path

import psutil

from benchbox.executors.interpreter import get_worker_environment, start_python
from benchbox.registry.fingerprints import CORE_DIRECTORY
from benchbox.runtime import resources

#: The interpreter or the preloaded libraries read the variables with these prefixes only once.
STARTUP_VARIABLE = re.compile(
    "HOME|LANG|LC_|LD_|MALLOC_|MKL_|NPY_|NUMBA_|NUMPY_|OMP_|OPENBLAS_|POLARS_|PYTHON|SCIPY_|TZ|XDG_"
)
INHERITED_STATUS = re.compile(r"^(?:Pid|Umask|Uid|Gid|Cpus_allowed):.*", re.MULTILINE)


class ForkServer:
    def __init__(self, initializers: tuple[str, str]) -> None:
        """The server calls the first initializer at once, and the other before a second fork."""
        self._connection, remote = Pipe()
        self._lock = threading.Lock()
        with remote:
            self._connection.send((sys.path, *initializers))
            self._process = start_python(
                ["-P", "-m", "benchbox.executors.fork_server"],
                stdin=remote.fileno(),
                stdout=subprocess.DEVNULL,
                env=get_worker_environment(resources.get_core_count()),
            )
        self.close = weakref.finalize(self, _terminate_process, self._process)

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def send_request(self, *request: object, descriptors: Sequence[int] = ()) -> int | None:
        """Return the reply. Raise `EOFError` or `OSError` if the server has exited."""
        with self._lock:
            try:
                self._connection.send(request)
                for descriptor in descriptors:
                    send_handle(self._connection, descriptor, self._process.pid)
                reply: int | None = self._connection.recv()
            except BaseException:
                self.close()  # after an interruption, the next request would get this one's reply
                raise
        return reply


class ForkedProcess:
    """The part of `Popen`'s interface that a worker needs. It leads a new process group."""

    def __init__(self, server: ForkServer, environment: dict[str, str]) -> None:
        self._server, self._lock = server, threading.Lock()
        self.returncode: int | None = None
        (requests, stdin), (stdout, replies) = os.pipe(), os.pipe()
        self.stdin, self.stdout = os.fdopen(stdin, "wb"), os.fdopen(stdout, "rb")
        try:
            streams = requests, replies, 2
            pid = server.send_request("fork", os.getcwd(), environment, descriptors=streams)
        finally:
            os.close(requests)
            os.close(replies)
        assert pid
        self.pid, self._process = pid, psutil.Process(pid)

    def poll(self) -> int | None:
        with self._lock:
            # The server cannot reply while it imports, so it is asked only for an exit status.
            if self.returncode is None and not self._is_running():
                try:
                    self.returncode = self._server.send_request("poll", self.pid)
                except EOFError, OSError:  # the status is lost with the server
                    self.kill()
                    self.returncode = -signal.SIGKILL
            return self.returncode

    def wait(self, timeout: float = float("inf")) -> None:
        deadline = time.monotonic() + timeout
        while self.poll() is None and time.monotonic() < deadline:
            time.sleep(0.002)

    def kill(self) -> None:
        if self.returncode is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, signal.SIGKILL)

    def _is_running(self) -> bool:
        with suppress(psutil.NoSuchProcess):
            return self._process.status() != psutil.STATUS_ZOMBIE
        return False


def get_fork_server(initializers: tuple[str, str]) -> ForkServer:
    """Return a server whose workers equal new interpreters. It is reused by later runs."""
    state = _describe_startup_state()
    if not _get_cached_server(initializers, state).is_alive:
        _get_cached_server.cache_clear()
    return _get_cached_server(initializers, state)


@lru_cache(1)
def _get_cached_server(initializers: tuple[str, str], state: tuple[object, ...]) -> ForkServer:
    return ForkServer(initializers)


def _describe_startup_state() -> tuple[object, ...]:
    """Return a value that changes with anything that a server would hold an outdated copy of."""
    # Installing a package modifies its site directory.
    sites = [Path(each) for each in (*site.getsitepackages(), site.getusersitepackages())]
    paths = [*CORE_DIRECTORY.rglob("*.py"), *filter(Path.exists, sites)]
    return (
        resources.get_core_count(),
        *INHERITED_STATUS.findall(Path("/proc/self/status").read_text(errors="replace")),
        *sorted(item for item in os.environ.items() if STARTUP_VARIABLE.match(item[0])),
        *(path.stat().st_mtime_ns for path in paths),
    )


def _terminate_process(process: subprocess.Popen[bytes]) -> None:
    process.kill()
    process.wait()
