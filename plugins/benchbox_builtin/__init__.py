"""The plugins that come with benchbox. They load through an entry point, like anyone's."""

from collections.abc import Callable, Mapping
from typing import Any

from benchbox import hookimpl
from benchbox_builtin.analyses import ANALYSES
from benchbox_builtin.choice_models import CHOICE_MODELS
from benchbox_builtin.datasets import DATASETS
from benchbox_builtin.features import FEATURES
from benchbox_builtin.groups import GROUPS
from benchbox_builtin.metrics import METRICS
from benchbox_builtin.recommenders import RECOMMENDERS
from benchbox_builtin.rerankers import RERANKERS
from benchbox_builtin.signals import SIGNALS

type Plugins = Mapping[str, Callable[..., Any]]


@hookimpl
def benchbox_datasets() -> Plugins:
    return DATASETS


@hookimpl
def benchbox_signals() -> Plugins:
    return SIGNALS


@hookimpl
def benchbox_features() -> Plugins:
    return FEATURES


@hookimpl
def benchbox_recommenders() -> Plugins:
    return RECOMMENDERS


@hookimpl
def benchbox_rerankers() -> Plugins:
    return RERANKERS


@hookimpl
def benchbox_groups() -> Plugins:
    return GROUPS


@hookimpl
def benchbox_metrics() -> Plugins:
    return METRICS


@hookimpl
def benchbox_choice_models() -> Plugins:
    return CHOICE_MODELS


@hookimpl
def benchbox_analyses() -> Plugins:
    return ANALYSES
