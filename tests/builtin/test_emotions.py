import bz2
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import cohen_kappa_score

from benchbox import InputError, SideTables, Study
from benchbox.tasks.features import get_features
from benchbox.tasks.side_tables import FilteredTables
from benchbox_builtin.analyses.agreement import (
    compute_emotion_agreement,
    correlate_emotion_ranks,
    count_tag_matches,
)
from benchbox_builtin.analyses.correlations import (
    correlate_signals,
    describe_signal_distribution,
    draw_signal_scatter,
)
from benchbox_builtin.datasets.onion import read_tags
from benchbox_builtin.emotions import EMOTIONS
from benchbox_builtin.features.raters import compute_frequency_profiles, compute_intensity_profiles
from benchbox_builtin.features.tags import compute_tag_profiles
from tests.workbench import DATA, Workbench, needs_data

TRACKS = {"item": "track", "split": "random"}


def build_tables(**frames):
    return SideTables({name: lambda item, f=frame: f for name, frame in frames.items()}, "track")


def build_tag_tables(*rows):
    return build_tables(tags=pd.DataFrame(rows, columns=["item", "tag", "weight"]))


def build_study(**features):
    return Study(
        signals=pd.DataFrame(), features=features, tables=FilteredTables(Workbench().source)
    )


def test_tags_match_whole_stemmed_words_and_count_once():
    rows = [
        ("a", "Sad sorrowful songs", 30),
        ("a", "relaxing", 10),
        ("a", "crusade", 99),
        ("b", "active", 5),
    ]
    profile = compute_tag_profiles(build_tag_tables(*rows), binary=False, lexicon="paper")
    assert profile.loc["a", ["sadness", "peacefulness"]].tolist() == [75, 25]
    assert profile.sum(axis=1).tolist() == [100, 0]
    assert compute_tag_profiles(build_tag_tables(*rows), lexicon="paper").sum(axis=1).tolist() == [
        2,
        0,
    ]


@pytest.mark.parametrize(
    ("tag", "emotions"),
    [
        ("Feel-Good", ["joyful_activation"]),
        ("powerful and sad", ["power", "sadness"]),
        ("tense", ["tension"]),
        ("power metal", []),
        ("Cat Power", []),
        ("epic atmospheric black metal", []),
        ("happy hardcore", []),
        ("new romantic", []),
        ("past tense", []),
        ("funk", []),
    ],
)
def test_the_default_lexicon_matches_emotions_and_ignores_genres(tag, emotions):
    profile = compute_tag_profiles(build_tag_tables(("a", tag, 1))).loc["a"]
    assert list(profile.index[profile]) == emotions


@needs_data
def test_the_default_lexicon_finds_all_nine_emotions_in_hetrec():
    tables = FilteredTables(Workbench("hetrec-lastfm", protocol={"split": "random"}).source)
    totals, tags = count_tag_matches(Study(signals=None, features={}, tables=tables)).values()
    assert totals["items"].to_dict() == compute_tag_profiles(tables).sum().to_dict()
    assert totals["items"].min() >= 20
    assert not tags["tag"].str.contains("metal").any()


def test_tag_matches_counts_the_items_of_every_emotion():
    tables = build_tag_tables(("a", "sad", 1), ("a", "gloomy", 1), ("b", "sad", 1), ("c", "x", 1))
    totals, tags = count_tag_matches(Study(signals=None, features={}, tables=tables)).values()
    assert totals["items"].to_dict() == dict.fromkeys(EMOTIONS, 0) | {"sadness": 2}
    assert tags.to_numpy().tolist() == [["sadness", "sad", 2], ["sadness", "gloomy", 1]]


def test_a_lexicon_replaces_the_terms():
    Path("terms.csv").write_text("Emotion;Term\nJoyful activation;feel good\n")
    profile = compute_tag_profiles(
        build_tag_tables(("a", "feels good", 1), ("b", "sad", 1), ("b", "good", 1)),
        lexicon=Path("terms.csv"),
    )
    assert profile.stack().pipe(lambda flags: list(flags.index[flags])) == [
        ("a", "joyful_activation")
    ]
    Path("terms.csv").write_text("emotion,term\nrage,angry\n")
    with pytest.raises(InputError, match="line 2"):
        compute_tag_profiles(build_tag_tables(("a", "sad", 1)), lexicon=Path("terms.csv"))


