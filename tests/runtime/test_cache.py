import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from benchbox.runtime import cache as cache_module
from benchbox.runtime.cache import Cache
from tests.workbench import Workbench

PLUGIN = """import benchbox
from cached_helper import POWER
@benchbox.hookimpl
def benchbox_signals():
    return {"mine": lambda history: history.sum(1) ** POWER + %d}
"""


def list_computed_stages(bench):
    bench.evaluate()
    return {*bench.source.usage} - {"score"}


def test_only_what_changed_is_computed_again():
    als = {"recommender": {"name": "als", "factors": 4}}
    assert list_computed_stages(Workbench(**als)) == {
        "read",
        "sort",
        "split",
        "signals",
        "fit",
        "rank",
    }
    assert list_computed_stages(Workbench(**als)) == set()
    assert list_computed_stages(Workbench(metrics=["map@10", "gini@20"], **als)) == {"rank"}
    assert list_computed_stages(Workbench(signal="playcounts", **als)) == {"signals", "fit", "rank"}
    assert "read" not in list_computed_stages(
        Workbench(protocol={"item": "track", "test": 0.3}, **als)
    )
    assert list_computed_stages(Workbench(recommender="random")) == {"fit", "rank"}
    assert list_computed_stages(Workbench(recommender="random", metrics="ndcg@50")) == set()


def test_one_changed_byte_is_noticed_even_with_the_old_time(monkeypatch):
    log = Path("plays.csv")
    log.write_text("user,artist,time\nu,a,1\nv,b,1\nu,b,9\n")
    dataset, before = {"name": "events", "path": "plays.csv"}, log.stat()
    assert Workbench(dataset).compute_scores()["ndcg@10"] == 1
    log.write_text("user,artist,time\nu,a,1\nv,b,1\nu,c,9\n")
    os.utime(log, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert Workbench(dataset).compute_scores()["ndcg@10"] == 0


def test_a_large_file_is_hashed_once_until_it_is_touched(monkeypatch):
    hashed, hash_values, cache = [], cache_module.hash_file, Cache.from_directory(None)
    monkeypatch.setattr(
        cache_module, "hash_file", lambda path: hashed.append(path) or hash_values(path)
    )
    monkeypatch.setattr(cache_module.time, "time", lambda: 2.0**40)
    (log := Path("large")).write_bytes(bytes(1 << 24))
    first = cache.hash_file_content(log)
    assert (cache.hash_file_content(log), len(hashed)) == (first, 1)
    log.write_bytes(b"1" + bytes((1 << 24) - 1))
    assert cache.hash_file_content(log) != first


def test_editing_a_plugin_or_a_module_that_it_imports_refits(run):
    def value(power, offset):
        Path("cached_helper.py").write_text(f"POWER = {power}\n")
        Path("mine.py").write_text(PLUGIN % offset)
        results = run(plugins="mine.py", signal="mine", recommender={"name": "als", "factors": 4})
        return results.values["value"][0]

    assert len({value(1, 0), value(1, 9), value(0.25, 9)}) == 3


@pytest.mark.parametrize(
    "damage", [lambda data: data[:-1] + b"\xff", lambda data: data[: len(data) // 2]]
)
def test_damaged_entries_are_made_again_and_none_is_a_pickle(damage):
    keys = {"recommender": {"name": "als", "factors": 4}, "metrics": ["ndcg@10", "plays@10"]}
    expected = Workbench(**keys).compute_scores()
    files = [
        file
        for directory in Cache.from_directory(None).iterate_entries()
        for file in directory.iterdir()
    ]
    assert all(
        np.load(file, allow_pickle=False).dtype != object for file in files if file.suffix == ".npy"
    )
    assert not any(
        file.read_bytes().startswith((b"\x80\x04\x95", b"\x80\x05\x95")) for file in files
    )
    for file in files:
        if file.name != "manifest.json":
            file.write_bytes(damage(file.read_bytes()))
    again = Workbench(**keys)
    assert {"read", "fit"} <= list_computed_stages(again)
    assert again.compute_scores() == expected


def test_two_runs_share_a_cache_and_do_each_fit_once():
    Path("s.toml").write_text(
        'dataset = "simulated"\nrecommender = "als"\nseed = [1, 2, 3]\nmetrics = "map"\nfigure = []'
    )
    command = [sys.executable, "-m", "benchbox", "run", "s.toml"]
    runs = [
        subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
        for _ in "ab"
    ]
    fits = [int(each.communicate()[1].split(" experiments: ")[1][0]) for each in runs]
    one, other = Path("reports/s").glob("*/results.csv")
    assert one.read_text() == other.read_text()
    assert sum(fits) == 3


def test_pruning_removes_old_entries_and_nothing_else(cli):
    Workbench().compute_scores()
    cache = Cache.from_directory(None)
    mine = [cache.root / "thesis.tex", cache.root.parent / "notes.txt"]
    for file in mine:
        file.write_text("keep")
    oldest, *others = cache.iterate_entries()
    os.utime(oldest, (0, 0))
    assert "total" in cli("cache")[1]
    assert "Removed 1 entries" in cli("cache", "prune")[1]
    assert sorted(cache.iterate_entries()) == sorted(others)
    cli("cache", "prune", "--all")
    assert not list(cache.iterate_entries())
    assert all(file.read_text() == "keep" for file in mine)
