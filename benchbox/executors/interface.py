"""The executor protocol, a task's resource requirements, and the result of a failed task."""

import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal, Protocol

from benchbox.errors import DiskFullError, ExperimentError, InputError, MissingData, describe_error
from benchbox.runtime import progress


@dataclass(frozen=True)
class Failure:
    cause: str
    kind: Literal["input", "missing", "disk", "cell"] = "cell"
    #: The traceback of an unexpected exception. It is empty for every other failure.
    details: str = ""

    @classmethod
    def from_exception(cls, error: BaseException) -> Failure:
        if isinstance(error, DiskFullError):
            return cls(str(error.strerror), "disk")
        if isinstance(error, InputError):
            return cls(str(error), "missing" if isinstance(error, MissingData) else "input")
        if isinstance(error, ExperimentError) and not error.__cause__:
            return cls(str(error))
        return cls(describe_error(error), details="".join(traceback.format_exception(error)))


@dataclass(frozen=True)
class Requirements:
    """The resources that a task occupies while it runs."""

    memory_bytes: int = 0
    uses_gpu: bool = False


class Executor(Protocol):
    def run[R](
        self,
        activity: str,
        tasks: Sequence[Callable[[], R]],
        *,
        concurrency: int = 1,
        timeout: float | None = None,
        labels: Sequence[str] = (),
        requirements: Sequence[Requirements] = (),
    ) -> list[R | Failure]:
        """Run each task in a worker process, and return the results in the order of `tasks`.

        Args:
            activity: The description of the progress bar.
            tasks: Picklable functions without parameters.
            concurrency: The maximum number of concurrent tasks on the local machine.
            timeout: The maximum duration of one task, in seconds.
            labels: One label per task, logged when the task completes. Empty disables the log.
            requirements: One value per task. Empty means that the tasks need few resources.
        """

    def start_warm_up(
        self, task: Callable[[], object], timeout: float | None
    ) -> Callable[[], object]:
        """Start `task` concurrently with those of `run`, and return a function that waits for it.

        Its worker later runs other tasks. By default the task is skipped.
        """
        return lambda: None

    def start_background_worker(self, initializer: str) -> None:
        """Start a worker for `submit` that calls `initializer`, a "module:function".

        By default there is none.
        """
        return

    def submit[R](
        self,
        activity: str,
        tasks: Sequence[Callable[[], R]],
        *,
        concurrency: int = 1,
        timeout: float | None = None,
    ) -> Callable[[], list[R | Failure]]:
        """Return a function that completes `tasks` as `run` does.

        Until it is called, a background worker, if there is one, runs them one at a time.
        """
        return partial(self.run, activity, tasks, concurrency=concurrency, timeout=timeout)

    def close(self) -> None:
        """Terminate all workers. Further calls have no effect."""


def report_result(result: object, label: str | None, completed_count: int, task_count: int) -> None:
    """Log a completed task. A full disk aborts the run, as every later task would fail too."""
    if isinstance(result, Failure) and result.kind == "disk":
        raise DiskFullError(result.cause)
    if label is not None:
        status = "failed" if isinstance(result, Failure) else "finished"
        progress.log_message(f"[{completed_count}/{task_count}] {label}: {status}")
