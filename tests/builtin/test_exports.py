"""Each input imitates the layout that its service documents or that public parsers read."""

import json
import shutil
from compression import gzip
from pathlib import Path

import pandas as pd
import pytest

from benchbox import InputError
from benchbox_builtin.datasets import overlap
from benchbox_builtin.datasets.events import read_events
from tests.readers.reading import collect_events, read_log, write_file

TIME, ISO = 1400000040, "2014-05-13T16:54:00Z"
PLAY = ("Low", "Lullaby", TIME)
UNNAMED = "podcasts and other entries without names"


def create_stream(ts=ISO, ms_played=30_000, artist="Low", **fields):
    names = {
        "master_metadata_album_artist_name": artist,
        "master_metadata_track_name": artist and "Lullaby",
    }
    return {"ts": ts, "username": "x", "ms_played": ms_played} | names | fields


ACCOUNT = {"endTime": "2014-05-13 16:54", "msPlayed": 30_000}
WATCHED = {
    "header": "YouTube Music",
    "title": "Watched Lullaby",
    "time": "2014-05-13T16:54:00.120Z",
}
CHANNEL = {"subtitles": [{"name": "Low - Topic"}]}
LISTEN = {"listened_at": TIME, "track_metadata": {"artist_name": "Low", "track_name": "Lullaby"}}
DOWNLOADS = {
    "spotify-extended": (
        {
            "Streaming_History_Audio_0.json": [
                create_stream(),
                create_stream(ms_played=29_999),
                create_stream(artist=None),
            ],
            "ReadMeFirst.pdf": "%PDF",
        },
        {"plays under 30 seconds": 1, UNNAMED: 1},
    ),
    "spotify-account": (
        {
            "StreamingHistory_music_0.json": [
                ACCOUNT | {"artistName": "Low", "trackName": "Lullaby"}
            ],
            "StreamingHistory_music_1.json": [],
            "StreamingHistory_podcast_0.json": [ACCOUNT | {"podcastName": "News"}],
            "Marquee.json": [{"artistName": "Low"}],
        },
        {UNNAMED: 1},
    ),
    "listenbrainz": (
        {"listens/2014/5.jsonl": LISTEN, "user.json": {"user_id": 1}, "feedback.jsonl": ""},
        {},
    ),
    "youtube-music": (
        {
            "Takeout/YouTube/history/watch-history.json": [
                WATCHED,
                WATCHED | CHANNEL,
                WATCHED | CHANNEL | {"header": "YouTube"},
            ],
            "Takeout/YouTube/history/search-history.json": [WATCHED | CHANNEL],
            "Takeout/YouTube/playlists/liked.csv": "Video ID\nx\n",
        },
        {UNNAMED: 1, "videos outside YouTube Music": 1},
    ),
    "apple-music": (
        {
            "Apple Music Activity/Apple Music Play Activity.csv": "Artist Name,Song Name,"
            "Event Type,Event Start Timestamp,Event End Timestamp,Play Duration Milliseconds\n"
            f"Low,Lullaby,PLAY_START,{ISO},,\nLow,Lullaby,PLAY_END,,{ISO},40000\n"
            f"Low,Lullaby,PLAY_END,{ISO},{ISO},-5\n",
            "Apple Music Activity/Apple Music Likes.csv": "Item Description\nx\n",
        },
        {"events other than the end of a play": 1, "plays under 30 seconds": 1},
    ),
}


@pytest.mark.parametrize("path", ["ann", "ann.zip", "outer.zip"])
@pytest.mark.parametrize("service", DOWNLOADS)
def test_a_download_is_read_extracted_or_not(service, path):
    files, expected_dropped = DOWNLOADS[service]
    for name, content in files.items():
        write_file(f"ann/{name}", content if isinstance(content, str) else json.dumps(content))
    shutil.make_archive("ann", "zip", "ann")
    shutil.make_archive("outer", "zip", ".", "ann.zip")
    rows, dropped = read_log(None, path)
    assert ([row[1:] for row in rows], dropped) == ([PLAY], expected_dropped)


@pytest.mark.parametrize(
    ("suffix", "content"),
    [
        (
            "csv",
            f"uts,utc_time,artist,artist_mbid,track,track_mbid\n"
            f'{TIME},"13 May 2014, 16:54",Low,,Lullaby,\n',
        ),
        (
            "csv",
            f'\ufeffArtist;Album;AlbumId;Track;Date#NAME\n"Low";"X";"";"Lullaby";"{TIME}000"\n',
        ),
        ("csv", "Low,,Lullaby,13 May 2014 16:54\n"),
        ("csv", 'Low,X,Song,\nLow,"X, Y",Lullaby,"13 May 2014, 16:54"'),
        (
            "json",
            json.dumps(
                {
                    "username": "NAME",
                    "scrobbles": [
                        {"track": "Lullaby", "artist": "Low", "albumId": "", "date": TIME * 1000}
                    ],
                }
            ),
        ),
    ],
    ids=["lastfm", "lastfmstats", "lastfm-to-csv", "now-playing", "lastfmstats-json"],
)
def test_each_scrobble_export_is_one_user(suffix, content):
    for name in "ann", "bo":
        write_file(f"logs/{name}.{suffix}", content.replace("NAME", name))
    assert read_log(None, f"logs/*.{suffix}")[0] == [("ann", *PLAY), ("bo", *PLAY)]


