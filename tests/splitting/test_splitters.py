import math
from collections import Counter
from datetime import UTC, datetime
from fractions import Fraction

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchbox import InputError
from benchbox.data import sorting
from benchbox.schemas.artifacts import PARTITIONS
from benchbox.schemas.protocol import Protocol
from tests.splitting import reference
from tests.splitting.prepared import PreparedSplit

START = 10**9
ROW = st.tuples(
    st.sampled_from("uvwx"), st.sampled_from("abcdefgh"), st.integers(START, START + 30)
)
ROWS = st.lists(ROW, min_size=20, max_size=60)


@pytest.fixture(autouse=True)
def use_small_blocks(monkeypatch):
    monkeypatch.setattr(sorting, "BLOCK_ROWS", 30)


def offset_to_datetime(offset):
    return datetime.fromtimestamp(START + offset, UTC)


def create_timeline(offsets):
    """Return one user's plays of distinct items at these offsets from `START`."""
    return [("u", f"a{index:03}", START + offset) for index, offset in enumerate(offsets)]


def create_random_rows(seed, user_count=12, row_count=300):
    rng = np.random.default_rng(seed)
    values = rng.integers([user_count, 40, 1000], size=(row_count, 3)).tolist()
    return [(f"u{user}", f"a{item}", START + time) for user, item, time in values]


def assert_play_counts(files, protocol, expected):
    """Compare the non-None entries of `expected`, by partition, or expect an empty-set error."""
    expected = {
        key: counts for key, counts in zip(PARTITIONS, expected, strict=True) if counts is not None
    }
    if not all(expected.values()):
        with pytest.raises(InputError, match=r"set is empty|no ground truth"):
            PreparedSplit(files, protocol)
        return
    prepared = PreparedSplit(files, protocol)
    assert {key: prepared.get_weights(key) for key in expected} == expected


@pytest.mark.parametrize("split", ["time-quantile", "time-span"])
@pytest.mark.parametrize("cut", [50, 80, 95])
def test_validation_is_a_share_of_the_whole_log_wherever_the_cut_is(split, cut):
    keys = {"split": split, "cut": offset_to_datetime(cut), "validation": 0.1}
    partitions = PreparedSplit(create_timeline(range(100)), **keys).summary.partitions
    assert [each.row_count for each in partitions.values()] == [cut - 10, 10, 100 - cut]


def test_validation_with_a_cut_is_not_limited_by_the_unused_test_share():
    prepared = PreparedSplit(
        create_timeline(range(100)), cut=offset_to_datetime(95), validation=0.85
    )
    assert prepared.summary.partitions["validation"].row_count == 85


@pytest.mark.parametrize(
    ("offsets", "keys", "message"),
    [
        (
            [0] * 8 + [1, 2],
            {"validation": 0.1},
            "training set is empty.*timestamp of 8 of 10 plays",
        ),
        ([0] * 10, {}, "training set is empty: it ends at 2001-09-09 01:46:40 UTC, the timestamp"),
        ([0] * 10, {"split": "time-span"}, "timestamp of 10 of 10 plays"),
        ([0, 1, 2, 3, *[4] * 6], {"folds": 2, "test": 0.2}, "test set is empty.*6 of 10 plays"),
        (range(10), {"cut": offset_to_datetime(0)}, "training set is empty: no play is before"),
        (range(10), {"cut": offset_to_datetime(0), "validation": 0.1}, "no play is before"),
        (range(10), {"cut": offset_to_datetime(10)}, "test set is empty: no play is at or after"),
        (
            range(10),
            {"cut": offset_to_datetime(2), "validation": 0.3},
            r"only 20\.0% precedes cut",
        ),
        (range(10), {"since": offset_to_datetime(10)}, "no play lies between since and until"),
        (range(10), {"min_items_per_user": 9}, "min_items_per_user = 9 dropped all users"),
        (range(10), {"min_users_per_item": 2}, "min_users_per_item = 2 dropped all training items"),
        (range(10), {"split": "random", "core": 2}, "core = 2 dropped all pairs"),
        (range(10), {"split": "random", "min_plays_per_pair": 2}, "min_plays_per_pair = 2 dropped"),
        ([0], {"split": "random"}, "too few pairs or items for split = 'random'"),
        ([0] * 10, {"split": "leave-last-out"}, "no user has plays at two different times"),
        (range(2), {"split": "user-random"}, "test = 0.2 of each user's pairs rounds to 0"),
        (range(10), {"split": "predefined"}, "needs a data set with train and test files"),
    ],
)
def test_an_empty_partition_is_refused_with_its_cause(offsets, keys, message):
    with pytest.raises(InputError, match=message):
        PreparedSplit(create_timeline(offsets), **keys)


