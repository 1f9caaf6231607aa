"""A suite whose third seed blocks on its first fit, so that a test can send a signal."""

import time
from pathlib import Path

import psutil

PLUGIN = """
import ctypes, os, pathlib
import benchbox
from benchbox_builtin.recommenders.als import fit_als

def stalling(training, *, factors: int = 4):
    flag = pathlib.Path(__file__).with_name("stall")
    if training.seed == 3 and flag.exists():
        flag.unlink()
        flag.with_name("pid").write_text(str(os.getpid()))
        flag.with_name("pid").rename(flag.with_name("stalled"))
        ctypes.PyDLL(None).sleep(600)  # holds the GIL
    return fit_als(training, factors=factors)

@benchbox.hookimpl
def benchbox_recommenders():
    return {"stalling": stalling}
"""
SUITE = """
plugins = ["mine.py"]
dataset = { name = "simulated", users = 150, artists = 120, events = 9000 }
recommender = "stalling"
seed = [1, 2, 3, 4]
metrics = ["ndcg@10", "plays@10"]
figure = []
"""


def write_suite(stall):
    Path("mine.py").write_text(PLUGIN)
    Path("s.toml").write_text(SUITE)
    if stall:
        Path("stall").touch()


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def wait_for_stalled_worker():
    wait_until(Path("stalled").exists)
    return psutil.Process(int(Path("stalled").read_text()))


def has_exited(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
