"""A real scheduler and two worker processes, on loopback."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest

import benchbox
from benchbox.executors.dask import count_slots
from benchbox.registry.discovery import Registry
from benchbox.registry.fingerprints import Fingerprint, get_core_fingerprint
from benchbox.runner.preflight import find_mismatches
from benchbox.runtime.resources import get_allocation_id, get_core_count
from tests.executors.stalling import SUITE, wait_for_stalled_worker, wait_until, write_suite

distributed = pytest.importorskip("distributed")


@contextmanager
def start_cluster():
    def start_dask(*arguments):
        command = [
            sys.executable,
            "-m",
            "dask",
            *arguments,
            "--host",
            "127.0.0.1",
            "--no-dashboard",
        ]
        return subprocess.Popen(
            [*command, "--dashboard-address", "127.0.0.1:0"],
            stderr=subprocess.DEVNULL,
            cwd="elsewhere",
        )

    Path("elsewhere").mkdir()
    file = Path("scheduler.json").absolute()
    processes = [start_dask("scheduler", "--port", "0", "--scheduler-file", file)]
    try:
        wait_until(lambda: file.exists() and file.read_text().endswith("}"))
        address = json.loads(file.read_text())["address"]
        processes += [start_dask("worker", address, "--nthreads", "1", "--no-nanny") for _ in "ab"]
        with distributed.Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, 120)
        yield address
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_a_cluster_gives_local_results_even_when_a_worker_is_lost():
    write_suite(stall=True)
    tuned = '{ name = "stalling", tune.factors = [2, 4, 6] }\nprotocol.validation = 0.2'
    Path("s.toml").write_text(SUITE.replace('"stalling"', tuned))
    with start_cluster() as address, ThreadPoolExecutor() as background:
        running = background.submit(benchbox.run, "s.toml", scheduler=address)
        wait_until(lambda: Path("stalled").exists() or (running.done() and running.result()))
        wait_for_stalled_worker().parent().kill()
        remote = running.result(180)
    local = benchbox.run("s.toml", cache_dir="local")
    assert not remote.failures
    assert remote.summary.equals(local.summary)
    assert remote.facts["cells"][0]["tuning"] == local.facts["cells"][0]["tuning"]
    assert len(list(Path("cache/entries").glob("events-*"))) == 1


def test_a_worker_that_lacks_a_plugin_is_named_before_any_work(cli):
    write_suite(stall=False)
    Path("site/only_here-1.dist-info").mkdir(parents=True)
    Path("site/only_here-1.dist-info/METADATA").write_text("Name: only-here\nVersion: 1\n")
    Path("site/only_here-1.dist-info/entry_points.txt").write_text("[benchbox]\nx = only_here\n")
    Path("mine.py").rename("site/only_here.py")
    path = os.pathsep.join(["site", *filter(None, [os.environ.get("PYTHONPATH")])])
    Path("s.toml").write_text(SUITE.replace('plugins = ["mine.py"]', ""))
    with start_cluster() as address:
        command = [sys.executable, "-m", "benchbox", "run", "s.toml", "--scheduler", address]
        completed = subprocess.run(
            command, env=os.environ | {"PYTHONPATH": path}, capture_output=True, text=True
        )
    assert completed.returncode == 2
    assert completed.stderr.count("no recommender 'stalling'") == 2
    assert not list(Path("cache/entries").glob("events-*"))


def test_different_code_and_inaccessible_directories_are_reported():
    other = Fingerprint("other", get_core_fingerprint().libraries | {"numpy": "1.0"})
    problems = " ".join(
        find_mismatches(other, Registry(), {}, [Path("data")], Path("cache/entries/token"))
    )
    for expected in (
        "needs numpy 1.0",
        "code of benchbox differs",
        "cannot access data",
        "does not share the cache",
    ):
        assert expected in problems


def test_only_workers_in_the_same_allocation_share_cores(monkeypatch):
    def get_id_in_job(job_id):
        monkeypatch.setenv("SLURM_JOB_ID", job_id)
        return get_allocation_id()

    allocations = {"a": get_id_in_job("1"), "b": get_id_in_job("1"), "c": get_id_in_job("2")}
    thread_counts = {"a": 2, "b": 3, "c": 4, "connected later": 6}
    assert count_slots(thread_counts, allocations) == {"a": 5, "b": 5, "c": 4, "connected later": 6}


def test_a_slurm_allocation_limits_the_core_count(monkeypatch):
    monkeypatch.setattr(os, "process_cpu_count", lambda: 64)
    monkeypatch.setenv("SLURM_CPUS_ON_NODE", "1")
    assert get_core_count() == 1
