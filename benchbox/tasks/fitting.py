"""Fits an experiment's recommender."""

from collections.abc import Hashable, Iterable
from functools import cache, lru_cache, partial
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array

from benchbox.contracts.sequences import Sequences
from benchbox.contracts.training import Factors, Model, Training, Validate, reject_validation
from benchbox.errors import ExperimentError
from benchbox.runtime import progress, resources
from benchbox.schemas.fits import TrainingHistory
from benchbox.splitting.appended_plays import AppendedPlays, compute_appended_weights
from benchbox.splitting.split import LazyIds, Split
from benchbox.suite.configs import Experiment, PluginConfig
from benchbox.tasks.features import align_features
from benchbox.tasks.next_item import get_training_sequences
from benchbox.tasks.preparation import get_sorted_log, get_split, get_weights, make_signal_key
from benchbox.tasks.source import DataSource, attribute_errors_to
from benchbox.tasks.validation import create_validator, replay_history

# A scoring function cannot be stored, so its recommendations are long enough for later metrics.
MIN_DEPTH = 100


def get_depth(experiment: Experiment, k: int) -> int:
    return max(experiment.get_candidate_count(k), MIN_DEPTH)


def make_fit_key(source: DataSource, split: Split, experiment: Experiment, k: int) -> str:
    recommender = experiment.recommender
    return source.make_key(
        "fit",
        _make_weights_key(source, split, experiment),
        # A refit depends on the validation set, which its own split does not have.
        source.config.protocol.validation,
        [(source.hash_config(each), each.label) for each in experiment.plugins["features"]],
        source.hash_config(recommender),
        recommender.device,
        experiment.seed if recommender.has_trait("uses_seed") else None,
        get_depth(experiment, k),
    )


def estimate_memory(split: Split, recommender: PluginConfig) -> int:
    """Return the minimum bytes of a fit, as the recommender declares them."""
    estimate = recommender.plugin.about.memory
    pair_count = split.entry.metadata.partitions["train"].pair_count
    return estimate(*split.shape, pair_count, recommender.options) if estimate else 0


def resolve_device(source: DataSource, recommender: PluginConfig) -> str | None:
    get_device = recommender.plugin.about.device
    with attribute_errors_to(recommender):
        return get_device(recommender.options) if get_device else None


def warm_up_recommenders(recommenders: Iterable[PluginConfig]) -> None:
    """Compile or load their kernels, and those that rank a factor model."""
    from benchbox.ranking.top_k import select_top_k

    for config in recommenders:
        warm_up = config.plugin.about.warm_up
        if warm_up and isinstance(model := warm_up(config.options), Factors):
            select_top_k(model, csr_array((len(model.users), len(model.items)), dtype=bool), 1)


def fit_model(
    source: DataSource,
    split: Split,
    experiment: Experiment,
    k: int,
    tuning: bool = False,
    appended: AppendedPlays | None = None,
    previous: Factors | None = None,
) -> tuple[Model, list[float]]:
    """Return the model, and the values that `Training.validate` returned.

    In a feedback loop, `appended` holds the simulated plays and `previous` the last model.
    """
    recommender, features = experiment.recommender, experiment.plugins["features"]
    _check_resources(source, split, recommender)
    history: list[float] = []
    weights_key = _make_weights_key(source, split, experiment)
    training = Training(
        weights=_get_training_weights(source, split, experiment, appended),
        seed=experiment.seed,
        threads=resources.get_core_count(),
        depth=get_depth(experiment, k),
        cold=split.protocol.split == "cold-items",
        tuning=tuning,
        previous=previous,
        user_ids=LazyIds(split, "users"),
        item_ids=LazyIds(split, "items"),
        validate=_choose_validator(source, split, experiment, k, history),
        progress=partial(progress.report_progress, f"Fitting {recommender.label}"),
        _load_sequences=partial(load_sequences, source, split, appended),
        _memo={} if appended else _get_memo(weights_key, recommender.plugin.identity),
    )
    inputs = [align_features(source, split, features)] if features else []
    with source.measure_stage("fit"), attribute_errors_to(recommender):
        model: Model = recommender(training, *inputs)
    training.progress(1, 1)
    return model, history


def load_sequences(source: DataSource, split: Split, appended: AppendedPlays | None) -> Sequences:
    sequences = get_training_sequences(source, split)
    return sequences.append_plays(*appended) if appended else sequences


def _get_training_weights(
    source: DataSource, split: Split, experiment: Experiment, appended: AppendedPlays | None
) -> csr_array[np.float32]:
    if not experiment.recommender.has_trait("uses_weights"):
        pattern = split.get_training_pattern()
        return (pattern + appended.to_pattern(split.shape) if appended else pattern).astype(
            np.float32
        )
    if appended:
        log = get_sorted_log(source, not split.protocol.validation_file)
        with source.measure_stage("signals"), attribute_errors_to(experiment.signal):
            weights = compute_appended_weights(log, split, experiment.signal, appended)
    else:
        weights = split.build_matrix(get_weights(source, split, "train", experiment.signal))
    if not weights.data.all():
        weights.eliminate_zeros()
    return weights


def _make_weights_key(source: DataSource, split: Split, experiment: Experiment) -> str:
    if experiment.recommender.has_trait("uses_weights"):
        return make_signal_key(source, split, "train", experiment.signal)
    return split.entry.directory.name


@lru_cache(1)
def _get_memo(weights_key: str, plugin_identity: str) -> dict[Hashable, object]:
    """Only the latest is kept, which bounds a worker's memory."""
    return {}


def _check_resources(source: DataSource, split: Split, recommender: PluginConfig) -> None:
    if (required := estimate_memory(split, recommender)) > (limit := resources.get_memory_limit()):
        raise ExperimentError(
            f"{recommender} needs at least {required / 2**30:,.1f} GiB for {split.shape[0]:,} "
            f"users and {split.shape[1]:,} items; this machine has {limit / 2**30:,.1f} GiB. "
            f"{recommender.plugin.about.memory_advice}".rstrip(". ")
        )
    if recommender.device and (device := resolve_device(source, recommender)) != recommender.device:
        raise ExperimentError(
            f"{recommender} would run on {device} here, and on {recommender.device} on another "
            "worker. Set its device option, or use workers with the same device"
        )


def _choose_validator(
    source: DataSource, split: Split, experiment: Experiment, k: int, history: list[float]
) -> Validate:
    if split.protocol.has_validation:
        return create_validator(source, split, history)
    if not source.config.protocol.has_validation:
        return reject_validation

    @cache
    def get_history() -> list[float]:
        tuning_split = get_split(source, source.config.protocol.get_tuning_protocol())

        def build_entry(directory: Path) -> TrainingHistory:
            return TrainingHistory(scores=fit_model(source, tuning_split, experiment, k)[1])

        key = source.make_key("history", make_fit_key(source, tuning_split, experiment, k))
        history.extend(source.cache.get_or_build(key, build_entry, TrainingHistory).metadata.scores)
        return history

    if experiment.recommender.has_trait("stops_early"):
        get_history()  # before the refit starts, so that the two fits share no global state
    return replay_history(get_history)
