"""Schedules the extra fits that tests need, then all intervals and tests."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import count, islice

import numpy as np

from benchbox.evaluation.seed_variance import (
    MIN_FITS,
    add_seed_variances,
    count_required_fits,
    pool_seed_variance,
)
from benchbox.evaluation.variance import Variance
from benchbox.executors.interface import Failure
from benchbox.runner.references import find_baseline, find_references
from benchbox.runner.requirements import get_requirements
from benchbox.runner.state import ExperimentState, Run
from benchbox.schemas.statistics import PairedTest, SystemMargins
from benchbox.schemas.system_key import SystemKey
from benchbox.tasks.experiments import Evaluation, evaluate_experiment
from benchbox.tasks.uncertainty import FitPaths, SystemEstimates, estimate_system


@dataclass(eq=False)
class _System:
    """A system whose experiments all have recommendations."""

    key: SystemKey
    #: By fold and then by seed, like `evaluations`, which also has the extra fits.
    folds: list[list[ExperimentState]]
    evaluations: list[list[Evaluation]]
    #: The labels of the metrics to test against each reference system.
    references: dict[_System, set[str]] = field(default_factory=dict)
    #: The labels of the metrics that any test needs, with this system on either side.
    tested_labels: set[str] = field(default_factory=set)
    pool: list[_System] = field(default_factory=list)
    extra_seeds: list[int] = field(default_factory=list)
    failure: str = ""
    estimates: SystemEstimates | None = None

    @property
    def paths(self) -> FitPaths:
        return [[each.recommendations for each in fold] for fold in self.evaluations]

    def list_valued_labels(self, labels: Iterable[str], seed_count: int | None = None) -> list[str]:
        """Return the labels of the metrics that have a value in all fits of the first seeds."""
        fits = [evaluation for fold in self.evaluations for evaluation in fold[:seed_count]]
        return sorted(
            label
            for label in labels
            if all(np.isfinite(fit.scores.get(label, np.nan)).any() for fit in fits)
        )

    def get_seed_variance(self, label: str) -> Variance:
        assert self.estimates
        pool = (each.estimates.seed_effects for each in self.pool if each.estimates)
        effects = [each[label] for each in pool if label in each]
        return pool_seed_variance(self.estimates.seed_effects[label], effects)


def estimate_uncertainty(run: Run, concurrency: int) -> None:
    """Fill `run.statistics`."""
    systems = _plan_tests(run)
    _plan_extra_fits(systems)
    _run_extra_fits(run, systems, concurrency)
    _estimate_systems(run, systems, concurrency)
    for system in systems:
        run.statistics.margins.append(_create_margins(system))
        for index, reference in enumerate(system.references):
            run.statistics.tests.append(_create_test(system, reference, index))


def _plan_tests(run: Run) -> list[_System]:
    groups, systems = run.group_by_system(), {}
    for key, states in groups.items():
        if all(isinstance(state.result, Evaluation) for state in states):
            by_fold = defaultdict(list)
            for state in states:
                by_fold[state.dataset].append(state)
            folds = list(by_fold.values())
            results = [
                [s.result for s in fold if isinstance(s.result, Evaluation)] for fold in folds
            ]
            systems[key] = _System(key, folds, results)
    for key, system in systems.items():
        peers = {k: each[0].experiment for k, each in groups.items() if k.dataset == key.dataset}
        if (baseline := find_baseline(key, peers, run.suite.table.baseline)) is not None:
            run.statistics.baselines.append((key, baseline))
        for other, labels in find_references(run.suite, key, baseline, peers).items():
            if reference := systems.get(other):
                shared = set(reference.list_valued_labels(system.list_valued_labels(labels)))
                system.references[reference] = shared
                system.tested_labels |= shared
                reference.tested_labels |= shared
    return list(systems.values())


def _plan_extra_fits(systems: list[_System]) -> None:
    pools = defaultdict(list)
    for system in systems:
        uses_seed = system.folds[0][0].experiment.recommender.has_trait("uses_seed")
        if uses_seed and system.tested_labels and len(system.folds[0]) < MIN_FITS:
            pools[system.key._replace(signal="", features="")].append(system)
    for members in pools.values():
        # Signals share one fit if the recommender ignores weights.
        distinct = list({member.paths[0][0]: member for member in members}.values())
        fit_count = count_required_fits(len(distinct))
        for system in members:
            seeds = {state.experiment.seed for state in system.folds[0]}
            unused = (seed for seed in count(1) if seed not in seeds)
            system.extra_seeds = list(islice(unused, fit_count - len(seeds)))
            system.pool = distinct if fit_count < MIN_FITS else []


def _run_extra_fits(run: Run, systems: list[_System], concurrency: int) -> None:
    planned = [
        (system, evaluations, replace(state, experiment=replace(state.experiment, seed=seed)))
        for system in systems
        for (state, *_), evaluations in zip(system.folds, system.evaluations, strict=True)
        for seed in system.extra_seeds
    ]
    states, metrics = [state for _, _, state in planned], run.suite.metrics
    results = run.execute(
        "Extra fits for tests",
        [
            (
                s.dataset,
                s.dataset.source.create_task(evaluate_experiment, s.split, s.experiment, metrics),
            )
            for s in states
        ],
        concurrency,
        stage="extra fits",
        labels=[str(state.experiment) for state in states],
        requirements=[get_requirements(s.split, s.experiment.recommender) for s in states],
    )
    for (system, evaluations, state), result in zip(planned, results, strict=True):
        if isinstance(result, Failure):
            system.failure = f"the extra fit {state.experiment} failed ({result.cause})"
        else:
            evaluations.append(result)
    for system in systems:
        system.tested_labels = set(system.list_valued_labels(system.tested_labels))
        if system.failure:
            run.notices.append(f"No tests: {system.failure}")
            system.evaluations = [fold[: len(system.folds[0])] for fold in system.evaluations]
            system.tested_labels = set()


def _estimate_systems(run: Run, systems: list[_System], concurrency: int) -> None:
    jobs = []
    for system in systems:
        dataset, seed_count = system.folds[0][0].dataset, len(system.folds[0])
        labels = system.list_valued_labels((each.label for each in run.suite.metrics), seed_count)
        task = dataset.source.create_task(
            estimate_system,
            [(state.dataset.source, state.split) for state, *_ in system.folds],
            system.paths,
            seed_count,
            [metric for metric in run.suite.metrics if metric.label in labels],
            sorted(system.tested_labels),
            [(r.paths, sorted(each & r.tested_labels)) for r, each in system.references.items()],
        )
        jobs.append((dataset, task))
    for system, result in zip(systems, run.execute("Statistics", jobs, concurrency), strict=True):
        if isinstance(result, Failure):
            system.failure = f"the statistics of {system.key} failed ({result.cause})"
            run.notices.append(f"No intervals or tests: {system.failure}")
        else:
            system.estimates = result


def _create_margins(system: _System) -> SystemMargins:
    record = SystemMargins(system=system.key, margins={}, extra_seeds=system.extra_seeds)
    for label, interval in system.estimates.intervals.items() if system.estimates else ():
        if isinstance(interval, str):
            record.margins[label], record.omitted[label] = None, interval
        else:
            record.margins[label] = (interval[1] - interval[0]) / 2
            record.intervals[label] = interval
    return record


def _create_test(system: _System, reference: _System, index: int) -> PairedTest:
    test = PairedTest(system=system.key, reference=reference.key, p={}, includes_seed_variance=True)
    candidate, baseline = system.estimates, reference.estimates
    for label in sorted(system.references[reference]):
        if not (candidate and baseline and label in candidate.differences[index]):
            reason = "the metric has no value in an extra fit"
            test.omitted[label] = system.failure or reference.failure or reason
        elif isinstance(difference := candidate.differences[index][label], str):
            test.omitted[label] = difference
        elif difference.value * (candidate.values[label] - baseline.values[label]) <= 0:
            test.p[label] = 1.0  # the extra fits contradict the order in the table
        else:
            variances = system.get_seed_variance(label), reference.get_seed_variance(label)
            is_pooled = bool(system.pool) and system.pool is reference.pool
            test.p[label] = difference.compute_p_value(add_seed_variances(*variances, is_pooled))
    return test
