"""How well item features predict emotion ratings."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import numpy as np
from pydantic import Field, NonNegativeInt

from benchbox import Findings, InputError, Study
from benchbox_builtin.emotions import EMOTIONS
from benchbox_builtin.features.predicted import ModelName, Profile, get_groups, read_ratings

if TYPE_CHECKING:
    import pandas as pd

DEFAULT_MODELS: list[ModelName] = [
    "ridge",
    "kernel-ridge",
    "extra-trees",
    "label-spreading",
    "ensemble",
]


def evaluate_emotion_prediction(
    study: Study,
    *,
    models: Annotated[Sequence[ModelName], Field(min_length=1)] | None = None,
    profile: Profile = "frequency",
    folds: Annotated[int, Field(ge=2, le=100)] = 10,
    seed: NonNegativeInt = 1,
) -> Findings:
    """Pearson's r between ratings and their cross-validated prediction, in folds by artist."""
    import pandas as pd
    from sklearn.model_selection import GroupKFold

    from benchbox_builtin.emotion_models import EmotionPredictor

    if not study.features:
        raise InputError('emotion-prediction needs input features: features = ["tags"].')
    features = pd.concat(study.features.values(), axis=1)
    ratings = read_ratings(study.tables, profile)
    rated = np.flatnonzero(features.index.isin(ratings.index))
    ratings = ratings.loc[features.index[rated]]
    groups = get_groups(study.tables, ratings.index)
    unit = "artist" if "artists" in study.tables else "item"
    if (group_count := len(np.unique(groups))) < folds:
        raise InputError(f"folds = {folds} exceeds the {group_count} rated {unit}s with features.")

    inputs, targets = features.to_numpy(float), ratings.to_numpy()
    predictions = {model: np.empty_like(targets) for model in models or DEFAULT_MODELS}
    for train, test in GroupKFold(folds).split(rated, groups=groups):
        predictor = EmotionPredictor(inputs, rated[train], targets[train], groups[train], seed)
        for model, predicted in predictions.items():
            predicted[test] = predictor.predict(model)[rated[test]]
    with np.errstate(invalid="ignore", divide="ignore"):  # a constant column has no correlation
        correlations = pd.concat(
            {
                model: ratings.corrwith(pd.DataFrame(predicted, ratings.index, EMOTIONS))
                for model, predicted in predictions.items()
            },
            names=["model", "emotion"],
        ).rename("pearson_r")
    means = correlations.groupby("model", sort=False).mean()
    if "ratings" in study.tables:
        raters = study.tables["ratings"].set_index("item")[EMOTIONS].rename(index=str)
        raters = raters[raters.index.isin(ratings.index)]
        means["raters' ceiling"] = estimate_ceiling(
            raters > 0 if profile == "frequency" else raters
        )
    caption = (
        f"Mean over the emotions, for {len(rated):,} items in {folds} folds grouped by {unit}. "
        "Model selection is nested inside the folds."
    )
    return {
        "Pearson's r between ratings and out-of-fold predictions": correlations.reset_index(),
        caption: means.reset_index(),
    }


def estimate_ceiling(raters: pd.DataFrame) -> float:
    """Return the mean correlation that noise-free predictions would have with the item means.

    That is the square root of the means' reliability. `raters` has a row per rating, by item id.
    """
    by_item = raters.astype(float).groupby(level=0)
    error_variance = (by_item.var() / by_item.count()).mean()
    return float(((1 - error_variance / by_item.mean().var()).clip(lower=0) ** 0.5).mean())