@given(ROWS, st.sampled_from(["time-quantile", "time-span"]), st.integers(2, 3))
@settings(max_examples=20)
def test_rolling_windows_equal_the_reference(rows, split, folds):
    protocols = Protocol(split=split, test=0.25, folds=folds, repeats=True).expand_folds()
    assert len(protocols) == folds
    for fold, protocol in enumerate(protocols):
        train, test = reference.count_plays(
            *reference.split_rolling_window(rows, split, 0.25, folds, fold)
        )
        assert_play_counts(rows, protocol, [train, None, test])


def test_rolling_windows_divide_the_default_test_share_and_validate_before_each():
    protocols = Protocol(folds=4, validation=0.1).expand_folds()
    summaries = [PreparedSplit(create_timeline(range(100)), each).summary for each in protocols]
    row_counts = [[each.row_count for each in summary.partitions.values()] for summary in summaries]
    assert row_counts == [[70, 10, 5], [75, 10, 5], [80, 10, 5], [85, 10, 5]]
    assert summaries[0].dropped_rows == {"after the fold's test window": 15}


@given(ROWS, st.booleans(), st.sampled_from([0, 10]))
def test_leave_last_out_equals_the_reference(rows, has_validation, margin):
    window = {"since": offset_to_datetime(margin), "until": offset_to_datetime(35 - margin)}
    protocol = Protocol(
        split="leave-last-out", validation=0.1 * has_validation, repeats=True, **window
    )
    train, test = reference.leave_last_out(
        [r for r in rows if margin <= r[2] - START < 35 - margin]
    )
    train, validation = reference.leave_last_out(train) if has_validation else (train, [])
    train, validation, test = reference.count_plays(train, validation, test)
    if train:
        assert_play_counts(rows, protocol, [train, validation if has_validation else None, test])


@given(st.integers(0, 10**6), st.sampled_from([0.1, 0.25, 0.5]), st.sampled_from([0, 0.3]))
@settings(max_examples=15)
def test_user_random_holds_out_a_share_of_each_users_pairs(seed, test, validation):
    rows = [*create_random_rows(seed, 40), ("single", "a0", START)]
    prepared = PreparedSplit(rows, split="user-random", test=test, validation=validation, seed=seed)
    weights = [prepared.get_weights("train"), {}, prepared.get_weights("test")]
    weights[1] = prepared.get_weights("validation") if validation else {}
    assert weights[0] | weights[1] | weights[2] == Counter(row[:2] for row in rows)
    sizes = [Counter(user for user, _ in partition) for partition in weights]
    for user, total in Counter(user for user, _ in {row[:2] for row in rows}).items():
        shares = [math.floor(Fraction(str(s)) * total + Fraction(1, 2)) for s in (test, validation)]
        test_size = min(shares[0], total - 1)
        validation_size = min(shares[1], total - test_size - 1)
        expected = [total - validation_size - test_size, validation_size, test_size]
        assert [size[user] for size in sizes] == expected


@pytest.mark.parametrize("split", ["random", "user-random", "cold-items"])
@given(seed=st.integers(0, 10**6), folds=st.integers(3, 5))
@settings(max_examples=4)
def test_folds_are_disjoint_equal_in_size_and_cover_all_pairs(split, seed, folds):
    rows = create_random_rows(seed)
    all_pairs, tested = sorted({row[:2] for row in rows}), []
    for protocol in Protocol(split=split, folds=folds, seed=seed, validation=0.1).expand_folds():
        prepared = PreparedSplit(rows, protocol)
        train, validation, test = map(prepared.get_pairs, PARTITIONS)
        assert sorted(train + validation + test) == all_pairs
        assert PreparedSplit(rows, protocol.get_final_protocol()).get_pairs("test") == test
        if split == "cold-items":
            assert not {item for _, item in train} & {item for _, item in validation + test}
        elif split == "random":
            assert len(validation) == pytest.approx(0.1 * len(all_pairs), abs=1.5)
        tested.append(test)
    assert sorted(pair for test in tested for pair in test) == all_pairs
    measure_size = {
        "random": len,
        "user-random": lambda test: sum(user == "u0" for user, _ in test),
        "cold-items": lambda test: len({item for _, item in test}),
    }[split]
    assert np.ptp(list(map(measure_size, tested))) <= 1


@pytest.mark.parametrize("split", ["random", "user-random", "cold-items"])
def test_each_listed_seed_gives_the_split_of_that_seed_whatever_the_row_order(split):
    rows = create_random_rows(0)
    protocols = Protocol(split=split, seed=[4, 9]).expand_folds()
    digests = [PreparedSplit(rows, protocol).summary.digest for protocol in protocols]
    assert digests == [
        PreparedSplit(rows[::-1], split=split, seed=s).summary.digest for s in (4, 9)
    ]
    assert digests[0] != digests[1]


def test_user_random_tests_every_item_equally_often():
    rows = [(f"u{user}", f"a{item}", START) for user in range(1000) for item in range(5)]
    counts = Counter(item for _, item in PreparedSplit(rows, split="user-random").get_pairs("test"))
    assert list(counts.values()) == pytest.approx([200] * 5, abs=45)  # 3.5 standard deviations


