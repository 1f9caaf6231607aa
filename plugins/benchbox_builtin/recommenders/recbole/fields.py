"""The FM family's scores for all pairs, with item-only terms computed once."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import linear, pad

from benchbox_builtin.recommenders.recbole.adapters import (
    FEATURES,
    ITEM,
    LABEL,
    USER,
    Batch,
    DatasetAdapter,
)

#: User and item factors, or a function from user rows to their scores.
type Scores = tuple[Tensor, Tensor] | Callable[[Tensor], Tensor]


class FieldScorer:
    """A pair's field embeddings are its item's, with the user's embedding in the user field."""

    def __init__(self, network: Any, dataset: DatasetAdapter, users: Tensor, items: Tensor) -> None:
        self._network, self._dataset, self._user_ids = network, dataset, users
        self._users = network.token_embedding_table.embedding(users)
        item_batch = dataset.create_batch(torch.zeros_like(items), items)
        self._items = network.concat_embed_input_fields(item_batch)
        self._user_field_index = len(network.token_seq_field_names)
        self._items[:, self._user_field_index] = 0

    def get_fm_factors(self) -> tuple[Tensor, Tensor]:
        """The user bias is omitted, because it does not affect a user's ranking."""
        user, _, item, item_bias = compute_fm_terms(self._network, self._dataset, self._user_ids)
        return pad(user, (0, 1), value=1), torch.column_stack([item, item_bias])[1:]

    def create_deepfm_scorer(self) -> Scores:
        layers = self._network.mlp_layers.mlp_layers
        first, *later_layers = (layer for layer in layers if isinstance(layer, torch.nn.Linear))
        first_layer = self._factorize_linear(first.weight, first.bias)
        left, right = self.get_fm_factors()

        def score_users(rows: Tensor) -> Any:
            hidden = first_layer(rows).relu_()
            for layer in later_layers:
                hidden = layer(hidden).relu_()
            return self._network.deep_predict_layer(hidden)[..., 0] + left[rows] @ right.T

        return score_users

    def create_kd_dagfm_scorer(self) -> Scores:
        if self._network.phase == "teacher_training":
            return self._create_cross_net_scorer(self._network.teacher_network)
        return self._create_dagfm_scorer(self._network.student_network)

    def _create_cross_net_scorer(self, network: Any) -> Scores:
        """Each layer is x + x₀ ∘ (Wx + b), so x is x₀ times a running sum."""
        first, *later_layers = zip(network.cross_layer_w, network.bias, strict=True)
        inputs = self._factorize_linear(torch.eye(len(first[0]), device=self._users.device), None)
        first_sum = self._factorize_linear(first[0], first[1][:, 0] + 1)

        def score_users(rows: Tensor) -> Any:
            initial, total = inputs(rows), first_sum(rows)
            for weight, bias in later_layers:
                total += linear(initial * total, weight, bias[:, 0])
            return network.linear(total.mul_(initial))

        return score_users

    def _create_dagfm_scorer(self, network: Any) -> Scores:
        """Each layer is h₀ ∘ Ah, with the edges between all fields written as one matrix A."""
        size = self._items.shape[2]
        connect = torch.kron(network.connect_layer, torch.eye(size, device=self._users.device))
        inputs = self._factorize_linear(connect, None)
        layers = [
            torch.einsum("fsd,fse->sefd", p * network.adj_matrix, q).reshape(connect.shape)
            for p, q in zip(network.p, network.q, strict=True)
        ]
        readouts = network.linear.weight.view(len(layers) + 1, -1).repeat_interleave(size, dim=1)

        def score_users(rows: Tensor) -> Any:
            state = initial = inputs(rows)
            logits = state @ readouts[0]
            for edges, readout in zip(layers, readouts[1:], strict=True):
                state = linear(state, edges).mul_(initial)
                logits += state @ readout
            return logits

        return score_users

    def _factorize_linear(self, weight: Tensor, bias: Tensor | None) -> Callable[[Tensor], Tensor]:
        """Compute a first layer's output (users × items × units) as a user plus an item term."""
        item_term = linear(self._items.flatten(1), weight, bias)
        user_weight = weight.unflatten(1, self._items.shape[1:])[:, self._user_field_index]
        return lambda rows: (self._users[rows] @ user_weight.T)[:, None] + item_term


def compute_fm_terms(
    network: Any, dataset: DatasetAdapter, users: Tensor
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Return the factors and biases of `users`, then those of all items, padding included.

    FM's logit is user factors · item factors + user bias + item bias.
    """
    item_count = dataset.num(ITEM)
    items = dataset.create_batch(users, torch.arange(item_count, device=users.device))
    tokens = torch.cat([users, dataset.num(USER) + items[ITEM]])

    def embed_fields(module: Any) -> tuple[Tensor, Tensor, Tensor]:
        user, item = module.token_embedding_table.embedding(tokens).split([len(users), item_count])
        if dataset.features is None:
            return user, item, torch.zeros_like(item)
        is_binary = bool(module.token_seq_field_names)
        pool = module.embed_token_seq_fields if is_binary else module.embed_float_seq_fields
        return user, item, pool([items[FEATURES]]).flatten(1)

    user, item, features = embed_fields(network)
    user_bias, item_bias, features_bias = embed_fields(network.first_order_linear)
    bias = (item * features).sum(1) + (item_bias + features_bias)[:, 0]
    bias = bias + network.first_order_linear.bias
    return user, user_bias[:, 0], item + features, bias


def compute_fm_loss(network: Any, dataset: DatasetAdapter, batch: Batch) -> Any:
    """Return FM's loss. If the batch has more pairs than there are items, embed each item once."""
    if len(batch[USER]) <= dataset.num(ITEM):
        return network.calculate_loss(batch)
    user, user_bias, item, item_bias = compute_fm_terms(network, dataset, batch[USER])
    logits = (user * item.index_select(0, batch[FEATURES])).sum(1) + user_bias
    return network.loss(logits + item_bias.index_select(0, batch[FEATURES]), batch[LABEL])
