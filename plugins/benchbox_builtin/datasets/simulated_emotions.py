"""Simulated tags and raters: two noisy views of a mood that each taste group shares."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from benchbox_builtin.emotions import EMOTIONS, TERMS

if TYPE_CHECKING:
    import pandas as pd

RATER_COUNT = 12


def simulate_emotion_tables(
    artist_ids: NDArray[Any], tracks_per_artist: int, groups: int, seed: int
) -> dict[str, Callable[[str], pd.DataFrame]]:
    def simulate_moods(item: str) -> tuple[NDArray[Any], NDArray[Any]]:
        rng = np.random.default_rng([seed, 3])
        mood = rng.normal(size=(groups, len(EMOTIONS)))[np.arange(len(artist_ids)) % groups]
        ids = artist_ids
        if item == "track":
            ids = (ids[:, None] * tracks_per_artist + np.arange(tracks_per_artist)).ravel()
            mood = mood.repeat(tracks_per_artist, axis=0)
        return ids.astype(str), mood + rng.normal(0, 0.4, mood.shape)

    def simulate_tags(item: str) -> pd.DataFrame:
        import pandas as pd

        ids, mood = simulate_moods(item)
        rng = np.random.default_rng([seed, 4])
        intensity = mood + rng.normal(0, 0.6, mood.shape) - 0.5
        rows, emotions = np.nonzero(intensity > 0)
        vocabulary = np.array([terms[-2:] for terms in TERMS.values()])
        terms = vocabulary[emotions, rng.integers(2, size=len(rows))]
        weights = np.ceil(intensity[rows, emotions] * 40).clip(1, 100)
        emotional = pd.DataFrame({"item": ids[rows], "tag": terms, "weight": weights})
        neutral = pd.DataFrame({"item": ids, "tag": "seen live", "weight": 100.0})
        return pd.concat([emotional, neutral], ignore_index=True)

    def simulate_ratings(item: str) -> pd.DataFrame:
        import pandas as pd

        ids, mood = simulate_moods(item)
        mood = mood.repeat(RATER_COUNT, axis=0)
        intensity = mood + np.random.default_rng([seed, 5]).normal(0.2, 1, mood.shape)
        frame = pd.DataFrame(np.rint(intensity * 30).clip(0, 100), columns=EMOTIONS)
        return frame.assign(item=ids.repeat(RATER_COUNT))

    return {"tags": simulate_tags, "ratings": simulate_ratings}
