"""A stored run as pandas frames."""

from collections.abc import Hashable
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet
from pydantic import ValidationError

from benchbox.errors import InputError
from benchbox.results.groups import create_gaps_frame, create_groups_frame
from benchbox.results.migrations import migrate_frame, read_stored_record
from benchbox.results.summary import index_p_values, summarize_values
from benchbox.schemas.run_record import (
    EXPERIMENT_COLUMNS,
    GROUP_ROUND_COLUMNS,
    ROUND_COLUMNS,
    VALUE_COLUMNS,
    ExperimentRecord,
    RunRecord,
)
from benchbox.schemas.system_key import AXES, SystemKey

CSV_TYPES = {"fold": "int64", "seed": "int64", "round": "int64", "value": "float64"}


class Results:
    """A run directory. Reading it needs neither the data, the cache nor the plugins.

    Parameters
    ----------
    folder : str or Path

    Attributes
    ----------
    folder : Path
    facts : dict
        The content of `run.json`: resolved options, data hashes, row counts, versions and timings.
    record : RunRecord
        The same content as typed objects.
    """

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)
        self.facts = read_stored_record(self.folder)
        try:
            self.record = RunRecord.model_validate(self.facts)
        except ValidationError as error:
            detail = error.errors()[0]
            cause = f"{'.'.join(map(str, detail['loc']))}: {detail['msg']}"
            raise InputError(f"{self.folder / 'run.json'} is damaged ({cause}).") from None

    @cached_property
    def values(self) -> pd.DataFrame:
        """`results.csv`: one row per experiment and metric."""
        return self._read_csv("results", VALUE_COLUMNS)

    @cached_property
    def rounds(self) -> pd.DataFrame:
        """`rounds.csv`: one row per experiment, round and metric. Rounds above 0 are simulated."""
        return self._read_rounds("rounds", ROUND_COLUMNS)

    @cached_property
    def group_rounds(self) -> pd.DataFrame:
        """`group_rounds.csv`: `rounds` by group."""
        return self._read_rounds("group_rounds", GROUP_ROUND_COLUMNS)

    @cached_property
    def summary(self) -> pd.DataFrame:
        """One row per system and metric: mean, standard deviation, 95% interval and p-values."""
        return summarize_values(self.values, self.record)

    @property
    def table(self) -> pd.DataFrame:
        """The main table: one row per system and one column per metric."""
        means = self.summary.set_index([*self.row_axes, "metric"])["mean"]
        rows = pd.MultiIndex.from_frame(self.summary[self.row_axes]).unique()
        return means.unstack("metric").reindex(index=rows, columns=list(self.record.metrics))

    @cached_property
    def trials(self) -> pd.DataFrame:
        """One row per tuning trial: its `options`, and the first metric on the validation set."""
        rows = [
            (*system, fold, trial.options, trial.value, trial.options == tuning.chosen)
            for system, experiments in self.experiments.items()
            for fold, tuning in {each.fold: each.tuning for each in experiments}.items()
            if tuning
            for trial in tuning.trials
        ]
        return pd.DataFrame(rows, columns=[*AXES, "fold", "options", "value", "chosen"])

    @cached_property
    def groups(self) -> pd.DataFrame:
        """`groups.csv`: one row per system, group and metric, with the 95% interval."""
        return create_groups_frame(self.record)

    @cached_property
    def gaps(self) -> pd.DataFrame:
        """`gaps.csv`: one row per system, tested pair of groups and metric."""
        return create_gaps_frame(self.record)

    @property
    def histories(self) -> pd.DataFrame:
        """One row per experiment and call of `Training.validate`, which is usually an epoch."""
        rows = [
            (*each.system, each.fold, each.seed, step, value)
            for each in self.record.experiments
            for step, value in enumerate(each.history, 1)
        ]
        return pd.DataFrame(rows, columns=[*EXPERIMENT_COLUMNS, "step", "value"])

    @property
    def per_user(self) -> pd.DataFrame:
        """One row per experiment, per-user metric and evaluated user."""
        return self.read("per_user")

    @property
    def lists(self) -> pd.DataFrame:
        """One row per experiment, user and recommended item, with its `score` and `hit` flag."""
        return self.read("lists")

    @property
    def truth(self) -> pd.DataFrame:
        """One row per ground-truth pair of each data set."""
        return self.read("truth")

    @property
    def item_names(self) -> pd.DataFrame:
        """The `name` of each item, for the data sets that have names beside their ids."""
        if self.record.format == 1:
            return pd.DataFrame(columns=["dataset", "item", "name"], dtype=str)
        return self.read("item_names")

    @property
    def failures(self) -> list[str]:
        """One line per failed experiment or analysis, with its cause."""
        has_folds = any(each.fold for each in self.record.experiments)
        return [
            f"{each.system}{f', fold {each.fold}' * has_folds}, seed {each.seed}: {failure.cause}"
            for each in self.record.experiments
            for failure in each.failures.values()
        ] + [f"{a.dataset}: {a.failure.cause}" for a in self.record.analyses if a.failure]

    @cached_property
    def experiments(self) -> dict[SystemKey, list[ExperimentRecord]]:
        """The records of each system's experiments."""
        by_system: dict[SystemKey, list[ExperimentRecord]] = {}
        for experiment in self.record.experiments:
            by_system.setdefault(experiment.system, []).append(experiment)
        return by_system

    @cached_property
    def means(self) -> dict[Hashable, float]:
        """The means of `summary`, by a system's labels followed by the metric's."""
        return self.summary.set_index([*AXES, "metric"])["mean"].to_dict()

    @cached_property
    def baselines(self) -> dict[SystemKey, SystemKey]:
        return dict(self.record.baselines)

    @cached_property
    def row_axes(self) -> list[str]:
        """The data set, the suite's `table.rows`, and any other axis in which systems differ."""
        axes = list(dict.fromkeys(["dataset", *self.record.table.rows]))
        systems = pd.DataFrame(list(self.experiments), columns=list(AXES))
        for axis in "recommender", *AXES:
            if len(systems.groupby([*{*axes, axis}])) > len(systems.groupby(axes)):
                axes.append(axis)
        return axes if len(axes) > 1 else [*axes, "recommender"]

    def get_p_value(self, system: SystemKey, reference: SystemKey | None, metric: str) -> float:
        """Return the uncorrected p-value, or NaN if the two systems were not tested."""
        return self._p_values.get((system, reference, metric), np.nan)

    def read(self, name: str, **filters: str | int) -> pd.DataFrame:
        """Return the rows of a Parquet file whose columns have the values in `filters`."""
        path = self.folder / f"{name}.parquet"
        try:
            stored = pyarrow.parquet.read_schema(path).names
            conditions = [(k, "==", value) for k, value in filters.items() if k in stored]
            return migrate_frame(pd.read_parquet(path, filters=conditions or None))
        except (OSError, ValueError) as error:
            raise InputError(f"{path} is missing or damaged ({error}).") from None

    @cached_property
    def _p_values(self) -> dict[tuple[SystemKey, SystemKey | None, str], float]:
        return index_p_values(self.record)

    def _read_rounds(self, name: str, columns: list[str]) -> pd.DataFrame:
        return (
            self._read_csv(name, columns)
            if self.record.simulation
            else pd.DataFrame(columns=columns)
        )

    def _read_csv(self, name: str, columns: list[str]) -> pd.DataFrame:
        path, text = self.folder / f"{name}.csv", [c for c in columns if c not in CSV_TYPES]
        try:
            types = dict.fromkeys(text, "str") | CSV_TYPES
            frame = pd.read_csv(
                path,
                dtype=types,
                keep_default_na=False,
                na_values={"value": [""]},
            )
            frame = migrate_frame(frame)[columns]
        except (OSError, ValueError, KeyError) as error:
            raise InputError(f"{path} is missing or damaged ({error}).") from None
        return frame.assign(**{name: frame[name].str.removeprefix("'") for name in text})

    def __repr__(self) -> str:
        return "\n".join([self.record.title, self.table.to_string(), *self.failures])

    def _repr_html_(self) -> str:
        return self.table.to_html(na_rep="")
