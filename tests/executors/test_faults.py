import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import benchbox
from tests.executors.stalling import has_exited, wait_for_stalled_worker, wait_until, write_suite


def start_run(**options):
    def restore_sigint_handler():  # a shell's background jobs inherit them ignored
        signal.signal(signal.SIGINT, signal.default_int_handler)

    command = [sys.executable, "-m", "benchbox", "run", "s.toml", "--jobs", "1", "--out", "out"]
    options.setdefault("preexec_fn", restore_sigint_handler)
    return subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, **options
    )


def find_partial_directories():
    return list(Path().rglob("*.partial"))


def get_refitted_seeds(results):
    return [cell["seed"] for cell in results.facts["cells"] if "fit" in cell["stages"]]


def test_ctrl_c_leaves_no_worker_and_keeps_finished_experiments(cli):
    write_suite(stall=True)
    process = start_run()
    worker = wait_for_stalled_worker()
    entries = set(Path("cache/entries").glob("fit-*[0-9a-f]"))
    assert cli("cache", "prune", "--all")[0] == 0
    assert entries
    assert all(entry.exists() for entry in entries)
    process.send_signal(signal.SIGINT)
    stderr = process.communicate(timeout=60)[1]
    assert process.returncode == 130
    first, second, last = stderr.splitlines()
    assert (first[:5], second[:5], last[:11]) == ("[1/4]", "[2/4]", "Interrupted")
    assert has_exited(worker)
    assert not find_partial_directories()
    assert get_refitted_seeds(benchbox.run("s.toml", out="out")) == [3, 4]


def test_after_kill_9_at_any_moment_a_rerun_equals_an_uninterrupted_run():
    write_suite(stall=True)
    for stage in "events", "split":
        process = start_run()
        wait_until(lambda stage=stage: list(Path("cache/entries").glob(f"{stage}-*")))
        time.sleep(0.01)
        process.kill()
        process.communicate()
    process = start_run()
    worker = wait_for_stalled_worker()
    process.kill()
    process.communicate()
    wait_until(lambda: has_exited(worker))
    resumed = benchbox.run("s.toml", out="out")
    assert get_refitted_seeds(resumed) == [3, 4]
    assert resumed.values.equals(benchbox.run("s.toml", cache_dir="fresh").values)
    assert not find_partial_directories()


def test_a_killed_worker_fails_only_its_own_experiment():
    write_suite(stall=True)
    process = start_run()
    wait_for_stalled_worker().kill()
    process.communicate()
    assert process.returncode == 1
    values = benchbox.load("out").values
    assert values.groupby("seed")["status"].first().tolist() == ["ok", "ok", "failed", "ok"]


@pytest.mark.skipif(sys.platform != "linux", reason="it needs Linux's limit on file size")
def test_a_full_disk_gives_a_clear_message_and_leaves_no_partial_directory():
    write_suite(stall=False)
    benchbox.run("s.toml", cache_dir="warm")  # so that Numba has no compiled code left to save
    process = start_run(
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))
    )
    stderr = process.communicate()[1]
    assert process.returncode == 1
    assert stderr.startswith("The disk is full")
    assert not find_partial_directories()
    assert not Path("out").exists()
