"""The training loop. RecBole's own pipeline writes directories and sets global seeds."""

from collections.abc import Callable, Iterator
from copy import deepcopy
from functools import partial
from typing import TYPE_CHECKING, Any

import torch

from benchbox import Factors, Model, Training
from benchbox_builtin.recommenders.recbole.adapters import Batch, ConfigAdapter, DatasetAdapter
from benchbox_builtin.recommenders.recbole.batches import BatchSampler
from benchbox_builtin.recommenders.recbole.devices import resolve_device, seed_device
from benchbox_builtin.recommenders.recbole.fields import compute_fm_loss
from benchbox_builtin.recommenders.recbole.models import build_network
from benchbox_builtin.recommenders.recbole.operations import FastCpuOperations
from benchbox_builtin.recommenders.recbole.optimizer import Adam
from benchbox_builtin.recommenders.recbole.options import TrainingOptions
from benchbox_builtin.recommenders.recbole.scoring import create_scorer
from benchbox_builtin.recommenders.recbole.stopping import Checkpoint, select_best_checkpoint

if TYPE_CHECKING:
    import pandas as pd


def fit_network(
    name: str,
    training: Training,
    training_options: TrainingOptions,
    features: pd.DataFrame | None = None,
    negatives: str = "sampled",
    phases: str = "teacher",
    **hyperparameters: Any,
) -> Model:
    device = resolve_device(training_options.device)
    dataset = DatasetAdapter(training.weights, features, training.cold and features is not None)
    sampler = BatchSampler(training, dataset, training_options.batch_size, device)
    sample_batches = {
        "MultiVAE": sampler.sample_users,
        "BPR": sampler.sample_triples,
        "LightGCN": sampler.sample_triples,
    }.get(name, sampler.sample_pairs if negatives == "sampled" else sampler.sample_played_pairs)
    with seed_device(device, training.seed):
        network = build_network(name, dataset, ConfigAdapter.load(name, device, hyperparameters))
        operations = FastCpuOperations(training.seed)
        loss = (
            partial(compute_fm_loss, network, dataset) if name == "FM" else network.calculate_loss
        )

        def compute_loss(batch: Batch) -> Any:
            with operations:
                return loss(batch)

        get_scorer = partial(create_scorer, name, network, dataset, device)
        train = partial(train_network, network, compute_loss, sample_batches, get_scorer)
        if name != "EASE":  # its constructor computes the closed-form solution
            train(training_options, training)
        for phase in ["distillation", "finetuning"] if phases == "all" else []:
            network.phase = phase
            train(training_options, training)
    return get_scorer()


def train_network(
    network: Any,
    compute_loss: Callable[[Batch], torch.Tensor],
    sample_batches: Callable[[], Iterator[Batch]],
    get_scorer: Callable[[], Any],
    options: TrainingOptions,
    training: Training,
) -> None:
    """Train with early stopping, and leave the best epoch's parameters in `network`.

    `sample_batches` yields the batches of one epoch. `get_scorer` returns the argument of
    `training.validate` for the current parameters.
    """
    optimizer = Adam(network.parameters(), options.learning_rate, options.weight_decay)
    # Factors are ranked so quickly that sampling users would only add noise. The user count is
    # ignored, because a refit on more users must repeat the same calls of `training.validate`.
    is_sampled = options.validation_users > 0 and not isinstance(get_scorer(), Factors)

    def compute_full_score(state: Any, sample_score: float) -> float:
        if not is_sampled:
            return sample_score
        current_state = deepcopy(network.state_dict())
        network.load_state_dict(state)
        score = training.validate(get_scorer(), None)
        network.load_state_dict(current_state)
        return score

    def train_epoch(epoch: int) -> Checkpoint:
        network.train()
        for batch in sample_batches():
            optimizer.step(compute_loss(batch))
        score = training.validate(get_scorer(), options.validation_users if is_sampled else None)
        state = deepcopy(network.state_dict())
        training.progress(epoch, options.epochs + 1)
        return Checkpoint(epoch, state, score, partial(compute_full_score, state, score))

    checkpoints = map(train_epoch, range(1, options.epochs + 1))
    network.load_state_dict(select_best_checkpoint(checkpoints, options.patience).state)
