"""The executor that runs tasks on the local machine."""

import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from queue import Empty, SimpleQueue

import cloudpickle

from benchbox.executors.forking import get_fork_server
from benchbox.executors.interface import Executor, Failure, Requirements, report_result
from benchbox.executors.pool import WorkerPool
from benchbox.runtime import progress, resources

STARTUP_MODULE = "benchbox.tasks.startup"
SERVER_INITIALIZERS = f"{STARTUP_MODULE}:preload_modules", f"{STARTUP_MODULE}:preload_kernels"
NO_REQUIREMENTS = Requirements()


class LocalExecutor(Executor):
    def __init__(self) -> None:
        self._condition, self._running_count = threading.Condition(), 0
        # Only on Linux is it safe to fork a process that has loaded the numerical libraries.
        self._server = get_fork_server(SERVER_INITIALIZERS) if sys.platform == "linux" else None
        self._pool = self._start_pool(f"{STARTUP_MODULE}:preload_plugins")
        self._background_pool: WorkerPool | None = None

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
        run_task = partial(self._run_task, self._pool, concurrency, timeout)
        requirements = requirements or [NO_REQUIREMENTS] * len(tasks)
        # GPU tasks have their own queue, so that a waiting one does not block CPU tasks.
        with (
            ThreadPoolExecutor(concurrency) as cpu_queue,
            ThreadPoolExecutor(self._pool.gpu_task_limit) as gpu_queue,
        ):
            futures = (
                (gpu_queue if required.uses_gpu else cpu_queue).submit(run_task, task, required)
                for task, required in zip(tasks, requirements, strict=True)
            )
            return self._collect_results(activity, futures, labels)

    def start_warm_up(
        self, task: Callable[[], object], timeout: float | None
    ) -> Callable[[], object]:
        arguments = cloudpickle.dumps(task), resources.get_core_count(), timeout, NO_REQUIREMENTS
        futures = _start_in_thread([partial(self._pool.run_task, *arguments)])
        return partial(self._collect_results, "Compiling", futures)

    def start_background_worker(self, initializer: str) -> None:
        self._background_pool = self._start_pool(initializer)

    def submit[R](
        self,
        activity: str,
        tasks: Sequence[Callable[[], R]],
        *,
        concurrency: int = 1,
        timeout: float | None = None,
    ) -> Callable[[], list[R | Failure]]:
        if not (pool := self._background_pool):
            return super().submit(activity, tasks, concurrency=concurrency, timeout=timeout)
        futures = _start_in_thread(
            partial(self._run_task, pool, concurrency, timeout, task) for task in tasks
        )

        def collect_results() -> list[R | Failure]:
            run_task = partial(self._run_task, self._pool, concurrency, timeout)
            with ThreadPoolExecutor(concurrency) as other_workers:
                reassigned = (
                    other_workers.submit(run_task, task) if future.cancel() else future
                    for task, future in zip(tasks, futures, strict=True)
                )
                return self._collect_results(activity, reassigned)

        return collect_results

    def close(self) -> None:
        for pool in filter(None, [self._pool, self._background_pool]):
            pool.close()

    def _start_pool(self, initializer: str) -> WorkerPool:
        pool = WorkerPool(initializer, server=self._server)
        pool.start_worker()
        return pool

    def _run_task[R](
        self,
        pool: WorkerPool,
        concurrency: int,
        timeout: float | None,
        task: Callable[[], R],
        required: Requirements = NO_REQUIREMENTS,
    ) -> R | Failure:
        thread_count = max(1, resources.get_core_count() // concurrency)
        with self._occupy_slot(concurrency):
            payload = cloudpickle.dumps(task)
            result: R | Failure = pool.run_task(payload, thread_count, timeout, required)
        return result

    @contextmanager
    def _occupy_slot(self, concurrency: int) -> Iterator[None]:
        """Background tasks count towards `concurrency`, so they do not slow a timed fit."""
        with self._condition:
            self._condition.wait_for(lambda: self._running_count < concurrency)
            self._running_count += 1
        try:
            yield
        finally:
            with self._condition:
                self._running_count -= 1
                self._condition.notify_all()

    def _collect_results[R](
        self, activity: str, futures: Iterable[Future[R]], labels: Sequence[str] = ()
    ) -> list[R]:
        """Wait for `futures`. An exception, also while iterating them, terminates all workers."""
        indices: dict[Future[R], int] = {}
        completed: SimpleQueue[Future[R]] = SimpleQueue()
        try:
            for index, future in enumerate(futures):
                future.add_done_callback(completed.put)
                indices[future] = index
            progress.report_progress(activity, 0, len(indices))
            for completed_count in range(1, len(indices) + 1):
                future = _get_interruptibly(completed)
                label = labels[indices[future]] if labels else None
                report_result(future.result(), label, completed_count, len(indices))
                progress.report_progress(activity, completed_count, len(indices))
        except BaseException:
            for future in indices:
                future.cancel()
            self.close()
            raise
        return [future.result() for future in indices]


def _start_in_thread[T](functions: Iterable[Callable[[], T]]) -> list[Future[T]]:
    """Call `functions` in order on one new thread, without waiting."""
    queue = ThreadPoolExecutor(1)
    futures = [queue.submit(function) for function in functions]
    queue.shutdown(wait=False)
    return futures


def _get_interruptibly[T](queue: SimpleQueue[T]) -> T:
    """Poll, because polars' SIGINT handler prevents Ctrl-C from interrupting a blocking call."""
    while True:
        with suppress(Empty):
            return queue.get(timeout=0.1)
