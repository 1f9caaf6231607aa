from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchbox import InputError
from tests.splitting import reference
from tests.splitting.prepared import convert_to_datetime, simulate_log
from tests.workbench import DATA, Workbench, create_plays, needs_data

SIGNALS = ["binary", "playcounts", "daycounts", "trackcounts", "engagement", "fidelity"]


@given(
    rows=st.lists(
        st.tuples(
            st.sampled_from("uvwx"),
            st.sampled_from("abcdef"),
            st.sampled_from("pqr"),
            st.integers(0, 40).map(lambda step: 10**9 + step * 21_600),
        ),
        min_size=25,
        max_size=70,
    ),
    protocol=st.fixed_dictionaries(
        {
            "split": st.sampled_from(["time-span", "time-quantile"]),
            "test": st.sampled_from([0.1, 0.3, 0.7]),
            "since": st.sampled_from([0, 10**9 + 86_400]),
            "min_users_per_item": st.integers(0, 3),
            "min_items_per_user": st.integers(1, 3),
            "count_on": st.sampled_from(["train", "whole-log"]),
            "repeats": st.booleans(),
        }
    ),
    day=st.sampled_from(["rolling", "calendar"]),
)
def test_the_split_and_signals_equal_the_reference(rows, protocol, day):
    train, ground_truth = reference.split_by_time(rows, **protocol)
    bench = Workbench(
        create_plays(*rows),
        protocol=protocol | {"since": convert_to_datetime(protocol["since"]), "day": day},
    )
    if not (train and ground_truth):
        with pytest.raises(InputError, match=r"set is empty|no ground truth"):
            bench.get_pairs("train")
        return
    for partition, expected in ("train", train), ("test", ground_truth):
        for signal in SIGNALS:
            expected_weights = {
                pair: reference.compute_signals(each, day)[signal]
                for pair, each in expected.items()
            }
            assert bench.get_weights(signal, partition) == pytest.approx(expected_weights)
    summary = bench.split.entry.metadata
    used_row_count = sum(partition.row_count for partition in summary.partitions.values())
    assert used_row_count + sum(summary.dropped_rows.values()) == summary.rows_read == len(rows)
    assert summary.catalogue_size == len({item for _, item in train})


@needs_data
@pytest.mark.parametrize(
    ("protocol", "sizes", "sums", "scores"),
    [
        (
            {"split": "time-span", "until": "2009-05-05", "count_on": "whole-log"}
            | {"min_users_per_item": 4, "min_items_per_user": 11},
            [73, 1294, 8399, 830, 68],
            [8399, 140185, 31071, 49649, 262815.019, 156232.010],
            [0.015533, 0.044357, 0.039706, 0.032498, 0.033230, 2.823529, 1.617647, 1.147059],
        ),
        (
            {"min_users_per_item": 3, "min_items_per_user": 10},
            [75, 1691, 9647, 827, 69],
            [9647, 151262, 34759, 54756, 279685.858, 167220.929],
            [0.017431, 0.049728, 0.044928, 0.039520, 0.024837, 2.777778, 1.629630, 1.157407],
        ),
    ],
)
def test_lastfm_1k_gives_the_reference_values(protocol, sizes, sums, scores):
    names = ["map", "ndcg", "precision", "recall", "coverage", "plays", "tracks", "days"]
    bench = Workbench("lastfm-1k", protocol=protocol, metrics=[f"{name}@10" for name in names])
    train, test = (bench.split.entry.metadata.partitions[key] for key in ("train", "test"))
    assert [*bench.split.shape, train.pair_count, test.pair_count, test.user_count] == sizes
    assert [sum(bench.get_weights(s).values()) for s in SIGNALS] == pytest.approx(sums, abs=0.005)
    assert list(bench.compute_scores().values()) == pytest.approx(scores, abs=5e-7)


def test_a_play_at_the_cut_is_test_and_a_repeat_is_not_ground_truth():
    rows = create_plays(
        ("u", "a", "x", 9), ("u", "a", "x", 11), ("u", "b", "x", 10), ("u", "b", "x", 11)
    )
    bench = Workbench(rows, protocol={"cut": convert_to_datetime(10)})
    assert bench.get_weights("playcounts") == {("u", "a"): 1}
    assert bench.get_weights("playcounts", "test") == {("u", "b"): 2}


def test_test_rows_do_not_reach_training():
    frame, cut = simulate_log(), 1_380_000_000
    other = frame.assign(
        artist=frame["artist"].where(frame["time"] < cut, frame["artist"] * 7 % 55)
    )
    keys = {"recommender": {"name": "als", "factors": 4}, "signal": "fidelity"}
    protocol = {"cut": convert_to_datetime(cut), "min_users_per_item": 3, "min_items_per_user": 3}
    original, altered = (Workbench(rows, protocol=protocol, **keys) for rows in (frame, other))
    assert original.get_pairs("test") != altered.get_pairs("test")
    assert (original.get_weights("fidelity"), original.get_recommendations()) == (
        altered.get_weights("fidelity"),
        altered.get_recommendations(),
    )


