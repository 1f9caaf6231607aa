import shutil
import tomllib
from compression import zstd
from pathlib import Path

import polars as pl
import pytest

from benchbox import InputError
from benchbox_builtin.datasets import DATASETS
from benchbox_builtin.datasets.simulated import simulate_dataset
from tests.readers.reading import collect_events, write_file
from tests.workbench import DATA, ROOT, TINY, Workbench, needs_data

SIZE = [text for name in list(TINY)[1:] for text in (f"--{name.replace('_', '-')}", TINY[name])]
RANDOM = {"split": "random"}


def summarize(bench):
    return bench.split_summary["sides"], sorted(bench.get_weights("fidelity").values())


@pytest.mark.parametrize(
    "layout",
    [
        "lfm-1b",
        "30music",
        "nowplaying",
        "nowplaying-rs",
        "lastfm-1k",
        "events",
        "listenbrainz",
        "mlhd-plus",
    ],
)
def test_each_layout_reads_back_as_the_simulated_log(layout, cli, tmp_path):
    assert cli("data", "simulate", layout, "--layout", layout, *SIZE)[0] == 0
    bench = Workbench(layout, data_dir=tmp_path)
    assert summarize(bench) == summarize(Workbench())
    assert bench.source.info.simulated


@pytest.mark.parametrize(
    ("layout", "archive"),
    [
        ("lfm-1b", "LFM-1b.zip"),
        ("30music", "ThirtyMusic.tar.gz"),
        ("lastfm-1k", "lastfm-dataset-1K.tar.gz"),
    ],
)
def test_data_sets_load_as_they_were_downloaded(layout, archive, cli, tmp_path):
    cli("data", "simulate", "unpacked/inner", "--layout", layout, *SIZE)
    Path(layout).mkdir()
    kind = "zip" if archive.endswith("zip") else "gztar"
    shutil.move(shutil.make_archive("packed", kind, "unpacked"), Path(layout, archive))
    unpacked = Workbench({"name": layout, "path": "unpacked"})
    assert Workbench(layout, data_dir=tmp_path).source.open_dataset().files == [
        tmp_path / layout / archive
    ]
    assert (
        summarize(Workbench(layout, data_dir=tmp_path))
        == summarize(unpacked)
        == summarize(Workbench())
    )


def test_30music_takes_a_tracks_last_row_and_any_json_serialisation(tmp_path):
    def track(number, *artists):
        people = ",".join(f'{{"type":"person","id":{artist}}}' for artist in artists)
        return f'track\t{number}\t-1\t{{"name":"a"}}\t{{"artists":[{people}],"albums":null}}\n'

    def play(time, number):
        links = f'{{"objects": [{{"id": {number}}}], "subjects": [{{"type": "user", "id": 5}}]}}'
        return f'event.play\t1\t{time}\t{{"playtime":1}}\t{links}\n'

    Path("30music").mkdir()
    Path("30music/tracks.idomaar").write_text(
        track(1, 10) + track(1, 11, 12) + track(2, 20) + track(3)
    )
    Path("30music/events.idomaar").write_text(play(1, 1) + play(2, 3) + play(3, 99) + play(9, 2))
    bench = Workbench("30music", data_dir=tmp_path)
    assert (bench.get_weights("playcounts"), bench.get_pairs("test")) == (
        {("5", "11"): 1},
        [("5", "20")],
    )
    assert bench.split_summary["set_aside"] == {"plays of tracks without an artist": 2}


def test_nowplaying_rs_counts_its_malformed_rows(cli, tmp_path):
    cli("data", "simulate", "nowplaying-rs", "--layout", "nowplaying-rs", *SIZE)
    with Path("nowplaying-rs/context_content_features.csv").open("a") as file:
        file.write("1,2,2013-01-01 00:00:00,\n1,2,2013-01-01 00:00:00,3,extra\n")
    assert Workbench("nowplaying-rs", data_dir=tmp_path).split_summary["set_aside"]["bad rows"] == 2
    with pytest.raises(InputError, match="line 9,002: user_id is empty"):
        Workbench({"name": "nowplaying-rs", "bad_rows": "stop"}, data_dir=tmp_path).get_pairs(
            "train"
        )


@needs_data
def test_hetrec_has_its_documented_size():
    bench = Workbench("hetrec-lastfm", protocol=RANDOM)
    assert bench.split_summary["rows_read"] == 92_834
    weights = bench.get_weights("playcounts") | bench.get_weights("playcounts", "test")
    assert weights["2", "51"] == 13_883
    names = bench.source.open_dataset().tables["names"]("artist").set_index("item")["name"]
    assert (len(names), names["51"]) == (17_632, "Duran Duran")
    tags = bench.source.open_dataset().tables["tags"]("artist")
    assert (list(tags), len(tags), set(tags["weight"])) == (
        ["user", "item", "tag", "weight"],
        186_479,
        {1},
    )