@needs_data
def test_the_tags_profile_on_real_tags_equals_a_plain_version():
    import re

    import snowballstemmer

    from benchbox_builtin.emotions import TERMS

    table, porter = (
        read_tags(DATA / "onion-tags/id_tags_dict.tsv"),
        snowballstemmer.stemmer("porter"),
    )
    profile = compute_tag_profiles(build_tables(tags=table), binary=False, lexicon="paper")
    assert len(profile) == 5148
    words = {
        tag: {*porter.stemWords(re.findall(r"[^\W_]+", tag.lower()))}
        for tag in table["tag"].unique()
    }
    expected = {}
    for emotion, terms in TERMS.items():
        stems = {porter.stemWord(term) for term in terms if " " not in term}
        matches = table["tag"].isin([tag for tag in words if words[tag] & stems])
        expected[emotion] = (table["weight"] * matches).groupby(table["item"]).sum()
    expected = pd.DataFrame(expected)
    expected = (100 * expected.div(expected.sum(axis=1), axis=0)).fillna(0)
    assert profile.to_numpy() == pytest.approx(expected.to_numpy())
    assert 0.05 < (profile > 0).to_numpy().mean() < 0.35


@needs_data
def test_the_frequency_profile_on_emotifys_raters():
    rows = pd.read_csv(DATA / "emotify/data.csv", skipinitialspace=True)
    names = {
        "track id": "item",
        "amazement": "wonder",
        "solemnity": "transcendence",
        "calmness": "peacefulness",
    }
    rows = rows.rename(columns=names)
    shares = compute_frequency_profiles(build_tables(ratings=rows), binary=False)
    assert shares.shape == (400, 9)
    for track in 1, 200, 400:
        raters = rows[rows["item"] == track]
        expected = [sum(raters[emotion]) / len(raters) for emotion in EMOTIONS]
        assert shares.loc[track].tolist() == pytest.approx(expected)
        assert compute_frequency_profiles(build_tables(ratings=rows)).loc[track].tolist() == [
            e >= 0.5 for e in expected
        ]


def test_binary_intensity_has_the_density_of_binary_tags():
    simulated = FilteredTables(Workbench().source)
    assert compute_intensity_profiles(simulated).sum(axis=None) == pytest.approx(
        compute_tag_profiles(simulated).sum(axis=None), abs=3
    )
    assert compute_intensity_profiles(simulated, threshold=22.6).equals(
        compute_intensity_profiles(simulated, binary=False) > 22.6
    )


def test_agreement_equals_scipy_and_scikit_learn():
    simulated = FilteredTables(Workbench().source)
    first, second = (
        compute_tag_profiles(simulated).astype(float),
        compute_frequency_profiles(simulated).astype(float),
    )
    _, tau, kappa = compute_emotion_agreement(
        build_study(a=first, b=second[EMOTIONS[::-1]])
    ).values()
    assert tau["τ"][0] == pytest.approx(stats.kendalltau(first.mean(), second.mean()).statistic)
    expected = [cohen_kappa_score(first[emotion], second[emotion]) for emotion in EMOTIONS]
    overall = cohen_kappa_score(first.to_numpy().ravel(), second.to_numpy().ravel())
    assert kappa["a vs b"].tolist() == pytest.approx([*expected, overall])

    first, second = (
        compute_tag_profiles(simulated, binary=False),
        compute_frequency_profiles(simulated, binary=False),
    )
    first.iloc[0] = 0
    taus = [
        stats.kendalltau(a, b).statistic for a, b in zip(first.values, second.values, strict=True)
    ]
    test = stats.ttest_1samp(taus, 0, nan_policy="omit")
    (table,) = correlate_emotion_ranks(build_study(a=first, b=second)).values()
    assert table.iloc[0, 2:].tolist() == pytest.approx(
        [np.isnan(taus).sum(), np.nanmean(taus), *test]
    )
    assert table["items"][0] == kappa["items"].iloc[0] == tau["items"][0] == len(first)


def test_signal_correlations_equal_scipy():
    rng = np.random.default_rng(0)
    signals = pd.DataFrame(
        {"user": 0, "item": np.repeat(["a", "b", "c"], 9), "x": rng.random(27), "y": rng.random(27)}
    )
    signals.loc[signals["item"] == "c", "x"] = 0.1
    _, table = correlate_signals(
        Study(signals=signals, features={}, tables=build_tables())
    ).values()
    expected = [
        stats.pearsonr(rows["x"], rows["y"]).statistic for _, rows in signals[:18].groupby("item")
    ]
    assert table.iloc[0, 1:4].tolist() == pytest.approx([2, 1, np.mean(expected)])


