import unicodedata
from pathlib import Path

import pandas as pd
import polars as pl
import pytest

from benchbox import InputError
from benchbox.errors import ExperimentError
from benchbox.readers import placeholders
from benchbox.readers.frames import FrameSource, coerce_dataset
from benchbox_builtin.datasets.events import read_events
from tests.readers.reading import collect_events, read_log, write_file
from tests.workbench import Workbench

MIDNIGHT = 1704067200  # 2024-01-01


@pytest.mark.parametrize(
    ("header", "values", "expected"),
    [
        ("date,time", "2024-01-01,1030", MIDNIGHT),
        ("date,time", "2024-01-01,10:30", MIDNIGHT + 37_800),
        ("played_at,time", "2024-01-01,215", MIDNIGHT),
        ("played_at,time", "2024-01-01 00:01:00,3:35", MIDNIGHT + 60),
        ("time,date,created_at", "215.5,2024-01-01,2024-01-01T00:01:00Z", MIDNIGHT + 60),
        ("timestamp,date", f"{MIDNIGHT + 5},1999-01-01", MIDNIGHT + 5),
    ],
)
def test_a_duration_or_clock_time_never_overrides_a_date(header, values, expected):
    assert read_log(f"user,artist,{header}\nu,a,{values}\n")[0] == [("u", "a", expected)]
    assert collect_events(FrameSource(pd.read_csv("plays.csv"))())[0] == [("u", "a", expected)]


@pytest.mark.parametrize(
    ("digits", "time_format"),
    [
        ("2024010110", "%Y%m%d%H"),
        ("202401011000", "%Y%m%d%H%M"),
        ("20240101100000", "%Y%m%d%H%M%S"),
    ],
)
def test_a_date_written_as_digits_is_not_read_as_unix_time(digits, time_format):
    with pytest.raises(InputError, match=f'line 2: .*time_format = "{time_format}"'):
        read_log(f"user,artist,time\nu,a,{digits}\n")
    assert read_log(None, time_format=time_format)[0] == [("u", "a", MIDNIGHT + 36_000)]


@pytest.mark.parametrize("sample_rows", [4, 1000])
@pytest.mark.parametrize(
    ("times", "dropped_count"),
    [
        ([1, 2, MIDNIGHT, MIDNIGHT, 3, MIDNIGHT], 3),
        ([MIDNIGHT] * 6 + [0], 1),
        ([0, 5, 10, 15, 26_000_000], 0),
        ([0, 10**8, 2 * 10**8, 3 * 10**8, 7 * 10**8], 0),
    ],
)
def test_placeholder_times_are_dropped_and_relative_times_kept(
    times, dropped_count, sample_rows, monkeypatch
):
    monkeypatch.setattr(placeholders, "SAMPLE_ROWS", sample_rows)
    frames = (pl.DataFrame({"user": ["u"], "artist": ["a"], "time": [time]}) for time in times)
    rows, dropped = collect_events(coerce_dataset(frames))
    assert [row[2] for row in rows] == [t for t in times if t > 3 or not dropped_count]
    assert dropped.get("placeholder times in 1970", 0) == dropped_count


def test_more_leading_placeholders_than_the_sample_are_refused(monkeypatch):
    monkeypatch.setattr(placeholders, "SAMPLE_ROWS", 2)
    frames = (pl.DataFrame({"user": [1], "item": [1], "time": [t]}) for t in (1, 2, 3, MIDNIGHT))
    with pytest.raises(InputError, match="3 times in 1970 and 1 after 1990"):
        collect_events(coerce_dataset(frames))


def test_short_plays_are_dropped_from_any_table_or_frame_with_their_duration():
    expected = [("u", "a"), ("u", "c")], {"plays under 30 seconds": 1}
    assert read_log("user,artist,ms_played\nu,a,30000\nu,b,29999\nu,c,\n") == expected
    assert collect_events(FrameSource(pd.read_csv("plays.csv"))()) == expected
    assert len(read_log(None, columns={"played_ms": ""})[0]) == 3
    with pytest.raises(InputError, match="line 2: played_ms 'long' is not a number"):
        read_log("user,artist,ms_played\nu,a,long\n")


def test_a_tsv_that_pandas_quoted_keeps_its_ids():
    names = ['The "A" Band', '"Heroes"', 'Mix 12"', "tab\there", "plain"]
    frame = pd.DataFrame({"user": "u", "artist": names})
    assert read_log(frame.to_csv(sep="\t", index=False), "a.tsv")[0] == [("u", x) for x in names]
    assert read_log('user\tartist\nu\t"Heroes"\n', "a.tsv")[0] == [("u", '"Heroes"')]
    assert read_log(None, "a.tsv", quoted=True)[0] == [("u", "Heroes")]


def test_unicode_forms_and_non_breaking_spaces_give_one_id():
    names = ["Sigur Rós", unicodedata.normalize("NFD", "Sigur Rós"), "Sigur\u00a0Rós"]
    frame = pd.DataFrame({"user": "u", "artist": names})
    assert read_log(frame.to_csv(index=False))[0] == [("u", "Sigur Rós")] * 3
    assert collect_events(FrameSource(frame)())[0] == [("u", "Sigur Rós")] * 3


