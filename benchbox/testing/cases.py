"""The inputs that each kind of plugin is checked on."""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchbox.contracts.analysis import Study
from benchbox.contracts.choices import Exposure
from benchbox.contracts.dataset import SetAside, SideTables
from benchbox.contracts.history import isolate_users
from benchbox.contracts.hooks import Kind
from benchbox.contracts.samples import (
    create_sample_features,
    create_sample_pairs,
    sample_history,
    sample_ranking,
)
from benchbox.contracts.training import Training
from benchbox.errors import InputError, MissingData
from benchbox.evaluation.evaluator import validate_metric_values
from benchbox.ranking.top_k import select_top_k
from benchbox.readers.frames import coerce_dataset, validate_event_stream
from benchbox.registry.discovery import Registry
from benchbox.registry.plugin import Plugin
from benchbox.schemas.suite import SIMULATED_DATASET
from benchbox.splitting.weights import validate_weights
from benchbox.tasks.analyses import validate_findings
from benchbox.tasks.features import validate_features
from benchbox.tasks.simulation import validate_choices
from benchbox.testing.groups import create_groups_cases
from benchbox.testing.rerankers import create_reranker_cases
from benchbox.testing.sequences import bind_sample_model, create_sample_sequences

type PluginFunction = Callable[..., Any]
type Cases = Iterator[tuple[str, Callable[[], Any]]]

SIZES = {"tiny": (1, 1), "small": (3, 4), "ordinary": (40, 30)}


class NotChecked(Exception):
    """A plugin needs an option, a library or data that is not available."""


def _create_signal_cases(plugin: Plugin, signal: PluginFunction) -> Cases:
    def run_case(users: int, items: int) -> Any:
        history = sample_history(users, items)
        return validate_weights(signal, history, isolate_users(history))

    return ((name, partial(run_case, *size)) for name, size in ({"empty": (0, 0)} | SIZES).items())


def _create_metric_cases(plugin: Plugin, metric: PluginFunction) -> Cases:
    def run_case(users: int, items: int, listed: int) -> Any:
        ranking = sample_ranking(users, items, listed)
        return validate_metric_values(metric(ranking), ranking, plugin.about.omits_users)

    yield "empty", partial(run_case, 3, 4, 0)
    yield from ((name, partial(run_case, *size, min(5, size[1]))) for name, size in SIZES.items())


def _create_recommender_cases(plugin: Plugin, recommender: PluginFunction) -> Cases:
    def run_case(users: int, items: int, is_empty: bool = False) -> Any:
        seen = create_sample_pairs(users, items)
        weights = seen * np.float32(not is_empty)
        weights.eliminate_zeros()
        training = Training(
            weights=weights.copy(),
            user_ids=list(map(str, range(users))),
            item_ids=list(map(str, range(items))),
            validate=lambda model, sample=None: float(
                select_top_k(bind_sample_model(model, users, items), seen.astype(np.bool_), 1).size
                > 0
            ),
            _load_sequences=partial(create_sample_sequences, users, items),
        )
        features = [create_sample_features(items)] if plugin.features_parameter else []
        model = bind_sample_model(recommender(training, *features), users, items)
        lists = select_top_k(model, seen.astype(np.bool_), 5)
        changed = not np.array_equal(training.weights.toarray(), weights.toarray())
        if changed or not all(each.equals(create_sample_features(items)) for each in features):
            raise InputError("it changed its input")
        return lists

    yield "empty", partial(run_case, 3, 4, True)
    yield from ((name, partial(run_case, *size)) for name, size in SIZES.items())


def _create_dataset_cases(plugin: Plugin, dataset: PluginFunction) -> Cases:
    def run_case() -> Any:
        with tempfile.TemporaryDirectory() as directory:
            if plugin.about.write:
                plugin.about.write(_simulate_dataset().events(), Path(directory))
            try:
                stream = validate_event_stream(
                    coerce_dataset(dataset(Path(directory))), plugin.name
                )
                return [
                    part if isinstance(part, SetAside) else part.hash_rows().to_numpy()
                    for part in stream
                ]
            except MissingData, FileNotFoundError:
                raise NotChecked("its files are absent") from None

    yield "ordinary", run_case


def _create_features_cases(plugin: Plugin, features: PluginFunction) -> Cases:
    def run_case(artists: int) -> Any:
        return validate_features(
            features(
                SideTables(_simulate_dataset(artists).tables, "artist"),
                *[create_sample_features(artists)] * bool(plugin.features_parameter),
            )
        ).to_dict()

    yield "tiny", partial(run_case, 2)
    yield "ordinary", partial(run_case, 30)


def _create_analysis_cases(plugin: Plugin, analysis: PluginFunction) -> Cases:
    def run_case(users: int, items: int) -> Any:
        pairs, flags = create_sample_pairs(users, items).tocoo(), create_sample_features(items)
        signals = pd.DataFrame({"user": pairs.row.astype(str), "item": pairs.col.astype(str)})
        study = Study(
            signals=signals.assign(first=pairs.data, second=pairs.data % 3 + 1),
            features={"first": flags, "second": 1 - flags},
            tables=SideTables(_simulate_dataset().tables, "artist"),
        )
        findings = validate_findings(analysis(study))
        return [found.to_dict() for _, found in findings if isinstance(found, pd.DataFrame)]

    return ((name, partial(run_case, *size)) for name, size in SIZES.items())


def _create_choice_cases(plugin: Plugin, choose: PluginFunction) -> Cases:
    def run_case(users: int, items: int, listed: int) -> Any:
        ranking = sample_ranking(users, items, listed)
        exposure = Exposure(
            items=ranking.lists,
            scores=ranking.scores,
            popularity=ranking.popularity,
            round=0,
            rng=np.random.default_rng(0),
        )
        return validate_choices(choose(exposure), exposure)

    yield "empty", partial(run_case, 3, 4, 0)
    yield from ((name, partial(run_case, *size, min(5, size[1]))) for name, size in SIZES.items())


def _simulate_dataset(artists: int = 30) -> Any:
    return (
        Registry()
        .get("dataset", SIMULATED_DATASET)
        .function(Path(), users=9, artists=artists, events=400)
    )


CASES: dict[Kind, Callable[[Plugin, PluginFunction], Cases]] = {
    "dataset": _create_dataset_cases,
    "signal": _create_signal_cases,
    "features": _create_features_cases,
    "recommender": _create_recommender_cases,
    "metric": _create_metric_cases,
    "reranker": create_reranker_cases,
    "groups": create_groups_cases,
    "choice-model": _create_choice_cases,
    "analysis": _create_analysis_cases,
}
