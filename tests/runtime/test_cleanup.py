from pathlib import Path

import pytest

from benchbox import InputError
from benchbox.runtime.cache import Cache
from benchbox.runtime.directories import check_writable, create_output_directory

KEY = f"fit-{'0' * 32}"


def test_pruning_keeps_all_entries_while_a_run_holds_the_cache(cli):
    cache = Cache.from_directory(None)
    with cache.hold():
        entry = cache.get_or_build(KEY, lambda directory: None)
        assert "a run is using this cache" in cli("cache", "prune", "--all")[1]
        assert entry.directory.exists()
    (cache.root / "locks" / "run-killed").touch()
    assert "Removed 1 entries" in cli("cache", "prune", "--all")[1]
    assert not entry.directory.exists()
    assert not list(cache.root.glob("locks/run-*"))


def test_a_negative_age_is_refused(cli):
    status, _, stderr = cli("cache", "prune", "--older-than=-1")
    assert (status, stderr) == (2, "--older-than must be 0 or more days; got -1.\n")


def test_a_run_removes_the_partial_cache_entries_of_a_killed_run():
    cache = Cache.from_directory(None)
    (partial := cache.root / f"{KEY}.partial").mkdir(parents=True)
    with cache.hold():
        assert not partial.exists()


def test_only_the_partial_run_directories_of_killed_runs_are_removed():
    Path("runs/.killed.0123abcd.partial").mkdir(parents=True)
    Path("runs/.killed.0123abcd.partial.lock").touch()
    Path("runs/.thesis.partial").mkdir()
    with create_output_directory(Path("runs/first")) as first:
        (first / "run.json").touch()
        with create_output_directory(Path("runs/second")):
            pass
    assert {path.name for path in Path("runs").iterdir()} == {".thesis.partial", "first", "second"}
    assert Path("runs/first/run.json").exists()


def test_a_directory_below_a_file_is_not_writable():
    check_writable(Path("reports/suite"))
    Path("reports").touch()
    with pytest.raises(InputError, match="reports is not a writable directory"):
        check_writable(Path("reports/suite"))
