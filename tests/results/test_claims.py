"""The shipped claims of `table4`, evaluated on the paper's own Table 4."""

import tomllib
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from benchbox.results.claims import evaluate_claim
from benchbox.schemas.suite import Claim
from benchbox.schemas.system_key import AXES, SystemKey
from tests.workbench import ROOT

SUITE = tomllib.loads((ROOT / "suites/table4.toml").read_text("utf-8"))
CONCATENATION, STABILITY, ACCURACY = (Claim(**claim) for claim in SUITE["published"]["claim"])


def build_results(margin, replaced=None):
    """Return results in which a difference is significant if it exceeds twice the `margin`."""
    table = pd.read_csv(ROOT / "suites/published/emotions-table4.csv", keep_default_na=False)
    means = {
        SystemKey(row.dataset, features=row.features, recommender=row.recommender): (
            replaced or {}
        ).get((row.recommender, row.features), row.value)
        for row in table.itertuples()
    }
    summary = pd.DataFrame(list(means), columns=AXES).assign(metric="ndcg@10", mean=means.values())
    return SimpleNamespace(
        summary=summary.assign(low=summary["mean"] - margin, high=summary["mean"] + margin),
        means={(*system, "ndcg@10"): mean for system, mean in means.items()},
        experiments={system: [SimpleNamespace(plugins={})] for system in means},
        get_p_value=lambda a, b, _: np.heaviside(2 * margin - abs(means[a] - means[b]), 1),
        record=SimpleNamespace(
            datasets={"onion-emma": SimpleNamespace(name="onion-emma", simulated=False)},
            metrics={"ndcg@10": SimpleNamespace(sign=1)},
            table=SimpleNamespace(digits=3),
        ),
    )


@pytest.mark.parametrize(
    ("claim", "margin", "replaced", "expected"),
    [
        (CONCATENATION, 0.002, None, "held"),
        (CONCATENATION, 0.005, None, "inconclusive"),
        (CONCATENATION, 0.002, {("deepfm", "emma-intensity"): 0.17}, "not held"),
        (STABILITY, 0.002, None, "held"),
        (STABILITY, 0.02, None, "inconclusive"),
        (STABILITY, 0.002, {("fm", "emma-intensity"): 0.3}, "not held"),
        (ACCURACY, 0.002, None, "held"),
        (ACCURACY, 0.005, None, "inconclusive"),
        (ACCURACY, 0.002, {("item-knn", ""): 0.4}, "not held"),
    ],
)
def test_verdicts_follow_the_means_and_their_uncertainty(claim, margin, replaced, expected):
    (result,) = evaluate_claim(build_results(margin, replaced), claim)
    assert result.verdict == expected


@pytest.mark.parametrize("claim", [CONCATENATION, STABILITY, ACCURACY])
def test_a_test_that_did_not_run_is_not_reported_as_inconclusive(claim):
    (result,) = evaluate_claim(build_results(np.nan), claim)
    assert result.verdict == "not checked: a test could not run"


def test_details_name_each_model_and_each_range():
    (pairs,), (ranges,) = (
        evaluate_claim(build_results(0.005), c) for c in (CONCATENATION, STABILITY)
    )
    assert pairs.details == "fm: held; deepfm: inconclusive; kd-dagfm: held"
    assert ranges.details == (
        "range of ndcg@10: tags 0.055, emma-intensity 0.003, emma-frequency 0.130, "
        "tags+emma-frequency 0.068"
    )


@pytest.mark.parametrize("claim", [CONCATENATION, STABILITY, ACCURACY])
def test_a_claim_about_absent_systems_is_not_checked(claim):
    claim = claim.model_copy(update={"system": {"features": "absent"}})
    (result,) = evaluate_claim(build_results(0.002), claim)
    assert result.verdict.startswith("not checked")
