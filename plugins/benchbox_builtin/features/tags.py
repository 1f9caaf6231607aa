"""Emotion profiles from listeners' tags."""

from typing import TYPE_CHECKING

from benchbox import SideTables, about, warn
from benchbox_builtin.emotions import EMOTIONS, MOSCATI
from benchbox_builtin.lexicons import Lexicon, match_tags
from benchbox_builtin.references import get_bibtex

if TYPE_CHECKING:
    import pandas as pd


@about(citation=MOSCATI, bibtex=get_bibtex("moscati2024"))
def compute_tag_profiles(
    tables: SideTables, *, binary: bool = True, lexicon: Lexicon = "model-labelled"
) -> pd.DataFrame:
    """For each emotion, the weight of the tags that contain one of its terms, scaled to sum to 100.

    Binary: whether that is above 0. `lexicon` is "model-labelled", "paper" (the paper's example
    terms) or a table of emotion and term.
    """
    import pandas as pd

    table = tables["tags"]
    matched = table.merge(match_tags(table["tag"], lexicon), on="tag")
    weights = matched.groupby(["item", "emotion"])["weight"].sum().unstack()
    items = pd.Index(table["item"].unique()).sort_values()
    weights = weights.reindex(index=items, columns=EMOTIONS).astype(float).fillna(0.0)
    counts = ", ".join(f"{emotion} {count:,}" for emotion, count in (weights > 0).sum().items())
    warn(f"tags: of {len(items):,} tagged items, each emotion matched: {counts}.")
    return weights > 0 if binary else weights.div(weights.sum(axis=1), axis=0).fillna(0.0) * 100
