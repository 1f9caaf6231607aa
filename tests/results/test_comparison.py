import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import benchbox
from benchbox.schemas.system_key import AXES
from tests.workbench import ROOT, TINY


def label_recommenders(**recommenders):
    return [{"name": name, "label": label} for label, name in recommenders.items()]


def raise_error(training):
    raise ValueError("broken")


def get_verdicts(comparison):
    return dict(
        comparison.verdicts.query("metric == 'ndcg@10'")[["recommender", "verdict"]].to_numpy()
    )


def copy_run(results, name, edit_record):
    shutil.copytree(results.folder, name)
    record = json.loads(Path(name, "run.json").read_text())
    edit_record(record)
    Path(name, "run.json").write_text(json.dumps(record))
    return name


def test_a_label_that_changed_because_of_a_second_entry_is_reported(run):
    old = run(signal="fidelity")
    new = run(signal=["fidelity", {"name": "fidelity", "alpha": 1}])
    (difference,) = benchbox.compare(old, new).differences
    assert "'fidelity' may now be 'fidelity alpha=0.5' or" in difference


def test_each_kind_of_change_gets_its_verdict(run, cli):
    good, bad = "most-popular", "random"
    old = run(
        recommender=label_recommenders(
            same=good,
            up=bad,
            down=good,
            failing=good,
            fixed=raise_error,
            removed=good,
            failed=raise_error,
        )
    )
    new = run(
        recommender=label_recommenders(
            same=good,
            up=good,
            down=bad,
            failing=raise_error,
            fixed=good,
            new=good,
            failed=raise_error,
        )
    )
    assert get_verdicts(benchbox.compare(old, new)) == {
        "same": "unchanged",
        "up": "better",
        "down": "worse",
        "failing": "newly failing",
        "fixed": "fixed",
        "removed": "missing",
        "failed": "not comparable",
        "new": "added",
    }
    assert get_verdicts(benchbox.compare(old, new, tolerance=50))["down"] == "unchanged"
    status, out, _ = cli("compare", old.folder, new.folder, "--format", "json")
    assert (status, json.loads(out)["passed"]) == (1, False)
    assert "plugin code: down" in json.loads(out)["differences"]
    assert "| worse |" in cli("compare", old.folder, new.folder, "--format", "markdown")[1]


def test_runs_on_different_splits_are_not_comparable(run, cli):
    old = run()
    assert cli("compare", old.folder, run().folder)[0] == 0
    other = benchbox.compare(old, run(protocol={"test": 0.3}, dataset=TINY | {"seed": 2}))
    assert set(other.verdicts["verdict"]) == {"not comparable"}
    assert {"protocol: simulated: test 0.2 → 0.3", "options: simulated: seed 1 → 2"} <= {
        *other.differences
    }
    assert not other.passed


def test_other_seeds_are_noise_but_a_deterministic_experiment_has_none(run):
    als = {"name": "als", "factors": 30}
    old = run(recommender=als, seed=[1, 2, 3])
    reseeded = benchbox.compare(old, run(recommender=als, seed=[4, 5, 6]), tolerance=0)
    assert get_verdicts(reseeded) == {"als": "unchanged"}
    assert reseeded.verdicts["old"][0] != reseeded.verdicts["new"][0]
    rescaled = benchbox.compare(
        old, run(recommender=als | {"scale": 1.05}, seed=[1, 2, 3]), tolerance=0
    )
    assert get_verdicts(rescaled)["als"] in {"better", "worse"}


def test_with_one_other_seed_noise_is_the_paired_interval_over_users(run):
    old, new = (run(recommender="random", seed=seed) for seed in (1, 2))
    test = stats.ttest_rel(new.per_user["value"], old.per_user["value"])
    low, high = test.confidence_interval()
    row = benchbox.compare(old, new, tolerance=0).verdicts.iloc[0]
    assert row["noise"] == pytest.approx((high - low) / 2)


