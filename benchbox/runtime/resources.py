"""The resource limits of the machine or container, and the resource usage of a stage."""

import os
import platform
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from benchbox.errors import InputError

CGROUPS = Path("/sys/fs/cgroup")
ADJUSTABLE_THREAD_VARIABLES = [
    "BENCHBOX_THREADS",
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
]
THREAD_VARIABLES = [*ADJUSTABLE_THREAD_VARIABLES, "NUMBA_NUM_THREADS", "POLARS_MAX_THREADS"]
USABLE_MEMORY_FRACTION = 0.8


def get_core_count() -> int:
    """Return the number of cores that this process may use. A worker gets a share of them."""
    if thread_count := _read_positive_integer("BENCHBOX_THREADS"):
        return thread_count
    quotas = [
        *_read_cgroup_limits("cpu.max"),
        *_read_cgroup_limits("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"),
    ]
    limits = [os.process_cpu_count() or 1, *(-(-quota // period) for quota, period in quotas)]
    # SLURM enforces an allocation through CPU affinity only if it is configured to.
    return min(*limits, _read_positive_integer("SLURM_CPUS_ON_NODE") or limits[0])


def set_thread_count(thread_count: int) -> None:
    """Set the threads of a running worker. Those of polars cannot change after their first use."""
    from threadpoolctl import threadpool_limits

    os.environ |= dict.fromkeys(ADJUSTABLE_THREAD_VARIABLES, str(thread_count))
    if "numba" in sys.modules or os.environ["NUMBA_NUM_THREADS"] != str(thread_count):
        import numba

        numba.set_num_threads(thread_count)
    threadpool_limits(thread_count)
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(thread_count)


def get_allocation_id() -> tuple[object, ...]:
    """Return a value that is equal in all processes that compete for the same cores."""
    affinity = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []
    return platform.node(), os.environ.get("SLURM_JOB_ID"), *affinity


def get_gpu_task_limit() -> int:
    """Return the maximum number of concurrent tasks that use a GPU."""
    return _read_positive_integer("BENCHBOX_GPU_JOBS") or 1


def _read_positive_integer(variable: str) -> int | None:
    if not (value := os.environ.get(variable)):
        return None
    if not (value.isdecimal() and int(value)):
        raise InputError(f"${variable} must be a positive integer; got {value!r}.")
    return int(value)


def get_memory_limit() -> int:
    limits = [
        *_read_cgroup_limits("memory.max"),
        *_read_cgroup_limits("memory/memory.limit_in_bytes"),
    ]
    return min([psutil.virtual_memory().total, *(limit for (limit,) in limits)])


def _read_cgroup_limits(*names: str) -> Iterator[list[int]]:
    """Yield the numbers in the files `names`, for each enclosing cgroup that sets a limit."""
    groups = {Path()}
    with suppress(OSError):
        own_group = Path(Path("/proc/self/cgroup").read_text().split("::/")[-1].strip())
        groups |= {own_group, *own_group.parents}
    for group in groups:
        with suppress(OSError, ValueError):
            fields = [
                word for name in names for word in (CGROUPS / group / name).read_text().split()
            ]
            if int(fields[0]) > 0:
                yield list(map(int, fields))


def map_in_threads[T, R](function: Callable[[T], R], inputs: Iterable[T]) -> Iterator[R]:
    """Apply `function` on up to 8 threads, in order, with one buffered result per thread."""
    thread_count = min(get_core_count(), 8)
    with ThreadPoolExecutor(thread_count) as pool:
        yield from pool.map(function, inputs, buffersize=thread_count)


@contextmanager
def measure_resource_usage() -> Iterator[dict[str, float]]:
    """Yield a dict that is filled with the block's `seconds` and the process's `peak_bytes`."""
    process, finished = psutil.Process(), threading.Event()
    usage = {"seconds": time.perf_counter(), "peak_bytes": 0.0}

    def sample_memory() -> None:
        usage["peak_bytes"] = max(usage["peak_bytes"], process.memory_info().rss)

    def sample_periodically() -> None:
        while not finished.wait(0.02):
            sample_memory()

    sampler = threading.Thread(target=sample_periodically, daemon=True)
    sampler.start()
    try:
        yield usage
    finally:
        finished.set()
        sampler.join()
        sample_memory()
        usage["seconds"] = time.perf_counter() - usage["seconds"]
