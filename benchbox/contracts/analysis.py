"""The input and output of an analysis."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from benchbox.contracts.dataset import SideTables

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

#: Tables and figures by caption.
type Findings = Mapping[str, pd.DataFrame | Figure]


@dataclass(frozen=True, kw_only=True)
class Study:
    """The signals and features that an `[[analysis]]` block names, for one data set.

    Attributes
    ----------
    signals : pandas.DataFrame of shape (training pairs, 2 + signals)
        The columns `user` and `item`, and one column per signal label.
    features : mapping of str to pandas.DataFrame of shape (items, features)
        By label. All frames have the same rows: the items that all of them describe.
    tables : SideTables
    """

    signals: pd.DataFrame
    features: Mapping[str, pd.DataFrame]
    tables: SideTables
