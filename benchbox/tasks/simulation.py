"""A feedback loop: fit, rank, re-rank, choose and append, with each round cached."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from benchbox.contracts.arrays import IntArray, make_read_only
from benchbox.contracts.choices import Exposure
from benchbox.contracts.training import Factors, Model
from benchbox.errors import ExperimentError
from benchbox.evaluation.queries import Queries
from benchbox.runtime import progress
from benchbox.splitting.appended_plays import AppendedPlays
from benchbox.splitting.split import Split
from benchbox.suite.configs import Experiment, SimulationConfig
from benchbox.tasks.fitting import fit_model, load_sequences
from benchbox.tasks.recommendations import (
    get_fit,
    get_recommendations,
    load_factors,
    load_top_k,
    rank_items,
    save_arrays,
)
from benchbox.tasks.reranking import rerank_candidates
from benchbox.tasks.source import DataSource, attribute_errors_to

SECONDS_PER_DAY = 86_400
MAX_PLAYS = 10_000


@dataclass
class SimulatedQueries(Queries):
    """The test queries, with the appended plays as part of each user's history."""

    appended: AppendedPlays

    @cached_property
    def _training_pattern(self) -> csr_array[np.bool_]:
        return self.split.get_training_pattern() + self.appended.to_pattern(self.split.shape)

    @cached_property
    def _mask(self) -> csr_array[np.bool_]:
        mask = self.split.get_mask(self.partition)
        masks_seen = self.split.protocol.masks_seen
        return mask + self.appended.to_pattern(self.split.shape) if masks_seen else mask


class FeedbackLoop:
    def __init__(
        self,
        source: DataSource,
        split: Split,
        experiment: Experiment,
        config: SimulationConfig,
        k: int,
    ) -> None:
        self._source, self._split, self._experiment = source, split, experiment
        self._config, self._k = config, k
        #: The cache directory and the accepted items of each finished round.
        self._directories: list[Path] = []
        self._choices: list[AppendedPlays] = []
        self._models: dict[int, Model] = {}

    def iterate_rounds(self) -> Iterator[Path]:
        """Yield each round's directory of recommendations. Round 0 is the plain run."""
        source, config, settings = self._source, self._config, self._config.settings
        first = get_recommendations(source, self._split, self._experiment, self._k).directory
        parts = first.name, self._experiment.seed, source.hash_config(config.choice_model)
        options = settings.model_dump(exclude={"rounds", "choice_model"})
        for number in range(settings.rounds + 1):
            key = source.make_key("round", parts, options, number)
            directory = source.cache.get_or_build(
                key, partial(self._run_round, number, first)
            ).directory
            self._directories.append(directory)
            self._choices.append(AppendedPlays(*np.load(directory / "choices.npy")))
            progress.report_progress(f"Simulating {self._experiment}", number, settings.rounds)
            yield directory

    def _run_round(self, number: int, first: Path, directory: Path) -> None:
        source, experiment = self._source, self._experiment
        appended = self._concatenate_choices(number)
        get_sequences = partial(load_sequences, source, self._split, appended)
        queries = SimulatedQueries(self._split, "test", appended, get_sequences=get_sequences)
        if number:
            model = self._get_model(number - number % self._config.settings.refit_every)
            if isinstance(model, Factors) and number in self._models:
                save_arrays(directory, model)
            top_k = rank_items(
                source, queries, experiment, model, experiment.get_candidate_count(self._k)
            )
            if experiment.reranker:
                top_k = rerank_candidates(source, queries, experiment, top_k, self._k)
        else:
            top_k = load_top_k(first)
        save_arrays(directory, top_k)
        shown = self._config.settings.k
        exposure = Exposure(
            items=make_read_only(top_k.items[:, :shown]),
            scores=make_read_only(top_k.scores[:, :shown]),
            popularity=np.bincount(
                queries.get_history(queries.users).indices, minlength=self._split.shape[1]
            ),
            round=number,
            rng=np.random.default_rng([experiment.seed, number]),
        )
        with attribute_errors_to(self._config.choice_model):
            plays = validate_choices(self._config.choice_model(exposure), exposure)
        users, ranks = np.nonzero(plays)
        time = (self._split.get_last_timestamp("train") or 0) + (number + 1) * SECONDS_PER_DAY
        choices = (
            users,
            exposure.items[users, ranks],
            np.full(len(users), time),
            plays[users, ranks],
        )
        np.save(directory / "choices.npy", np.array(choices, np.int64))

    def _get_model(self, number: int) -> Model:
        """Return the model of a round that refits. Only the latest is kept in memory."""
        if number not in self._models:
            model: Model | None = self._load_factors(number)
            if model is None:
                settings = self._config.settings
                is_warm = number and settings.warm_start
                previous = self._load_factors(number - settings.refit_every) if is_warm else None
                appended = self._concatenate_choices(number) if number else None
                arguments = self._source, self._split, self._experiment, self._k
                model = fit_model(*arguments, appended=appended, previous=previous)[0]
            self._models = {number: model}
        return self._models[number]

    def _load_factors(self, number: int) -> Factors | None:
        if not number:
            return load_factors(
                get_fit(self._source, self._split, self._experiment, self._k).directory
            )
        return load_factors(self._directories[number]) if number < len(self._directories) else None

    def _concatenate_choices(self, round_count: int) -> AppendedPlays:
        return AppendedPlays(*np.hstack([np.empty((4, 0), np.int64), *self._choices[:round_count]]))


def validate_choices(result: Any, exposure: Exposure) -> IntArray:
    plays = np.asarray(result)
    if plays.shape != exposure.items.shape or plays.dtype.kind not in "biu":
        raise ExperimentError(
            f"returned {plays.dtype} of shape {plays.shape}, "
            f"not integers of shape {exposure.items.shape}"
        )
    if plays.min(initial=0) < 0 or plays.max(initial=0) > MAX_PLAYS:
        raise ExperimentError(f"returned a play count outside 0 to {MAX_PLAYS:,}")
    return np.where(exposure.items >= 0, plays.astype(np.int64), 0)
