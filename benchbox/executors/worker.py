"""The parent's handle on a child process. A crash or a timeout fails only the current task."""

import os
import pickle
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from typing import Any

from benchbox.executors.forking import ForkedProcess, ForkServer
from benchbox.executors.interface import Failure
from benchbox.executors.interpreter import get_worker_environment, start_python
from benchbox.runtime import progress

# Its standard input reaches end of file when the parent exits, for any reason. It is a process,
# because a thread in the worker cannot run while native code holds the GIL.
WATCHDOG = "import os, sys; os.read(0, 1); getattr(os, 'killpg', os.kill)(int(sys.argv[1]), 9)"


class Worker:
    def __init__(self, thread_count: int, initializer: str, server: ForkServer | None) -> None:
        """Start a process that calls `initializer`, a "module:function" or "", before any task."""
        self.max_thread_count, self.has_used_gpu = thread_count, False
        self._process = _start_process(thread_count, server)
        self._watchdog = start_python(
            ["-I", "-S", "-c", WATCHDOG, str(self._process.pid)],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        with suppress(OSError):  # the first task reports a process that failed to start
            self._send_request(initializer)

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def run_task(self, payload: bytes, thread_count: int, timeout: float | None) -> Any:
        """Return the result of the pickled task in `payload`, or a `Failure`."""
        replies = self._process.stdout
        assert replies
        timed_out = threading.Event()

        def handle_timeout() -> None:
            timed_out.set()
            self.kill()

        timer = threading.Timer(timeout or 0, handle_timeout)
        try:
            self._send_request(thread_count, payload)
            while True:
                message_type, content = pickle.load(replies)
                if message_type == "result":
                    return content
                if message_type == "progress":
                    progress.report_progress(*content)
                elif timeout:
                    timer.start()
        except EOFError, OSError, ValueError, pickle.UnpicklingError:
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(1)
            self.close()
            if timed_out.is_set():
                return Failure(f"exceeded the suite's timeout of {timeout:g} s")
            assert self._process.returncode is not None  # `close` has waited for the process
            return Failure(f"its process {_describe_exit(self._process.returncode)}")
        finally:
            timer.cancel()

    def kill(self) -> None:
        """Kill the child, any processes that a plugin started, and the watchdog."""
        if self._process.returncode is None and sys.platform != "win32":
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
        for process in self._watchdog, self._process:
            process.kill()
            process.wait()

    def close(self) -> None:
        self.kill()
        for pipe in self._process.stdin, self._process.stdout, self._watchdog.stdin:
            with suppress(OSError):
                assert pipe
                pipe.close()

    def _send_request(self, *content: object) -> None:
        assert self._process.stdin
        pickle.dump((sys.path, *content), self._process.stdin)
        self._process.stdin.flush()


def _start_process(
    thread_count: int, server: ForkServer | None
) -> subprocess.Popen[bytes] | ForkedProcess:
    environment = get_worker_environment(thread_count)
    if server:
        with suppress(EOFError, OSError):  # it was killed, or its initializer failed
            return ForkedProcess(server, environment)
    arguments = ["-P", "-m", "benchbox.executors.child"]
    return start_python(arguments, stdout=subprocess.PIPE, env=environment)


def _describe_exit(return_code: int) -> str:
    if return_code >= 0:
        return f"exited with status {return_code}"
    if return_code == -9:
        return "was killed (SIGKILL), possibly because the machine ran out of memory"
    return f"crashed ({signal.strsignal(-return_code)})"
