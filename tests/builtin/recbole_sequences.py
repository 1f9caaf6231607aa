"""RecBole's own sequential pipeline on a next-item split, as a reference and as a peer."""

from pathlib import Path

import numpy as np

from benchbox.data.sequences import load_sequences
from benchbox.splitting.queries import load_targets
from benchbox.tasks.next_item import get_training_sequences
from tests.builtin.recbole_pipeline import PARTITIONS

#: RecBole would rank held-out items that have no training play, so those are dropped.
PROTOCOL = {
    "task": "next-item",
    "item": "track",
    "validation": 0.1,
    "refit": False,
    "min_users_per_item": 1,
}


def iterate_samples(workbench, partition):
    """Yield (context, target). Each training prefix is a context, as RecBole has it."""
    split = workbench.split
    if partition == "train":
        sequences = get_training_sequences(workbench.source, split)
        for items in np.split(sequences.items, sequences.starts[1:-1]):
            yield from ((items[:end], items[end]) for end in range(1, len(items)))
    else:
        sequences = load_sequences(split.entry.directory, split.shape[1])
        for user, item, end, _ in zip(*load_targets(split, partition), strict=True):
            yield sequences.items[sequences.starts[user] : end], item


def build_sequential_pipeline(name, workbench, max_length=50, **settings):
    """Return the trainer, the dataset and three loaders. Tokens are column indices."""
    import torch
    from recbole.config import Config
    from recbole.data import create_dataset, data_preparation
    from recbole.utils import get_model, get_trainer, init_seed

    directory = Path("atomic/split")
    directory.mkdir(parents=True, exist_ok=True)
    for partition in PARTITIONS:
        lines = ["user_id:token\titem_id_list:token_seq\titem_id:token"]
        lines += (
            f"{partition}{number}\t{' '.join(map(str, context[-max_length:]))}\t{target}"
            for number, (context, target) in enumerate(iterate_samples(workbench, partition))
        )
        (directory / f"split.{partition}.inter").write_text("\n".join(lines))
    defaults = {
        "data_path": "atomic",
        "benchmark_filename": list(PARTITIONS),
        "load_col": None,
        "alias_of_item_id": ["item_id_list"],
        "MAX_ITEM_LIST_LENGTH": max_length,
        "train_neg_sample_args": None,
        "metrics": ["NDCG"],
        "valid_metric": "NDCG@10",
        "metric_decimal_place": 12,
        "show_progress": False,
        "use_gpu": False,
    }
    with torch.autograd.set_detect_anomaly(False):  # the import turns it on, which slows the peer
        get_model(name)
    config = Config(name, "split", config_dict=defaults | settings)
    init_seed(config["seed"], True)
    dataset = create_dataset(config)
    loaders = data_preparation(config, dataset)
    model = get_model(name)(config, loaders[0]._dataset)
    return get_trainer(config["MODEL_TYPE"], name)(config, model), dataset, loaders