def test_a_random_split_assigns_whole_pairs_after_the_k_core_filter():
    frame = simulate_log()
    counts = Counter(zip(frame["user"].astype(str), frame["artist"].astype(str), strict=True))
    pairs, iteration_count = {pair for pair in counts if counts[pair] >= 2}, 0
    while True:
        users, items = (Counter(pair[axis] for pair in pairs) for axis in (0, 1))
        if (kept := {(u, i) for u, i in pairs if users[u] >= 5 and items[i] >= 5}) == pairs:
            break
        pairs, iteration_count = kept, iteration_count + 1
    assert iteration_count > 1
    protocol = {"split": "random", "validation": 0.2, "min_plays_per_pair": 2, "core": 5}
    protocol["refit"] = False
    bench = Workbench(frame, protocol=protocol)
    partitions = [
        bench.get_weights("playcounts", partition) for partition in ("train", "validation", "test")
    ]
    assert partitions[0] | partitions[1] | partitions[2] == {pair: counts[pair] for pair in pairs}
    assert list(map(len, partitions)) == pytest.approx(
        [len(pairs) * s for s in (0.6, 0.2, 0.2)], abs=1.01
    )
    assert Workbench(frame, protocol=protocol | {"seed": 2}).get_pairs("test") != bench.get_pairs(
        "test"
    )
    assert Workbench(frame, protocol=protocol | {"validation": 0}).get_pairs(
        "test"
    ) == bench.get_pairs("test")
    recommended = {
        (user, item) for user, items in bench.get_recommendations().items() for item in items
    }
    assert recommended
    assert not recommended & {*partitions[0], *partitions[1]}


def test_validation_by_time_precedes_the_test_set():
    rows = create_plays(*(("u", f"a{time}", "x", time) for time in range(10)))
    bench = Workbench(rows, protocol={"test": 0.2, "validation": 0.3, "refit": False})
    sizes = {
        partition: [item for _, item in bench.get_pairs(partition)]
        for partition in ("validation", "test")
    }
    assert sizes == {"validation": ["a5", "a6", "a7"], "test": ["a8", "a9"]}


def test_cold_items_have_no_training_plays_and_are_all_that_is_ranked():
    bench = Workbench(
        recommender="random", protocol={"split": "cold-items", "min_users_per_item": 2}
    )
    cold = {item for _, item in bench.get_pairs("test")}
    assert not cold & {item for _, item in bench.get_pairs("train")}
    assert {item for items in bench.get_recommendations().values() for item in items} == cold


def test_a_split_without_ground_truth_names_the_cause():
    with pytest.raises(InputError, match="all 1 test plays repeat items"):
        Workbench(
            create_plays(("u", "a", "x", 1), ("u", "a", "x", 9)),
            protocol={"cut": convert_to_datetime(5)},
        ).get_pairs("test")


def read_published_split(name):
    files = {key: str(DATA / name / f"{key}.tsv.xz") for key in ("train", "test")}
    return Workbench({"name": "events"} | files, metrics=["ndcg@10"])


@needs_data
def test_most_popular_equals_the_published_value_on_di_palmas_split():
    bench = read_published_split("dipalma2023-lastfm")
    assert bench.split.shape == (1797, 1507)
    assert bench.compute_scores()["ndcg@10"] == pytest.approx(0.093312, abs=5e-7)
    train = pd.read_csv(
        DATA / "dipalma2023-lastfm/train.tsv.xz", sep="\t", dtype={"user": str, "item": str}
    )
    assert bench.get_weights("rating") == pytest.approx(
        train.set_index(["user", "item"])["rating"].to_dict()
    )


@needs_data
def test_the_test_only_users_and_items_of_ids4nr_are_counted():
    overlap = read_published_split("ids4nr-music").split.entry.metadata.file_overlap
    assert (overlap.test_only_user_count, overlap.test_only_item_count) == (313, 713)


@needs_data
def test_most_popular_equals_the_expected_value_on_anellis_folds():
    rows = pd.read_csv(DATA / "anelli2022-amazon-music/interactions.tsv.xz", sep="\t")
    values = []
    for fold in range(5):
        for key, flag in ("train", 0), ("test", 1):
            rows.loc[rows[f"test_{fold}"] == flag, ["user", "item"]].to_csv(
                f"{key}.csv", index=False
            )
        dataset = {"name": "events", "train": "train.csv", "test": "test.csv"}
        bench = Workbench(
            dataset, protocol={"repeats": True, "mask_seen": True}, metrics=["ndcg@10"]
        )
        values.append(bench.compute_scores()["ndcg@10"])
    assert np.mean(values) == pytest.approx(0.0116, abs=5e-5)
