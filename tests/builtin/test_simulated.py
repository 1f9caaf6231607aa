import hashlib

import polars as pl
import pytest

from benchbox import InputError
from benchbox_builtin.datasets.simulated import TRACK_SECONDS, simulate_dataset
from tests.workbench import TINY, Workbench


def simulate_log(**options):
    return pl.concat(simulate_dataset(None, **options).events())


@pytest.mark.parametrize(
    ("options", "digest"),
    [
        ({}, "fa1a0818c9c7d946"),
        ({name: value for name, value in TINY.items() if name != "name"}, "e651ff66dff36106"),
        (
            {
                "users": 900,
                "events": 1_200_000,
                "seed": 7,
                "tracks_per_artist": 3,
                "days": 30,
                "groups": 5,
            },
            "2e60437aa13554d7",
        ),
    ],
)
def test_seeds_give_the_logs_of_the_last_release(options, digest):
    content = simulate_log(**options).to_numpy().astype("<i8").tobytes()
    assert hashlib.sha256(content).hexdigest().startswith(digest)


def test_continuity_orders_tracks_and_joins_runs_but_keeps_the_play_counts():
    def measure_order(log):
        steps = log.sort("user", "time").select(pl.all().diff())
        sessions = steps.filter(pl.col("user") == 0, pl.col("time") == TRACK_SECONDS)
        is_next_track = sessions.filter(artist=0)["track"].is_in([1, -19])
        return is_next_track.mean(), (sessions["artist"] != 0).mean()

    plain, ordered = (simulate_log(users=300, events=60_000, continuity=c) for c in (0, 0.7))
    assert plain.select("user", "artist").equals(ordered.select("user", "artist"))
    assert measure_order(plain) == (pytest.approx(0.1, abs=0.05), pytest.approx(0, abs=0.001))
    next_track_share, artist_change_share = measure_order(ordered)
    assert 0.68 < next_track_share < 0.78
    assert artist_change_share > 0.1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"events": 10**11}, "events"),
        ({"events": 10**9, "users": 10}, "100,000,000 plays per user; the limit is 1,000,000"),
    ],
)
def test_a_size_that_cannot_be_generated_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        Workbench({"name": "simulated"} | options)