@pytest.mark.parametrize(("name", "is_id"), [("track_uri", True), ("MBID", True), ("name", False)])
def test_frames_and_files_agree_on_whether_tracks_are_ids(name, is_id):
    frame, mapping = pd.DataFrame({"user": [1], "artist": [1], name: ["x"]}), {"track": name}
    file = write_file("plays.csv", frame.to_csv(index=False))
    assert FrameSource(frame, mapping)().track_ids is is_id
    assert read_events(file, columns=mapping).track_ids is is_id


def test_item_rating_and_session_columns():
    rows, _ = read_log("session_id;user_id;item_id;rating\ns;u;007;4,5\ns;u;7;-1\n")
    assert read_events(Path("plays.csv")).columns == ["user", "item", "rating", "session"]
    assert rows == [("u", "007", 4.5, "s"), ("u", "7", -1.0, "s")]
    for rating in "inf", "NaN", "1e39", "good":
        with pytest.raises(InputError, match=f"line 2: rating '{rating}' is not a finite number"):
            read_log(f"user,item,rating\nu,a,{rating}\n")


@pytest.mark.parametrize("separator", ["::", "\t", ",", "<|>", "§"])
@pytest.mark.parametrize("header", ["", "user,item,x,time\n"])
def test_columns_by_index(separator, header):
    content = f"{header}1,65,5,{MIDNIGHT}\n2,66,3,{MIDNIGHT}\n".replace(",", separator)
    options = {"separator": separator} if separator in "<|>§" else {}
    rows, _ = read_log(content, "a.dat", columns={"user": 0, "item": 1, "time": 3}, **options)
    assert rows == [(1, 65, MIDNIGHT), (2, 66, MIDNIGHT)]


@pytest.mark.parametrize(
    ("content", "advice"),
    [
        ("who,band,when\nu,a,2024-01-01\n", '{ user = "who", artist = "band", time = "when" }'),
        ("ann,2024-01-01,A,Song\nbo,2024-01-02,B,X\n", "{ user = 0, time = 1, item = 2 }"),
        ("artist,track\na,b\n", 'user_from = "file"'),
    ],
)
def test_a_missing_column_is_reported_with_the_header_and_the_entry_to_add(content, advice):
    with pytest.raises(InputError) as error:
        read_log(content)
    assert advice in str(error.value)
    assert content.partition("\n")[0].replace(",", ", ") in str(error.value)


def test_the_advice_for_a_missing_time_keeps_the_existing_mapping():
    file = write_file("plays.csv", "who,artist,length,Scrobbled\nu,a,215,2024-01-01\n")
    advice = read_events(file, columns={"user": "who"}).advise("time")
    assert advice.endswith('add columns = { user = "who", time = "Scrobbled" }.')


def test_a_value_that_is_a_column_name_does_not_become_the_header():
    with pytest.raises(InputError, match=r"header reads: A, X\."):
        read_log("A,X\nB,Song\nC,Y\n", user_from="file")


@pytest.mark.parametrize("column", ["track_id", "time", "rating", "session"])
def test_an_invalid_optional_column_is_reported_without_losing_rows(column):
    file, invalid = write_file("plays.csv", f"user,artist,{column}\nu,a,5\nu,b,\n"), {}
    rows, dropped = collect_events(read_events(file), invalid)
    assert ([row[:2] for row in rows], dropped) == ([("u", "a"), ("u", "b")], {})
    assert f"plays.csv, line 3: {column} is empty" in invalid[column.removesuffix("_id")]


def test_an_invalid_column_stops_only_a_suite_that_needs_it():
    write_file("plays.csv", "user,artist,track,time\nu,a,,1\nu,b,x,2\nv,b,x,1\nv,a,x,9\n")
    dataset = {"name": "events", "path": "plays.csv"}
    assert sum(Workbench(dataset).get_weights("playcounts").values()) == 3
    with pytest.raises(InputError, match="line 2: track is empty"):
        Workbench(dataset, protocol={"item": "track"}).get_pairs("train")
    with pytest.raises((InputError, ExperimentError), match="line 2: track is empty"):
        Workbench(dataset).get_weights("trackcounts")


def test_skipping_bad_rows_ignores_a_rating_unless_it_is_mapped():
    file = write_file("plays.csv", "user,artist,rating\nu,a,5\nu,b,\n")
    assert len(collect_events(read_events(file, bad_rows="skip"), {})[0]) == 2
    mapped = read_log(None, bad_rows="skip", columns={"rating": "rating"})
    assert mapped == ([("u", "a", 5)], {"bad rows": 1})


def test_names_replace_sparse_ids():
    content = "user,artist_id,artist_name\nu,1,A\n"
    assert read_log(content + "u,,B\n")[0] == [("u", "A"), ("u", "B")]
    with pytest.raises(InputError, match='artist = "artist_name"'):
        read_log(content + "u,1,A\n" * 100_000 + "u,,B\n")


def test_skipping_is_not_advised_for_most_of_the_rows():
    with pytest.raises(InputError, match="affects 3 of 3 rows") as error:
        read_log("user,artist,time\n" + "u,a,never\n" * 3)
    assert "skip" not in str(error.value)
