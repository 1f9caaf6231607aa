"""Early stopping that selects candidate epochs on a sample of users and compares them on all.

Scoring all users after every epoch takes several times as long as training. A sample alone is
noisy enough to stop a slowly improving model too early.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any


@dataclass(eq=False)
class Checkpoint:
    epoch: int
    state: Any
    sample_score: float
    compute_full_score: Callable[[], float]

    @cached_property
    def full_score(self) -> float:
        return self.compute_full_score()


def select_best_checkpoint(checkpoints: Iterator[Checkpoint], patience: int) -> Checkpoint:
    """Consume `checkpoints` until the score has not improved for `patience` epochs."""
    candidate = latest = next(checkpoints)
    best, improved_epoch = None, candidate.epoch
    for latest in checkpoints:
        if latest.sample_score > candidate.sample_score:
            candidate, improved_epoch = latest, latest.epoch
        if latest.epoch - improved_epoch >= patience:
            best = _select_by_full_score(best, candidate, latest)
            if latest.epoch - best.epoch >= patience:
                return best
            candidate, improved_epoch = latest, best.epoch
    return _select_by_full_score(best, candidate, latest)


def _select_by_full_score(*checkpoints: Checkpoint | None) -> Checkpoint:
    distinct = [checkpoint for checkpoint in dict.fromkeys(checkpoints) if checkpoint]
    return max(distinct, key=lambda each: each.full_score) if len(distinct) > 1 else distinct[0]