@benchbox.about(deterministic=False)
def rank_by_popularity(training, *, inverted_seeds: tuple[int, ...] = ()):
    counts = np.bincount(training.weights.indices, minlength=training.weights.shape[1])
    sign = -1.0 if training.seed in inverted_seeds else 1.0
    return benchbox.Factors(np.ones((training.weights.shape[0], 1)), sign * counts[:, None])


def perturb_popularity(training):
    """Stands for a deterministic recommender whose rounding depends on the processor."""
    counts = np.bincount(training.weights.indices, minlength=training.weights.shape[1])
    noise = np.random.default_rng(int(Path("processor").read_text())).random(len(counts))
    return benchbox.Factors(np.ones((training.weights.shape[0], 1)), (counts + 3 * noise)[:, None])


def test_a_large_loss_does_not_pass_because_the_new_run_is_noisy(run, cli):
    old, new = (
        run(recommender={"name": rank_by_popularity, "inverted_seeds": seeds}, seed=[1, 2, 3])
        for seeds in ([], [2, 3])
    )
    row = benchbox.compare(old, new).verdicts.iloc[0]
    assert row["relative_delta"] == pytest.approx(row["new"] / row["old"] - 1)
    assert row["relative_delta"] < -0.4
    assert row["noise"] > -row["delta"]
    assert row["verdict"] == "inconclusive"
    status, out, _ = cli("compare", old.folder, new.folder, "--format", "markdown")
    assert status == 1
    assert f"{row['relative_delta']:.1%}" in out


def test_equal_code_does_not_excuse_a_large_loss_under_other_seeds(run):
    recommender = {"name": rank_by_popularity, "inverted_seeds": [4, 5]}
    old, new = (run(recommender=recommender, seed=seeds) for seeds in ([1, 2, 3], [3, 4, 5]))
    assert get_verdicts(benchbox.compare(old, new)) == {"rank_by_popularity": "inconclusive"}


@pytest.mark.parametrize("protocol", [{}, {"split": "random", "folds": 3}], ids=["one", "folds"])
def test_unchanged_code_passes_on_another_processor_and_a_regression_fails(
    run, monkeypatch, protocol
):
    def run_on(processor, recommender=perturb_popularity):
        Path("processor").write_text(processor)
        monkeypatch.setenv("BENCHBOX_CACHE", str(Path(f"cache-{processor}").absolute()))
        metrics = ["ndcg@10", "plays@10", "coverage@10"]
        recommenders = label_recommenders(model=recommender)
        return run(recommender=recommenders, metrics=metrics, protocol=protocol)

    def move_run(results, name):
        return copy_run(results, name, lambda r: r["environment"].update(processor="other"))

    old, new = run_on("1"), run_on("2")
    assert {"better", "worse"} & set(benchbox.compare(old, new).verdicts["verdict"])
    comparison = benchbox.compare(old, move_run(new, "moved"))
    assert comparison.passed
    assert set(comparison.verdicts["verdict"]) == {"unchanged"}
    assert [line.split(":")[0] for line in comparison.differences] == ["processor"]
    regression = benchbox.compare(old, move_run(run_on("2", "random"), "regressed"))
    assert get_verdicts(regression) == {"model": "worse"}


def test_only_the_plugin_whose_code_changed_is_named(run):
    source = """
import benchbox
from benchbox.schemas.system_key import AXES

def first(history):
    return history.sum(1)

def second(history):
    return history.sum(1) + 1

@benchbox.hookimpl
def benchbox_signals():
    return {"first": first, "second": second}
"""
    results = []
    for text in source, source.replace("+ 1", "+ 2"):
        Path("signals.py").write_text(text)
        results.append(run(plugins=["signals.py"], signal=["first", "second"]))
    assert benchbox.compare(*results).differences == ["plugin code: second"]


