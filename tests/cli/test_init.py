import json
import tomllib
from pathlib import Path

import polars as pl
import pytest

from benchbox.suite.loading import load_suite
from tests.readers.reading import write_file
from tests.workbench import Workbench


def create_suite(cli, content, name="log.csv", *options):
    write_file(name, content)
    status, _, err = cli("init", name, "--out", "suite.toml", *options)
    assert status == 0, err
    return tomllib.loads(Path("suite.toml").read_text())


@pytest.mark.parametrize(
    ("content", "options", "item", "split"),
    [
        ("user,item\nu,a\n", {}, "item", "user-random"),
        (
            "1::65::5::1709287200\n2::66::3::1709373600\n",
            {"columns": {"user": 0, "item": 1, "time": 3}},
            "item",
            "time-quantile",
        ),
        (
            "Who,Band,When\nu,a,2024-01-01\nu,b,2024-01-02\n",
            {"columns": {"user": "Who", "artist": "Band", "time": "When"}},
            "artist",
            "time-quantile",
        ),
        (
            "user,track,Heard\nu,a,2024-01-01\nu,b,2024-01-02\n",
            {"columns": {"time": "Heard"}},
            "track",
            "time-quantile",
        ),
        ("artist,track\na,x\n", {"user_from": "file"}, "artist", "user-random"),
        ("user,artist,track_id\nu,,x\n", {}, "track", "user-random"),
    ],
)
def test_the_suite_maps_the_columns_and_chooses_a_split(content, options, item, split, cli):
    suite = create_suite(cli, content)
    assert suite["dataset"] == {"name": "events", "path": "log.csv"} | options
    assert (suite["protocol"]["item"], suite["protocol"]["split"]) == (item, split)


def test_an_ambiguous_time_is_refused_until_its_format_is_given(cli):
    content = "user,artist,time\nu,a,03/04/2014\nu,b,04/04/2014\n"
    status, _, err = cli("init", write_file("log.csv", content))
    assert (status, "time_format" in err, Path("log.toml").exists()) == (2, True, False)
    suite = create_suite(cli, content, "log.csv", "--time-format", "%d/%m/%Y")
    assert suite["dataset"]["time_format"] == "%d/%m/%Y"


def test_an_existing_suite_is_kept(cli):
    write_file("log.toml", "# mine")
    assert cli("init", write_file("log.csv", "user,item\nu,a\n"))[0] == 2
    assert Path("log.toml").read_text() == "# mine"


def test_one_users_export_gives_a_table_in_two_commands(cli):
    streams = [
        {
            "endTime": f"2024-03-{day:02} 10:00",
            "artistName": "AB"[day % 2],
            "trackName": "x",
            "msPlayed": 10**5,
        }
        for day in range(1, 21)
    ]
    write_file('my "data"/StreamingHistory0.json', json.dumps(streams))
    Path("suites").mkdir()
    assert cli("init", 'my "data"', "--out", "suites/mine.toml")[0] == 0
    assert cli("run", "suites/mine.toml", "--out", "run", "--jobs", 1)[0] == 0
    results = pl.read_csv("run/results.csv").filter(metric="recall@10")
    assert results["value"].to_list() == [1, 1]


def test_a_log_of_many_users_gets_the_standard_baselines(cli):
    plays = pl.concat(Workbench().source.open_dataset().events())
    suite = create_suite(cli, plays.write_csv())
    assert {"item-knn", "ease", "als"} <= set(suite["recommender"])
    assert not suite["protocol"]["repeats"]
    assert len(load_suite("suite.toml").experiments) == len(suite["recommender"])
