"""Emotion profiles for unrated items, predicted from other features."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, NonNegativeInt

from benchbox import SideTables
from benchbox_builtin.features.raters import compute_frequency_profiles, compute_intensity_profiles

if TYPE_CHECKING:
    import pandas as pd

type ModelName = Literal[
    "mean", "ridge", "kernel-ridge", "extra-trees", "label-spreading", "ensemble"
]
type Profile = Literal["frequency", "intensity"]


def predict_emotions(
    tables: SideTables,
    features: pd.DataFrame,
    *,
    model: ModelName = "ensemble",
    profile: Profile = "frequency",
    rated_share: Annotated[float, Field(gt=0, le=1)] = 1.0,
    seed: NonNegativeInt = 1,
) -> pd.DataFrame:
    """The raters' graded profile for rated items, and a prediction from `features` for the others.

    With `rated_share` below 1, only that random share of the rated items counts as rated.
    """
    import pandas as pd

    from benchbox_builtin.emotion_models import EmotionPredictor

    ratings = read_ratings(tables, profile).sample(frac=rated_share, random_state=seed)
    rated = np.flatnonzero(features.index.isin(ratings.index))
    items = features.index[rated]
    predictor = EmotionPredictor(
        features.to_numpy(float),
        rated,
        ratings.loc[items].to_numpy(),
        get_groups(tables, items),
        seed,
    )
    return ratings.combine_first(
        pd.DataFrame(predictor.predict(model), features.index, ratings.columns)
    )


def read_ratings(tables: SideTables, profile: Profile) -> pd.DataFrame:
    """Return the graded profile of each rated item, indexed by the item's id as text."""
    compute = compute_frequency_profiles if profile == "frequency" else compute_intensity_profiles
    return compute(tables, binary=False).rename(index=str)


def get_groups(tables: SideTables, items: pd.Index[str]) -> NDArray[Any]:
    """Return each item's artist in the `artists` table; an item without one is its own group."""
    groups = "item " + items.to_series()
    if "artists" in tables:
        artists = tables["artists"].set_index("item")["artist"].rename(index=str)
        groups = ("artist " + artists.astype("str")).reindex(items).fillna(groups)
    return groups.to_numpy(str)
