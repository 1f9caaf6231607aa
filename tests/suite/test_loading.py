from pathlib import Path

import pytest

from benchbox import InputError, about
from benchbox.suite import resolution
from benchbox.suite.files import SHIPPED_DIRECTORY
from benchbox.suite.loading import load_suite
from tests.workbench import SMALL

CLEAN = """dataset = "simulated"
recommender = { name = "most-popular" }
metrics = ["ndcg@10"]

[protocol]
split = "time-span"
until = 2013-12-01
"""


def load_text(text):
    Path("mine.toml").write_bytes(text.encode())
    return load_suite("mine.toml")


def test_axes_are_crossed_and_blocks_are_united():
    suite = load_suite(
        keys := SMALL
        | {"signal": ["binary", "fidelity", {"name": "fidelity", "alpha": 0.2}], "features": "tags"}
        | {"run": [{"seed": [1, 2]}, {"seed": [2, 3], "signal": "binary"}]}
    )
    assert [(experiment.signal.label, experiment.seed) for experiment in suite.experiments] == [
        *(
            (label, seed)
            for label in ("binary", "fidelity alpha=0.5", "fidelity alpha=0.2")
            for seed in (1, 2)
        ),
        ("binary", 3),
    ]
    assert {experiment.system.features for experiment in suite.experiments} == {""}
    assert len(load_suite(keys, ["signal=fidelity", "seed=1", "seed=3"]).experiments) == 2


def test_one_data_set_under_two_protocols_gets_two_labels():
    suite = load_suite(SMALL | {"run": [{}, {"protocol": {"test": 0.3}}]})
    assert [data.label for data in suite.datasets] == ["simulated test=0.2", "simulated test=0.3"]


def test_all_errors_come_at_once_with_file_key_and_suggestion(cli):
    Path("mine.toml").write_text(
        'metrics = ["ndgc@10", "map@0"]\nrecomender = "als"\n'
        '[protocol]\nsplit = "time-spam"\ntest = 2\n'
        '[[run]]\ndataset = "simulated"\nrecommender = { name = "als", factor = 3, scale = -1 }\n'
        '[[run]]\ndataset = "simulated"\nsignal = "daycount"\n'
    )
    status, out, err = cli("run", "mine.toml")
    assert (status, out) == (2, "")
    for message in [
        "recomender: unknown key. Did you mean 'recommender'?",
        "protocol.split: 'time-spam' is not a choice. Did you mean 'time-span'?",
        "protocol.test: should be less than 1",
        "run 1, recommender.factor: unknown key. Did you mean 'factors'?",
        "run 1, recommender.scale: should be greater than 0",
        "run 2, signal: no signal 'daycount'. Did you mean 'daycounts'?",
        "run 2, recommender: missing",
        "metrics: no metric 'ndgc'. Did you mean 'ndcg'?",
        "metrics: k must be from 1 to 1,000",
    ]:
        assert err.count(f"mine.toml: {message}") == 1


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"seed": list(range(10_001))}, "10,001 experiments"),
        ({"seed": -1}, "seed.*greater than or equal to 0"),
        ({"recommender": {"name": "als", "factors": True}}, "expected a number"),
        (
            {"recommender": {"name": "als", "tune": {"factors": [2, 4]}}},
            "tuning needs a validation",
        ),
        (
            {"recommender": {"name": "als", "tune": {"factors": [2, -4]}}},
            "factors: should be greater",
        ),
        (
            {"recommender": {"name": "als", "tune": {"scale": {"low": 3, "high": 1}}}},
            "low must be below",
        ),
        ({"recommender": lambda training, features: 0}, "needs features"),
        (
            {"recommender": [{"name": n, "label": "x"} for n in ("als", "random")]},
            "two different systems",
        ),
        ({"signal": {"name": "daycounts", "day": "calendar"}}, "write protocol.day"),
        ({"protocol": {"metrics": []}}, "belongs at the top"),
        ({"protocol": {"core": 5}}, "would leak"),
        ({"protocol": 3, "table": "x", "run": [1]}, "expected a table"),
        ({"table": {"baseline": {"signal": "binry"}}}, "Did you mean 'binary'"),
        ({"figure": {"metrics": "map@10"}}, "no metric 'map@10' here"),
        ({"plugins": ["absent.py"]}, "does not exist"),
        (
            {"recommender": about(requires={"absent": "pip install x"})(lambda t: 0)},
            "with: pip install x",
        ),
    ],
)
def test_errors_are_named(keys, message):
    with pytest.raises(InputError, match=message):
        load_suite(SMALL | keys)


def test_without_recbole_the_suite_stops_with_the_install_command(monkeypatch):
    monkeypatch.setattr(resolution, "find_spec", lambda module: None)
    with pytest.raises(InputError, match=r'pip install "\.\[recbole\]"'):
        load_suite("table4")


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("ndcg", "nDCG")
        .replace("most-popular", "Most_Popular")
        .replace("time-span", "Time-Span"),
        CLEAN.replace("dataset", "Dataset").replace("protocol", "PROTOCOL").replace("name", "Name"),
        CLEAN.replace('["ndcg@10"]', '"ndcg @ 10"').replace(
            "2013-12-01", '"2013-12-01T01:00:00+01:00"'
        ),
    ],
)
def test_a_suite_as_people_type_it_equals_a_clean_one(text):
    clean, varied = load_text(CLEAN), load_text(text)
    assert (varied.experiments, varied.metrics) == (clean.experiments, clean.metrics)


@pytest.mark.parametrize(
    ("line", "hint"),
    [
        ("title = “mine”", "straight quotation"),
        (r'title = "C:\Users\me"', "single quotes"),
        ("title = mine", "in quotation marks"),
        ("table = { digits = 3,\n}", "one line"),
    ],
)
def test_broken_toml_gets_its_line_and_a_hint(line, hint):
    with pytest.raises(InputError, match=f"mine.toml, line 2: .*{hint}"):
        load_text(f"\n{line}\n{CLEAN}")


@pytest.mark.parametrize(
    "path", sorted(SHIPPED_DIRECTORY.glob("*.toml")), ids=lambda path: path.stem
)
def test_shipped_suites_load_by_name(path, cli, monkeypatch):
    monkeypatch.setattr(resolution, "find_spec", lambda module: True)
    status, out, _ = cli("run", path.stem, "--dry-run")
    assert status == 0
    recommenders = {each.recommender.label for each in load_suite(path).experiments}
    assert all(name[:6] in out for name in recommenders)
