"""The baselines in suites: published values, search spaces and the memory limit."""

import csv
import tomllib
from pathlib import Path

import pytest

from benchbox import InputError
from benchbox.errors import ExperimentError
from benchbox.runtime import resources
from tests.workbench import ROOT, Workbench, needs_data

SUITES = ROOT / "suites"


def open_workbench(name, **options):
    suite = tomllib.loads((SUITES / f"{name}.toml").read_text("utf-8"))
    keys = {key: suite[key] for key in suite.keys() - {"published", "table", "plugins"}}
    plugins = [str(SUITES / path) for path in suite.get("plugins", [])]
    return Workbench(**keys | {"plugins": plugins} | options)


def read_published(name, recommender):
    with (SUITES / f"published/{name}-results.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["recommender"] == recommender]
    return {row["metric"]: float(row["value"]) for row in rows}


@needs_data
def test_dipalma2023_reproduces_the_published_values():
    workbench = open_workbench("dipalma2023")
    experiments = enumerate(workbench.suite.experiments)
    scores = {
        each.recommender.plugin.name: workbench.compute_scores(index) for index, each in experiments
    }
    for name in "most-popular", "item-knn", "rp3beta":
        assert scores[name] == pytest.approx(read_published("dipalma2023", name), abs=1e-6)
    # The authors define these two differently. The values are an independent implementation's.
    assert scores["ease"]["ndcg@10"] == pytest.approx(0.251591, abs=1e-5)
    assert scores["user-knn"]["ndcg@10"] == pytest.approx(0.2358, abs=5e-5)


@needs_data
def test_anelli2022_reproduces_the_published_mean_of_rp3beta():
    options = {"name": "rp3beta", "k": 803, "alpha": 0.4973207, "beta": 0.2836938}
    folds = [
        open_workbench("anelli2022", fold=n, recommender=options).compute_scores() for n in range(5)
    ]
    for metric, value in read_published("anelli2022", "rp3beta").items():
        mean = sum(scores[metric] for scores in folds) / 5
        assert mean == pytest.approx(value, abs=5e-4, rel=1e-3)


def test_the_anelli2022_reader_takes_each_fold_from_its_column():
    path = Path("folds.tsv").absolute()
    path.write_text("user\titem\ttest_0\ttest_1\na\tx\t0\t1\na\ty\t1\t0\nb\tx\t0\t0\nb\ty\t0\t0\n")
    dataset = {"name": "amazon-music", "path": str(path)} | {
        partition: [{"fold": fold, "partition": partition} for fold in range(2)]
        for partition in ("train", "test")
    }
    for fold, item in enumerate("yx"):
        assert open_workbench("anelli2022", dataset=dataset, fold=fold).get_pairs("test") == [
            ("a", item)
        ]
    path.write_text(path.read_text() + "b\tz\t2\t0\n")
    with pytest.raises(InputError, match="line 6: test_0 must be 0 or 1"):
        open_workbench("anelli2022", dataset=dataset).get_pairs("test")


def test_every_baseline_of_the_baselines_suite_has_a_search_space():
    experiments = open_workbench("baselines").suite.experiments
    tuned = {each.recommender.plugin.name for each in experiments if each.search_space}
    assert tuned == {"ease", "item-knn", "user-knn", "rp3beta", "slim", "pure-svd", "bpr"}


def test_ease_is_refused_with_an_alternative_when_it_exceeds_the_memory(monkeypatch):
    workbench = Workbench(recommender=["ease", "item-knn"])
    limit = 8 * workbench.split.shape[1] ** 2
    monkeypatch.setattr(resources, "get_memory_limit", lambda: limit)
    with pytest.raises(ExperimentError, match=r"needs at least .* Use item-knn or rp3beta"):
        workbench.evaluate(0)
    assert workbench.compute_scores(1)["ndcg@10"] > 0
