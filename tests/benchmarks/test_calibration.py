"""Level, coverage and power of the statistics on real data, for every built-in metric.

Nothing here is timed. Each case fits ALS with its default options under a pool of seeds, once.
"""

import os
import subprocess
import sys
from functools import cache

import pytest

import benchbox
from tests.evaluation import calibration
from tests.workbench import DATA, ROOT, needs_data

pytestmark = [needs_data, pytest.mark.filterwarnings("ignore:Benchmark fixture was not used")]

SEED_COUNT = 24
MAX_LEVEL, MIN_COVERAGE = 0.06, 0.92
# An aggregate metric is evaluated hundreds of times in each trial.
SEED_TRIAL_COUNTS = {"per-user": 300, "aggregate": 100}
EXACT_TRIAL_COUNTS = {"per-user": 5000, "aggregate": 1000}
THIRTY_MUSIC = {
    "name": "events",
    "path": DATA / "30music-sample/sessions_sample_10.tsv.xz",
    "columns": {"user": "user_id", "track": "song_id", "time": "ts"},
}
LASTFM_PROTOCOL = {"until": "2009-05-05T00:00:00Z", "min_users_per_item": 2}
TRACK_PROTOCOL = {"item": "track", "min_items_per_user": 40, "min_users_per_item": 4}
QUERY_PROTOCOL = {"task": "next-item", "target": "successive", "test": 0.04, "repeats": True}
CASES = {
    "hetrec": ("hetrec-lastfm", {"split": "random", "min_users_per_item": 2}),
    "lastfm": ("lastfm-1k", LASTFM_PROTOCOL),
    "30music": (THIRTY_MUSIC, TRACK_PROTOCOL),
    "folds": ("lastfm-1k", LASTFM_PROTOCOL | {"split": "random", "folds": 3}),
    "repeats": ("lastfm-1k", LASTFM_PROTOCOL | {"repeats": True}),
    "queries": (THIRTY_MUSIC, TRACK_PROTOCOL | QUERY_PROTOCOL),
}
OLD_PROCESSOR = {
    "NUMBA_CPU_NAME": "generic",
    "OPENBLAS_CORETYPE": "Nehalem",
    "NPY_DISABLE_CPU_FEATURES": "X86_V3 X86_V4",
}


@cache
def fit_pool(case):
    return calibration.fit_pool(*CASES[case], "als", SEED_COUNT)


@pytest.mark.parametrize(
    ("case", "kind"),
    [*((case, "per-user") for case in CASES), *((case, "aggregate") for case in list(CASES)[:4])],
)
class TestEveryMetric:
    @pytest.mark.parametrize("user_count", [100, 1000])
    def test_intervals_cover(self, record_figure, case, kind, user_count):
        pool, metrics = fit_pool(case)[kind]
        if user_count > 100 >= len(pool.users):
            pytest.skip("the smaller sample already has as many users as the data set")
        results = calibration.measure_coverage(pool, metrics, 1000, user_count)
        for name, (coverage, shown_share) in results.items():
            record_figure(f"intervals shown, {name}", shown_share)
            if shown_share:
                record_figure(f"coverage, {name}", coverage, at_least=MIN_COVERAGE)

    @pytest.mark.parametrize("design", ["alone", "pooled"])
    def test_a_system_rarely_differs_from_itself_under_other_seeds(
        self, record_figure, case, kind, design
    ):
        trial_count = SEED_TRIAL_COUNTS[kind]
        rates = calibration.measure_seed_null(
            *fit_pool(case)[kind], trial_count, design == "pooled"
        )
        for name, rate in rates.items():
            record_figure(f"rejections under other seeds, {name}", rate, at_most=MAX_LEVEL)

    def test_an_exact_null_is_rarely_rejected(self, record_figure, case, kind):
        rates = calibration.measure_exact_null(*fit_pool(case)[kind], EXACT_TRIAL_COUNTS[kind])
        for name, rate in rates.items():
            record_figure(f"rejections under an exact null, {name}", rate, at_most=MAX_LEVEL)


@pytest.mark.parametrize("loss", [0, 0.05, 0.1])
@pytest.mark.parametrize("case", ["hetrec", "lastfm", "30music"])
def test_power_does_not_collapse(record_figure, case, loss):
    pool, metrics = fit_pool(case)["per-user"]
    rates = calibration.measure_power(pool, metrics["ndcg"], loss, 500)
    for name, rate in rates.items():
        record_figure(f"detected loss in nDCG, {name}", rate)
    if rates["t-test on one fit"] > 0.5:
        assert min(rates.values()) > 0.5


def test_unchanged_code_passes_on_an_emulated_processor(record_figure, tmp_path):
    for name, variables in {"native": {}, "emulated": OLD_PROCESSOR}.items():
        run_command = sys.executable, "-m", "benchbox", "run", ROOT / "reports/baseline.toml"
        environment = os.environ | variables | {"BENCHBOX_CACHE": str(tmp_path / f"{name}-cache")}
        subprocess.run(
            [*run_command, "--out", name], env=environment, check=True, capture_output=True
        )
    comparison = benchbox.compare("native", "emulated")
    record_figure("largest relative change", comparison.verdicts["relative_delta"].abs().max())
    assert comparison.passed
