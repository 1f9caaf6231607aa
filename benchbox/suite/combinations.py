"""Refuses combinations of plugins and protocols that have no meaning."""

import json
import math
from collections.abc import Sequence

from benchbox.suite.configs import Experiment, MetricConfig
from benchbox.suite.expansion import MAX_EXPERIMENTS
from benchbox.suite.validation import ValidationErrors


def validate_combination(
    experiment: Experiment,
    metrics: Sequence[MetricConfig],
    has_several_objectives: bool,
    errors: ValidationErrors,
) -> None:
    dataset, space = experiment.dataset, experiment.search_space
    location = f"protocol of {dataset.label!r}"
    stops_early = experiment.recommender.has_trait("stops_early")
    if (space or stops_early) and not dataset.protocol.has_validation:
        feature = f"{experiment.recommender} stops early, which" if stops_early else "tuning"
        errors.add(location, f"{feature} needs a validation set. Set protocol.validation = 0.1.")
    if space and has_several_objectives and dataset.fold:
        errors.add(
            location, "several tuning.metrics need one fold, as each has its own Pareto set."
        )
    if math.prod(len(each) for each in space.values() if isinstance(each, list)) > MAX_EXPERIMENTS:
        errors.add(f"{experiment.system}, tune", f"a grid may have {MAX_EXPERIMENTS:,} points.")
    for config in *experiment.configs, *metrics, *dataset.groups:
        required = config.plugin.about.requires_protocol or {}
        required = required(config.options) if callable(required) else required
        settings = dict(dataset.protocol) | {"mask_seen": dataset.protocol.masks_seen}
        if unmet := [
            f"protocol.{k} = {json.dumps(v)}" for k, v in required.items() if settings.get(k) != v
        ]:
            errors.add(location, f"{config} needs {' and '.join(unmet)}.")
        elif required.get("repeats") and dataset.protocol.is_random:
            errors.add(
                location,
                f"{config} needs a split by time: split = {dataset.protocol.split!r} holds out "
                "whole pairs, so no test play is a repeat.",
            )
