"""The resources that a fit occupies."""

from benchbox.executors.interface import Requirements
from benchbox.splitting.split import Split
from benchbox.suite.configs import PluginConfig
from benchbox.tasks.fitting import estimate_memory

WORKER_BYTES, BYTES_PER_PAIR = 1 << 29, 64


def get_requirements(split: Split, recommender: PluginConfig) -> Requirements:
    pair_bytes = BYTES_PER_PAIR * split.entry.metadata.partitions["train"].pair_count
    memory_bytes = WORKER_BYTES + pair_bytes + 2 * estimate_memory(split, recommender)
    return Requirements(memory_bytes, uses_gpu=(recommender.device or "").startswith("cuda"))
