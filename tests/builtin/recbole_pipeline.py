"""RecBole's own pipeline on a benchbox split, as a reference and as a peer.

It needs patches for current libraries, which `patch_for_recbole` applies in a `with` block.
"""

import sys
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd

PARTITIONS = ("train", "validation", "test")


@contextmanager
def patch_for_recbole():
    import torch
    from recbole.config import Config

    aggregate, load = pd.Series.agg, torch.load
    with (
        mock.patch.object(Config, "compatibility_settings"),
        mock.patch.object(
            pd.Series, "agg", lambda s, f: s.map(len) if f is len else aggregate(s, f)
        ),
        mock.patch.object(torch, "load", lambda *a, **k: load(*a, **k | {"weights_only": False})),
        mock.patch.object(np, "float", float, create=True),
        mock.patch.object(sys, "argv", sys.argv[:1]),
    ):
        yield


def build_pipeline(name, workbench, features=None, **settings):
    """Return the trainer, the dataset and three loaders. Tokens are row and column indices."""
    from recbole.config import Config
    from recbole.data import create_dataset, data_preparation
    from recbole.utils import get_model, get_trainer, init_seed

    directory = Path("atomic/split")
    directory.mkdir(parents=True, exist_ok=True)
    for partition in PARTITIONS:
        pairs = {
            "user_id:token": workbench.split.get_pair_users(partition),
            "item_id:token": workbench.split.get_pairs(partition)[1],
        }
        pd.DataFrame(pairs).to_csv(directory / f"split.{partition}.inter", sep="\t", index=False)
    columns = {"inter": ["user_id", "item_id"]}
    if features is not None:
        tokens = [" ".join(map(str, np.flatnonzero(row))) for row in features.to_numpy()]
        items = {"item_id:token": range(len(tokens)), "emotions:token_seq": tokens}
        pd.DataFrame(items).to_csv(directory / "split.item", sep="\t", index=False)
        columns["item"] = ["item_id", "emotions"]
    config = Config(
        name,
        "split",
        config_dict={
            "data_path": "atomic",
            "benchmark_filename": list(PARTITIONS),
            "load_col": columns,
            "eval_args": {
                "mode": "full",
                "order": "RO",
                "group_by": None,
                "split": {"RS": [3, 1, 1]},
            },
            "train_neg_sample_args": {"distribution": "uniform", "sample_num": 1},
            "train_batch_size": 4096,
            "metrics": ["NDCG"],
            "valid_metric": "NDCG@10",
            "metric_decimal_place": 12,
            "show_progress": False,
        }
        | settings,
    )
    init_seed(config["seed"], True)
    dataset = create_dataset(config)
    loaders = data_preparation(config, dataset)
    model = get_model(name)(config, loaders[0]._dataset).to(config["device"])
    return get_trainer(config["MODEL_TYPE"], name)(config, model), dataset, loaders
