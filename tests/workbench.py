"""Runs the workers' tasks for a suite's first data set, in the test's own process."""

from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from benchbox.runner.datasets import bind_data_directory, choose_item_column
from benchbox.runtime.cache import Cache
from benchbox.suite.loading import load_suite
from benchbox.tasks.experiments import evaluate_experiment
from benchbox.tasks.preparation import get_split, get_weights
from benchbox.tasks.scoring import resolve_request
from benchbox.tasks.source import DataSource, inspect_dataset

ROOT = Path(__file__).parents[1]
DATA = ROOT.parent / "shared" / "data"
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="the real data is absent")

TINY = {"name": "simulated", "users": 150, "artists": 120, "events": 9000, "artists_per_user": 15}
SMALL = {"dataset": TINY, "recommender": "most-popular", "metrics": ["ndcg@10", "coverage@10"]}


def create_plays(*rows, columns=("user", "artist", "track", "time")):
    return pd.DataFrame(list(rows), columns=list(columns))


class Workbench:
    def __init__(self, dataset=TINY, *, data_dir=DATA, fold=0, **keys):
        self.suite = load_suite(SMALL | {"dataset": dataset} | keys)
        bind_data_directory(self.suite, data_dir)
        config = self.suite.datasets[fold]
        self.source = DataSource(Cache.from_directory(None), self.suite.registry, config)
        self.source.info = inspect_dataset(self.source)
        choose_item_column(config, self.source.info.columns)

    @cached_property
    def split(self):
        return get_split(self.source, self.source.config.protocol.get_final_protocol())

    @property
    def split_summary(self):
        return self.split.entry.metadata.model_dump()

    def get_pairs(self, partition):
        users, items = self.split.read_ids("users"), self.split.read_ids("items")
        rows, columns = self.split.get_pair_users(partition), self.split.get_pairs(partition)[1]
        return list(zip(users[rows], items[columns], strict=True))

    def get_weights(self, signal, partition="train", **options):
        config = resolve_request(self.source.registry, "signal", signal, options)
        values = get_weights(self.source, self.split, partition, config)
        return dict(zip(self.get_pairs(partition), values.tolist(), strict=True))

    def evaluate(self, index=0):
        experiment = [e for e in self.suite.experiments if e.dataset is self.source.config][index]
        return evaluate_experiment(self.source, self.split, experiment, self.suite.metrics)

    def compute_scores(self, index=0):
        evaluation = self.evaluate(index)
        assert not evaluation.failures
        return {label: float(values.mean()) for label, values in evaluation.scores.items()}

    def get_recommendations(self, index=0):
        users, items = self.split.read_ids("users"), self.split.read_ids("items")
        rows = zip(users, np.load(self.evaluate(index).recommendations), strict=True)
        return {user: items[row[row >= 0]].to_list() for user, row in rows}
