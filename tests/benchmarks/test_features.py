"""Each kind of plugin and report, through the command line and through Python, at two sizes."""

import tomllib
from importlib.util import find_spec
from pathlib import Path

import pandas as pd
import pytest

import benchbox
from benchbox.registry.discovery import Registry
from tests.benchmarks.measures import (
    SIGNALS,
    get_peak_gib,
    measure_once,
    measure_time,
    run_command,
    sum_stage_seconds,
)

METRICS = [plugin.name for plugin in Registry().list_plugins("metric")]
PROFILES = ["tags", "emma-intensity", "emma-frequency"]
GRADED = "[" + ", ".join(f'{{ name = "{name}", binary = false }}' for name in PROFILES) + "]"
BASELINE = 'table.baseline = { recommender = "random" }'
HELD_OUT = 'protocol = { split = "random", validation = 0.2 }'


def format_neural_config(name, options=""):
    return f'recommender = {{ name = "{name}", epochs = 2 {options} }}\n{HELD_OUT}'


FEATURES = {
    "signals and als": f'signal = {SIGNALS}\nrecommender = "als"',
    "item-knn": 'recommender = "item-knn"',
    "implicit-als": 'recommender = { name = "implicit-als", iterations = 15 }',
    "metrics and statistics": f'metrics = {METRICS}\nrecommender = ["most-popular", "random"]\n'
    + f"{BASELINE}\nprotocol.repeats = true",
    "k = 100": f'metrics = ["ndcg@100", "gini@100"]\nrecommender = ["als", "random"]\n{BASELINE}',
    "tuning": 'recommender = { name = "als", tune.factors = { low = 8, high = 64 } }\n'
    "protocol.validation = 0.1\ntuning.trials = 6",
    "analyses": f"""analysis = [
        {{ name = "signal-correlations", signal = {SIGNALS} }},
        {{ name = "signal-scatter", signal = {SIGNALS[1:4]} }},
        {{ name = "emotion-agreement", features = {PROFILES} }},
        {{ name = "emotion-ranks", features = {GRADED} }},
        {{ name = "tag-matches" }},
    ]""",
}
FEATURES |= {
    "baselines": 'recommender = ["user-knn", "rp3beta", "pure-svd", "bpr"]',
    "folds": 'recommender = "als"\nprotocol = { split = "random", folds = 5 }',
    "groups": 'recommender = "als"\ngroups = ["activity", "mainstreaminess", "popularity"]',
    "re-rankers": 'recommender = "als"\nreranker = ["calibration", "mmr", "fairrec"]',
    "feedback loop": 'recommender = "als"\nsimulation.rounds = 10',
    "repeats": 'recommender = ["personal-top", "act-r"]\nmetrics = "repeat-ndcg"\n'
    'protocol = { item = "track", repeats = true }',
    "next item": 'recommender = ["markov", "sequential-rules", "session-knn"]\n'
    'protocol = { item = "track", task = "next-item" }',
}
WITH_TORCH = {
    "fm": format_neural_config("fm") + '\nfeatures = "tags"',
    "deepfm": format_neural_config("deepfm") + '\nfeatures = "tags"',
    "kd-dagfm": format_neural_config("kd-dagfm") + '\nfeatures = "tags"',
    "multvae": format_neural_config("multvae"),
} | {
    name: format_neural_config("recbole", f', model = "{name}"')
    for name in ("BPR", "EASE", "LightGCN", "NeuMF")
}


def write_suite(feature, users):
    """The neural models score every pair, so their catalogue keeps the emotion paper's size."""
    shape = "artists_per_user = 12" if feature in WITH_TORCH else "artists_per_user = 60"
    artists = 450 if feature in WITH_TORCH else users // 2
    text = (FEATURES | WITH_TORCH)[feature]
    defaults = {"metrics": '"ndcg"', "recommender": '"most-popular"'}
    lines = [
        f"{key} = {value}" for key, value in defaults.items() if key not in tomllib.loads(text)
    ]
    sizes = f"users = {users}, artists = {artists}, events = {users * 150}, {shape}"
    lines += [f'dataset = {{ name = "simulated", seed = 11, {sizes} }}', text]
    Path("suite.toml").write_text("\n".join(lines))
    return "suite.toml"


@pytest.mark.parametrize("feature", FEATURES | (WITH_TORCH if find_spec("recbole") else {}))
def test_feature(feature, benchmark, record_figure):
    user_count = 2000 if feature in WITH_TORCH else 5000
    benchbox.run(write_suite(feature, 200))  # compiles the kernels
    command_seconds = measure_time(run_command, "run", write_suite(feature, user_count))[0]
    record_figure("usual size: seconds of the command", command_seconds)
    python_seconds = measure_time(benchbox.run, "suite.toml", cache_dir="other")[0]
    record_figure("usual size: seconds in Python", python_seconds)
    large_seconds, results = measure_once(
        benchmark, benchbox.run, write_suite(feature, 10 * user_count)
    )
    assert not results.failures
    slowest = sum_stage_seconds(results).most_common(6)
    print(
        feature, round(large_seconds, 1), {stage: round(seconds, 1) for stage, seconds in slowest}
    )
    record_figure("ten times the size: seconds in Python", large_seconds)
    record_figure("ten times the size: times as long", large_seconds / python_seconds, at_most=12)
    record_figure("ten times the size: peak GiB", get_peak_gib(results))


@pytest.mark.parametrize("users", [5000, 50_000])
def test_commands_on_a_finished_run(users, benchmark, record_figure):
    original = measure_once(
        benchmark, benchbox.run, write_suite("signals and als", users), out="old"
    )[1]
    seconds, rerun = measure_time(benchbox.run, "suite.toml", out="new")
    record_figure("cached rerun: seconds in Python", seconds)
    assert not original.failures
    assert rerun.values.equals(original.values)
    assert not any("fit" in experiment.stages for experiment in rerun.record.experiments)
    seconds, has_passed = measure_time(lambda: benchbox.compare("old", "new").passed)
    record_figure("compare: seconds in Python", seconds)
    assert has_passed

    table = Path("old/table.tex").read_text()
    Path("old/table.tex").unlink()
    for name, arguments in {
        "cached rerun": ["run", "suite.toml", "--out", "third"],
        "compare": ["compare", "old", "new"],
        "report in every format": ["report", "old"],
        "export of training data": ["export", "suite.toml", "--out", "training"],
        "export for trec_eval": ["export", "old", "--out", "trec"],
        "data describe": ["data", "describe", "suite.toml"],
    }.items():
        seconds, completed = measure_time(run_command, *arguments)
        record_figure(f"{name}: seconds of the command", seconds)
    assert Path("third/results.csv").read_text() == Path("old/results.csv").read_text()
    assert Path("old/table.tex").read_text() == table
    training_pairs = pd.read_csv(next(Path("training").glob("*/train.csv")))
    assert list(training_pairs) == ["user", "item", *SIGNALS]
    assert f"{len(training_pairs):,}" in completed.stdout  # data describe counts the same pairs
    assert len(list(Path("trec").rglob("*.run"))) == len(SIGNALS)
