"""Schedules the analyses, which need no experiment and so overlap with the experiments."""

from collections.abc import Callable

from benchbox.runner.state import DatasetState, Run
from benchbox.suite.configs import AnalysisConfig
from benchbox.tasks.analyses import run_analysis


def submit_analyses(run: Run, concurrency: int) -> Callable[[], None]:
    """Return a function that waits for the analyses and adds their results to `run`."""
    planned = list_analyses(run)
    jobs = [(d, d.source.create_task(run_analysis, d.split, analysis)) for d, analysis in planned]
    collect_results = run.submit("Analyses", jobs, concurrency)

    def collect_analyses() -> None:
        for (dataset, analysis), result in zip(planned, collect_results(), strict=True):
            dataset.analyses.append((analysis, result))

    return collect_analyses


def list_analyses(run: Run) -> list[tuple[DatasetState, AnalysisConfig]]:
    return [
        (dataset, analysis)
        for dataset in run.datasets
        for analysis in run.suite.analyses
        if not (dataset.failure or dataset.source.config.fold)
        and analysis.applies_to(dataset.source.config)
    ]
