"""Recommenders that score items from the plays before each query."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Annotated, Literal

from pydantic import Field, PositiveFloat, PositiveInt

from benchbox import Model, SequentialModel, Training, about
from benchbox_builtin.references import get_bibtex

type Component = Literal["base-level", "spreading", "valuation"]
type Weighting = Literal["sknn", "v-sknn", "stan"]

#: These recommend only items that the user has played, so masking would leave their lists empty.
REPEAT = about(
    requires_protocol={"repeats": True, "mask_seen": False},
    requires_columns=["time"],
    uses_weights=False,
    uses_seed=False,
)
NEXT_ITEM = about(
    citation="Ludewig and Jannach, Evaluation of Session-Based Recommendation Algorithms, 2018",
    bibtex=get_bibtex("ludewig2018"),
    requires_protocol={"task": "next-item"},
    uses_weights=False,
    uses_seed=False,
)


@replace(REPEAT, search_space={"half_life": {"low": 0.1, "high": 1000.0, "log": True}})
def fit_personal_top(training: Training, *, half_life: PositiveFloat | None = None) -> Model:
    """A user's own items by play count. A play's weight halves every `half_life` days."""
    from benchbox_builtin.recommenders.sequential.repeats import score_play_counts

    return SequentialModel(partial(score_play_counts, half_life=half_life))


@REPEAT
def fit_most_recent(training: Training) -> Model:
    """A user's own items, the most recently played first."""
    from benchbox_builtin.recommenders.sequential.repeats import score_recency

    return SequentialModel(score_recency)


@replace(
    REPEAT,
    citation="Reiter-Haas et al., Predicting Music Relistening Behavior Using the ACT-R "
    "Framework, 2021",
    bibtex=get_bibtex("reiterhaas2021"),
    search_space={
        "decay": {"low": 0.1, "high": 2.0},
        "window": {"low": 1.0, "high": 1000.0, "log": True},
    },
)
def fit_act_r(
    training: Training,
    *,
    components: Annotated[tuple[Component, ...], Field(min_length=1)] = (
        "base-level",
        "spreading",
        "valuation",
    ),
    decay: Annotated[float, Field(ge=0, le=20)] = 0.5,
    window: PositiveFloat | None = None,
) -> Model:
    """A user's own items by memory activation, over the last `window` days or all plays."""
    from benchbox_builtin.recommenders.sequential.repeats import score_activations

    return SequentialModel(
        partial(score_activations, components=components, decay=decay, window=window)
    )


@NEXT_ITEM
def fit_markov(training: Training) -> Model:
    """The probability that an item directly follows the last item within a session."""
    from benchbox_builtin.recommenders.sequential.rules import compute_transitions

    transitions = compute_transitions(training.sequences)
    return SequentialModel(lambda contexts: transitions[contexts.last_items], max_length=1)


@replace(
    NEXT_ITEM, search_space={"max_distance": {"low": 1, "high": 30, "log": True}, "k": [20, 100]}
)
def fit_sequential_rules(
    training: Training, *, max_distance: PositiveInt = 10, k: PositiveInt = 20
) -> Model:
    """The sum of 1 / distance from the last item to later items of its sessions; k per item."""
    from benchbox_builtin.recommenders.sequential.rules import compute_rules

    rules = compute_rules(training.sequences, max_distance, k)
    return SequentialModel(lambda contexts: rules[contexts.last_items], max_length=1)


@replace(
    NEXT_ITEM,
    citation=f"{NEXT_ITEM.citation}; Garg et al., Sequence and Time Aware Neighborhood for "
    "Session-Based Recommendations: STAN, 2019",
    bibtex=get_bibtex("ludewig2018", "garg2019"),
    search_space={
        "weighting": ["sknn", "v-sknn", "stan"],
        "k": {"low": 10, "high": 1000, "log": True},
        "sample_size": [1000, 2500, 5000],
        "age_decay": [5.0, 50.0, 500.0],
    },
)
def fit_session_knn(
    training: Training,
    *,
    weighting: Weighting = "sknn",
    k: PositiveInt = 100,
    sample_size: PositiveInt = 1000,
    similarity: Literal["cosine", "jaccard"] = "cosine",
    position_decay: PositiveFloat = 1.02,
    age_decay: PositiveFloat = 5.0,
    distance_decay: PositiveFloat = 2.05,
) -> Model:
    """The items of the k sessions most like the current one, among the latest `sample_size`.

    `similarity` is for "sknn", and the three decays are for "stan".
    """
    from benchbox_builtin.recommenders.sequential import session_knn

    index = training.memoize("sessions", lambda: session_knn.index_sessions(training.sequences))
    method = similarity if weighting == "sknn" else weighting
    decays = position_decay, age_decay, distance_decay
    score = session_knn.create_scorer(index, method, k, sample_size, decays)
    return SequentialModel(score, session_only=True)


RECOMMENDERS: dict[str, Callable[..., Model]] = {
    "personal-top": fit_personal_top,
    "most-recent": fit_most_recent,
    "act-r": fit_act_r,
    "markov": fit_markov,
    "sequential-rules": fit_sequential_rules,
    "session-knn": fit_session_knn,
}
