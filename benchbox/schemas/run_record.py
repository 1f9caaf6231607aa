"""The schema of `run.json`, shared by the writer, the reports and `compare`."""

from typing import Any

from pydantic import (
    Field,
    JsonValue,
    SerializerFunctionWrapHandler,
    model_serializer,
    model_validator,
)

from benchbox.schemas.artifacts import Finding, SplitSummary
from benchbox.schemas.groups import GroupingRecord
from benchbox.schemas.protocol import Protocol
from benchbox.schemas.record import Record
from benchbox.schemas.statistics import Statistics
from benchbox.schemas.suite import Claim, FigureSettings, TableSettings, TuningSettings
from benchbox.schemas.system_key import AXES, SystemKey

FORMAT = 2
#: The columns that identify an experiment in the CSV and Parquet files.
EXPERIMENT_COLUMNS = [*AXES, "fold", "seed"]
VALUE_COLUMNS = [*EXPERIMENT_COLUMNS, "metric", "value", "status"]
ROUND_COLUMNS = [*EXPERIMENT_COLUMNS, "round", "metric", "value"]
GROUP_ROUND_COLUMNS = [*EXPERIMENT_COLUMNS, "round", "grouping", "group", "metric", "value"]

type OptionValues = dict[str, Any]
#: A row of a published CSV file, by lower-case column name.
type PublishedRow = dict[str, JsonValue]
#: By stage name. A stage that was loaded from the cache is absent.
type ResourceUsage = dict[str, StageUsage]


class StageUsage(Record):
    seconds: float = 0.0
    peak_bytes: float = 0.0


def add_usage(total: ResourceUsage, stage: str, usage: StageUsage) -> None:
    """Add the seconds of `usage` to `total[stage]`, and keep the higher peak."""
    stored = total.setdefault(stage, StageUsage())
    stored.seconds += usage.seconds
    stored.peak_bytes = max(stored.peak_bytes, usage.peak_bytes)


class Environment(Record):
    benchbox: str
    core: str
    libraries: dict[str, str]
    machine: str
    #: The CPU model, and any variables that change which instructions libraries use.
    processor: str | None = None
    #: Of the git repository that holds the suite.
    commit: str | None = None


class PluginRecord(Record):
    name: str
    options: OptionValues
    origin: str
    citation: str
    bibtex: str = ""
    #: The raw LaTeX to use in place of the label.
    latex: str | None = None
    code: str
    #: A hash of only the code that the function uses.
    definition: str = ""
    libraries: dict[str, str]


class MetricRecord(PluginRecord):
    k: int
    #: 1 if higher is better, else -1.
    sign: int
    help: str


class DatasetRecord(PluginRecord):
    licence: str
    simulated: bool
    columns: list[str]
    #: Content hashes by file name.
    files: dict[str, str]
    protocol: Protocol
    #: Of the first fold. None if the data set was not split.
    split_summary: SplitSummary | None
    fold_summaries: list[SplitSummary | None]
    stages: ResourceUsage


class FailureRecord(Record):
    cause: str
    kind: str
    details: str


class Trial(Record):
    #: Keys have the form `axis.option`.
    options: OptionValues
    #: None if the trial failed or the metric had no value.
    value: float | None
    #: With several objectives, the values of all; `value` is the first.
    values: list[float] = Field(default_factory=list)


class TuningRecord(Record):
    chosen: OptionValues
    value: float
    #: The options whose chosen value is at a bound of its search space.
    on_edge: list[str]
    trials: list[Trial]


class ExperimentRecord(Record):
    #: Stored as one key per axis.
    system: SystemKey
    fold: int = 0
    seed: int
    #: By axis, for all axes but the data set.
    plugins: dict[str, list[PluginRecord]]
    deterministic: bool
    uses_seed: bool = True
    device: str | None = None
    #: Shared by the systems of one sweep or Pareto set.
    series: SystemKey | None = None
    #: The values of `Training.validate`, in the order of its calls.
    history: list[float] = Field(default_factory=list)
    tuning: TuningRecord | None
    #: By metric label. The key "" means that the whole experiment failed.
    failures: dict[str, FailureRecord]
    stages: ResourceUsage

    @model_validator(mode="before")
    @classmethod
    def _collect_axes(cls, stored: Any) -> Any:
        return {"system": {axis: stored[axis] for axis in AXES if axis in stored}} | stored

    @model_serializer(mode="wrap")
    def _flatten_axes(self, serialize: SerializerFunctionWrapHandler) -> Any:
        fields = serialize(self)
        return dict(zip(AXES, fields.pop("system"), strict=True)) | fields


class AnalysisRecord(Record):
    name: str
    dataset: str
    failure: FailureRecord | None = None
    findings: list[Finding]


class SimulationRecord(Record):
    """The settings of a feedback loop. Its values are in `rounds.csv`."""

    rounds: int
    choice_model: PluginRecord
    refit_every: int
    k: int
    warm_start: bool


class PublishedRecord(Record):
    """The `[published]` table, with the rows of its files in place of their paths."""

    citation: str
    bibtex: str = ""
    values: list[PublishedRow]
    accounts: list[PublishedRow]
    tables: dict[str, list[PublishedRow]]
    notes: list[str]
    claim: list[Claim]


class RunRecord(Statistics):
    format: int
    created: str
    name: str
    title: str
    environment: Environment
    #: By label, like `datasets`.
    metrics: dict[str, MetricRecord]
    table: TableSettings
    tuning: TuningSettings
    figures: list[FigureSettings]
    published: PublishedRecord | None
    datasets: dict[str, DatasetRecord]
    #: How to obtain each optional data set that was absent, by label.
    missing: dict[str, str]
    experiments: list[ExperimentRecord]
    analyses: list[AnalysisRecord]
    simulation: SimulationRecord | None = None
    groupings: list[GroupingRecord] = Field(default_factory=list)
    notices: list[str]
