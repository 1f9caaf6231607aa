"""The contract check of a re-ranker."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from benchbox.contracts.arrays import make_read_only
from benchbox.contracts.groups import Grouping
from benchbox.contracts.reranking import Candidates
from benchbox.contracts.samples import create_sample_features
from benchbox.errors import ExperimentError
from benchbox.registry.plugin import Plugin
from benchbox.tasks.reranking import validate_lists
from benchbox.testing.groups import SIZES, create_sample_group_data

GROUP_NAMES = "head", "mid", "tail"


def create_sample_candidates(users: int, items: int, count: int = 12, k: int = 5) -> Candidates:
    """Return up to `count` random candidates per user. Every third user has fewer, or none."""
    data, generator = create_sample_group_data(users, items), np.random.default_rng(0)
    lists, width = np.full((users, max(count, k)), -1, np.int32), min(count, items)
    lists[:, :width] = generator.random((users, items)).argsort(axis=1)[:, :width]
    for user in range(2, users, 3):
        lists[user, user // 3 :] = -1
    scores = -np.sort(generator.normal(size=lists.shape), axis=1)
    return Candidates(
        items=make_read_only(lists),
        scores=make_read_only(np.where(lists < 0, -np.inf, scores)),
        k=k,
        users=np.arange(users),
        is_rankable=np.ones(items, bool),
        **vars(data),
    )


def create_reranker_cases(
    plugin: Plugin, reranker: Callable[..., Any]
) -> Iterator[tuple[str, Callable[[], Any]]]:
    def run_case(users: int, items: int, count: int = 12) -> Any:
        candidates = create_sample_candidates(users, items, count)
        samples = {
            "features": create_sample_features(items),
            "groups": Grouping("items", GROUP_NAMES, make_read_only(np.arange(items) % 3)),
        }
        required = (kind for kind, p in plugin.input_parameters.items() if p.default is p.empty)
        result = reranker(candidates, **{kind: samples[kind] for kind in required})
        if (candidates.training != create_sample_group_data(users, items).training).nnz:
            raise ExperimentError("it changed its input")
        return validate_lists(result, candidates).items

    yield "empty", partial(run_case, 3, 4, 0)
    yield from ((name, partial(run_case, *size)) for name, size in SIZES.items())