def test_the_simulated_log_is_seeded_sized_and_long_tailed():
    def log(seed):
        return pl.concat(simulate_dataset(None, users=500, events=70_001, seed=seed).events())

    assert log(1).equals(log(1))
    assert not log(1).equals(log(2))
    assert len(log(1)) == 70_001
    listeners = log(1).unique(["user", "artist"])["artist"].value_counts(sort=True)["count"]
    assert listeners.head(len(listeners) // 5).sum() > listeners.sum() / 2


@pytest.mark.parametrize("layout", ["yambda", "deezer", "music4all", "taste-profile"])
def test_each_layout_of_tracks_has_the_simulated_play_counts(layout, cli):
    def count_plays(dataset):
        plays = pl.concat(batch for batch in dataset.events() if isinstance(batch, pl.DataFrame))
        ids = pl.col("user", "track").cast(pl.String).str.extract(r"(\d+)").cast(int)
        counts = pl.col("count").sum() if "count" in plays else pl.len()
        return sorted(plays.group_by(ids).agg(counts).rows())

    assert cli("data", "simulate", layout, "--layout", layout, *SIZE)[0] == 0
    assert count_plays(DATASETS[layout](Path(layout))) == count_plays(
        Workbench().source.open_dataset()
    )


def test_a_log_with_ids_and_names_has_a_table_of_names():
    file = write_file(
        "log.csv", "user,artist,uri,title\nu,A,t1,\nu,A,t1,One\nu,A,t2,Two\nu,A,t2,2\n"
    )
    read_names = DATASETS["events"](file, columns={"track": "uri"}).tables["names"]
    assert read_names("track").to_numpy().tolist() == [["t1", "One"], ["t2", "Two"]]
    assert read_names("artist").empty


def test_yambda_keeps_relative_times_and_listens_of_half_a_track():
    Path("flat/500m").mkdir(parents=True)
    listens = {"timestamp": [0, 40_000, 50_000, 50_005], "played_ratio_pct": [50, 49, 100, 150]}
    frame = pl.DataFrame(listens | {"uid": 1, "item_id": 2}).cast(pl.UInt32)
    frame.write_parquet("flat/500m/listens.parquet")
    rows, dropped = collect_events(
        DATASETS["yambda"](Path(), size="500m", exclude=(50_000, 50_005))
    )
    assert rows == [(1, 2, 0), (1, 2, 50_005)]
    assert dropped == {"listens under 50%": 1, "listens in the excluded interval": 1}


def test_the_yambda_suite_cuts_at_the_published_second(cli):
    cli("data", "simulate", "data/yambda", "--layout", "yambda", *SIZE, "--days", 301)
    times = pl.read_parquet("data/yambda/listens.parquet")["timestamp"]
    suite = tomllib.loads((ROOT / "suites/yambda.toml").read_text())
    bench = Workbench(suite["dataset"], data_dir=Path("data"), protocol=suite["protocol"])
    assert sum(bench.get_weights("playcounts").values()) == (times < 25_913_600 - 1800).sum()


def test_mlhd_plus_names_users_by_file_and_takes_the_first_artist():
    first, second = "a" * 36, "b" * 36
    content = f"1400000000\t{first},{second}\t\tr\n1400000001\t{first}\t\t\n".encode()
    write_file("00/00-ann.txt.zst", zstd.compress(content))
    write_file("01/01-bo.txt", content)
    rows, dropped = collect_events(DATASETS["mlhd-plus"](Path()))
    assert rows == [(user, first, "r", 1400000000) for user in ("00-ann", "01-bo")]
    assert dropped == {"plays without an artist or recording": 2}


def test_a_listenbrainz_spark_dump_is_read_from_its_tar_archive():
    listen = {"user_id": [7], "artist_name": "Low", "recording_name": ["Lullaby"]}
    frame = pl.DataFrame(listen).with_columns(listened_at=pl.from_epoch(pl.lit(1400000000)))
    Path("dump").mkdir()
    frame.write_parquet("dump/0.parquet")
    frame.with_columns(recording_name=pl.lit("")).write_parquet("dump/1.parquet")
    shutil.make_archive("data/listenbrainz-spark-dump-1-full", "tar", ".", "dump")
    expected = [(7, "Low", "Lullaby", 1400000000)], {"listens without names": 1}
    for path in "data", "dump":
        assert collect_events(DATASETS["listenbrainz"](Path(path))) == expected
    shutil.make_archive("data/listenbrainz-spark-dump-2-incremental", "tar", ".", "dump")
    with pytest.raises(InputError, match="several dumps"):
        DATASETS["listenbrainz"](Path("data"))


def test_deezer_reads_sessions_and_not_embeddings():
    plays = pl.DataFrame({"user_id": [1], "track_id": 2, "session_id": 3, "ts": 1650000000})
    for name, frame in (
        ("user_sessions/0", plays),
        ("track_embeddings.parquet", plays["track_id"].to_frame()),
    ):
        frame.write_parquet(write_file(f"deezer/{name}", ""))
    dataset = DATASETS["deezer"](Path("deezer"))
    assert (dataset.columns, collect_events(dataset)[0]) == (
        ["user", "track", "session", "time"],
        [(1, 2, 3, 1650000000)],
    )


@needs_data
@pytest.mark.parametrize(
    ("path", "columns", "row_count"),
    [
        ("dipalma2023-lastfm/train.tsv.xz", "user item rating", 49_171),
        ("anelli2022-amazon-music/interactions.tsv.xz", "user item time", 145_523),
        ("ids4nr-music/test.tsv.xz", "user item", 15_343),
        ("30music-sample/sessions_sample_10.tsv.xz", "user track time session", 343_183),
        ("lfm2b-demographics/dataset.inter.xz", "user item", 229_037),
    ],
)
def test_published_files_are_read_with_no_options(path, columns, row_count):
    dataset = DATASETS["events"](DATA / path)
    rows, dropped = collect_events(dataset)
    assert (dataset.columns, len(rows), dropped) == (columns.split(), row_count, {})
