"""Beyond accuracy: which items get listed."""

import numpy as np
from numpy.typing import NDArray

from benchbox import Ranking, about


def compute_coverage(ranking: Ranking) -> float:
    """The share of the catalogue in the lists of all kept users."""
    return int(np.count_nonzero(ranking.exposure)) / len(ranking.exposure)


@about(lower_is_better=True)
def compute_gini(ranking: Ranking) -> float | None:
    """Inequality of how often catalogue items are listed, zeros included, divisor N."""
    listed, size = np.sort(ranking.exposure[ranking.exposure > 0]), len(ranking.exposure)
    if not len(listed):
        return None
    ranks = np.arange(size - len(listed), size) + 1.0
    return float(((2 * ranks - size - 1) * listed).sum() / (size * listed.sum()))


def compute_entropy(ranking: Ranking) -> float | None:
    """Shannon entropy of how often items are listed, in nats."""
    listed = ranking.exposure[ranking.exposure > 0]
    shares = listed / listed.sum()
    return float((shares * np.log(1 / shares)).sum()) if len(listed) else None


@about(lower_is_better=True)
def compute_mean_popularity(ranking: Ranking) -> float | None:
    """The mean number of training listeners of the listed items."""
    listed = ranking.lists[ranking.lists >= 0]
    return float(ranking.popularity[listed].mean()) if len(listed) else None


def compute_emotion_match(ranking: Ranking, *, features: str = "tags") -> NDArray[np.float64]:
    """Cosine between the summed features of a user's list and of their training items."""
    profiles = ranking.features(features).to_numpy()
    listed = np.vstack([profiles, np.zeros(profiles.shape[1])])  # padding, -1, takes the last row
    recommended = sum(listed[column] for column in ranking.items.T)
    played = ranking.training @ profiles
    lengths = np.linalg.norm(recommended, axis=1) * np.linalg.norm(played, axis=1)
    return np.asarray((recommended * played).sum(axis=1) / np.where(lengths > 0, lengths, 1))
