"""Names that refer to a suite's systems or metrics: selectors, figures, claims and `--only`."""

from collections.abc import Sequence

from benchbox.errors import InputError, format_suggestion
from benchbox.registry.discovery import normalize_name
from benchbox.schemas.system_key import AXES, Selector
from benchbox.suite.configs import Experiment, Suite
from benchbox.suite.validation import ValidationErrors


def filter_experiments(experiments: list[Experiment], filters: Sequence[str]) -> list[Experiment]:
    """Return those that match, on every filtered axis, one of its `AXIS=VALUE` filters."""
    values: dict[str, set[str]] = {}
    for text in filters:
        axis, _, value = (part.strip() for part in text.partition("="))
        if axis not in (axes := [*AXES, "seed"]):
            raise InputError(f"--only {text}: expected AXIS=VALUE. {format_suggestion(axis, axes)}")
        if value not in (names := _get_names(experiments, axis)):
            hint = format_suggestion(value, names)
            raise InputError(f"--only {text}: no experiment has that {axis}. {hint}")
        values.setdefault(axis, set()).add(value)
    kept = [e for e in experiments if all(e.get_names(axis) & values[axis] for axis in values)]
    if not kept:
        raise InputError(f"--only: no experiment matches all of {', '.join(filters)}.")
    for experiment in kept if "dataset" in values else ():  # a named data set is required
        experiment.dataset.demo = experiment.dataset.optional = False
    return kept


def validate_system_references(suite: Suite, errors: ValidationErrors) -> None:
    _validate_selector(suite.table.baseline, suite.experiments, "table.baseline", errors)
    for claim in suite.published.claim if suite.published else []:
        _validate_selector(claim.system, suite.experiments, "published.claim.system", errors)
        _validate_selector(claim.against, suite.experiments, "published.claim.against", errors)
    known = {name for each in suite.datasets for name in (each.label, each.plugin.name)}
    for label in {label for analysis in suite.analyses for label in analysis.datasets} - known:
        errors.add("analysis", f"no data set {label!r}. {format_suggestion(label, known)}")


def validate_metric_references(suite: Suite, errors: ValidationErrors) -> None:
    known = [metric.label for metric in suite.metrics]
    claims = suite.published.claim if suite.published else []
    references = {
        "figure": [label for f in suite.figures for label in (*f.metrics, f.against) if label],
        "table.names": [key for key in suite.table.names if key not in AXES],
        "published.claim": [label for claim in claims for label in claim.metrics],
    }
    for location, labels in references.items():
        for label in (label for label in labels if label not in known):
            errors.add(location, f"no metric {label!r} here. {format_suggestion(label, known)}")


def _validate_selector(
    selector: Selector, experiments: list[Experiment], location: str, errors: ValidationErrors
) -> None:
    for axis, value in selector.items():
        if value not in (names := _get_names(experiments, axis)):
            matches = [name for name in names if normalize_name(name) == normalize_name(value)]
            if matches:
                selector[axis] = matches[0]
            else:
                hint = format_suggestion(value, names)
                errors.add(f"{location}.{axis}", f"no experiment has {value!r}. {hint}")


def _get_names(experiments: list[Experiment], axis: str) -> set[str]:
    return {name for experiment in experiments for name in experiment.get_names(axis)}
