"""The hook specifications, one per plugin kind, and the metadata that a plugin may declare."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Protocol

import pluggy

type Kind = Literal[
    "dataset",
    "signal",
    "features",
    "recommender",
    "reranker",
    "metric",
    "groups",
    "choice-model",
    "analysis",
]
type Options = Mapping[str, Any]
type Plugins = Mapping[str, Callable[..., Any]]

#: The name of each kind's hook.
HOOKS: dict[Kind, str] = {}

hookimpl = pluggy.HookimplMarker("benchbox")


def _specify_hook[F: Callable[..., Plugins]](kind: Kind) -> Callable[[F], F]:
    def register(method: F) -> F:
        HOOKS[kind] = method.__name__
        return pluggy.HookspecMarker("benchbox")(method)

    return register


class HookSpecifications(Protocol):
    """Each hook returns functions by public name. Keyword-only parameters are their options."""

    @_specify_hook("dataset")
    def benchbox_datasets(self) -> Plugins:
        """Return functions from a `Path` to a `Dataset`, a frame or an iterator of frames."""

    @_specify_hook("signal")
    def benchbox_signals(self) -> Plugins:
        """Return functions from a `History` to non-negative weights of shape (pairs,)."""

    @_specify_hook("features")
    def benchbox_features(self) -> Plugins:
        """Return functions from `SideTables` to a numeric pandas frame indexed by item id."""

    @_specify_hook("recommender")
    def benchbox_recommenders(self) -> Plugins:
        """Return functions from a `Training`, and optionally `features`, to a `Model`."""

    @_specify_hook("reranker")
    def benchbox_rerankers(self) -> Plugins:
        """Return functions from `Candidates`, and optionally `features` and `groups`, to lists."""

    @_specify_hook("metric")
    def benchbox_metrics(self) -> Plugins:
        """Return functions from a `Ranking` to one value per evaluated user, or one number."""

    @_specify_hook("groups")
    def benchbox_groups(self) -> Plugins:
        """Return functions that assign users or items to groups."""

    @_specify_hook("choice-model")
    def benchbox_choice_models(self) -> Plugins:
        """Return functions from an `Exposure` to the plays of each recommended item."""

    @_specify_hook("analysis")
    def benchbox_analyses(self) -> Plugins:
        """Return functions from a `Study` to `Findings`."""


@dataclass(frozen=True)
class Download:
    """A public file of a data set.

    Attributes
    ----------
    url : str
    checksum : str, optional
        The algorithm and digest, such as `md5:…`.
    """

    url: str
    checksum: str | None = None


@dataclass(frozen=True, kw_only=True)
class about:
    """A decorator that declares what a plugin's signature cannot.

    A trait of type `bool or callable` may be a function of the plugin's options.

    Attributes
    ----------
    citation : str
        Shown by `benchbox list` and in reports.
    bibtex : str
        The citation as a BibTeX entry, for `references.bib`.
    requires_protocol : mapping of str to object, or callable, optional
        Protocol keys and the values that they must have, such as `{"repeats": True}`.
    requires_columns : sequence of str
        The columns that a data set must have, such as "time" for `Training.sequences`.
    search_space : mapping of str to list or mapping, optional
        The values or range of each option that `tune = true` searches.
    requires : mapping of str to str, optional
        Modules that must be importable, each with the command that installs it.
    check : callable, optional
        Takes the options, and returns an error message if their combination is invalid.
    licence, source : str
        A data set's licence, and a sentence on where to obtain it.
    downloads : sequence of Download
    write : callable, optional
        Takes frames of integer user, artist, track and time, and a directory. Writes the frames
        there in this data set's layout.
    uses_weights : bool or callable
        False lets one fit serve every signal.
    uses_seed : bool or callable
        False lets one fit serve every seed, and spares the fits that measure seed variance.
    stops_early : bool or callable
        True if the recommender calls `Training.validate`.
    scores_cold_items : bool, optional
        Whether it can score items without training plays. By default, whether it takes features.
    deterministic : bool
        Whether one seed gives the same recommendations at any thread count.
    memory : callable, optional
        Takes (user count, item count, pair count, options), and returns a fit's minimum bytes.
    memory_advice : str
        An alternative to suggest when `memory` exceeds the machine's.
    device : callable, optional
        Takes the options, and returns the name of the device that a fit would use, such as
        "cpu". Names of GPUs start with "cuda".
    warm_up : callable, optional
        Takes a recommender's options, and fits and returns a tiny model. A second worker calls it
        while new data is prepared, so that functions with `njit(cache=True)` are compiled once.
    lower_is_better : bool
        The direction of a metric.
    omits_users : bool
        Whether a metric may return NaN for a user, to leave that user out of its mean.
    """

    citation: str = ""
    bibtex: str = ""
    requires: Mapping[str, str] | None = None
    check: Callable[[Options], str | None] | None = None
    requires_protocol: Options | Callable[[Options], Options] | None = None
    requires_columns: Sequence[str] = ()
    search_space: Options | None = None

    licence: str = ""
    source: str = ""
    downloads: Sequence[Download] = ()
    write: Callable[[Iterable[Any], Path], None] | None = None

    uses_weights: bool | Callable[[Options], bool] = True
    uses_seed: bool | Callable[[Options], bool] = True
    stops_early: bool | Callable[[Options], bool] = False
    scores_cold_items: bool | None = None
    deterministic: bool = True
    memory: Callable[[int, int, int, Options], int] | None = None
    memory_advice: str = ""
    device: Callable[[Options], str] | None = None
    warm_up: Callable[[Options], object] | None = None

    lower_is_better: bool = False
    omits_users: bool = False

    def __call__[F: Callable[..., Any]](self, function: F) -> F:
        vars(function)["benchbox_about"] = self
        return function
