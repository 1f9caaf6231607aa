"""Agreement between emotion profiles. The first profile is compared with each of the others."""

import warnings
from itertools import cycle
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import PositiveInt

from benchbox import Findings, InputError, Study, about
from benchbox_builtin.emotions import EMOTIONS, MOSCATI
from benchbox_builtin.lexicons import Lexicon, match_tags
from benchbox_builtin.references import get_bibtex

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


@about(citation=MOSCATI, bibtex=get_bibtex("moscati2024"))
def compute_emotion_agreement(study: Study) -> Findings:
    """For binary profiles: each emotion's frequency, Kendall's τ between those, and Cohen's κ."""
    import pandas as pd
    from scipy.stats import kendalltau

    pairs = _pair_profiles(study)
    if not all(frame.isin([0, 1]).all(axis=None) for frame in study.features.values()):
        raise InputError("emotion-agreement needs binary profiles.")
    frequencies = pd.DataFrame({label: frame.mean() for label, frame in study.features.items()})
    findings: dict[str, Any] = {
        "Frequency of each emotion; a dashed line is a profile's mean": _draw_frequencies(
            frequencies
        )
    }
    if pairs:
        item_count = len(next(iter(study.features.values())))
        taus = [
            (label, item_count, *kendalltau(a.mean(), b.mean())) for label, (a, b) in pairs.items()
        ]
        kappas = {
            label: [
                *map(compute_kappa, a.to_numpy().T, b.to_numpy().T, strict=True),
                compute_kappa(a.to_numpy(), b.to_numpy()),
            ]
            for label, (a, b) in pairs.items()
        }
        findings["Kendall's τ between the emotions' frequencies"] = pd.DataFrame(
            taus, columns=["profiles", "items", "τ", "p"]
        )
        findings["Cohen's κ"] = pd.DataFrame(
            kappas, pd.Index([*frequencies.index, "overall"], name="emotion")
        ).assign(items=item_count)
    return findings


@about(citation=MOSCATI, bibtex=get_bibtex("moscati2024"))
def correlate_emotion_ranks(study: Study) -> Findings:
    """For graded profiles: Kendall's τ-b for each item, averaged, with a t-test against 0."""
    import pandas as pd
    from scipy.stats import ttest_1samp

    if not (pairs := _pair_profiles(study)):
        raise InputError("emotion-ranks needs two or more profiles.")
    rows = []
    for label, (first, second) in pairs.items():
        taus = pd.Series(compute_row_taus(first.to_numpy(), second.to_numpy())).dropna()
        with warnings.catch_warnings(action="ignore"):  # too few items give NaN, which is shown
            test = ttest_1samp(taus, 0)
        rows.append(
            (label, len(first), len(first) - len(taus), taus.mean(), test.statistic, test.pvalue)
        )
    caption = "Kendall's τ-b per item, excluding items with a constant profile"
    return {
        caption: pd.DataFrame(rows, columns=["profiles", "items", "excluded", "mean τ", "t", "p"])
    }


def count_tag_matches(
    study: Study, *, lexicon: Lexicon = "model-labelled", most: PositiveInt | None = None
) -> Findings:
    """The number of items that each emotion matched, and its tags; at most `most` per emotion."""
    tags = study.tables["tags"]
    matched = tags.merge(match_tags(tags["tag"], lexicon), on="tag")
    totals = matched.groupby("emotion").agg(items=("item", "nunique"), tags=("tag", "nunique"))
    counts = matched.groupby(["emotion", "tag"])["item"].nunique().rename("items").reset_index()
    counts = counts.sort_values(["emotion", "items", "tag"], ascending=[True, False, True])
    name = lexicon.name if isinstance(lexicon, Path) else lexicon
    total_caption = f"Matches among {tags['item'].nunique():,} tagged items (lexicon: {name})"
    caption = f"The {most} most frequent tags per emotion" if most else "Matched tags per emotion"
    return {
        total_caption: totals.reindex(EMOTIONS, fill_value=0),
        caption: counts.groupby("emotion").head(most) if most else counts,
    }


def compute_kappa(first: NDArray[Any], second: NDArray[Any]) -> float:
    """Return Cohen's κ of two binary arrays, or NaN if both are constant and equal."""
    expected = first.mean() * second.mean() + (1 - first.mean()) * (1 - second.mean())
    return float(((first == second).mean() - expected) / (1 - expected)) if expected < 1 else np.nan


def compute_row_taus(first: NDArray[Any], second: NDArray[Any]) -> NDArray[np.float64]:
    """Return Kendall's τ-b per pair of rows, or NaN where either row is constant.

    `scipy.stats.kendalltau(axis=1)` gives the same values, but loops over the rows in Python.
    """
    left, right = np.triu_indices(first.shape[1], 1)
    a, b = (np.sign(rows[:, left] - rows[:, right]) for rows in (first, second))
    scale = np.sqrt(np.abs(a).sum(axis=1) * np.abs(b).sum(axis=1))
    return np.asarray((a * b).sum(axis=1) / np.where(scale > 0, scale, np.nan))


def _pair_profiles(study: Study) -> dict[str, tuple[pd.DataFrame, pd.DataFrame]]:
    if not study.features:
        raise InputError('this analysis needs profiles: features = ["tags", "emma-frequency"].')
    (name, first), *others = study.features.items()
    if first.empty or any(set(second.columns) != set(first.columns) for _, second in others):
        raise InputError("the profiles must have the same columns, and some items in common.")
    return {f"{name} vs {label}": (first, second[first.columns]) for label, second in others}


def _draw_frequencies(frequencies: pd.DataFrame) -> Figure:
    from matplotlib.figure import Figure

    figure = Figure(layout="constrained")
    figure.set_figheight(3)
    axes, height = figure.subplots(), 0.8 / frequencies.shape[1]
    positions = np.arange(len(frequencies))
    styles = zip(frequencies, cycle(["#0072B2", "#E69F00", "#999999"]), cycle(["", "////", "..."]))
    for index, (label, colour, hatch) in enumerate(styles):
        centres = positions - 0.4 + (index + 0.5) * height
        values = frequencies[label]
        axes.barh(centres, values, height, label=label, fc=colour, hatch=hatch, ec="0.2", lw=0.4)
        axes.axvline(values.mean(), color=colour, dashes=(2 + 3 * index, 2), lw=1.2)
    axes.set_yticks(positions, [name.replace("_", " ") for name in frequencies.index])
    axes.set(xlabel="share of items", ylim=(len(positions) - 0.5, -0.5))
    figure.legend(loc="outside upper center", ncols=2)
    return figure
