"""A seeded, simulated log. It imitates listening in general, and favours no signal.

Popularity is long-tailed. Each user prefers two taste groups, knows part of their library from the
start and discovers the rest over time. A user's concentration sets how strongly their plays favour
a few artists. Plays come in runs of one artist.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, NonNegativeInt

from benchbox import Dataset, about

if TYPE_CHECKING:
    import polars as pl

type Array = NDArray[Any]

START = 1_356_998_400  # 2013-01-01
TRACK_SECONDS = 210
BLOCK_EVENTS = 1 << 19
IN_GROUP_SHARE, INITIALLY_KNOWN_SHARE = 0.8, 0.4
#: A block holds whole users, and the most active user has many times the mean.
MAX_EVENTS_PER_USER = 10**6


@dataclass(frozen=True)
class LogGenerator:
    user_count: int
    artist_count: int
    event_count: int
    artists_per_user: int
    tracks_per_artist: int
    group_count: int
    day_count: int
    seed: int
    continuity: float

    @cached_property
    def artist_ids(self) -> Array:
        """Ids by popularity rank, shuffled. An artist's group is its rank % `group_count`."""
        return np.random.default_rng([self.seed, 0]).permutation(self.artist_count)

    def generate_events(self) -> Iterator[pl.DataFrame]:
        rng = np.random.default_rng([self.seed, 1])
        breadths = rng.lognormal(0, 0.7, self.user_count)
        concentrations = rng.beta(1.2, 2, self.user_count)
        activity = breadths * (0.15 + concentrations)
        counts = rng.multinomial(self.event_count, activity / activity.sum())
        sizes = np.ceil(breadths / breadths.mean() * self.artists_per_user).astype(np.int64)
        sizes = np.minimum(sizes, np.minimum(counts, max(1, self.artist_count // 2)))
        edges = np.flatnonzero(np.diff(np.cumsum(counts) // BLOCK_EVENTS)) + 1
        for users in np.split(np.arange(self.user_count), edges):
            if len(users := users[counts[users] > 0]):
                yield self._generate_block(
                    users, sizes[users], counts[users], concentrations[users]
                )

    def _generate_block(
        self, users: Array, library_sizes: Array, event_counts: Array, concentrations: Array
    ) -> pl.DataFrame:
        import polars as pl

        rng = np.random.default_rng([self.seed, 2, users[0]])
        rows, ranks = self._sample_libraries(rng, library_sizes)
        known = INITIALLY_KNOWN_SHARE
        discoveries = np.clip((rng.random(len(rows)) - known) / (1 - known), 0, 1)
        affinities = rng.lognormal(0, 0.7 + 1.3 * concentrations[rows])
        affinities = affinities * (1.1 - discoveries) / (ranks + 1) ** 0.15
        plays = 1 + _apportion_totals(event_counts - np.bincount(rows), affinities, rows)

        run_counts = 1 + rng.binomial(plays - 1, rng.beta(2, 3, len(plays)))
        pairs = np.repeat(np.arange(len(plays)), run_counts)
        lengths = 1 + _apportion_totals(plays - run_counts, rng.exponential(size=len(pairs)), pairs)
        delays = rng.random(len(pairs)) ** 1.3
        delays[np.cumsum(run_counts) - run_counts] *= 0.2
        start_days = (discoveries[pairs] + delays * (1 - discoveries[pairs])) * self.day_count
        start_times = (start_days * 86_400).astype(np.int64)

        positions = np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)
        artists = np.repeat(self.artist_ids[ranks[pairs]], lengths)
        track_limits = np.repeat(rng.random(len(plays))[pairs] * self.tracks_per_artist, lengths)
        numbers = (rng.random(len(artists)) ** 2 * track_limits).astype(np.int64)
        if self.continuity:  # drawn last, so that it changes no other draw
            is_continued = (rng.random(len(numbers)) < self.continuity) & (positions > 0)
            numbers = _continue_sequences(numbers, 1, is_continued) % self.tracks_per_artist
            start_times = self._join_runs(rng, rows[pairs], start_times, lengths)
        return pl.DataFrame(
            {
                "user": np.repeat(users[rows[pairs]], lengths),
                "artist": artists,
                "track": artists * self.tracks_per_artist + numbers,
                "time": START + np.repeat(start_times, lengths) + positions % 400 * TRACK_SECONDS,
            }
        )

    def _sample_libraries(self, rng: np.random.Generator, sizes: Array) -> tuple[Array, Array]:
        """Return distinct (row, artist rank) pairs by row, with at most `sizes` for each row."""
        rows = np.repeat(np.arange(len(sizes)), 2 * sizes)
        offset = 2 + self.group_count / 2  # the popularity of rank r is 1 / (r + offset)
        ranks = offset * ((1 + self.artist_count / offset) ** rng.random(len(rows)) - 1)
        ranks = ranks.astype(np.int64)
        preferred_groups = rng.integers(self.group_count, size=(len(sizes), 2))
        groups = preferred_groups[rows, (rng.random(len(rows)) < 0.3).astype(np.int64)]
        group_ranks = ranks - ranks % self.group_count + groups
        is_in_group = (rng.random(len(rows)) < IN_GROUP_SHARE) & (group_ranks < self.artist_count)
        ranks = np.where(is_in_group, group_ranks, ranks)
        distinct = np.sort(np.unique(rows * self.artist_count + ranks, return_index=True)[1])
        rows, ranks = rows[distinct], ranks[distinct]
        is_kept = np.arange(len(rows)) - np.searchsorted(rows, rows) < sizes[rows]
        return rows[is_kept], ranks[is_kept]

    def _join_runs(
        self, rng: np.random.Generator, rows: Array, start_times: Array, lengths: Array
    ) -> Array:
        """Return start times at which some runs directly follow their user's previous run."""
        order = np.lexsort((start_times, rows))
        is_joined = (rng.random(len(rows)) < self.continuity) & (np.diff(rows, prepend=-1) == 0)
        durations = np.roll(lengths[order], 1) * TRACK_SECONDS
        joined_times = np.empty_like(start_times)
        joined_times[order] = _continue_sequences(start_times[order], durations, is_joined)
        return joined_times


def _continue_sequences(values: Array, steps: Array | int, is_continued: Array) -> Array:
    """Replace each value where `is_continued` by the previous result plus its step."""
    totals = np.cumsum(is_continued * steps)
    anchors = np.maximum.accumulate(np.arange(len(values)) * ~is_continued)
    return np.asarray(values[anchors] + totals - totals[anchors])


def _apportion_totals(totals: Array, weights: Array, rows: Array) -> Array:
    """Return integers in proportion to `weights`, which sum to each row's total."""
    shares = weights / np.bincount(rows, weights)[rows] * totals[rows]
    return np.diff(np.rint(np.cumsum(shares)).astype(np.int64), prepend=0)


def _check_size(options: Mapping[str, Any]) -> str | None:
    events, users = options["events"], options["users"]
    if events <= MAX_EVENTS_PER_USER * users:
        return None
    return (
        f"events = {events:,} and users = {users:,} give {-(-events // users):,} plays per user; "
        f"the limit is {MAX_EVENTS_PER_USER:,}. Raise users or lower events."
    )


@about(
    licence="Simulated: free to use",
    source="It is generated; there is nothing to get.",
    check=_check_size,
)
def simulate_dataset(
    directory: Path,
    *,
    users: Annotated[int, Field(ge=1, le=10**8)] = 2_000,
    artists: Annotated[int, Field(ge=2, le=10**8)] = 3_000,
    events: Annotated[int, Field(ge=1, le=10**10)] = 600_000,
    artists_per_user: Annotated[int, Field(ge=1, le=10**8)] = 50,
    tracks_per_artist: Annotated[int, Field(ge=1, le=10_000)] = 20,
    groups: Annotated[int, Field(ge=1, le=10_000)] = 12,
    days: Annotated[int, Field(ge=1, le=30_000)] = 365,
    seed: NonNegativeInt = 1,
    continuity: Annotated[float, Field(ge=0, le=0.95)] = 0.0,
) -> Dataset:
    """A simulated log, with simulated tags and raters whose emotions follow the taste groups.

    `continuity` is the probability that a play continues its album, and a run its session.
    """
    from benchbox_builtin.datasets.simulated_emotions import simulate_emotion_tables

    sizes = users, artists, events, artists_per_user, tracks_per_artist, groups, days
    generator = LogGenerator(*sizes, seed, continuity)
    return Dataset(
        events=generator.generate_events,
        columns=["user", "artist", "track", "time"],
        files=[],
        track_ids=True,
        tables=simulate_emotion_tables(generator.artist_ids, tracks_per_artist, groups, seed),
        simulated=True,
    )
