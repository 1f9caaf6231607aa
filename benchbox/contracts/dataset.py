"""What a dataset plugin returns, and the part of it that features plugins receive."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from benchbox.errors import MissingColumnError

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl

type Item = Literal["artist", "track", "item"]
type Batch = pl.DataFrame | pd.DataFrame | SetAside


@dataclass(frozen=True)
class SetAside:
    """Rows that a reader dropped. The report counts them by reason.

    Attributes:
        reason (str): A noun phrase, such as "plays under 30 seconds".
        rows (int): The number of dropped rows.
    """

    reason: str
    rows: int


@dataclass(frozen=True, kw_only=True)
class Dataset:
    """A log and its side tables. Construction must be cheap: `events` does the reading.

    Attributes:
        events (Callable[[], Iterable[DataFrame | SetAside]]): Streams polars or pandas frames of
            shape (plays, columns). Ids are text or integers, `time` is Unix seconds or datetimes,
            `count` is an integer and `rating` a finite number.
        columns (Collection[str]): `user`, and some of `artist`, `track`, `item`, `time`, `count`,
            `rating` and `session`.
        files (Sequence[Path] | None): The files whose content is hashed for the cache. None means
            all files in the data set's directory.
        track_ids (bool): True if `track` alone identifies a track. Otherwise it is a title, which
            is unique within its artist.
        tables (Mapping[str, Callable[[str], pandas.DataFrame]]): Side tables by name. Each function
            receives the protocol's item type, and returns a frame with an `item` column of ids.
        simulated (bool): Whether reports label the results as simulated.
        advise (Callable[[str], str] | None): Given a needed column that `columns` lacks, returns
            the sentences that end the error message.
    """

    events: Callable[[], Iterable[Batch]]
    columns: Collection[str]
    files: Sequence[Path] | None = None
    track_ids: bool = False
    tables: Mapping[str, Callable[[Item], pd.DataFrame]] = field(default_factory=dict)
    simulated: bool = False
    advise: Callable[[str], str] | None = None


class SideTables(Mapping[str, "pd.DataFrame"]):
    """A data set's side tables by name, without its events, so that features cannot leak plays.

    Each lookup returns a copy of a pandas frame that has an `item` column of ids.

    Args:
        tables (Mapping[str, Callable[[str], pandas.DataFrame]]): The function that loads a table.
        item (str): The protocol's item type, which is also available as the attribute `item`.
    """

    def __init__(self, tables: Mapping[str, Callable[[Item], pd.DataFrame]], item: Item) -> None:
        self._tables = tables
        self._loaded: dict[str, pd.DataFrame] = {}
        self.item = item

    def __getitem__(self, name: str) -> pd.DataFrame:
        if name not in self._tables:
            raise MissingColumnError(f"the data set has no {name!r} table")
        if name not in self._loaded:
            self._loaded[name] = self._tables[name](self.item)
        return self._loaded[name].copy()

    def __contains__(self, name: object) -> bool:
        return name in self._tables

    def __iter__(self) -> Iterator[str]:
        return iter(self._tables)

    def __len__(self) -> int:
        return len(self._tables)
