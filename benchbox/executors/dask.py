"""The executor for a Dask cluster. Each task runs in a child process of its Dask worker."""

import uuid
from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import cloudpickle

from benchbox.errors import InputError
from benchbox.executors.interface import Executor, Failure, Requirements, report_result
from benchbox.executors.pool import WorkerPool
from benchbox.runtime import progress, resources

CONNECT_TIMEOUT, WORKER_TIMEOUT = 10, 600

_pools: dict[str, WorkerPool] = {}  # on a Dask worker, by run id


class DaskExecutor(Executor):
    def __init__(self, address: str) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise InputError('--scheduler needs Dask. In a clone: pip install ".[dask]"') from None
        try:
            self._client = Client(address, timeout=CONNECT_TIMEOUT, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(
                f"--scheduler {address}: cannot connect to a Dask scheduler ({error})"
            ) from None
        self._run_id = uuid.uuid4().hex
        progress.report_progress("Waiting for a Dask worker", 0, 1)
        try:
            self._client.wait_for_workers(1, WORKER_TIMEOUT)
        except TimeoutError:
            self._client.close()
            raise InputError(
                f"--scheduler {address}: no worker connected within {WORKER_TIMEOUT} s."
            ) from None
        progress.report_progress("Waiting for a Dask worker", 1, 1)

    def run_on_all_workers[R](self, task: Callable[[], R]) -> dict[str, R | Failure]:
        """Return the result of `task` on each connected worker, by the worker's address."""
        try:
            arguments = self._run_id, cloudpickle.dumps(task), self._get_slot_counts(), None
            results: dict[str, R | Failure] = self._client.run(
                _run_task, *arguments, Requirements()
            )
        except (ImportError, AttributeError) as error:
            raise InputError(f"A Dask worker lacks this version of benchbox: {error}.") from None
        return results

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
        from distributed import KilledWorker, as_completed

        slot_counts, indices = self._get_slot_counts(), {}
        for index, task in enumerate(tasks):
            required = requirements[index] if requirements else Requirements()
            arguments = self._run_id, cloudpickle.dumps(task), slot_counts, timeout, required
            indices[self._client.submit(_run_task, *arguments, pure=False)] = index
        results: dict[int, R | Failure] = {}
        progress.report_progress(activity, 0, len(tasks))
        for future in as_completed(list(indices), loop=self._client.loop):
            index = indices[future]
            try:
                results[index] = future.result()
            except KilledWorker:
                results[index] = Failure("every Dask worker that ran the task died")
            future.release()  # otherwise Dask recomputes the result if its worker dies
            label = labels[index] if labels else None
            report_result(results[index], label, len(results), len(tasks))
            progress.report_progress(activity, len(results), len(tasks))
        return [results[index] for index in range(len(tasks))]

    def close(self) -> None:
        if self._client.status != "closed":
            with suppress(OSError, ImportError):
                self._client.run(_close_pool, self._run_id, on_error="ignore")
            self._client.close()

    def _get_slot_counts(self) -> dict[str, int]:
        allocations = self._client.run(resources.get_allocation_id, on_error="ignore")
        return count_slots(self._client.nthreads(), allocations)


def count_slots(
    thread_counts: Mapping[str, int], allocations: Mapping[str, Hashable]
) -> dict[str, int]:
    """Return, by worker address, the number of Dask threads that share the worker's cores."""
    totals: Counter[Hashable] = Counter()
    for address, thread_count in thread_counts.items():
        totals[allocations.get(address, address)] += thread_count
    return {address: totals[allocations.get(address, address)] for address in thread_counts}


def _run_task(
    run_id: str,
    payload: bytes,
    slot_counts: dict[str, int],
    timeout: float | None,
    required: Requirements,
    dask_worker: Any = None,
) -> Any:
    from distributed import get_worker

    worker = dask_worker or get_worker()
    slot_count = slot_counts.get(worker.address, worker.state.nthreads)
    memory_share = resources.get_memory_limit() * worker.state.nthreads // slot_count
    memory_limit = min(memory_share, worker.memory_manager.memory_limit or memory_share)
    pool = _pools.setdefault(
        run_id, WorkerPool(memory_budget=resources.USABLE_MEMORY_FRACTION * memory_limit)
    )
    thread_count = max(1, resources.get_core_count() // slot_count)
    return pool.run_task(payload, thread_count, timeout, required)


def _close_pool(run_id: str) -> None:
    _pools.setdefault(run_id, WorkerPool()).close()
