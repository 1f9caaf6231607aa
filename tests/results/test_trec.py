import shutil
from pathlib import Path

import polars as pl
import pytest

import benchbox
from benchbox import InputError
from benchbox.results import trec
from tests.workbench import ROOT


def read_files(directory):
    paths = (path for path in Path(directory).rglob("*") if path.is_file())
    return {path.relative_to(directory).as_posix(): path.read_text() for path in paths}


def test_a_stored_run_is_exported_row_for_row_in_batches_of_any_size(monkeypatch):
    results = benchbox.load(ROOT / "tests/fixtures/format-1")
    trec.export_trec(results, Path("whole"))
    monkeypatch.setattr(trec, "BATCH_ROWS", 97)
    trec.export_trec(results, Path("batched"))
    files = read_files("whole")
    assert files == read_files("batched")
    runs = [text for name, text in files.items() if name.endswith(".run")]
    experiments = results.lists.groupby(["dataset", "signal", "features", "recommender", "seed"])
    expected = [
        [[row.user, "Q0", row.item, str(row.rank), str(-row.rank)] for row in rows.itertuples()]
        for _, rows in experiments
    ]
    assert sorted([line.split()[:5] for line in run.splitlines()] for run in runs) == sorted(
        expected
    )


def test_each_fold_has_its_own_ground_truth_and_runs(run):
    results = run(protocol={"split": "random", "folds": 2}, metrics=["ndcg@3"])
    trec.export_trec(results, Path("trec"))
    files = read_files("trec/simulated")
    assert len(files) == 4
    for fold, rows in results.truth.groupby("fold"):
        expected = [f"{row.user} 0 {row.item} 1" for row in rows.itertuples()]
        assert files[f"fold-{fold}/qrels.txt"].splitlines() == expected
        row_count = len(files[f"fold-{fold}/binary_most-popular_seed1.run"].splitlines())
        assert row_count == (results.lists["fold"] == fold).sum()


def test_each_query_of_a_user_is_a_distinct_topic():
    results = benchbox.load(shutil.copytree(ROOT / "tests/fixtures/format-1", "run"))
    rows = {"user": ["a b", "a b", "a b%231"], "query": [0, 1, 0], "item": "x"}
    pl.DataFrame(rows | {"dataset": next(iter(results.record.datasets))}).write_parquet(
        "run/truth.parquet"
    )
    trec.export_trec(results, Path("trec"))
    (qrels,) = Path("trec").glob("*/qrels.txt")
    assert qrels.read_text() == "a%20b 0 x 1\na%20b%231 0 x 1\na%20b%25231 0 x 1\n"


def test_a_missing_file_is_refused():
    results = benchbox.load(ROOT / "tests/fixtures/format-1")
    results.folder = Path("absent")
    with pytest.raises(InputError, match=r"truth\.parquet is missing or damaged"):
        trec.export_trec(results, Path("trec"))


def test_file_names_are_distinct_and_stay_in_their_directory():
    names = trec.FileNames()
    labels = ["a/b", "a b", "A-b", "../..", "語" * 200]
    expected = ["a-b", "a-b~2", "A-b~3", "unnamed", "語" * 66]
    assert [names.allocate_name(label) for label in labels] == expected
