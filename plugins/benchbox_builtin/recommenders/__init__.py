"""Recommenders, by public name."""

from collections.abc import Callable

from benchbox import Model
from benchbox_builtin.recommenders import (
    als,
    baselines,
    bpr,
    external,
    linear,
    neighbors,
    recbole,
    sequential,
)

RECOMMENDERS: dict[str, Callable[..., Model]] = {
    **als.RECOMMENDERS,
    **baselines.RECOMMENDERS,
    "lists": external.load_recommendations,
    **recbole.RECOMMENDERS,
    **bpr.RECOMMENDERS,
    **linear.RECOMMENDERS,
    **neighbors.RECOMMENDERS,
    **sequential.RECOMMENDERS,
}