@given(*[st.lists(ROW, min_size=1, max_size=20)] * 3, st.booleans())
def test_predefined_rows_keep_their_partition(train, validation, test, refit):
    files = {"test": test, "train": train, "validation": validation}
    protocol = Protocol(split="predefined", repeats=True, refit=refit)
    protocol = protocol.model_copy(update={"validation_file": True}).get_final_protocol()
    if refit:
        expected = reference.count_plays(train + validation, [], test)
        expected[1] = None
    else:
        expected = reference.count_plays(train, validation, test)
    assert_play_counts(files, protocol, expected)


def test_a_merged_validation_file_is_sorted_by_time_with_the_training_file():
    files = {
        "train": [("u", "a", START + 9), ("u", "a", START + 1)],
        "validation": [("u", "a", START + 5)],
        "test": [("u", "a", START), ("u", "b", START)],
    }

    def encode_order(history):
        return history.sum((history.time - START) * [100, 10, 1])

    assert PreparedSplit(files, split="predefined").get_weights("train", encode_order) == {
        ("u", "a"): 159
    }


def test_predefined_validation_is_a_share_of_each_users_training_pairs():
    train = [(user, f"a{item}", START) for user in "uv" for item in range(10)]
    test = [("u", f"a{item}", START) for item in range(30)]
    prepared = PreparedSplit({"train": train, "test": test}, split="predefined", validation=0.2)
    assert Counter(user for user, _ in prepared.get_pairs("validation")) == {"u": 2, "v": 2}
    assert prepared.get_weights("train") | prepared.get_weights("validation") == Counter(
        row[:2] for row in train
    )
    assert set(prepared.get_pairs("test")) == {row[:2] for row in test[10:]}


def test_a_validation_share_beside_a_validation_file_is_refused():
    protocol = Protocol(split="predefined", validation=0.1).model_copy(
        update={"validation_file": True}
    )
    with pytest.raises(InputError, match=r"has a validation file\. Remove protocol\.validation"):
        PreparedSplit(dict.fromkeys(PARTITIONS, create_timeline(range(5))), protocol)


OVERLAPPING_FILES = {
    "train": [("u", "a", START), ("u", "b", START), ("v", "c", START)],
    "test": [
        ("u", "a", START),
        ("u", "a", START),
        ("u", "c", START),
        ("v", "d", START),
        ("w", "e", START),
    ],
}


def test_shared_pairs_and_test_only_users_and_items_are_counted():
    summary = PreparedSplit(OVERLAPPING_FILES, split="predefined").summary
    assert dict(summary.file_overlap) == {
        "shared_pair_count": 1,
        "test_only_user_count": 1,
        "test_only_item_count": 2,
    }
    assert summary.dropped_rows == {"users below min_items_per_user": 1}


@pytest.mark.parametrize(
    ("repeats", "mask_seen", "is_masked"),
    [(False, None, True), (True, None, False), (True, True, True), (False, False, False)],
)
def test_mask_seen_sets_the_mask_and_repeats_the_ground_truth(repeats, mask_seen, is_masked):
    prepared = PreparedSplit(
        OVERLAPPING_FILES, split="predefined", repeats=repeats, mask_seen=mask_seen
    )
    assert prepared.get_masked_pairs("test") == set(prepared.get_pairs("train") * is_masked)
    assert (("u", "a") in prepared.get_pairs("test")) == repeats


def test_a_held_out_validation_file_is_masked_for_the_test_set_only():
    files = OVERLAPPING_FILES | {"validation": [("v", "a", START)]}
    protocol = Protocol(split="predefined").model_copy(update={"validation_file": True})
    prepared = PreparedSplit(files, protocol)
    assert prepared.get_masked_pairs("test") - prepared.get_masked_pairs("validation") == {
        ("v", "a")
    }


def test_a_column_that_one_file_lacks_is_refused_only_where_it_is_read():
    files = {
        "train": pl.DataFrame(
            {"user": "u", "artist": ["a", "b"], "time": START + 7, "count": [3, 4]}
        ),
        "test": pl.DataFrame({"user": "u", "artist": ["c", "c"]}),
    }
    prepared = PreparedSplit(files, split="predefined")
    assert prepared.get_weights("test") == {("u", "c"): 2}
    offsets = prepared.get_weights("train", lambda history: history.sum(history.time - START))
    assert offsets == {("u", "a"): 21, ("u", "b"): 28}
    assert prepared.summary.partitions["test"].day_count is None
    with pytest.raises(InputError, match="the test file has no time column"):
        prepared.get_weights("test", lambda history: history.sum(history.time))


def test_files_that_identify_tracks_differently_are_refused():
    files = {
        "train": pl.DataFrame({"user": "u", "artist": "a", "track": ["x"]}),
        "test": pl.DataFrame({"user": "u", "track": ["x"]}),
    }
    with pytest.raises(InputError, match="identify tracks by id, and others by title"):
        PreparedSplit(files, split="predefined", item="track")
