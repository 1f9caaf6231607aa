"""From an experiment to its top-k items and their scores. Fits and rankings are cached."""

from pathlib import Path
from typing import TYPE_CHECKING, cast

import numpy as np

from benchbox.contracts.training import Factors, Model
from benchbox.evaluation.queries import Queries
from benchbox.runtime.cache import CacheEntry
from benchbox.schemas.fits import TrainingHistory
from benchbox.splitting.split import Split, map_array
from benchbox.suite.configs import Experiment
from benchbox.tasks.fitting import fit_model, get_depth, make_fit_key
from benchbox.tasks.queries import get_queries
from benchbox.tasks.reranking import rerank_candidates
from benchbox.tasks.source import DataSource, attribute_errors_to

if TYPE_CHECKING:
    from benchbox.ranking.selection import TopK


def get_recommendations(
    source: DataSource, split: Split, experiment: Experiment, k: int, tuning: bool = False
) -> CacheEntry[TrainingHistory]:
    """Return an entry with `items.npy` and `scores.npy`, of shape (queries, k).

    They are for the test set, or with `tuning` for the validation set.
    """
    queries = get_queries(source, split, "validation" if tuning else "test")
    count, fit_key = experiment.get_candidate_count(k), make_fit_key(source, split, experiment, k)
    candidates_key = source.make_key("lists", fit_key, count, tuning)

    def store_candidates(directory: Path) -> TrainingHistory:
        from benchbox.ranking.selection import TopK

        model: Model | None
        if tuning:  # a trial's model is not used again, so it is not stored
            model, history = fit_model(source, split, experiment, k, tuning)
        else:
            fit = get_fit(source, split, experiment, k)
            model, history = load_factors(fit.directory), fit.metadata.scores
        if tuning or model:
            top_k = rank_items(source, queries, experiment, cast("Model", model), count)
        else:
            items, scores = load_top_k(fit.directory)
            top_k = TopK(items[:, :count], scores[:, :count])
        save_arrays(directory, top_k)
        return TrainingHistory(scores=history)

    def store_reranked(directory: Path) -> TrainingHistory:
        entry = source.cache.get_or_build(candidates_key, store_candidates, TrainingHistory)
        candidates = load_top_k(entry.directory)
        save_arrays(directory, rerank_candidates(source, queries, experiment, candidates, k))
        return entry.metadata

    if not experiment.reranker:
        return source.cache.get_or_build(candidates_key, store_candidates, TrainingHistory)
    reranker = source.hash_config(experiment.reranker)
    key = source.make_key("reranked", candidates_key, reranker, experiment.seed, k)
    return source.cache.get_or_build(key, store_reranked, TrainingHistory)


def get_fit(
    source: DataSource, split: Split, experiment: Experiment, k: int
) -> CacheEntry[TrainingHistory]:
    """Return an entry with a model's factors or, for any other model, its test recommendations."""

    def build_entry(directory: Path) -> TrainingHistory:
        from benchbox.ranking.top_k import validate_factors

        model, history = fit_model(source, split, experiment, k)
        if isinstance(model, Factors):
            with attribute_errors_to(experiment.recommender):
                save_arrays(directory, validate_factors(model, split.shape))
        else:
            queries, depth = get_queries(source, split, "test"), get_depth(experiment, k)
            save_arrays(directory, rank_items(source, queries, experiment, model, depth))
        return TrainingHistory(scores=history)

    key = make_fit_key(source, split, experiment, k)
    return source.cache.get_or_build(key, build_entry, TrainingHistory)


def rank_items(
    source: DataSource, queries: Queries, experiment: Experiment, model: Model, k: int
) -> TopK:
    with source.measure_stage("rank"), attribute_errors_to(experiment.recommender):
        return queries.rank_items(model, k)


def load_top_k(directory: Path) -> TopK:
    from benchbox.ranking.selection import TopK

    return TopK(*(map_array(directory / f"{name}.npy") for name in TopK._fields))


def load_factors(directory: Path) -> Factors | None:
    paths = [directory / f"factors.{name}.npy" for name in Factors._fields]
    return Factors(*map(map_array, paths)) if paths[0].exists() else None


def save_arrays(directory: Path, arrays: Factors | TopK) -> None:
    prefix = "factors." if isinstance(arrays, Factors) else ""
    for name, values in arrays._asdict().items():
        # NumPy writes a strided array one element at a time.
        np.save(directory / f"{prefix}{name}.npy", np.ascontiguousarray(values))
