"""The task that evaluates each round of a feedback loop."""

from collections.abc import Sequence
from typing import NamedTuple

from benchbox.evaluation.evaluator import average_by_user, compute_mean
from benchbox.splitting.split import Split
from benchbox.suite.configs import Experiment, MetricConfig, SimulationConfig
from benchbox.tasks.groupings import get_grouping
from benchbox.tasks.groups import compute_group_values
from benchbox.tasks.scoring import compute_metric, create_evaluator, load_ranking
from benchbox.tasks.simulation import FeedbackLoop
from benchbox.tasks.source import DataSource


class RoundValue(NamedTuple):
    round: int
    #: Both are empty for the value over all users.
    grouping: str
    group: str
    metric: str
    value: float


def evaluate_rounds(
    source: DataSource,
    split: Split,
    experiment: Experiment,
    metrics: Sequence[MetricConfig],
    simulation: SimulationConfig,
    k: int,
) -> list[RoundValue]:
    """Ground truth, popularity, profiles and groups stay those of the original data."""
    evaluator, values = create_evaluator(source, split, "test"), []
    groupings = {each.label: get_grouping(source, split, each) for each in source.config.groups}
    loop = FeedbackLoop(source, split, experiment, simulation, k)
    for number, directory in enumerate(loop.iterate_rounds()):
        cutoffs = {metric.k for metric in metrics}
        rankings = {
            each: load_ranking(evaluator, directory / "items.npy", each) for each in cutoffs
        }
        for metric in metrics:
            scores = average_by_user(compute_metric(metric, rankings[metric.k]), rankings[metric.k])
            values.append(RoundValue(number, "", "", metric.label, compute_mean(scores)))
        for label, grouping in groupings.items():
            for cutoff in sorted(cutoffs):
                selected = [metric for metric in metrics if metric.k == cutoff]
                for group, by_metric in compute_group_values(
                    rankings[cutoff], grouping, selected
                ).items():
                    values += (
                        RoundValue(number, label, group, *each) for each in by_metric.items()
                    )
    return values
