"""Each re-ranker's formula, for one user, in plain Python."""

import math

import numpy as np
from scipy.spatial.distance import jensenshannon
from scipy.stats import entropy


def scale_scores(scores):
    width = max(scores, default=0) - min(scores, default=0)
    return [(score - min(scores)) / width if width else 0.0 for score in scores]


def select_greedily(items, scores, k, compute_objective):
    """`compute_objective` takes the selected items, a candidate and its scaled score."""
    remaining, selected = dict(zip(items, scale_scores(scores), strict=True)), []
    while remaining and len(selected) < k:
        values = {item: compute_objective(selected, item, s) for item, s in remaining.items()}
        selected.append(next(i for i in values if values[i] > max(values.values()) - 1e-11))
        del remaining[selected[-1]]
    return selected


def compute_cosine(first, second):
    length = np.linalg.norm(first) * np.linalg.norm(second)
    return first @ second / length if length else 0.0


def compute_divergence(profile, listed, features, divergence):
    def average(items):
        rows = [features[item] / features[item].sum() for item in items if features[item].any()]
        return np.mean(rows, axis=0) if rows else None

    p, q = average(profile), average(listed)
    if p is None:
        return math.nan
    if q is None:
        return math.log(100) if divergence == "kl" else 1.0
    if divergence == "kl":
        return entropy(p, 0.99 * q + 0.01 * p)
    with np.errstate(invalid="ignore"):  # the distance is the root of a rounded divergence
        return np.nan_to_num(jensenshannon(p, q, base=2)) ** 2


def rerank_mmr(items, scores, k, vectors, strength):
    def compute_objective(selected, item, score):
        if not selected:
            return score
        similarity = max(compute_cosine(vectors[item], vectors[other]) for other in selected)
        return (1 - strength) * score - strength * similarity

    return select_greedily(items, scores, k, compute_objective)


def rerank_xquad(items, scores, k, profile, classes, strength, smooth):
    def get_share(members, item):
        return sum(classes[other] == classes[item] for other in members) / max(1, len(members))

    def compute_objective(selected, item, score):
        covered = get_share(selected, item) if smooth else get_share(selected, item) > 0
        return (1 - strength) * score + strength * get_share(profile, item) * (1 - covered)

    return select_greedily(items, scores, k, compute_objective)


def rerank_calibrated(items, scores, k, profile, features, strength, divergence):
    def compute_objective(selected, item, score):
        value = compute_divergence(profile, [*selected, item], features, divergence)
        return score if math.isnan(value) else (1 - strength) * score - strength * value

    return select_greedily(items, scores, k, compute_objective)


def rerank_fair(items, is_protected, minimums):
    remaining, selected = list(items), []
    for minimum in minimums[: len(items)]:
        protected = [item for item in remaining if is_protected[item]]
        is_due = sum(is_protected[item] for item in selected) < minimum
        selected.append(protected[0] if is_due and protected else remaining[0])
        remaining.remove(selected[-1])
    return selected


def rerank_with_penalty(items, k, is_penalized, strength):
    return sorted(items, key=lambda item: items.index(item) + strength * is_penalized[item])[:k]


def rerank_fairrec(rows, k, item_count, strength):
    """Unlike the others, this takes all users' candidates."""
    copies = [math.floor(strength * len(rows) * k / item_count)] * item_count
    lists = [[] for _ in rows]
    for items, selected in list(zip(rows, lists, strict=True)) * k:
        options = {item for item in range(item_count) if copies[item] and item not in selected}
        if not options:
            break
        for item in [item for item in items if item in options][:1]:
            selected.append(item)
            copies[item] -= 1
    return [
        sorted((selected + [i for i in items if i not in selected])[:k], key=items.index)
        for items, selected in zip(rows, lists, strict=True)
    ]
