"""The signals' distributions and correlations, as in the engagement paper."""

from itertools import combinations, cycle
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import NonNegativeInt, PositiveInt

from benchbox import Findings, InputError, Study, about
from benchbox_builtin.references import get_bibtex
from benchbox_builtin.signals import FERRARO

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MIN_LISTENERS, MAX_POINTS, POPULAR_ITEM_COUNT = 3, 5_000, 10


@about(citation=FERRARO, bibtex=get_bibtex("ferraro2020"))
def correlate_signals(
    study: Study, *, items: PositiveInt = 1000, seed: NonNegativeInt = 1
) -> Findings:
    """For random items, the Pearson correlation of each pair of signals across listeners."""
    import pandas as pd

    pairs, listeners = _pair_signals(study), study.signals["item"].value_counts().sort_index()
    eligible = listeners.index[listeners >= MIN_LISTENERS]
    sampled = eligible[np.random.default_rng(seed).permutation(len(eligible))[:items]]
    sample = study.signals[study.signals["item"].isin(sampled)]
    values = sample.drop(columns=["user", "item"]).astype(float)
    centred = values - values.groupby(sample["item"]).transform("mean")
    squares = (centred**2).groupby(sample["item"]).sum()

    figure, panels = _create_panels(len(pairs), 1.05, sharex=True, sharey=True)
    rows = []
    for axes, (first, second) in zip(panels, pairs, strict=True):
        scale = np.sqrt(squares[first] * squares[second])
        r = ((centred[first] * centred[second]).groupby(sample["item"]).sum() / scale)[scale > 1e-9]
        axes.hist(r.clip(-1, 1), bins=20, range=(-1, 1), edgecolor="white", linewidth=0.4)
        axes.set(title=f"{first} and {second}", ylabel="items")
        rows.append((f"{first} and {second}", len(r), len(sampled) - len(r), r.mean(), r.median()))
    panels[-1].set(xlabel="Pearson correlation", xticks=[-1, -0.5, 0, 0.5, 1])
    return {
        f"Correlations across the listeners of each of {len(sampled):,} random items": figure,
        "An item on which a signal is constant has no correlation.": pd.DataFrame(
            rows, columns=["signals", "items", "constant", "mean", "median"]
        ),
    }


@about(citation=FERRARO, bibtex=get_bibtex("ferraro2020"))
def draw_signal_scatter(study: Study, *, items: list[str] | None = None) -> Findings:
    """A scatter plot per pair of signals, with the listeners of `items` overlaid.

    By default, the two items with the closest listener counts among the 10 most popular.
    """
    pairs = _pair_signals(study)
    if not items:
        counts = study.signals["item"].value_counts()[:POPULAR_ITEM_COUNT]
        counts = counts[counts > 0]
        start = int(np.diff(np.log(counts.to_numpy())).argmax()) if len(counts) > 1 else 0
        items = list(counts.index[start : start + 2])
    figure, panels = _create_panels(len(pairs), 1.6)
    for item, marker in zip(items, cycle("o^sD")):
        listeners = study.signals[study.signals["item"] == item]
        if listeners.empty:
            raise InputError(f"signal-scatter: no item {item!r} has training plays.")
        label = f"item {item:.24} ({len(listeners):,} listeners)"
        points = listeners.sample(min(MAX_POINTS, len(listeners)), random_state=0)
        for axes, (first, second) in zip(panels, pairs, strict=True):
            axes.scatter(points[first], points[second], 9, marker=marker, alpha=0.6, label=label)
            axes.set(xlabel=first, ylabel=second)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center")
    return {f"Signals against each other, for up to {MAX_POINTS:,} listeners per item": figure}


@about(citation=FERRARO, bibtex=get_bibtex("ferraro2020"))
def describe_signal_distribution(study: Study) -> Findings:
    """The distribution of each signal's values over the training pairs."""
    import pandas as pd

    if not (signals := _get_signal_names(study)):
        raise InputError('signal-distribution needs a signal: signal = ["playcounts"].')
    figure, (axes,) = _create_panels(1, 2.2)
    rows = []
    for signal, line_style in zip(signals, cycle(["-", "--", ":", "-."])):
        weights = study.signals[signal].to_numpy()
        values, counts = np.unique(weights, return_counts=True)
        cumulative = counts.cumsum() / len(weights)
        survival = 1 - cumulative + counts / len(weights)
        axes.step(values[values > 0], survival[values > 0], ls=line_style, label=signal)
        quantiles = values[np.searchsorted(cumulative, [0.5, 0.9, 0.99])].astype(float)
        rows.append((signal, weights.mean(dtype=float), *quantiles, float(values[-1])))
    axes.set(xscale="log", yscale="log", xlabel="value", ylabel="share of pairs ≥ value")
    for axis in axes.xaxis, axes.yaxis:
        axis.set_major_formatter("{x:g}")
        axis.set_minor_formatter("")
    axes.legend()
    columns = ["signal", "mean", "median", "90%", "99%", "maximum"]
    return {
        f"The signals' distributions over {len(study.signals):,} training pairs": figure,
        "Means and quantiles over the training pairs": pd.DataFrame(rows, columns=columns),
    }


def _get_signal_names(study: Study) -> list[str]:
    return [name for name in study.signals.columns if name not in {"user", "item"}]


def _pair_signals(study: Study) -> list[tuple[str, str]]:
    if len(signals := _get_signal_names(study)) < 2:
        raise InputError(
            'this analysis needs two or more signals: signal = ["playcounts", "daycounts"].'
        )
    return list(combinations(signals, 2))


def _create_panels(count: int, height: float, **sharing: Any) -> tuple[Figure, Any]:
    """Return a figure of the default width, with `count` stacked panels of `height` inches."""
    from matplotlib.figure import Figure

    figure = Figure(layout="constrained")
    figure.set_figheight(count * height + 0.3)
    return figure, figure.subplots(count, squeeze=False, **sharing)[:, 0]
