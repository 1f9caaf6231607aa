"""SASRec and GRU4Rec, trained on every position of a window in one pass.

RecBole runs the network once for each prefix of a history. Both networks are causal, so one pass
over a window gives the outputs of all its prefixes.
"""

from collections.abc import Iterator
from functools import partial
from importlib import import_module
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from benchbox import Contexts, InputError, Sequences, SequentialModel, Training
from benchbox_builtin.recommenders.recbole.adapters import ITEM, LABEL, Batch, ConfigAdapter
from benchbox_builtin.recommenders.recbole.devices import resolve_device, seed_device
from benchbox_builtin.recommenders.recbole.operations import FastCpuOperations
from benchbox_builtin.recommenders.recbole.options import TrainingOptions
from benchbox_builtin.recommenders.recbole.training import train_network

type Indices = NDArray[np.integer[Any]]

#: The number of logits that the loss holds at once.
CPU_BLOCK_SIZE, GPU_BLOCK_SIZE = 1 << 21, 1 << 27
SCORING_BLOCK_PLAYS = 1 << 13


def fit_sequential_network(
    name: str,
    training: Training,
    options: TrainingOptions,
    max_length: int = 50,
    **hyperparameters: Any,
) -> SequentialModel:
    device, sequences = resolve_device(options.device), training.sequences
    if len(sequences.items) == len(sequences):
        raise InputError(f"{name} needs a user with at least 2 training plays; each user has 1.")
    rng, operations = np.random.default_rng(training.seed), FastCpuOperations(training.seed)

    def compute_batch_loss(batch: Batch) -> Tensor:
        with operations:
            return compute_loss(network, batch)

    with seed_device(device, training.seed):
        network = build_network(name, sequences.item_count, max_length, device, hyperparameters)
        batches = partial(sample_windows, sequences, max_length, options.batch_size, rng, device)
        get_scorer = partial(create_scorer, network, device)
        train_network(network, compute_batch_loss, batches, get_scorer, options, training)
    return get_scorer()


def build_network(
    name: str, item_count: int, max_length: int, device: torch.device, options: dict[str, Any]
) -> Any:
    """Return a network that maps padded ids of shape (rows, length) to all positions' outputs."""
    config = ConfigAdapter.load(name, device, options)
    config |= {"LIST_SUFFIX": "_list", "ITEM_LIST_LENGTH_FIELD": "length"}
    config["MAX_ITEM_LIST_LENGTH"] = max_length
    # The package's import turns on anomaly detection for the whole process, which is slow.
    with torch.autograd.set_detect_anomaly(torch.is_anomaly_enabled()):
        module = import_module(f"recbole.model.sequential_recommender.{name.lower()}")
    network = getattr(module, name)(config, SimpleNamespace(num=lambda field: item_count + 1))
    vars(network)["gather_indexes"] = lambda outputs, indices: outputs
    return network.to(device)


