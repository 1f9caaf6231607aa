"""Conversion of a RecBole network to benchbox's `Model`.

Scores are logits, because `predict` applies a single-precision sigmoid, which ties at 1.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from benchbox import Factors, Model
from benchbox_builtin.recommenders.recbole.adapters import ITEM, USER, DatasetAdapter
from benchbox_builtin.recommenders.recbole.fields import FieldScorer, Scores
from benchbox_builtin.recommenders.recbole.operations import FastCpuOperations

CPU_BLOCK_ROWS, GPU_BLOCK_ROWS = 4096, 1 << 19
FULL_SORT_MODELS = {"MultiVAE", "EASE"}  # the other networks take a row for each pair


@torch.no_grad()
def create_scorer(name: str, network: Any, dataset: DatasetAdapter, device: torch.device) -> Model:
    network.eval()
    users, items = (torch.arange(1, dataset.num(field), device=device) for field in (USER, ITEM))

    score = _get_scores(name, network, dataset, users, items)
    if isinstance(score, tuple):
        return Factors(*(np.array(factors.detach().cpu().numpy()) for factors in score))
    # Blocks are sized to keep a network's activations in the cache.
    block_rows = CPU_BLOCK_ROWS if device.type == "cpu" else GPU_BLOCK_ROWS
    block_users = max(1, block_rows // (1 if name in FULL_SORT_MODELS else len(items)))

    @torch.no_grad()
    def score_users(rows: Any) -> Any:
        # Filled in place: small results kept between large temporaries would fragment the heap.
        result = torch.empty(len(rows), len(items), device=device)
        blocks = torch.as_tensor(rows, device=device).split(block_users)
        with FastCpuOperations():
            for block, target in zip(blocks, result.split(block_users), strict=True):
                target.copy_(score(block).reshape(len(block), -1))
        return result.cpu().numpy()

    return score_users


def _get_scores(
    name: str, network: Any, dataset: DatasetAdapter, users: Tensor, items: Tensor
) -> Scores:
    if name in FULL_SORT_MODELS:
        predict = network.full_sort_predict
        return lambda rows: predict({USER: rows + 1}).reshape(len(rows), -1)[:, 1:]
    match name:
        case "BPR":
            return network.user_embedding(users), network.item_embedding(items)
        case "LightGCN":
            user_factors, item_factors = network.forward()
            return user_factors[1:], item_factors[1:]
        case "NeuMF":
            return lambda rows: network(
                (rows + 1).repeat_interleave(len(items)), items.repeat(len(rows))
            )
    fields = FieldScorer(network, dataset, users, items)
    if name == "FM":
        return fields.get_fm_factors()
    return fields.create_deepfm_scorer() if name == "DeepFM" else fields.create_kd_dagfm_scorer()
