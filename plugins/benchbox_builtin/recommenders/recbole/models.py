"""Construction of RecBole's models. Methods are replaced on the instance, never on its class."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np
import torch
from scipy.sparse import block_array

from benchbox_builtin.recommenders.recbole.adapters import ConfigAdapter, DatasetAdapter

CONTEXT_AWARE_MODELS = {"FM", "DeepFM", "KD_DAGFM"}


def build_network(name: str, dataset: DatasetAdapter, config: ConfigAdapter) -> Any:
    family = "context_aware" if name in CONTEXT_AWARE_MODELS else "general"
    network_class = getattr(
        import_module(f"recbole.model.{family}_recommender.{name.lower()}"), name
    )
    network = network_class.__new__(network_class)
    if name == "LightGCN":  # the original calls a private method that SciPy has removed
        vars(network)["get_norm_adj_mat"] = lambda: _build_normalized_adjacency(dataset)
    if name == "MultiVAE":
        vars(network)["get_rating_matrix"] = lambda users: torch.from_numpy(
            dataset.matrix[users.cpu().numpy()].toarray()
        ).to(config.device)
    network.__init__(config, dataset)
    if name == "KD_DAGFM":  # RecBole puts this tensor on the first GPU, whatever the device
        network.student_network.adj_matrix = network.student_network.adj_matrix.to(config.device)
    if dataset.features is not None:
        for module in network, network.first_order_linear:
            for method in "embed_token_seq_fields", "embed_float_seq_fields":
                vars(module)[method] = _deduplicate_pooling(
                    getattr(module, method), dataset.features.to(config.device)
                )
    return network.to(config.device)


def _deduplicate_pooling(embed: Callable[..., Any], features: torch.Tensor) -> Callable[..., Any]:
    """Pool each item's features once and gather the results, as batches repeat items."""

    def pool_features(fields: list[torch.Tensor]) -> Any:
        if not fields:
            return None
        if len(fields[0]) <= len(features):
            return embed([features[fields[0]]])
        return embed([features]).index_select(0, fields[0])

    return pool_features


def _build_normalized_adjacency(dataset: DatasetAdapter) -> torch.Tensor:
    blocks: Any = [[None, dataset.matrix], [dataset.matrix.T, None]]
    graph = block_array(blocks, format="coo")
    scale = (np.bincount(graph.row, minlength=graph.shape[0]) + 1e-7) ** -0.5
    values = torch.tensor(scale[graph.row] * scale[graph.col], dtype=torch.float32)
    indices = torch.tensor(np.array([graph.row, graph.col]))
    return torch.sparse_coo_tensor(indices, values, graph.shape, check_invariants=True).coalesce()
