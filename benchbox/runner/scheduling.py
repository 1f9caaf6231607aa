"""How many fits run concurrently."""

from collections.abc import Sequence

from benchbox.runner.requirements import get_requirements
from benchbox.runtime import resources
from benchbox.splitting.split import Split
from benchbox.suite.configs import PluginConfig

LARGE_PAIR_COUNT = 10_000_000


def choose_concurrency(jobs: int | None, fits: Sequence[tuple[Split, PluginConfig]]) -> int:
    """Small fits get a core each, within memory; large ones run one at a time on all cores."""
    if jobs or not fits:
        return max(1, min(jobs or 1, len(fits)))
    pair_count = max(split.entry.metadata.partitions["train"].pair_count for split, _ in fits)
    if pair_count > LARGE_PAIR_COUNT:
        return 1
    fit_bytes = max(get_requirements(*fit).memory_bytes for fit in fits)
    capacity = int(resources.USABLE_MEMORY_FRACTION * resources.get_memory_limit()) // fit_bytes
    return max(1, min(resources.get_core_count(), len(fits), capacity))
