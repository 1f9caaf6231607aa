"""The contract check of a groups plugin."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from benchbox.contracts.groups import GroupData
from benchbox.contracts.samples import create_sample_pairs
from benchbox.errors import ExperimentError
from benchbox.registry.plugin import Plugin
from benchbox.tasks.groupings import validate_grouping

SIZES = {"tiny": (1, 1), "small": (3, 4), "ordinary": (40, 30)}


def create_sample_group_data(users: int, items: int) -> GroupData:
    """Return random training pairs. The ids are the indices, as text."""
    return GroupData(
        training=create_sample_pairs(users, items).astype(np.bool_),
        user_ids=tuple(map(str, range(users))),
        item_ids=tuple(map(str, range(items))),
    )


def create_groups_cases(
    plugin: Plugin, groups: Callable[..., Any]
) -> Iterator[tuple[str, Callable[[], Any]]]:
    def run_case(users: int, items: int) -> Any:
        data = create_sample_group_data(users, items)
        grouping = validate_grouping(groups(data), (users, items))
        if (data.training != create_sample_group_data(users, items).training).nnz:
            raise ExperimentError("it changed its input")
        return vars(grouping)

    return ((name, partial(run_case, *size)) for name, size in SIZES.items())
