"""Reusable workers, with limits on the memory and GPU use of concurrent tasks."""

import math
import threading
from typing import Any

from benchbox.executors.forking import ForkServer
from benchbox.executors.interface import Failure, Requirements
from benchbox.executors.worker import Worker
from benchbox.runtime import resources


class WorkerPool:
    """Keeps workers alive between tasks, because a new one must repeat the imports."""

    def __init__(
        self,
        initializer: str = "",
        memory_budget: float = math.inf,
        server: ForkServer | None = None,
    ) -> None:
        self.gpu_task_limit = resources.get_gpu_task_limit()
        self._initializer, self._memory_budget = initializer, memory_budget
        self._condition = threading.Condition()
        self._idle: list[Worker] = []
        self._busy: dict[Worker, Requirements] = {}
        self._server = server
        self._is_closed = False

    def start_worker(self) -> None:
        """Start the first worker, without waiting."""
        thread_count = resources.get_core_count()

        def add_worker() -> None:
            with self._condition:
                has_lock.set()
                self._idle.append(Worker(thread_count, self._initializer, self._server))

        has_lock = threading.Event()
        threading.Thread(target=add_worker).start()
        has_lock.wait()

    def run_task(
        self, payload: bytes, thread_count: int, timeout: float | None, required: Requirements
    ) -> Any:
        """Wait for the `required` resources, then return the task's result or a `Failure`."""
        with self._condition:
            self._condition.wait_for(lambda: self._is_closed or self._has_capacity(required))
            if self._is_closed:
                return Failure("the run was cancelled")
            worker = self._acquire_worker(thread_count, required.uses_gpu)
            self._busy[worker] = required
        is_reusable = False
        try:
            result = worker.run_task(payload, thread_count, timeout)
            # An unexpected exception may leave corrupt state, such as an unusable CUDA context.
            is_reusable = not (isinstance(result, Failure) and result.details)
            return result
        finally:
            with self._condition:
                del self._busy[worker]
                if is_reusable and not self._is_closed:
                    self._idle.append(worker)
                else:
                    worker.close()
                self._condition.notify_all()

    def close(self) -> None:
        with self._condition:
            self._is_closed = True
            for worker in self._busy:
                worker.kill()
            while self._idle:
                self._idle.pop().close()
            self._condition.notify_all()

    def _has_capacity(self, required: Requirements) -> bool:
        """A single task is always admitted, even if it exceeds the memory budget."""
        tasks = [*self._busy.values(), required]
        return len(tasks) == 1 or (
            sum(task.memory_bytes for task in tasks) <= self._memory_budget
            and sum(task.uses_gpu for task in tasks) <= self.gpu_task_limit
        )

    def _acquire_worker(self, thread_count: int, uses_gpu: bool) -> Worker:
        for worker in self._idle.copy():
            if worker.max_thread_count < thread_count or not worker.is_alive:
                self._idle.remove(worker)
                worker.close()
        # A process retains its GPU memory, so only `gpu_task_limit` workers ever use the GPU.
        candidates = [worker for worker in self._idle if uses_gpu or not worker.has_used_gpu]
        if candidates:
            worker = max(reversed(candidates), key=lambda worker: worker.has_used_gpu)
            self._idle.remove(worker)
        else:
            worker = Worker(thread_count, self._initializer, self._server)
        worker.has_used_gpu = uses_gpu
        return worker
