"""The parts of RecBole's Config and Dataset that its models use.

RecBole reserves the id 0 for padding, so its ids are benchbox's indices plus 1.
"""

from importlib.resources import read_text
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
import yaml
from recbole.utils import FeatureType
from scipy.sparse import csr_array, csr_matrix

if TYPE_CHECKING:
    import pandas as pd

type Batch = dict[str, torch.Tensor]

USER, ITEM, NEGATIVE, FEATURES, LABEL = "user", "item", "neg_item", "features", "label"


class ConfigAdapter(dict[str, Any]):
    @classmethod
    def load(cls, model: str, device: torch.device, options: dict[str, Any]) -> ConfigAdapter:
        defaults = yaml.safe_load(read_text("recbole", f"properties/model/{model}.yaml"))
        for name in defaults.keys() & {"reg_weight", "layer_norm_eps"}:
            defaults[name] = float(defaults[name])  # PyYAML reads 1e-05 as a string
        lists = {name: list(value) for name, value in options.items() if isinstance(value, tuple)}
        return cls(
            defaults | options | lists,
            USER_ID_FIELD=USER,
            ITEM_ID_FIELD=ITEM,
            NEG_PREFIX="neg_",
            LABEL_FIELD=LABEL,
            numerical_features=[FEATURES],
            double_tower=False,
            require_pow=False,
            device=device,
        )

    @property
    def device(self) -> Any:
        return self["device"]

    @property
    def final_config_dict(self) -> ConfigAdapter:
        return self


class DatasetAdapter:
    def __init__(
        self, weights: csr_array[np.float32], features: pd.DataFrame | None, is_cold: bool
    ) -> None:
        user_count, item_count = weights.shape
        self.matrix = csr_matrix(
            (np.ones(weights.nnz, np.float32), weights.indices + 1, np.append(0, weights.indptr)),
            shape=(user_count + 1, item_count + 1),
        )
        #: A cold item's id embedding is untrained, so all items then share one id.
        self.is_cold = is_cold
        self.field2type = {USER: FeatureType.TOKEN, ITEM: FeatureType.TOKEN}
        self._field_sizes = {USER: user_count + 1, ITEM: item_count + 1}
        self.features: torch.Tensor | None = None
        if features is not None:
            self._encode_features(np.pad(features.to_numpy(np.float32), ((1, 0), (0, 0))))

    def _encode_features(self, values: Any) -> None:
        """Encode the features as one field, with a token per nonzero value, weighted if graded."""
        max_token_count = max(1, np.count_nonzero(values, axis=1).max())
        columns = np.argsort(values == 0, axis=1, kind="stable")[:, :max_token_count]
        normalized = values / np.abs(values).max(axis=0).clip(1e-30)
        token_weights = np.take_along_axis(normalized, columns, axis=1)
        tokens = np.where(token_weights != 0, columns + 1, 0)
        is_binary = np.isin(token_weights, [0, 1]).all()
        self.features = torch.from_numpy(
            tokens if is_binary else np.stack([token_weights, tokens], -1, dtype=np.float32)
        )
        self.field2type[FEATURES] = FeatureType.TOKEN_SEQ if is_binary else FeatureType.FLOAT_SEQ
        self._field_sizes[FEATURES] = values.shape[1] + 1

    def num(self, field: str) -> int:
        return self._field_sizes[field]

    def fields(self, source: Any = None) -> list[str]:
        return list(self.field2type)

    def inter_matrix(self, form: Any) -> Any:
        return self.matrix.asformat(form)

    def history_item_matrix(self) -> tuple[torch.Tensor, torch.Tensor, None]:
        """Return placeholders, as `build_network` replaces the method that would read them."""
        return torch.zeros(0), torch.zeros(0), None

    def create_batch(self, users: torch.Tensor, items: torch.Tensor) -> Batch:
        """The features field holds item ids, which the network resolves to their features."""
        item_ids = torch.zeros_like(items) if self.is_cold else items
        return {USER: users, ITEM: item_ids, FEATURES: items}