def test_spotify_history_gives_the_same_plays_as_json_and_as_csv():
    upload = "2014-06-01T00:00:00Z"
    streams = [
        create_stream(upload, offline=True, offline_timestamp=TIME),
        create_stream(upload, offline=True, offline_timestamp=(TIME + 200) * 1000),
        create_stream(offline=True, offline_timestamp=1),
        create_stream(offline=False, offline_timestamp=TIME + 999),
        create_stream(ms_played=900),
        create_stream(artist=None),
    ]
    rows, dropped = read_log(json.dumps(streams), "x.json")
    assert [row[3] for row in rows] == [TIME, TIME + 200, TIME, TIME]
    assert read_log(pd.DataFrame(streams).to_csv(), "x.csv") == (rows, dropped)


def test_plays_in_two_files_of_a_user_count_once_and_repeats_in_one_file_twice():
    first, second, third = (create_stream(f"2014-05-{day}T16:54:00Z") for day in (13, 14, 15))
    for user in "ann", "bo":
        for index, streams in enumerate([[first, first, second], [second, third], [first]]):
            write_file(f"logs/{user}/Streaming_History_Audio_{index}.json", json.dumps(streams))
    rows, dropped = read_log(None, "logs")
    days = [(row[0], (row[3] - TIME) // 86_400) for row in rows]
    assert days == [(user, day) for user in ("ann", "bo") for day in (0, 0, 1, 2)]
    assert dropped == {"plays that an earlier file also holds": 4}


@pytest.mark.parametrize("copy", ["log.csv.gz", "log (1).csv"])
def test_a_log_next_to_its_copy_is_refused(copy):
    content = write_file("logs/log.csv", "user,artist\nu,a\nv,b\n").read_bytes()
    write_file(f"logs/{copy}", gzip.compress(content) if copy.endswith("gz") else content)
    with pytest.raises(InputError, match="would count twice"):
        read_log(None, "logs")


@pytest.mark.parametrize("sample_rows", [100, 10_000])
def test_logs_of_overlapping_periods_are_refused(sample_rows, monkeypatch):
    def write_log(name, seconds):
        write_file(name, "user,artist,time\n" + "".join(f"u,a,{TIME + s}\n" for s in seconds))

    monkeypatch.setattr(overlap, "MAX_SAMPLE_ROWS", sample_rows)
    write_log("logs/1.csv", range(1000))
    write_log("logs/2.csv", range(999, 2000))
    assert len(read_log(None, "logs")[0]) == 2001
    write_log("logs/3.csv", range(1500, 2500))
    with pytest.raises(InputError, match=r"3\.csv: [3-6]\d% of its plays are also in logs.2\.csv"):
        read_log(None, "logs")
    assert len(read_log(None, "logs", overlap="keep")[0]) == 3001


def test_plays_with_invalid_times_are_not_taken_for_duplicates():
    for index in range(2):
        write_file(f"ann/endsong_{index}.json", json.dumps([create_stream("never")]))
    assert len(collect_events(read_events(Path("ann")), {})[0]) == 2


def test_a_download_next_to_its_extracted_files_is_refused():
    write_file("logs/MyData/endsong_0.json", json.dumps([create_stream()]))
    shutil.move(shutil.make_archive("my_spotify_data", "zip", "logs"), "logs")
    with pytest.raises(InputError, match="would count twice"):
        read_log(None, "logs")


def test_both_spotify_exports_of_one_user_are_refused():
    write_file("ann/endsong_0.json", json.dumps([create_stream()]))
    write_file("ann/StreamingHistory0.json", json.dumps([ACCOUNT]))
    with pytest.raises(InputError, match="both Spotify's account data and its extended"):
        read_log(None, "ann")


def test_takeout_in_html_names_the_format_to_choose():
    with pytest.raises(InputError, match="choose JSON"):
        read_log("<html>", "watch-history.html")


def test_files_may_differ_in_column_order_and_title_but_not_in_columns():
    write_file("logs/1.csv", "user,artist\nu,a\n")
    write_file("logs/2.csv", "Plays\nartist,user,rating\nb,v,\n")
    write_file("logs/3.csv", "Plays\nuser,artist\nw,c\n")
    assert read_log(None, "logs")[0] == [("u", "a"), ("v", "b"), ("w", "c")]
    Path("logs/4.csv").write_text("user,track\nu,a\n")
    with pytest.raises(InputError, match="have different columns"):
        read_log(None, "logs")
