import numpy as np
import pandas as pd
import polars as pl
import pytest

from benchbox import InputError
from benchbox.data import ingestion, sorting
from benchbox.data.hash_table import HashTable
from benchbox.data.id_encoding import TEXT_OFFSET
from tests.splitting.prepared import PreparedSplit, convert_to_datetime, simulate_log
from tests.workbench import Workbench, create_plays


def test_times_keep_their_order_to_the_second():
    times = [1400000060, 1400000000, 1400000030]
    bench = Workbench(
        create_plays(*(("u", str(t), "x", t) for t in times)),
        protocol={"cut": convert_to_datetime(times[2] + 1)},
    )
    assert bench.get_pairs("test") == [("u", "1400000060")]


def test_tracks_with_one_title_and_different_artists_are_distinct():
    rows = create_plays(("u", "A", "Intro", 1), ("u", "B", "Intro", 2), ("u", "C", "Intro", 9))
    bench = Workbench(rows, protocol={"item": "track", "cut": convert_to_datetime(5)})
    assert bench.get_pairs("train") == [("u", "A\tIntro"), ("u", "B\tIntro")]


def test_the_order_of_rows_and_the_size_of_blocks_change_nothing(monkeypatch):
    def count_track_repeats(history):
        same = np.diff(history.track, prepend=-1) == 0
        same[history.starts[:-1]] = False
        return history.sum(same)

    frame = simulate_log().assign(time=lambda rows: rows["time"] // 86_400 * 86_400)
    keys = {"recommender": {"name": "als", "factors": 4}, "signal": "engagement"}
    ordered = Workbench(frame, **keys)
    expected = (
        ordered.get_recommendations(),
        ordered.get_weights("fidelity"),
        ordered.get_weights(count_track_repeats),
    )
    monkeypatch.setattr(ingestion, "RUN_ROWS", 50)
    monkeypatch.setattr(sorting, "BLOCK_ROWS", 100)
    shuffled = Workbench(frame.sample(frac=1, random_state=0), **keys)
    assert (
        shuffled.get_recommendations(),
        shuffled.get_weights("fidelity"),
        shuffled.get_weights(count_track_repeats),
    ) == expected
    assert len(list(shuffled.split.entry.directory.glob("*.train.plays"))) > 10


def test_an_id_is_the_same_as_an_integer_and_as_text_and_no_other_spelling_is(monkeypatch):
    monkeypatch.setattr(ingestion, "RUN_ROWS", 1)
    numbers = [0, 7, 10, -7, TEXT_OFFSET - 1, TEXT_OFFSET, 2**32 + 7]
    others = ["007", "+7", " 7", "7.0", "00", "seven"]

    def read_mixed_ids(directory):
        for artists in numbers, [*map(str, numbers), *others]:
            yield pd.DataFrame({"user": "u", "artist": artists, "time": 1})
        yield pd.DataFrame({"user": ["u"], "artist": [8], "time": [9]})

    weights = Workbench(read_mixed_ids, protocol={"cut": convert_to_datetime(5)}).get_weights(
        "playcounts"
    )
    expected = dict.fromkeys(map(str, numbers), 2) | dict.fromkeys(others, 1)
    assert list(weights.items()) == [(("u", id), expected[id]) for id in sorted(expected)]


def test_a_hash_table_keeps_its_codes_as_it_grows():
    keys = np.random.default_rng(0).integers(200_000, size=500_000, dtype=np.uint64) << 32
    table = HashTable()
    parts = [table.encode(part) for part in np.split(keys, 2)]
    assert np.array_equal(np.concatenate([codes for codes, _ in parts]), pd.factorize(keys)[0])
    first_rows = np.concatenate([parts[0][1], parts[1][1] + 250_000])
    assert np.array_equal(keys[first_rows], pd.unique(keys))


def test_a_frames_columns_can_be_mapped_and_are_listed_when_one_is_missing():
    frame = simulate_log()
    renamed = frame.rename(columns={"user": "Person", "artist": "Title"})
    with pytest.raises(InputError, match=r"no user column\. It has: Person, Title, track, time"):
        Workbench(renamed)
    mapped = Workbench({"name": renamed, "columns": {"user": "Person", "artist": "Title"}})
    assert mapped.get_weights("fidelity") == Workbench(frame).get_weights("fidelity")


@pytest.mark.parametrize(
    ("keys", "column"),
    [({"item": "item", "split": "random"}, "item"), ({"split": "time-span"}, "time")],
)
def test_an_invalid_column_is_refused_only_if_it_is_needed(keys, column):
    invalid = {"item": ["x", None, *"yzw"], "time": ["2020-01-01", "never", *["2020-01-02"] * 3]}
    frame = pl.DataFrame(
        {"user": "u", "artist": list("abcde"), "rating": ["1", "x", *"234"]} | invalid
    )
    prepared = PreparedSplit(frame, split="random")
    assert sum(prepared.get_weights("train").values()) == 4
    with pytest.raises(InputError, match="row 2: rating"):
        prepared.get_weights("train", lambda history: history.sum(history.rating))
    with pytest.raises(InputError, match=f"row 2: {column}"):
        PreparedSplit(frame, **keys)