def test_feedback_loops_are_compared_at_their_last_common_round(run):
    old, longer = (run(metrics=["ndcg@10"], simulation={"rounds": count}) for count in (1, 2))
    comparison = benchbox.compare(old, longer)
    assert comparison.verdicts["metric"].tolist() == ["ndcg@10", "ndcg@10, round 1"]
    assert comparison.verdicts["new"][1] == longer.rounds["value"][1]
    assert (comparison.passed, comparison.differences) == (True, ["simulation: rounds 1 → 2"])
    edited = copy_run(longer, "edited", lambda record: record["simulation"].update(k=3))
    assert benchbox.compare(old, edited).verdicts["verdict"][1] == "not comparable"
    halved = copy_run(old, "halved", lambda record: None)
    old.rounds.assign(value=old.rounds["value"] / 2).to_csv("halved/rounds.csv", index=False)
    assert benchbox.compare(old, halved).verdicts["verdict"].tolist() == ["unchanged", "worse"]


def test_groups_get_verdicts_and_a_share_of_exposure_has_no_direction(run):
    keys = {"metrics": ["ndcg@10"], "groups": ["activity", "popularity"]}
    old, new = (
        run(recommender=label_recommenders(model=name), **keys)
        for name in ("most-popular", "random")
    )
    assert set(benchbox.compare(old, old).verdicts["verdict"]) == {"unchanged"}
    verdicts = benchbox.compare(old, new).verdicts.set_index("metric")["verdict"]
    assert len(verdicts) == 1 + len(old.groups)
    assert set(verdicts.filter(like="ndcg@10, activity = ")) == {"worse"}
    assert verdicts["exposure-share@10, popularity = tail"] == "changed"
    assert verdicts["coverage@10, popularity = tail"] == "better"


def test_time_gates_only_when_asked_and_never_on_cached_stages(run):
    fresh, cached = run(), run()
    slow = copy_run(
        fresh, "slow", lambda record: record["cells"][0]["stages"]["fit"].update(seconds=99)
    )
    assert benchbox.compare(fresh, slow).passed
    assert not benchbox.compare(fresh, slow, max_slowdown=2).passed
    assert benchbox.compare(cached, slow, max_slowdown=2).passed


@pytest.mark.parametrize(
    "directory", sorted((ROOT / "tests/fixtures").glob("format-*")), ids=lambda path: path.name
)
def test_every_stored_format_opens_whole(directory, cli):
    shutil.copytree(directory, "stored")
    results = benchbox.load("stored")
    assert set(results.values["status"]) == {"ok", "failed"}
    good = results.summary.query("status == 'ok' and metric == 'ndcg@5'")
    per_user = results.per_user.groupby([*AXES, "fold"], sort=False)["value"].mean()
    per_user = per_user.groupby(list(AXES), sort=False).mean()
    assert good["mean"].tolist() == pytest.approx(per_user.tolist())
    assert good["low"].notna().all()
    assert len(results.lists) > len(results.truth) > 0
    assert cli("report", "stored")[0] == 0
    assert "Cohen" in Path("stored/report.md").read_text()
    assert set(benchbox.compare(results, results).verdicts["verdict"]) == {
        "unchanged",
        "not comparable",
    }


def test_format_2_keeps_its_folds_groups_and_rounds():
    results = benchbox.load(ROOT / "tests/fixtures/format-2")
    assert set(results.values["fold"]) == set(results.truth["fold"]) == {0, 1}
    first_round = results.rounds.query("round == 0")["value"]
    assert first_round.tolist() == results.values["value"].dropna().tolist()
    assert set(results.groups["grouping"]) == set(results.group_rounds["grouping"]) == {"activity"}
    assert results.lists["hit"].any()


def test_a_newer_format_or_no_run_at_all_is_refused(run, cli):
    newer = copy_run(run(), "newer", lambda record: record.update(format=99))
    for directory, message in (newer, "from a newer benchbox"), ("absent", "not a run directory"):
        status, _, err = cli("report", directory)
        assert status == 2
        assert message in err
