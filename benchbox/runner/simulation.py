"""Schedules one feedback loop per experiment."""

from benchbox.executors.interface import Failure
from benchbox.runner.requirements import get_requirements
from benchbox.runner.scheduling import choose_concurrency
from benchbox.runner.state import Run
from benchbox.tasks.experiments import Evaluation
from benchbox.tasks.rounds import evaluate_rounds


def run_feedback_loops(run: Run) -> None:
    if not (simulation := run.suite.simulation):
        return
    finished = [(s, s.result) for s in run.experiments if isinstance(s.result, Evaluation)]
    jobs, k = [], max(metric.k for metric in run.suite.metrics)
    for state, evaluation in finished:
        metrics = [metric for metric in run.suite.metrics if metric.label in evaluation.scores]
        arguments = state.split, state.experiment, metrics, simulation, k
        jobs.append((state, state.dataset.source.create_task(evaluate_rounds, *arguments)))
    fits = [(state.split, state.experiment.recommender) for state, _ in finished]
    results = run.execute(
        "Feedback loops",
        jobs,
        choose_concurrency(run.jobs, fits),
        stage="simulation",
        labels=[f"feedback loop of {state.experiment}" for state, _ in finished],
        requirements=[get_requirements(*fit) for fit in fits],
    )
    for (state, evaluation), result in zip(finished, results, strict=True):
        if isinstance(result, Failure):
            evaluation.failures["simulation"] = result
        else:
            state.rounds = result
