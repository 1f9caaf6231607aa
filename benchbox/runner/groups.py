"""Schedules the evaluation of each system by group."""

from collections import Counter, defaultdict

import numpy as np

from benchbox.errors import InputError
from benchbox.evaluation.inference import adjust_holm
from benchbox.executors.interface import Failure
from benchbox.runner.state import DatasetState, Run
from benchbox.schemas.groups import GroupingRecord
from benchbox.tasks.experiments import Evaluation
from benchbox.tasks.groups import describe_grouping, estimate_groups
from benchbox.tasks.uncertainty import Folds


def prepare_groupings(run: Run) -> None:
    """Fill `run.groupings` without results. It precedes the fits, so that its errors come early."""
    by_label: dict[str, list[DatasetState]] = defaultdict(list)
    for dataset in run.datasets:
        by_label[dataset.source.config.display_label].append(dataset)
    jobs = []
    for label, datasets in by_label.items():
        source = datasets[0].source
        for name, count in Counter(config.label for config in source.config.groups).items():
            if count > 1:
                raise InputError(f"data set {label!r}: two groups have the label {name!r}.")
        if len(folds := _get_folds(datasets)) == len(datasets):
            tasks = (source.create_task(describe_grouping, folds, c) for c in source.config.groups)
            jobs += [(datasets[0], task) for task in tasks]
    results = run.execute("Finding groups", jobs)
    if errors := [result.cause for result in results if isinstance(result, Failure)]:
        raise InputError(*dict.fromkeys(errors))
    run.groupings = [result for result in results if not isinstance(result, Failure)]


def evaluate_groups(run: Run, concurrency: int) -> None:
    """Add to `run.groupings` each system whose experiments all have recommendations."""
    planned, jobs = [], []
    for system, states in run.group_by_system().items():
        records = [each for each in run.groupings if each.dataset == system.dataset]
        evaluations = [(s.dataset, s.result) for s in states if isinstance(s.result, Evaluation)]
        if not records or len(evaluations) < len(states):
            continue
        datasets = list(dict.fromkeys(state.dataset for state in states))
        source = datasets[0].source
        task = source.create_task(
            estimate_groups,
            _get_folds(datasets),
            [[e.recommendations for each, e in evaluations if each is fold] for fold in datasets],
            list(zip(source.config.groups, (record.groups for record in records), strict=True)),
            [m for m in run.suite.metrics if all(m.label in e.scores for _, e in evaluations)],
        )
        planned.append((system, records))
        jobs.append((datasets[0], task))
    results = run.execute("Groups", jobs, concurrency)
    for (system, records), result in zip(planned, results, strict=True):
        if isinstance(result, Failure):
            run.notices.append(f"No results by group for {system}: {result.cause}")
        else:
            for record, estimates in zip(records, result, strict=True):
                record.systems.append((system, estimates))
    for record in run.groupings:
        _correct_p_values(record)


def _get_folds(datasets: list[DatasetState]) -> Folds:
    return [(dataset.source, dataset.split) for dataset in datasets if dataset.split]


def _correct_p_values(record: GroupingRecord) -> None:
    families = defaultdict(list)
    for _, estimates in record.systems:
        for test in (test for test in estimates.gaps if not isinstance(test.p, str)):
            families[test.metric].append(test)
    for tests in families.values():
        for test, p in zip(tests, adjust_holm(np.array([t.p for t in tests])), strict=True):
            test.p_holm = float(p)
