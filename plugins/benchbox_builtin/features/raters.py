"""Emotion profiles from EMMA's raters."""

from typing import TYPE_CHECKING

import numpy as np

from benchbox import SideTables, about
from benchbox_builtin.emotions import EMOTIONS, MOSCATI
from benchbox_builtin.features.tags import compute_tag_profiles
from benchbox_builtin.lexicons import Lexicon
from benchbox_builtin.references import get_bibtex

if TYPE_CHECKING:
    import pandas as pd


@about(citation=MOSCATI, bibtex=get_bibtex("moscati2024"))
def compute_intensity_profiles(
    tables: SideTables,
    *,
    binary: bool = True,
    threshold: float | None = None,
    lexicon: Lexicon = "model-labelled",
) -> pd.DataFrame:
    """The raters' mean for each emotion, from 0 to 100.

    Binary: whether that is above `threshold`, by default the one that gives the same density as
    binary `tags` with the same `lexicon`.
    """
    rows = tables["intensities" if "intensities" in tables else "ratings"]
    means = rows.groupby("item")[EMOTIONS].mean().fillna(0.0)
    if not binary:
        return means
    if threshold is None:
        tagged = compute_tag_profiles(tables, lexicon=lexicon).reindex(
            means.index, fill_value=False
        )
        values, counts = np.unique(means.to_numpy(), return_counts=True)
        counts_above = means.size - np.concatenate([[0], counts.cumsum()])
        threshold = [-np.inf, *values][np.abs(counts_above - tagged.to_numpy().sum()).argmin()]
    return means > threshold


@about(citation=MOSCATI, bibtex=get_bibtex("moscati2024"))
def compute_frequency_profiles(tables: SideTables, *, binary: bool = True) -> pd.DataFrame:
    """The share of an item's raters who rated each emotion above 0. Binary: at least 0.5."""
    ratings = tables["ratings"].set_index("item")[EMOTIONS]
    shares = ((ratings > 0).groupby("item").sum() / ratings.groupby("item").count()).fillna(0.0)
    return shares >= 0.5 if binary else shares