def test_the_scatter_overlays_the_two_items_of_most_similar_popularity():
    items = np.repeat(["a", "b", "c", "d"], [40, 21, 20, 5])
    signals = pd.DataFrame({"user": 0, "item": items, "x": 1.0, "y": 2.0})
    (figure,) = draw_signal_scatter(Study(signals=signals, features={}, tables={})).values()
    (axes,) = figure.axes
    assert [len(points.get_offsets()) for points in axes.collections] == [21, 20]
    assert axes.collections[0].get_label() == "item b (21 listeners)"


def test_the_signal_distribution_equals_a_worked_example():
    signals = pd.DataFrame({"user": 0, "item": "a", "plays": [1, 1, 1, 2, 10]})
    findings = describe_signal_distribution(Study(signals=signals, features={}, tables={}))
    figure, table = findings.values()
    assert table.iloc[0].tolist() == ["plays", 3, 1, 10, 10, 10]
    assert figure.axes[0].lines[0].get_ydata() == pytest.approx([1, 0.4, 0.2])


@pytest.fixture
def onion(tmp_path):
    directory = tmp_path / "onion-emma"
    directory.mkdir()
    rows = "".join(
        f"{user}\t{track}\t2020-03-19 06:52:30\n"
        for user in range(9)
        for track in ("Aa", "aa", "Bb")
    )
    header = "user_id\ttrack_id\ttimestamp\n"
    (directory / "userid_trackid_timestamp.tsv.bz2").write_bytes(
        bz2.compress(f"{header}{rows}1\tAa\tx\n".encode())
    )
    (directory / "id_tags_dict.tsv").write_text(
        "id\t(tag, weight)\n" + "Aa\t{'sad': 9, \"80's\": 1}\n" * 2 + "Bb\t{}\n"
    )
    return directory


def load_profile(directory, name):
    features = {"name": name, "binary": False}
    bench = Workbench(
        "onion-emma",
        data_dir=directory.parent,
        protocol=TRACKS,
        features=features,
        recommender=lambda t, features: 0,
    )
    return bench, get_features(bench.source, bench.suite.experiments[0].plugins["features"][0])


def test_onion_works_without_emma_and_counts_its_invalid_row(onion):
    bench, frame = load_profile(onion, "tags")
    assert frame["sadness"].to_dict() == {"Aa": 100, "Bb": 0}
    assert bench.split_summary["set_aside"]["bad rows"] == 1
    with pytest.raises(InputError, match="no 'ratings' table"):
        load_profile(onion, "emma-frequency")


def test_the_authors_emma_files_are_mapped_by_name(onion):
    header = "song_code,gems_version,sadn,wond,tran,tend,nost,peac,joya,ener,tens\n"
    rows = (
        "Aa,gems-9,60,0,0,0,0,0,0,7,0\naa,gems-9,0,0,0,0,0,0,0,0,0\nBb,gems-45,1,1,1,1,1,1,1,1,1\n"
    )
    (onion / "EMMA_total_wide.csv").write_text(header + rows)
    (onion / "EMMA_total_prt.csv").write_text(header + rows + "Aa,gems-9,0,0,0,0,0,0,0,1,0\n")
    bench, frame = load_profile(onion, "emma-intensity")
    assert frame.loc["Aa", ["sadness", "power"]].tolist() == [60, 7]
    assert load_profile(onion, "emma-frequency")[1].loc["Aa", ["sadness", "power"]].tolist() == [
        0.5,
        1,
    ]
    assert list(load_profile(onion, "tags")[1].index) == ["Aa", "aa"]
    assert bench.split_summary["set_aside"]["plays of tracks that EMMA did not rate"] == 9


@needs_data
def test_emmas_public_export_joins_through_spotify_ids(onion):
    shutil.copy(DATA / "emma-export/EMMA_export_first30.csv", onion)
    with pytest.raises(InputError, match="id_metadata"):
        load_profile(onion, "emma-intensity")
    (onion / "id_metadata.csv").write_text("id\tspotify_id\nAa\t0jayFuH5lbwOOVeJnwDgGf\n")
    frame = load_profile(onion, "emma-intensity")[1]
    assert frame.loc["Aa", ["joyful_activation", "tension", "sadness"]].tolist() == [
        46.3,
        14.35,
        1.22,
    ]
