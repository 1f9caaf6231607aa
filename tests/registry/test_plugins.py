import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from benchbox import Factors, InputError, SideTables, testing
from benchbox.contracts.hooks import HOOKS
from benchbox.registry.discovery import Registry
from benchbox.suite.loading import load_suite
from tests.workbench import SMALL

SIGNAL = "import benchbox\n@benchbox.hookimpl\ndef %s():\n    return {%r: lambda h: h.sum(1)}\n"
BUILT_IN = [
    p for kind in HOOKS for p in Registry().list_plugins(kind) if p.module == "benchbox_builtin"
]
EVERY_KIND = """
import numpy as np, pandas as pd, benchbox

def log(folder, *, size: int = 30):
    rng = np.random.default_rng(0)
    for _ in range(2):
        frame = pd.DataFrame(rng.integers(size, size=(200, 2)), columns=["user", "artist"])
        yield frame.assign(time=pd.date_range("2020-01-01", periods=200))

def weeks(history, *, days=7):
    return history.distinct(history.time // (days * 86400))

def size(tables):
    return pd.DataFrame({"size": range(30)})

def by_feature(training, features):
    return benchbox.Factors(np.ones((training.weights.shape[0], 1)), features.values[:, :1])

def test_plays(ranking):
    return ranking.at_hits("weeks", days=1).sum()

def sizes(study):
    return {"Sizes": study.signals.describe()}

benchbox_datasets = benchbox.hookimpl(lambda: {"log": log})
benchbox_signals = benchbox.hookimpl(lambda: {"weeks": weeks})
benchbox_features = benchbox.hookimpl(lambda: {"size": size})
benchbox_recommenders = benchbox.hookimpl(lambda: {"by-feature": by_feature})
benchbox_metrics = benchbox.hookimpl(lambda: {"test-plays": test_plays})
benchbox_analyses = benchbox.hookimpl(lambda: {"sizes": sizes})
"""


def install_package(name, source):
    directory = Path(f"site/{name}-1.0.dist-info")
    directory.mkdir(parents=True)
    (directory / "METADATA").write_text(f"Name: {name}\nVersion: 1.0\n")
    (directory / "entry_points.txt").write_text(f"[benchbox]\nplugin = {name}\n")
    Path(f"site/{name}.py").write_text(source)


def run_subprocess(*arguments):
    environment = os.environ | {"PYTHONPATH": str(Path("site").absolute()), "COLUMNS": "200"}
    return subprocess.run(
        [sys.executable, "-m", *arguments], env=environment, capture_output=True, text=True
    )


def test_every_kind_of_plugin_can_come_from_outside(run, cli):
    Path("mine.py").write_text(EVERY_KIND)
    results = run(
        plugins=["mine.py"],
        dataset="log",
        signal="weeks",
        features="size",
        recommender=["by-feature", "random"],
        metrics="test-plays@5",
        analysis={"name": "sizes", "signal": "weeks"},
        table={"baseline": {"recommender": "random"}},
    )
    assert not results.failures
    assert results.summary["p"].notna().tolist() == [True, False]
    assert results.lists["item"][0] in {"29", "28", "27", "26", "25"}
    assert "Sizes" in (results.folder / "report.html").read_text()
    assert cli("plugin", "check", "mine.py")[1].count("ok  ") == 6


def test_a_broken_package_is_named_and_duplicate_names_name_both_packages():
    install_package("broken", "import absent_library")
    install_package("first", SIGNAL % ("benchbox_signals", "mine"))
    listed = run_subprocess("benchbox", "list", "signals")
    assert listed.returncode == 0
    assert "From first 1.0" in listed.stdout
    assert "broken 1.0 failed to load: ModuleNotFoundError" in listed.stderr
    install_package("second", SIGNAL % ("benchbox_signals", "mine"))
    listed = run_subprocess("benchbox", "list")
    assert listed.returncode == 2
    assert all(
        name in listed.stderr.splitlines()[-1] for name in ("first 1.0", "second 1.0", "'mine'")
    )


def test_a_misspelt_hook_is_caught():
    Path("mine.py").write_text(SIGNAL % ("benchbox_signal", "mine"))
    with pytest.raises(InputError, match="Did you mean 'benchbox_signals'"):
        load_suite(SMALL | {"plugins": "mine.py", "signal": "mine"})


def test_a_new_package_passes_its_own_tests_and_runs_its_suite(cli):
    assert cli("plugin", "new", "my-signals")[0] == 0
    install_package("my_signals", Path("my-signals/my_signals/__init__.py").read_text())
    assert "2 passed" in run_subprocess("pytest", "my-signals").stdout
    assert "my-signals-plays" in run_subprocess("benchbox", "run", "my-signals/suite.toml").stdout
    assert cli("plugin", "new", "my-signals")[0] == 2


def test_side_table_encodes_text_columns():
    table = pd.DataFrame({"item": ["a", "b"], "genre": ["pop", "rock"], "tempo": [90, 120]})
    encode = Registry().get("features", "side-table").function
    features = encode(SideTables({"tracks": lambda item: table}, "track"), table="tracks")
    assert features.loc["b"].to_dict() == {"tempo": 120, "genre_pop": 0, "genre_rock": 1}


# The sample data has no side table with one row per item.
@pytest.mark.parametrize(
    "plugin", [p for p in BUILT_IN if p.name != "side-table"], ids=lambda plugin: plugin.name
)
def test_built_in_plugins_keep_their_contracts(plugin):
    Path("features.csv").write_text("item,loud\n0,1\n")
    Path("lists.csv").write_text("user,item\n0,0\n")
    options = {"csv": {"path": Path("features.csv")}, "lists": {"path": Path("lists.csv")}}.get(
        plugin.name, {}
    )
    if plugin.name.endswith("-attribute"):
        options = {"path": Path("features.csv"), "column": "loud"}
    options |= {"epochs": 1} if "epochs" in plugin.options else {}
    options |= {"model": "EASE"} if plugin.name == "recbole" else {}
    for module in plugin.about.requires or ():
        pytest.importorskip(module)
    if plugin.kind == "dataset" and plugin.name != "simulated" and not plugin.about.write:
        with pytest.raises(testing.NotChecked, match="files are absent"):
            testing.check_plugin(plugin)
    else:
        testing.check_plugin(plugin, **options)
    assert plugin.help


def modify_weights(training):
    training.weights.data *= 2
    return Factors(*(np.ones((size, 1)) for size in training.weights.shape))


@pytest.mark.parametrize(
    ("kind", "function", "message"),
    [
        ("signal", lambda history: history.time, "shape"),
        ("signal", lambda history: history.sum(1) / history.sum(1).max(), "on empty input"),
        (
            "signal",
            lambda history: np.random.default_rng().random(len(history)),
            "different results",
        ),
        ("metric", lambda ranking: np.where(ranking.hits.any(axis=1), 1, np.nan), "NaN"),
        ("recommender", modify_weights, "changed its input"),
        ("features", lambda tables: [1], "pandas frame"),
        ("analysis", lambda study: 3, "dict of captions"),
    ],
)
def test_the_checks_catch_a_broken_contract(kind, function, message):
    with pytest.raises(AssertionError, match=message):
        testing.check(kind, function)
