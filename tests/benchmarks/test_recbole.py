"""Table 4's models against RecBole's own pipeline, at the paper's size, for the same epochs."""

import logging
import statistics
import subprocess
import sys
from collections import Counter

import pytest

from benchbox.tasks.features import align_features
from tests.benchmarks.measures import measure_once, measure_time
from tests.builtin.recbole_pipeline import build_pipeline, patch_for_recbole
from tests.workbench import Workbench

pytest.importorskip("recbole")
pytestmark = pytest.mark.filterwarnings("ignore")

EPOCHS = 5
PAPER = {"name": "simulated", "users": 38_601, "artists": 453, "tracks_per_artist": 1}
PAPER |= {"artists_per_user": 12, "events": 3_000_000, "seed": 7}
PROTOCOL = {
    "item": "track",
    "split": "random",
    "validation": 0.2,
    "min_plays_per_pair": 2,
    "core": 5,
    "refit": False,  # as in RecBole's pipeline
}
# The recommender, RecBole's name for it, its number of experiments in Table 4, and the target.
MODELS = [
    ({"name": "item-knn"}, "ItemKNN", 1, 20),
    ({"name": "fm", "epochs": EPOCHS}, "FM", 4, 20),
    ({"name": "multvae", "epochs": EPOCHS}, "MultiVAE", 1, 3),
    ({"name": "kd-dagfm", "epochs": EPOCHS, "phases": "teacher"}, "KD_DAGFM", 4, None),
    ({"name": "deepfm", "epochs": EPOCHS}, "DeepFM", 4, None),
]
table_4 = Counter()


@pytest.mark.parametrize(
    ("recommender", "name", "experiment_count", "target"),
    MODELS,
    ids=[model[1] for model in MODELS],
)
def test_fit_and_test(recommender, name, experiment_count, target, benchmark, record_figure):
    logging.disable()
    keys = {"protocol": PROTOCOL, "features": "emma-frequency", "metrics": "ndcg@10"}
    Workbench(
        PAPER | {"users": 300, "events": 20_000}, recommender=recommender, **keys
    ).compute_scores()  # imports
    workbench = Workbench(PAPER, recommender=recommender, **keys)
    feature_configs = workbench.suite.experiments[0].plugins["features"]
    features = (
        align_features(workbench.source, workbench.split, feature_configs)
        if feature_configs
        else None
    )
    workbench.get_pairs("train")
    seconds, scores = measure_once(benchmark, workbench.compute_scores)

    # Data preparation is excluded from both timings.
    with patch_for_recbole():
        trainer, _, (train, valid, test) = build_pipeline(name, workbench, features, epochs=EPOCHS)
        build_seconds = measure_time(type(trainer.model), trainer.config, train._dataset)[0]
        evaluation_seconds, evaluate = [], trainer.evaluate

        def time_evaluation(*arguments, **options):
            elapsed, result = measure_time(evaluate, *arguments, **options)
            evaluation_seconds.append(elapsed)
            return result

        trainer.evaluate = time_evaluation
        default = build_seconds + measure_time(trainer.fit, train, valid, verbose=False)[0]
        accuracy = trainer.evaluate(test)["ndcg@10"]
        default += evaluation_seconds[-1]
        # The evaluation batch changes nothing else, so one pass per size is representative.
        pass_seconds = [sum(evaluation_seconds) / len(evaluation_seconds)]
        for size in 2**15, 2**18:
            other_trainer, _, loaders = build_pipeline(
                name, workbench, features, eval_batch_size=size
            )
            pass_seconds.append(
                measure_time(other_trainer.evaluate, loaders[1], load_best_model=False)[0]
            )
    tuned = default - sum(evaluation_seconds) + len(evaluation_seconds) * min(pass_seconds)
    record_figure("RecBole: times its pipeline", default / seconds, at_least=target)
    record_figure("RecBole: times its pipeline at its best evaluation batch", tuned / seconds)
    record_figure("RecBole: our nDCG@10", scores["ndcg@10"])
    record_figure("RecBole: its nDCG@10", accuracy)
    table_4.update(
        recommender=experiment_count * seconds,
        default=experiment_count * default,
        tuned=experiment_count * tuned,
        experiment_count=experiment_count,
    )
    if table_4["experiment_count"] == 14:
        record_figure(
            "Table 4: times RecBole", table_4["default"] / table_4["recommender"], at_least=5
        )
        record_figure(
            "Table 4: times RecBole at its best evaluation batch",
            table_4["tuned"] / table_4["recommender"],
        )


@pytest.mark.parametrize(("name", "seeds"), [("multvae", 3), ("kd-dagfm", 1), ("deepfm", 1)])
def test_stopping_on_a_sample_of_users(name, seeds, benchmark, record_figure):
    model = {"name": name} | ({"phases": "teacher"} if name == "kd-dagfm" else {})
    recommenders = [model, model | {"validation_users": 0}]
    keys = {"protocol": PROTOCOL, "features": "emma-frequency", "seed": list(range(seeds))}
    workbench = Workbench(PAPER, recommender=recommenders, metrics="ndcg@10", **keys)
    fits = measure_once(
        benchmark, lambda: [measure_time(workbench.compute_scores, n) for n in range(2 * seeds)]
    )[1]
    for (sampled_seconds, sampled), (full_seconds, full) in zip(
        fits[:seeds], fits[seeds:], strict=True
    ):
        record_figure("early stopping: nDCG@10 with all users", full["ndcg@10"])
        record_figure(
            "early stopping: nDCG@10 over that", sampled["ndcg@10"] / full["ndcg@10"], 0.99
        )
        record_figure("early stopping: times as fast", full_seconds / sampled_seconds)


def test_functional_adam_against_the_class(benchmark, record_figure):
    """Each worker pays for its optimiser's first step, so this runs in new processes."""
    setup = """
import time, torch
from benchbox_builtin.recommenders.recbole.optimizer import Adam
weights = torch.ones(40_000, 10, requires_grad=True)
start = time.process_time()
"""
    functional = "Adam([weights], 0.1, 0).step(weights.sum())"
    standard = "weights.sum().backward(); torch.optim.Adam([weights], 0.1, fused=True).step()"

    def measure_seconds(statement):
        program = f"{setup}{statement}; print(time.process_time() - start)"
        run_command = [sys.executable, "-c", program]
        return statistics.median(float(subprocess.check_output(run_command)) for _ in range(3))

    saved = measure_seconds(standard) - benchmark.pedantic(measure_seconds, [functional])
    record_figure("Adam: CPU seconds saved per worker over torch.optim.Adam", saved, at_least=0.2)
