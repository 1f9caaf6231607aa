import polars as pl
import pytest

from benchbox import testing
from benchbox.data import sorting
from benchbox.errors import ExperimentError
from tests.splitting.prepared import PreparedSplit, convert_to_datetime, simulate_log
from tests.workbench import Workbench, create_plays

SIGNALS = ["binary", "playcounts", "daycounts", "trackcounts", "engagement", "fidelity"]


@pytest.mark.parametrize(
    ("day", "expected"),
    [("rolling", [1, 6, 3, 3, 5.950643, 4.475321]), ("calendar", [1, 6, 4, 3, 6.173786, 4.586893])],
)
def test_signals_equal_a_worked_example(day, expected):
    times = zip([0, 3600, 86399, 86400, 200000, 280000], "abaacc", strict=True)
    rows = create_plays(
        *(("u", "A", track, time) for time, track in times), ("u", "B", "x", 300000)
    )
    bench = Workbench(rows, protocol={"cut": convert_to_datetime(300000), "day": day})
    assert [bench.get_weights(signal)["u", "A"] for signal in SIGNALS] == pytest.approx(expected)


def test_ages_are_measured_from_the_partitions_last_play_in_any_block(monkeypatch):
    def sum_ages(history):
        return history.sum(history.end - history.time)

    def sum_ages_in_block(history):
        return history.sum(history.time.max(initial=0) - history.time)

    monkeypatch.setattr(sorting, "BLOCK_ROWS", 400)
    frame, cut = simulate_log(), 1_380_000_000
    bench, training = (
        Workbench(frame, protocol={"cut": convert_to_datetime(cut)}),
        frame[frame["time"] < cut],
    )
    ages = (training["time"].max() - training["time"]).groupby(
        [training[c].astype(str) for c in ("user", "artist")]
    )
    assert bench.get_weights(sum_ages) == pytest.approx(ages.sum().to_dict())
    testing.check("signal", sum_ages)
    with pytest.raises(ExperimentError, match=r"alone than among other users.*history\.end"):
        bench.get_weights(sum_ages_in_block)
    with pytest.raises(AssertionError, match="alone than among other users"):
        testing.check("signal", sum_ages_in_block)


def test_an_aggregated_log_equals_its_plays():
    frame = simulate_log().assign(time=lambda rows: rows["time"] // 86_400 * 86_400)
    aggregated = frame.value_counts().rename("count").reset_index()
    assert len(aggregated) < len(frame)
    for signal in SIGNALS:
        assert Workbench(aggregated).get_weights(signal) == pytest.approx(
            Workbench(frame).get_weights(signal)
        )


def test_a_history_has_each_plays_rating():
    ratings = {"user": "u", "item": ["a", "b", "a", "c"], "rating": [4.5, 0.25, 2.0, 1.0]}
    frame = pl.DataFrame(ratings | {"time": [10**9 + 2, 10**9, 10**9 + 1, 10**9 + 9]})
    prepared = PreparedSplit(frame, item="item")
    first_ratings = prepared.get_weights(
        "train", lambda history: history.rating[history.starts[:-1]]
    )
    assert first_ratings == {("u", "a"): 2.0, ("u", "b"): 0.25}