def sample_windows(
    sequences: Sequences,
    max_length: int,
    batch_size: int,
    rng: np.random.Generator,
    device: torch.device,
) -> Iterator[Batch]:
    """Yield batches of about `batch_size` targets. Each play but a user's first is a target once.

    A long history is cut at a new offset in each epoch, which varies each target's context length.
    """
    target_counts = np.diff(sequences.starts) - 1
    shifts = rng.integers(max_length, size=len(sequences)) * (target_counts > max_length)
    window_counts = -(-(target_counts + shifts) // max_length)
    users = np.arange(len(sequences)).repeat(window_counts)
    offsets = (np.arange(len(users)) - np.searchsorted(users, users)) * max_length - shifts[users]
    starts = sequences.starts[users] + offsets.clip(0)
    lengths = np.minimum(offsets + max_length, target_counts[users]) - offsets.clip(0)
    order = rng.permutation(len(users))
    edges = np.flatnonzero(np.diff((np.cumsum(lengths[order]) - 1) // batch_size)) + 1
    for windows in np.split(order, edges):
        inputs, targets = (
            _pad_ids(sequences.items, starts[windows] + step, lengths[windows], device)
            for step in (0, 1)
        )
        yield {ITEM: inputs, LABEL: targets}


def compute_loss(network: Any, batch: Batch) -> Tensor:
    """Return RecBole's loss, the cross-entropy over all ids, averaged over the batch's targets."""
    is_target = batch[LABEL] > 0
    outputs = _encode_windows(network, batch[ITEM])[is_target]
    loss: Tensor = _CrossEntropy.apply(
        outputs, network.item_embedding.weight, batch[LABEL][is_target]
    )
    return loss


def create_scorer(network: Any, device: torch.device) -> SequentialModel:
    network.eval()

    @torch.no_grad()
    def score_contexts(contexts: Contexts) -> Any:
        lengths = np.diff(contexts.starts)
        embeddings = network.item_embedding.weight[1:]
        outputs = embeddings.new_empty(len(contexts), embeddings.shape[1])
        block_count = min(len(contexts), len(contexts.items) // SCORING_BLOCK_PLAYS + 1)
        with FastCpuOperations():
            for rows in np.array_split(np.argsort(lengths), block_count):  # alike in their padding
                ids = _pad_ids(contexts.items, contexts.starts[rows], lengths[rows], device)
                outputs[rows] = network(ids, 0)[np.arange(len(rows)), lengths[rows] - 1]
            return functional.linear(outputs, embeddings).cpu().numpy()

    return SequentialModel(score_contexts, max_length=network.max_seq_length)


def _encode_windows(network: Any, ids: Tensor) -> Tensor:
    """Run the short windows apart from the long ones, which saves most of the padding."""
    length = ids.shape[1] // 3
    is_long = ids[:, length] > 0
    if length < 2 or not ids.is_cpu or (~is_long).sum() < 32:
        outputs: Tensor = network(ids, 0)
        return outputs
    short = functional.pad(
        _encode_windows(network, ids[~is_long, :length]), (0, 0, 0, ids.shape[1] - length)
    )
    if not is_long.any():
        return short
    order = torch.argsort(torch.argsort(is_long, stable=True))
    return torch.cat([short, network(ids[is_long], 0)]).index_select(0, order)


def _pad_ids(items: Indices, starts: Indices, lengths: Indices, device: torch.device) -> Tensor:
    """Return RecBole's ids of each range of `items`, padded on the right with 0."""
    positions = np.arange(lengths.max())
    ids = items.take(starts[:, None] + positions, mode="clip").astype(np.int64) + 1
    return torch.from_numpy(ids * (positions < lengths[:, None])).to(device)


class _CrossEntropy(torch.autograd.Function):
    """Computes the gradients with the loss, in blocks, so that no targets × items matrix exists."""

    @staticmethod
    def forward(context: Any, outputs: Tensor, embeddings: Tensor, targets: Tensor) -> Tensor:
        loss, count = outputs.new_zeros(()), len(targets)
        output_gradient, embedding_gradient = (
            torch.empty_like(outputs),
            torch.zeros_like(embeddings),
        )
        block_size = CPU_BLOCK_SIZE if outputs.is_cpu else GPU_BLOCK_SIZE
        row_count = max(64, block_size // len(embeddings))
        for start in range(0, count, row_count):
            rows = slice(start, start + row_count)
            errors = torch.softmax(outputs[rows] @ embeddings.T, dim=1)
            at_targets = torch.arange(len(errors), device=errors.device), targets[rows]
            loss -= errors[at_targets].clamp(min=1e-37).log().sum()
            errors[at_targets] -= 1
            torch.mm(errors, embeddings, out=output_gradient[rows])
            embedding_gradient.addmm_(errors.T, outputs[rows])
        context.save_for_backward(output_gradient / count, embedding_gradient / count)
        return loss / count

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Any:
        return *(gradient * saved for saved in context.saved_tensors), None
