"""Tuning: each system is searched once per fold, with its first seed. Searches advance together."""

import math
from collections import defaultdict
from dataclasses import dataclass, field, replace
from itertools import starmap

import numpy as np

from benchbox.evaluation.pareto import find_pareto_set
from benchbox.executors.interface import Failure
from benchbox.runner.requirements import get_requirements
from benchbox.runner.scheduling import choose_concurrency
from benchbox.runner.search import Search, is_on_edge, start_search
from benchbox.runner.state import ExperimentState, Run
from benchbox.schemas.run_record import OptionValues, Trial, TuningRecord
from benchbox.suite.configs import Experiment, PluginConfig
from benchbox.tasks.experiments import evaluate_trial


@dataclass
class SearchState:
    #: The experiments of one system and fold, which differ only in their seeds.
    states: list[ExperimentState]
    search: Search
    batch: list[OptionValues]
    trials: list[Trial] = field(default_factory=list)
    failure: Failure = field(default_factory=lambda: Failure("no trial had a value"))

    def add_trial(self, options: OptionValues, result: list[float] | Failure) -> list[float]:
        """Record a trial, and return its objectives; none if it failed."""
        if isinstance(result, Failure):
            self.failure, result = result, []
        values = [] if any(map(math.isnan, result)) else result
        self.trials.append(Trial(options=options, value=next(iter(values), None), values=values))
        return values


def tune_experiments(run: Run) -> None:
    """Give each tuned experiment its options, or replace it by the members of its Pareto set."""
    objectives, signs = run.suite.objectives, np.array([m.sign for m in run.suite.objectives])
    # Each fold is tuned alone: one fold's validation pairs are another's test pairs.
    groups = defaultdict(list)
    for state in run.experiments:
        if state.is_pending and state.experiment.search_space:
            groups[state.experiment.system, state.dataset].append(state)
    searches = []
    for states in groups.values():
        search = start_search(states[0].experiment.search_space, run.suite.tuning, len(objectives))
        searches.append(SearchState(states, search, next(search)))
    while active := [each for each in searches if each.batch]:
        trials = [
            (s.states[0], _set_options(s.states[0].experiment, v)) for s in active for v in s.batch
        ]
        jobs = [
            (s.dataset, s.dataset.source.create_task(evaluate_trial, e, objectives))
            for s, e in trials
        ]
        fits = [(state.split, experiment.recommender) for state, experiment in trials]
        concurrency = choose_concurrency(run.jobs, fits)
        requirements = list(starmap(get_requirements, fits))
        results = iter(
            run.execute("Tuning", jobs, concurrency, "tuning", requirements=requirements)
        )
        for each in active:
            values = [each.add_trial(options, next(results)) for options in each.batch]
            each.batch = each.search.send([(signs * v).tolist() if v else None for v in values])
    tuned = {
        state: _apply_trials(state, each, signs.tolist())
        for each in searches
        for state in each.states
    }
    run.experiments = [new for state in run.experiments for new in tuned.get(state, [state])]


def _apply_trials(
    state: ExperimentState, search: SearchState, signs: list[int]
) -> list[ExperimentState]:
    scored = [(number, trial) for number, trial in enumerate(search.trials, 1) if trial.values]
    if not scored:
        cause = f"every tuning trial failed: {search.failure.cause}"
        return [replace(state, result=replace(search.failure, cause=cause))]
    space, states = state.experiment.search_space, []
    for index in find_pareto_set(np.array([trial.values for _, trial in scored]) * signs):
        number, trial = scored[index]
        experiment = _set_options(state.experiment, trial.options, f" #{number}" * (len(signs) > 1))
        on_edge = [name for name in space if is_on_edge(trial.options[name], space[name])]
        tuning = TuningRecord(
            chosen=trial.options, value=trial.values[0], on_edge=on_edge, trials=search.trials
        )
        states.append(replace(state, experiment=experiment, tuning=tuning, usage={}))
    return states


def _set_options(experiment: Experiment, values: OptionValues, suffix: str = "") -> Experiment:
    """Return `experiment` with tuned `values`, and `suffix` after its tuned plugins' labels."""

    def update(config: PluginConfig) -> PluginConfig:
        tuned = {name: values[f"{config.plugin.kind}.{name}"] for name in config.tune}
        if tuned and suffix:
            config = replace(config, label=config.label + suffix, series=config.label)
        return replace(config, options=config.options | tuned)

    plugins = {axis: list(map(update, configs)) for axis, configs in experiment.plugins.items()}
    return replace(experiment, plugins=plugins)
