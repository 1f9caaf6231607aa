from pathlib import Path
from typing import get_args

import numpy as np
import pandas as pd
import pytest

import benchbox
from benchbox import InputError, SideTables, Study
from benchbox_builtin.analyses.prediction import estimate_ceiling, evaluate_emotion_prediction
from benchbox_builtin.datasets.emotify import read_emotify
from benchbox_builtin.emotions import EMOTIONS
from benchbox_builtin.features.predicted import ModelName, predict_emotions
from tests.workbench import DATA, needs_data

ITEMS = pd.Index([f"t{index}" for index in range(120)], name="item")


def build_tables(**frames):
    return SideTables({name: lambda _, f=frame: f for name, frame in frames.items()}, "track")


def simulate_linear_ratings():
    rng = np.random.default_rng(0)
    features = pd.DataFrame(rng.normal(size=(len(ITEMS), 2)), ITEMS)
    return features, 50 + 5 * (features @ rng.normal(size=(2, 9))).set_axis(EMOTIONS, axis=1)


@pytest.mark.parametrize("model", [m for m in get_args(ModelName.__value__) if m != "mean"])
def test_rated_items_keep_their_ratings_and_the_others_are_predicted(model):
    features, ratings = simulate_linear_ratings()
    tables = build_tables(intensities=ratings[:80].reset_index())
    profiles = predict_emotions(tables, features[5:], model=model, profile="intensity")
    assert list(profiles.columns) == EMOTIONS
    assert profiles.loc[ITEMS[:80]].to_numpy() == pytest.approx(ratings[:80].to_numpy())
    assert profiles.loc[ITEMS[80:]].corrwith(ratings[80:]).min() > 0.85


def test_rated_share_hides_the_other_ratings():
    features, ratings = simulate_linear_ratings()
    tables = build_tables(intensities=ratings.reset_index())
    profiles = predict_emotions(
        tables, features, model="mean", profile="intensity", rated_share=0.25
    ).loc[ITEMS]
    kept = np.isclose(profiles, ratings).all(axis=1)
    assert kept.sum() == 30
    assert np.allclose(profiles[~kept], ratings[kept].mean())


def test_features_whose_ids_match_no_rating_are_refused():
    features, ratings = simulate_linear_ratings()
    tables = build_tables(intensities=ratings.reset_index())
    with pytest.raises(InputError, match="found 0"):
        predict_emotions(tables, features.add_prefix("other", axis=0), profile="intensity")


def test_folds_by_artist_give_no_credit_for_recognising_the_artist():
    rng, artists = np.random.default_rng(1), np.arange(len(ITEMS)) // 4
    features = pd.DataFrame(rng.normal(size=(30, 40))[artists], ITEMS)
    ratings = pd.DataFrame(rng.random((30, 9))[artists], ITEMS, EMOTIONS).reset_index()

    def evaluate_ridge(**tables):
        study = Study(
            signals=None,
            features={"x": features},
            tables=build_tables(intensities=ratings, **tables),
        )
        findings = evaluate_emotion_prediction(
            study, models=["ridge"], profile="intensity", folds=3
        )
        return next(iter(findings.values()))["pearson_r"].mean()

    assert evaluate_ridge() > 0.8
    assert evaluate_ridge(artists=pd.DataFrame({"item": ITEMS, "artist": artists})) < 0.1


def test_the_ceiling_is_the_correlation_with_the_noise_free_ratings():
    rng = np.random.default_rng(2)
    true = rng.normal(size=4000)
    raters = pd.DataFrame(true.repeat(4) + rng.normal(0, 2, 16_000), np.arange(16_000) // 4)
    expected = np.corrcoef(true, raters.groupby(level=0).mean()[0])[0, 1]
    assert estimate_ceiling(raters) == pytest.approx(expected, abs=0.02)


def test_emotify_maps_columns_by_name_and_refuses_other_ratings():
    header = (
        "track id, genre, amazement, solemnity, tenderness, nostalgia, calmness, power, "
        "joyful_activation, tension, sadness\n"
    )
    Path("data.csv").write_text(header + "7,pop,0,1,0,0,1,0,0,0,0\n")
    row = read_emotify(Path()).tables["ratings"]("track").set_index("item").loc["7"]
    assert list(row.index[row == 1]) == ["transcendence", "peacefulness"]
    Path("data.csv").write_text(header + "7,pop,0,5,0,0,1,0,0,0,0\n")
    with pytest.raises(InputError, match="line 2: each emotion must be 0 or 1"):
        read_emotify(Path()).tables["ratings"]("track")


@needs_data
def test_the_shipped_suite_matches_an_independent_ridge_regression_on_emotify():
    results = benchbox.run("emotion-prediction", data_dir=DATA, out="run")
    assert not results.failures
    table = pd.read_csv("run/analyses/emotion-prediction.csv")
    assert list(table.columns) == ["model", "emotion", "pearson_r"]
    means = table.groupby("model")["pearson_r"].mean()
    assert means["ridge"] == pytest.approx(0.585, abs=0.01)
    assert means["ensemble"] > means["ridge"]
    genre = pd.read_csv("run/analyses/genre-baseline.csv")["pearson_r"].mean()
    assert genre == pytest.approx(0.137, abs=0.02)
