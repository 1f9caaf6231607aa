"""Which systems are tested against which."""

from collections.abc import Mapping

from benchbox.schemas.system_key import AXES, Selector, SystemKey
from benchbox.suite.configs import Experiment, Suite


def find_baseline(
    system: SystemKey, peers: Mapping[SystemKey, Experiment], selector: Selector
) -> SystemKey | None:
    """Of the data set's systems that match, return the first that shares most labels.

    A match by label takes precedence over one by plugin name or series.
    """

    def count_matches(other: SystemKey) -> tuple[int, int]:
        exact_count = sum(getattr(other, axis) == label for axis, label in selector.items())
        return exact_count, sum(getattr(other, axis) == getattr(system, axis) for axis in AXES)

    matching = [other for other, each in peers.items() if selector and each.matches(selector)]
    return max(matching, key=count_matches, default=None)


def find_references(
    suite: Suite,
    system: SystemKey,
    baseline: SystemKey | None,
    peers: Mapping[SystemKey, Experiment],
) -> dict[SystemKey, set[str]]:
    """Return the labels of the metrics on which `system` is tested against each other system."""
    references: dict[SystemKey, set[str]] = {}
    if baseline and baseline != system:
        references[baseline] = {metric.label for metric in suite.metrics}
    for claim in suite.published.claim if suite.published else []:
        if peers[system].matches(claim.system) and not claim.stable_across:
            # A claim that names no system needs every pair, once.
            for other, experiment in peers.items():
                is_needed = claim.system or claim.against or other > system
                if other != system and is_needed and experiment.matches(claim.against):
                    references.setdefault(other, set()).update(claim.metrics)
    return references
