"""The tasks that evaluate an experiment on the test set, or a trial on the validation set."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from benchbox.contracts.arrays import FloatArray, IntArray
from benchbox.errors import ExperimentError, InputError
from benchbox.evaluation.evaluator import average_by_user, compute_mean
from benchbox.executors.interface import Failure
from benchbox.schemas.fits import TrialScores
from benchbox.splitting.split import Split
from benchbox.suite.configs import Experiment, MetricConfig
from benchbox.tasks.preparation import get_split, prepare_splits
from benchbox.tasks.queries import get_queries
from benchbox.tasks.recommendations import get_recommendations
from benchbox.tasks.scoring import compute_metric, create_evaluator, hash_metric, load_ranking
from benchbox.tasks.source import DataSource


@dataclass
class Evaluation:
    #: The .npy file of the recommended items, beside `scores.npy`. Its directory is a cache key.
    recommendations: Path
    history: list[float]
    #: By metric label, like `failures`: one value per evaluated user, or one number.
    scores: dict[str, FloatArray] = field(default_factory=dict)
    failures: dict[str, Failure] = field(default_factory=dict)


@dataclass
class TestRows:
    """What the parent needs to give the rows of recommendations their ids."""

    users: IntArray
    #: CSR `indptr` and `indices`.
    ground_truth: tuple[IntArray, IntArray]


def prepare_evaluation(source: DataSource, needs_validation: bool) -> tuple[Split, TestRows]:
    split = prepare_splits(source, needs_validation)
    queries = get_queries(source, split, "test")
    return split, TestRows(queries.users, queries.ground_truth)


def evaluate_experiment(
    source: DataSource, split: Split, experiment: Experiment, metrics: Sequence[MetricConfig]
) -> Evaluation:
    entry = get_recommendations(source, split, experiment, max(metric.k for metric in metrics))
    evaluation = Evaluation(entry.directory / "items.npy", entry.metadata.scores)
    with source.measure_stage("score"):
        evaluator = create_evaluator(source, split, "test")
        cutoffs = {metric.k for metric in metrics}
        rankings = {k: load_ranking(evaluator, evaluation.recommendations, k) for k in cutoffs}
        for metric in metrics:
            try:
                values = compute_metric(metric, rankings[metric.k])
                evaluation.scores[metric.label] = average_by_user(values, rankings[metric.k])
            except (ExperimentError, InputError) as error:
                evaluation.failures[metric.label] = Failure.from_exception(error)
    return evaluation


def evaluate_trial(
    source: DataSource, experiment: Experiment, metrics: Sequence[MetricConfig]
) -> list[float]:
    """Return each metric's value on the validation set. No test play is used."""
    split = get_split(source, source.config.protocol.get_tuning_protocol())
    entry = get_recommendations(source, split, experiment, max(m.k for m in metrics), tuning=True)

    def build_entry(directory: Path) -> TrialScores:
        evaluator, values = create_evaluator(source, split, "validation"), []
        for metric in metrics:
            ranking = load_ranking(evaluator, entry.directory / "items.npy", metric.k)
            values.append(compute_mean(average_by_user(compute_metric(metric, ranking), ranking)))
        return TrialScores(values=values)

    hashes = [hash_metric(source, metric) for metric in metrics]
    key = source.make_key("trial", entry.directory.name, split.protocol.day, hashes)
    return source.cache.get_or_build(key, build_entry, TrialScores).metadata.values
