"""The state of a run in progress."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from benchbox.executors.interface import Executor, Failure, Requirements
from benchbox.runtime.cache import Cache, CacheEntry
from benchbox.schemas.artifacts import AnalysisFindings
from benchbox.schemas.groups import GroupingRecord
from benchbox.schemas.run_record import ResourceUsage, TuningRecord, add_usage
from benchbox.schemas.statistics import Statistics
from benchbox.schemas.system_key import SystemKey
from benchbox.splitting.split import Split
from benchbox.suite.configs import AnalysisConfig, Experiment, Suite
from benchbox.tasks.experiments import Evaluation, TestRows
from benchbox.tasks.rounds import RoundValue
from benchbox.tasks.source import DataSource, TaskResult

#: A task, and the state that its resource usage is added to.
type Job[R] = tuple[DatasetState | ExperimentState, Callable[[], TaskResult[R]]]


@dataclass(eq=False)
class DatasetState:
    """One fold of a data set."""

    source: DataSource
    split: Split | None = None
    test_rows: TestRows | None = None
    item_names: Path | None = None
    #: Set if the data set could not be inspected or prepared.
    failure: Failure | None = None
    usage: ResourceUsage = field(default_factory=dict)
    analyses: list[tuple[AnalysisConfig, CacheEntry[AnalysisFindings] | Failure]] = field(
        default_factory=list
    )


@dataclass(eq=False)
class ExperimentState:
    experiment: Experiment
    dataset: DatasetState
    #: None until it has run, and for an experiment that is not applicable.
    result: Evaluation | Failure | None = None
    tuning: TuningRecord | None = None
    rounds: list[RoundValue] = field(default_factory=list)
    usage: ResourceUsage = field(default_factory=dict)

    @property
    def split(self) -> Split:
        assert self.dataset.split
        return self.dataset.split

    @property
    def is_pending(self) -> bool:
        is_cold = self.experiment.dataset.protocol.split == "cold-items"
        is_applicable = not is_cold or self.experiment.recommender.plugin.scores_cold_items
        return self.result is None and is_applicable


@dataclass
class Run:
    suite: Suite
    cache: Cache
    executor: Executor
    #: The number of concurrent experiments. None lets the runner choose.
    jobs: int | None = None
    datasets: list[DatasetState] = field(default_factory=list)
    experiments: list[ExperimentState] = field(default_factory=list)
    missing: dict[str, str] = field(default_factory=dict)
    groupings: list[GroupingRecord] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    statistics: Statistics = field(
        default_factory=lambda: Statistics(baselines=[], margins=[], tests=[])
    )

    def execute[R](
        self,
        activity: str,
        jobs: Sequence[Job[R]],
        concurrency: int = 1,
        stage: str = "",
        labels: Sequence[str] = (),
        requirements: Sequence[Requirements] = (),
    ) -> list[R | Failure]:
        """Return the tasks' results. Their usage is recorded by stage, or all under `stage`."""
        tasks, timeout = [task for _, task in jobs], self.suite.timeout
        results = self.executor.run(
            activity,
            tasks,
            concurrency=concurrency,
            timeout=timeout,
            labels=labels,
            requirements=requirements,
        )
        return self._record_usage(jobs, results, stage)

    def submit[R](
        self, activity: str, jobs: Sequence[Job[R]], concurrency: int
    ) -> Callable[[], list[R | Failure]]:
        """Return a function that waits for the tasks, which may overlap with later ones."""
        tasks, timeout = [task for _, task in jobs], self.suite.timeout
        collect = self.executor.submit(activity, tasks, concurrency=concurrency, timeout=timeout)
        return lambda: self._record_usage(jobs, collect())

    def get_experiments(self, dataset: DatasetState) -> list[ExperimentState]:
        return [state for state in self.experiments if state.dataset is dataset]

    def group_by_system(self) -> dict[SystemKey, list[ExperimentState]]:
        groups = defaultdict(list)
        for state in self.experiments:
            groups[state.experiment.system].append(state)
        return groups

    def _record_usage[R](
        self, jobs: Sequence[Job[R]], results: Sequence[TaskResult[R] | Failure], stage: str = ""
    ) -> list[R | Failure]:
        for (owner, _), result in zip(jobs, results, strict=True):
            if not isinstance(result, Failure):
                for name, usage in result.usage.items():
                    add_usage(owner.usage, stage or name, usage)
                dataset = owner if isinstance(owner, DatasetState) else owner.dataset
                label = dataset.source.config.display_label
                self.notices += (f"{label}: {notice}" for notice in result.notices)
        return [result if isinstance(result, Failure) else result.value for result in results]
